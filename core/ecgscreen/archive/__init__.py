"""Pseudonymised ECGs, lab results and pairs, as Parquet. Needs the `archive` extra."""
