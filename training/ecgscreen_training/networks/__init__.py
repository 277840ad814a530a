"""The networks. Each takes microvolts (batch x 12 x 5000) and returns `score` first."""
