"""Whether the electrodes of the two arms were swapped."""

import numpy as np

from ecgscreen.ecg import LEADS, Samples

ROWS = [LEADS.index(lead) for lead in ("I", "aVR", "aVL", "V6")]
STEP_S = 0.01
STROKE, QRS_REACH = 2, 10
"""In steps."""
I_MIRRORS_V6, AVL_MIRRORS_V6, AVL_BEYOND_AVR = -0.6, -0.7, 0.1


def arms_swapped(signal: Samples, rate_hz: float) -> bool:
    """A swap inverts lead I and exchanges aVR with aVL, and leaves the chest leads alone.

    I and V6 both look from the left, and aVR from the opposite side. A heart with an unusual
    axis can break one of those likenesses, so all must be reversed.
    """
    leads = signal[ROWS, :: max(1, round(STEP_S * rate_hz))].astype(float)
    strokes = leads[:, STROKE:] - leads[:, :-STROKE]
    products = strokes @ strokes.T
    one, avr, avl = products[-1, :-1] / np.sqrt(products[-1, -1] * products.diagonal()[:-1] + 1)
    if one > I_MIRRORS_V6 or avl > min(AVL_MIRRORS_V6, avr - AVL_BEYOND_AVR):
        return False
    # Pacing from the apex mirrors them too, but by inverting V6 and not lead I.
    # The median of three drops its spikes.
    first, reach = np.sort([leads[0, :-2], leads[0, 1:-1], leads[0, 2:]], axis=0)[1], QRS_REACH
    peaks = first[reach:-reach] - (first[: -2 * reach] + first[2 * reach :]) / 2
    return bool((peaks**3).sum() < 0)
