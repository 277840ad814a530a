"""Cohorts and evaluation, and with the `train` extra, torch networks and their training."""
