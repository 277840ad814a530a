"""A seeded, simulated hospital. Nothing in it is medically meaningful."""

# Starts the name of every simulated cart. A model that learns from one is a demo for good.
SIMULATED_CART = "SIMULATED"
