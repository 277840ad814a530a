"""The service on Kafka: Faust apps, Redis state, health and the local stack."""
