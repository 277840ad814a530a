"""Philips' XLI compression: per channel, LZW over second differences."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecgscreen.errors import InputError, Reason

_HEADER = struct.Struct("<ihh")  # payload bytes, unused, seed
_END = 1023
_CODE_SHIFTS = np.array([[6], [4], [2], [0]], np.int32)
# Bytes are held as Latin-1 text, which Python indexes and joins faster.
_LITERALS = [chr(value) for value in range(256)]
_GROWTH = _END - len(_LITERALS)
_HIGHEST_CODES = np.arange(_GROWTH + 1) + len(_LITERALS) - 1
"""By place: a code may name the entry that it is about to complete, and no later one."""
_CODES_AT_ONCE = 8192


def decode(data: bytes, channels: int, samples: int) -> list[NDArray[np.int16]]:
    """The first `channels` chunks. Files hold more chunks than they declare channels."""
    decoded = []
    start = 0
    for _ in range(channels):
        if start + _HEADER.size > len(data):
            raise _truncated()
        size, _, seed = _HEADER.unpack_from(data, start)
        start += _HEADER.size
        if not 0 <= size <= len(data) - start:
            raise _truncated()
        packed = _expand(_ten_bit_codes(data[start : start + size]), 2 * samples)
        decoded.append(_integrate(packed, seed))
        start += size
    return decoded


def restore_limb_leads(counts: dict[str, NDArray[Any]]) -> None:
    """XLI stores four limb leads as what is left after predicting them from I and II."""
    if "I" not in counts or "II" not in counts:
        raise InputError(Reason.MISSING_LEAD, "The XLI waveform is missing lead I or II.")
    one, two = counts["I"].astype(np.int32), counts["II"].astype(np.int32)
    three = (two - one - counts.get("III", 0)).astype(np.int16)
    predicted = {
        "III": two - one,
        "aVR": -((one + two) // 2),
        "aVL": (one - three) // 2,
        "aVF": (two + three) // 2,
    }
    for lead in predicted.keys() & counts.keys():
        counts[lead] = (predicted[lead] - counts[lead]).astype(np.int16)


def _truncated() -> InputError:
    return InputError(Reason.TRUNCATED, "The XLI waveform is truncated.")


def _ten_bit_codes(payload: bytes) -> NDArray[np.int32]:
    groups = len(payload) // 5 + 1
    # Four codes in five bytes; each lies in a big-endian word that starts one byte further on.
    words = np.ndarray((4, groups), ">u2", payload + bytes(5), strides=(1, 5))
    codes = (words.astype(np.int32, order="C") >> _CODE_SHIFTS) & 0x3FF
    whole: NDArray[np.int32] = codes.T.ravel()[: len(payload) * 8 // 10]
    ends = np.flatnonzero(whole == _END)
    return whole[: ends[0]] if len(ends) else whole


def _table(codes: NDArray[np.int32]) -> list[str]:
    """Only the first codes add to it, so the rest need no Python loop."""
    growing = codes[: _GROWTH + 1]
    if (growing > _HIGHEST_CODES[: len(growing)]).any():
        raise InputError(Reason.MALFORMED, "The XLI waveform is damaged.")
    table = _LITERALS.copy()
    previous = table[growing[0]]
    for newest, code in enumerate(growing[1:].tolist(), len(table)):
        if code == newest:
            previous += previous[0]
            table.append(previous)
        else:
            entry = table[code]
            table.append(previous + entry[0])
            previous = entry
    return table


def _expand(codes: NDArray[np.int32], size: int) -> bytes:
    if not len(codes):
        raise _truncated()
    table = np.fromiter(_table(codes), object)
    expanded = ""
    # A part at a time, as a small payload can expand several hundredfold.
    for start in range(0, len(codes), _CODES_AT_ONCE):
        expanded += "".join(table.take(codes[start : start + _CODES_AT_ONCE]).tolist())
        if len(expanded) > size + 1:
            raise InputError(Reason.MALFORMED, "The XLI waveform is longer than the file declares.")
    if len(expanded) < size:
        raise _truncated()
    return expanded[:size].encode("latin-1")


def _integrate(packed: bytes, seed: int) -> NDArray[np.int16]:
    """Samples have 16 bits, and a difference too large for a word wraps. So may these sums."""
    high, low = np.frombuffer(packed, np.uint8).reshape(2, -1)
    words = high.astype(np.int16) << 8 | low
    if len(words) < 3:
        return words
    first, second = words[:2].tolist()
    bends = np.empty(len(words), np.int32)
    bends[:3] = first, second - 2 * first, -seed
    bends[3:] = 64 - words[2:-1]
    return bends.cumsum(dtype=np.int32).cumsum(dtype=np.int32).astype(np.int16)
