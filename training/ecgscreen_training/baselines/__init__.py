"""The simpler models that the papers compare their networks with."""
