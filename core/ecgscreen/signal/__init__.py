"""Normalisation, the quality gate and measurement."""
