"""The clinical rules: pure functions of what is known, a policy and a time."""
