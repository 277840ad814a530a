"""SCP-ECG, versions 1 and 2."""

import binascii
import struct
from datetime import datetime
from typing import Any

import numpy as np

from ecgscreen.ecg import Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.formats import fields, leads, scp_samples

SECTION_HEADER = 16
DEFAULT_HUFFMAN = 19999
AGE_UNITS = {1: "Y", 2: "M", 3: "W", 4: "D", 5: "H"}
SEXES = {b"\1": "male", b"\2": "female"}
LAST_TAG = 255


def recognises(data: bytes) -> bool:
    return data[16:22] == b"SCPECG"


def whole_record(data: bytes) -> bytes:
    crc, length = struct.unpack_from("<HI", data)
    if len(data) < length:
        raise InputError(Reason.TRUNCATED, "The SCP file is truncated.")
    if binascii.crc_hqx(data[2:length], 0xFFFF) != crc:
        raise InputError(Reason.BAD_CHECKSUM, "The SCP file fails its CRC checksum.")
    return data[:length]


def read(data: bytes) -> Ecg:
    try:
        return _read(whole_record(data))
    except struct.error:
        raise InputError(Reason.MALFORMED, "A section of the SCP file is damaged.") from None


def _unsupported(option: str) -> InputError:
    return InputError(Reason.UNSUPPORTED, f"SCP-ECG with {option} is not supported.")


def _read(data: bytes) -> Ecg:
    if data[15] >= 30:
        raise _unsupported("version 3 of the protocol")
    bodies = sections(data)
    if 3 not in bodies or 6 not in bodies:
        raise InputError(Reason.NO_WAVEFORM, "The SCP file has no rhythm waveform.")
    if 2 in bodies and struct.unpack_from("<H", bodies[2]) != (DEFAULT_HUFFMAN,):
        raise _unsupported("Huffman tables of its own")
    rhythm, definitions = bodies[6], _lead_definitions(bodies[3])
    step_nv, interval_us, order, bimodal = struct.unpack_from("<HHBB", rhythm)
    if bimodal:
        raise _unsupported("bimodal compression")
    if order > 2:
        raise _unsupported("differences beyond the second")
    channels, end = [], 6 + 2 * len(definitions)
    sizes = struct.unpack_from(f"<{len(definitions)}H", rhythm, 6)
    for (lead, count), size in zip(definitions, sizes, strict=True):
        start, end = end, end + size
        if lead is None:
            continue
        if 2 in bodies:
            values = scp_samples.huffman(rhythm[start:end], count)
        else:
            values = np.frombuffer(rhythm[start:end], "<i2")[:count].astype(np.int64)
        if len(values) < count:
            raise InputError(Reason.TRUNCATED, f"Lead {lead} is truncated.", lead)
        counts = scp_samples.undo_differences(values, order)
        channels.append(leads.Channel(lead, counts, step_nv / 1000))
    return leads.assemble(channels, 1e6 / interval_us, "scp", **_header(bodies.get(1, b"")))


def sections(data: bytes) -> dict[int, bytes]:
    """The bodies of those that are read."""
    (length,) = struct.unpack_from("<I", data, 10)
    table = data[6 + SECTION_HEADER : 6 + length]
    pointers = struct.iter_unpack("<HII", table[: len(table) // 10 * 10])
    places = {number: (at - 1, size) for number, size, at in pointers if size and number <= 7}
    return {number: data[at + SECTION_HEADER : at + size] for number, (at, size) in places.items()}


def _lead_definitions(section: bytes) -> list[tuple[str | None, int]]:
    """Each stored lead, and its number of samples."""
    count, flags = struct.unpack_from("<BB", section)
    if flags & 1:
        raise _unsupported("reference beat subtraction")
    stored = [struct.unpack_from("<IIB", section, 2 + 9 * index) for index in range(count)]
    if len({first for first, _, number in stored if number in leads.BY_NUMBER}) > 1:
        raise leads.leads_in_turn()
    # Samples count from 1. A writer that starts at 0 claims one too many.
    return [
        (leads.BY_NUMBER.get(number), max(last - max(first, 1) + 1, 0))
        for first, last, number in stored
    ]


def _header(section: bytes) -> dict[str, Any]:
    tags: dict[int, bytes] = {}
    at = 0
    while at + 3 <= len(section) and section[at] != LAST_TAG:
        tag, length = struct.unpack_from("<BH", section, at)
        tags[tag], at = section[at + 3 : at + 3 + length], at + 3 + length

    def numbers(tag: int, layout: str) -> tuple[int, ...]:
        value = tags.get(tag, b"")
        return struct.unpack_from(layout, value) if len(value) >= struct.calcsize(layout) else ()

    def moment(*parts: int) -> datetime | None:
        try:
            return datetime(*parts[:6])  # type: ignore[arg-type]
        except (TypeError, ValueError):
            return None

    def text(value: bytes) -> str | None:
        return fields.text(value.partition(b"\0")[0].decode("latin-1"))

    born, clock = moment(*numbers(5, "<HBB")), numbers(26, "<BBB")
    age, unit = numbers(4, "<HB") or (None, 0)
    device = "/".join(map(str, numbers(14, "<HHH")))
    return {
        "patient_id": text(tags.get(2, b"")),
        "acquired_at": moment(*numbers(25, "<HBB"), *clock) if clock else None,
        "birth_date": born and born.date(),
        "age_years": fields.age_years(age, AGE_UNITS.get(unit or 0, "")),
        "sex": SEXES.get(tags.get(8, b"")),
        "cart": device or None,
    }
