"""What the topics hold, as reports and evidence need it."""
