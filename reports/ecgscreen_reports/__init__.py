"""The 12-lead sheet, an alert's evidence, the programme's report and the evaluation page."""
