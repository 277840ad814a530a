"""Everything that is written to a topic or to the state, as frozen pydantic models."""
