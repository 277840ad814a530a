"""The cart's own rate, intervals and axes. They are read apart, as scoring never needs them."""

import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from ecgscreen.ecg import SUMMARY, Ecg
from ecgscreen.errors import InputError
from ecgscreen.files import PathOrBytes, load
from ecgscreen.formats import dicom, fields, scp, xml
from ecgscreen.formats.leads import MAX_FILE_BYTES

# Each format's names, in the order of SUMMARY. Other spellings follow a bar.
MUSE = "VentricularRate PRInterval QRSDuration QTInterval QTCorrected PAxis RAxis TAxis"
CARDIOSOFT = "VentricularRate PQInterval QRSDuration QTInterval QTCInterval PAxis RAxis TAxis"
PHILIPS = (
    "heartrate print|meanprint qrsdur|meanqrsdur qtint|meanqtint qtcb|meanqtc "
    "pfrontaxis qrsfrontaxis tfrontaxis"
)
SCHILLER = "HR PQ QRS QT QTC AXIS_P AXIS_QRS AXIS_T"
AECG = (
    "HEART_RATE TIME_PD_PR TIME_PD_QRS TIME_PD_QT TIME_PD_QTcB|TIME_PD_QTc "
    "ANGLE_P_FRONT ANGLE_QRS_FRONT ANGLE_T_FRONT"
)
DICOM = (
    "5.10.2.5-1|2:16016|8867-4 5.13.5-7|2:15872 5.13.5-9|2:16156 5.13.5-11|2:16160 "
    "5.10.2.5-5|2:15876 5.10.3-11|2:16128 5.10.3-13|2:16132 5.10.3-15|2:16136"
)
LONGEST = 2000
"""Carts write 0 or 29999 for what they did not measure."""

Pairs = Sequence[tuple[str | None, object]]


def cart_measurements(source: PathOrBytes, ecg: Ecg) -> dict[str, float | None]:
    """Of the file that `ecg` was read from. What is absent or damaged is None."""
    found: dict[str, float | None] = dict.fromkeys(SUMMARY)
    if ecg.format in _READERS:
        names, read = _READERS[ecg.format]
        with suppress(InputError, struct.error):
            given = dict(reversed(read(load(source, MAX_FILE_BYTES))))  # The first one counts.
            for ours, theirs in zip(SUMMARY, names.split(), strict=True):
                values = (_plausible(ours, given.get(name)) for name in theirs.split("|"))
                found[ours] = next((value for value in values if value is not None), None)
    return found


def _plausible(name: str, text: object) -> float | None:
    if (value := fields.optional_number(text)) is None:
        return None
    if name.endswith("_axis"):
        return 180 - (180 - value) % 360 if abs(value) <= 360 else None
    return value if 0 < value < LONGEST else None


def _children(data: bytes, paths: Sequence[str]) -> Pairs:
    root = xml.parse(data)
    parents = [each for path in paths if (each := xml.find(root, path)) is not None]
    return [(xml.local_name(child), child.text) for parent in parents for child in parent]


def _schiller(data: bytes) -> Pairs:
    notes = xml.parse(data).iter("{*}annotation_global")
    return [(xml.text(each, "name"), xml.text(each, "value")) for each in notes]


def _aecg(data: bytes) -> Pairs:
    """Those of the whole recording or its median beat. Single beats have theirs a level down."""
    return [
        (
            (xml.attribute(each, "code", "code") or "").removeprefix("MDC_ECG_"),
            _in_ms(xml.attribute(each, "value", "value"), xml.attribute(each, "value", "unit")),
        )
        for each in sorted(
            xml.parse(data).iter("{*}annotation"), key=lambda each: _depth(each, "{*}annotation")
        )
    ]


def _depth(element: xml.Element, tag: str) -> int:
    return sum(1 for _ in element.iterancestors(tag))


def _in_ms(value: object, unit: str | None) -> object:
    return 1000 * (fields.optional_number(value) or 0) if unit == "s" else value


def _dicom(data: bytes) -> Pairs:
    with dicom.opened(data) as dataset:
        return [
            (each.ConceptNameCodeSequence[0].get("CodeValue"), each.NumericValue)
            for each in dataset.get("WaveformAnnotationSequence") or ()
            if "NumericValue" in each and each.get("ConceptNameCodeSequence")
        ]


def _scp(data: bytes) -> Pairs:
    """Section 7 starts with the boundaries and axes of the reference beat."""
    p, _, qrs, qrs_end, t_end, *axes = struct.unpack_from(
        "<5H3h", scp.sections(data).get(7, b""), 6
    )
    spans = [(p, qrs), (qrs, qrs_end), (qrs, t_end)]
    intervals = [end - start if max(start, end) < LONGEST else None for start, end in spans]
    return list(zip(SUMMARY, [None, *intervals, None, *axes], strict=True))


_GE = partial(_children, paths=["RestingECGMeasurements"])
_PHILIPS_PATHS = [
    f"interpretations/interpretation/{name}measurements" for name in ("global", "interpretation")
]
_READERS: dict[str, tuple[str, Callable[[bytes], Pairs]]] = {
    "muse": (MUSE, _GE),
    "cardiosoft": (CARDIOSOFT, _GE),
    "philips": (PHILIPS, partial(_children, paths=_PHILIPS_PATHS)),
    "schiller": (SCHILLER, _schiller),
    "aecg": (AECG, _aecg),
    "dicom": (DICOM, _dicom),
    "scp": (" ".join(SUMMARY), _scp),
}
