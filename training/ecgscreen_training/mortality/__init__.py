"""The mortality model of Hirota et al. 2021. It needs no torch."""
