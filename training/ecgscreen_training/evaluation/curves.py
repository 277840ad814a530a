"""Which points of a long curve a report keeps."""

import numpy as np
from numpy.typing import NDArray


def spread_indices(length: int, at_most: int) -> NDArray[np.intp]:
    """Evenly spaced, and with both ends."""
    return np.unique(np.linspace(0, length - 1, at_most).round().astype(int))
