"""Normalisation and the quality gate."""
