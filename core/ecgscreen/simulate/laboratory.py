"""Rows of a lab table, with the untidiness of a real feed."""

from datetime import datetime, timedelta

import numpy as np

from ecgscreen.rules.thyroid import PMOL_L_PER_NG_DL
from ecgscreen.simulate.physiology import Thyroid

DETECTION_LIMIT = 0.01
LATE_SHARE = 0.08
REVISED_SHARE = 0.15

LabRow = dict[str, str | datetime]


def _tsh(rng: np.random.Generator, thyroid: Thyroid) -> str:
    if thyroid == "not_ht":
        return f"{0.51 + rng.lognormal(0.1, 0.8):.2f}"
    value = min(rng.lognormal(-4.8 if thyroid == "overt" else -2.2, 1), 0.5)
    return f"<{DETECTION_LIMIT}" if value < DETECTION_LIMIT else f"{value:.2f}"


def thyroid_panel(
    rng: np.random.Generator, thyroid: Thyroid, order_id: str, collected_at: datetime
) -> list[LabRow]:
    """Every version of the results of one specimen."""
    hours = rng.uniform(48, 120) if rng.random() < LATE_SHARE else rng.uniform(1, 8)
    reported_at = collected_at + timedelta(minutes=round(60 * hours))
    specimen: LabRow = {
        "result_id": order_id,
        "collected_at": collected_at,
        "reported_at": reported_at,
        "status": "final",
    }
    tsh = specimen | {
        "test": "3016-3",
        "value": _tsh(rng, thyroid),
        "unit": "mIU/L",
        "reference_low": "0.4",
        "reference_high": "4.5",
    }
    rows = [tsh]
    if rng.random() < REVISED_SHARE:
        later = tsh | {"reported_at": reported_at + timedelta(hours=6)}
        rows = [
            [tsh | {"value": _tsh(rng, "not_ht")}, later | {"status": "corrected"}],
            [tsh | {"value": _tsh(rng, thyroid), "status": "preliminary"}, later],
            [tsh | {"value": "", "status": "pending"}, later],
            [tsh, later | {"value": "", "status": "cancelled"}],
        ][rng.integers(4)]
    if rng.random() < (0.15 if thyroid == "not_ht" else 0.85):
        ng_dl = rng.uniform(1.9, 5) if thyroid == "overt" else rng.uniform(0.8, 1.7)
        ft4: list[LabRow] = [
            {"test": "3024-7", "value": f"{ng_dl:.2f}", "unit": "ng/dL"},
            {"test": "14920-3", "value": f"{ng_dl * PMOL_L_PER_NG_DL:.1f}", "unit": "pmol/L"},
        ]
        rows.append(specimen | ft4[rng.integers(2)])
    if rng.random() < 0.05:
        rows.append(specimen | {"test": "3026-2", "value": "8.1", "unit": "ug/dL"})
    return rows
