"""Thresholds, calibration and the evaluation of a model. Needs no torch."""
