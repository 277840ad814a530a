"""Sends alerts and their revisions to the EHR."""
