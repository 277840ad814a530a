"""The least that a reader of XML must do: parse it, decode the strip, and scale it.

Nothing is checked, no lead is named or derived, and no header is read.
"""

import binascii
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree
from numpy.typing import NDArray

from ecgscreen.ecg import LEADS
from ecgscreen.formats import xli

Rows = list[NDArray[Any]]
PHILIPS_SAMPLES = 5500
ANY_GAIN = 4.88


def _listed(elements: Iterable[Any], separator: str) -> Rows:
    return [np.fromstring(each.text.strip(), np.int32, sep=separator) for each in elements]


def _muse(root: Any) -> Rows:
    strips = root.findall("Waveform")[-1].iter("WaveFormData")
    return [np.frombuffer(binascii.a2b_base64(each.text), "<i2") for each in strips]


def _philips(root: Any) -> Rows:
    """With our own XLI decoder, as no library has a faster one."""
    strip = binascii.a2b_base64(root.findtext("{*}waveforms/{*}parsedwaveforms"))
    return xli.decode(strip, len(LEADS), PHILIPS_SAMPLES)


def _aecg(root: Any) -> Rows:
    strip = root.find("{*}component/{*}series/{*}component/{*}sequenceSet")
    return _listed(strip.iter("{*}digits"), " ")


def _cardiosoft(root: Any) -> Rows:
    return _listed(root.iterfind("StripData/WaveformData"), ",")


def _schiller(root: Any) -> Rows:
    return _listed(root.findall("eventdata/event/wavedata")[-1].iter("data"), ",")


DECODERS: dict[str, Callable[[Any], Rows]] = {
    "muse": _muse,
    "philips": _philips,
    "aecg": _aecg,
    "cardiosoft": _cardiosoft,
    "schiller": _schiller,
}


def read(format: str, file: Path) -> NDArray[np.float32]:
    root = etree.fromstring(file.read_bytes(), etree.XMLParser(resolve_entities=False))
    return np.array([row * ANY_GAIN for row in DECODERS[format](root)], np.float32)
