"""Philips' XLI compression: per channel, LZW over second differences."""

import struct

import numpy as np
from numpy.typing import NDArray

from ecgscreen.errors import InputError, Reason

_HEADER = struct.Struct("<ihh")  # payload bytes, unused, seed
_END = 1023
_CODE_SHIFTS = np.array([6, 4, 2, 0], np.int32)
_LITERALS = [bytes([value]) for value in range(256)]


def decode(data: bytes, channels: int, samples: int) -> list[NDArray[np.int64]]:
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


def restore_limb_leads(counts: dict[str, NDArray[np.int64]]) -> None:
    """XLI stores four limb leads as what is left after predicting them from I and II."""
    if "I" not in counts or "II" not in counts:
        raise InputError(Reason.MISSING_LEAD, "The XLI waveform is missing lead I or II.")
    one, two = counts["I"], counts["II"]
    three = _in_16_bits(two - one - counts.get("III", 0))
    predicted = {
        "III": two - one,
        "aVR": -((one + two) // 2),
        "aVL": (one - three) // 2,
        "aVF": (two + three) // 2,
    }
    for lead in predicted.keys() & counts.keys():
        counts[lead] = _in_16_bits(predicted[lead] - counts[lead])


def _truncated() -> InputError:
    return InputError(Reason.TRUNCATED, "The XLI waveform is truncated.")


def _ten_bit_codes(payload: bytes) -> NDArray[np.int32]:
    groups = np.frombuffer(payload + bytes(-len(payload) % 5), np.uint8).reshape(-1, 5)
    wide = groups.astype(np.int32)
    # Four codes in five bytes; each spans two neighbouring bytes.
    codes = ((wide[:, :4] << 8 | wide[:, 1:]) >> _CODE_SHIFTS) & 0x3FF
    whole: NDArray[np.int32] = codes.ravel()[: len(payload) * 8 // 10]
    ends = np.flatnonzero(whole == _END)
    return whole[: ends[0]] if len(ends) else whole


def _expand(codes: NDArray[np.int32], size: int) -> bytes:
    if not len(codes):
        raise _truncated()
    # Only the first codes add to the table, so the rest need no Python loop.
    table = _LITERALS.copy()
    try:
        previous = table[codes[0]]
        for code in codes[1 : 1 + _END - len(table)].tolist():
            table.append(previous + (previous if code == len(table) else table[code])[:1])
            previous = table[code]
    except IndexError:
        raise InputError(Reason.MALFORMED, "The XLI waveform is damaged.") from None
    # The length is checked first: a small payload can expand several hundredfold.
    expanded = np.fromiter(map(len, table), np.int64, len(table))[codes].sum()
    if expanded < size:
        raise _truncated()
    if expanded > size + 1:
        raise InputError(Reason.MALFORMED, "The XLI waveform is longer than the file declares.")
    return b"".join(np.array(table, object)[codes].tolist())[:size]


def _integrate(packed: bytes, seed: int) -> NDArray[np.int64]:
    high, low = np.frombuffer(packed, np.uint8).reshape(2, -1)
    words = (high.view(np.int8).astype(np.int64) << 8) | low
    if len(words) < 3:
        return words
    bends = np.concatenate([[words[0], words[1] - 2 * words[0], -seed], 64 - words[2:-1]])
    return _in_16_bits(bends.cumsum().cumsum())


def _in_16_bits(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """Sums are wide, but samples have 16 bits: a difference too large for a word wraps."""
    return values.astype(np.int16).astype(np.int64)
