"""Study cohorts from the archive and the EHR's tables. Needs no torch."""
