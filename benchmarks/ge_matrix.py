"""Our amplitudes against those in the measurement matrix of GE MUSE files."""

import base64
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import ecgscreen
from ecgscreen.formats import xml

HEADER_BYTES, ENTRIES = 36, 53
LEAD_ORDER = ("I", "II", "V1", "V2", "V3", "V4", "V5", "V6", "III", "aVR", "aVL", "aVF")
ENTRY_OF = {"max_r_amplitude": 37, "max_s_amplitude": 38, "t_amplitude": 39}


def correlations(files: Sequence[Path]) -> dict[str, float]:
    """Pearson's, over all leads of all the files."""
    pairs: dict[str, list[tuple[float | None, int]]] = {name: [] for name in ENTRY_OF}
    for file in files:
        ours = ecgscreen.measure(ecgscreen.read(file)).parameters
        raw = base64.b64decode(xml.text(xml.parse(file.read_bytes()), "MeasurementMatrix") or "")
        # Each entry is a byte for its lead, a byte for its kind, and its value.
        words = np.frombuffer(raw, "<i2", 12 * ENTRIES * 2, HEADER_BYTES).reshape(12, ENTRIES, 2)
        for name, entry in ENTRY_OF.items():
            values = (ours[f"{lead}_{name}"] for lead in LEAD_ORDER)
            pairs[name] += zip(values, words[:, entry, 1].tolist(), strict=True)
    return {name: float(np.corrcoef(np.array(its, float).T)[0, 1]) for name, its in pairs.items()}
