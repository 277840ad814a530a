"""Lab results and patient details, from tables, HL7 v2, FHIR and JSON."""
