"""Who a record is about, and which ECG it is."""

import hashlib
import re
import unicodedata
from datetime import datetime

import numpy as np

from ecgscreen.ecg import INDEPENDENT_ROWS, Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.events.base import derive_id
from ecgscreen.signal.normalise import scored_part

MAX_ID_LENGTH = 128

# Capitals cannot occur in a folded id, so no id can imitate an authority.
_AT = " AT "
_PLACEHOLDER = re.compile(r"[\W_]*|[0\W]+|[9\W]+|[x\W]+|unknown|unk|none|null|nan|#?n/?a")


def patient_key(patient_id: str | None, authority: str | None = None) -> str | None:
    """The id in the form that is compared. None for an empty or placeholder id."""
    key = unicodedata.normalize("NFKC", patient_id or "").strip().casefold()
    if len(key) > MAX_ID_LENGTH:
        raise InputError(Reason.TOO_LARGE, f"The patient id is over {MAX_ID_LENGTH} characters.")
    if _PLACEHOLDER.fullmatch(key):
        return None
    if key.isascii() and key.isdigit():
        key = key.lstrip("0")
    return f"{key}{_AT}{authority.strip().casefold()}" if authority else key


def id_and_authority(key: str) -> tuple[str, str]:
    """The parts of a patient key. The authority is empty if it has none."""
    patient_id, _, authority = key.partition(_AT)
    return patient_id, authority


def ecg_id(ecg: Ecg, key: str | None, acquired_at: datetime | None) -> str:
    """From the content, so that a file sent again or exported again is the same ECG."""
    # Formats round the four derived leads differently, and some cut the strip at 10 s.
    samples = np.rint(scored_part(ecg)[INDEPENDENT_ROWS]).astype("<i4")
    second = int(acquired_at.timestamp()) if acquired_at else None
    return derive_id("ecg", key, second, hashlib.sha256(samples.tobytes()).hexdigest())
