"""Plots and pages. Needs the `evaluate` extra."""
