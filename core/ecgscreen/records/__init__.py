"""Lab results and patient details, from tables and from JSON messages."""
