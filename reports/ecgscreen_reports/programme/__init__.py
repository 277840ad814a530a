"""Whether the programme helps: its figures, its worklist and their page."""
