"""A seeded, simulated hospital. Nothing in it is medically meaningful."""
