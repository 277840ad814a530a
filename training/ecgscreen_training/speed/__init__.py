"""Faster forms of a network, and the check that they decide as it does."""
