"""Real Kafka, Redis and Triton on loopback, without Docker. For trials and tests."""
