"""WFDB records: a header and its signal files."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ecgscreen.ecg import Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.files import check_size
from ecgscreen.formats import fields, leads

# After any comments: the record's name, its number of signals and its rate.
_RECORD_LINE = re.compile(rb"(?:[ \t\r]*(?:#.*)?\n)*+[ \t]*[-\w./]+[ \t]+\d+[ \t]+\d")
_SELF_CONTAINED = {".dcm", ".hea", ".xml"}
_PATIENT_COMMENTS = ("subject_id", "patient_id", "patient id")


def recognises(data: bytes) -> bool:
    return _RECORD_LINE.match(data[:4096]) is not None


def is_companion(path: Path) -> bool:
    """A signal or annotation file, which is read through the header beside it."""
    return path.suffix.lower() not in _SELF_CONTAINED and path.with_suffix(".hea").is_file()


def header_for(path: Path) -> Path:
    """The header of a record that is named without a suffix or by its signal file."""
    try:
        return path.with_suffix(".hea") if is_companion(path) else path
    except OSError:
        return path  # Opening it reports the cause.


def read(header: Path | None, data: bytes) -> Ecg:
    if header is None or header.suffix != ".hea":
        detail = "A WFDB record is several files; read it by the path of its .hea header."
        raise InputError(Reason.UNSUPPORTED, detail)
    record = _load(header, data)
    comments = {
        name.strip(" <>").casefold(): value.strip()
        for name, _, value in (comment.partition(":") for comment in record.comments)
    }
    day = fields.moment(comments.get("ecg date"), "%d/%m/%Y")
    missing = np.isnan(record.dac(return_res=32))
    return leads.assemble(
        [
            _channel(lead, record, index, missing[:, index])
            for index, name in enumerate(record.sig_name)
            if (lead := leads.standard_name(name))
        ],
        record.fs,
        "wfdb",
        patient_id=next(filter(None, map(comments.get, _PATIENT_COMMENTS)), None),
        acquired_at=record.base_datetime.replace(microsecond=0) if record.base_datetime else day,
        date_only=record.base_datetime is None and day is not None,
        age_years=fields.age_years(comments.get("age"), "years"),
        sex=fields.sex(comments.get("sex")),
    )


def _load(header: Path, data: bytes) -> Any:
    import wfdb  # Slow to import: it brings pandas.

    # Parsing a header is most of wfdb's time, so the sizes are checked without it.
    lines = [line.split() for line in data.decode("ascii", "replace").splitlines()]
    title, *names = (words[0] for words in lines if words and not words[0].startswith("#"))
    if "/" in title:
        raise InputError(Reason.UNSUPPORTED, "A WFDB record in several segments is not supported.")
    sizes = [_size(header.parent / name) for name in set(names)]
    check_size(sum(filter(None, sizes)), leads.MAX_FILE_BYTES)
    name = str(header.absolute().with_suffix(""))
    try:
        record = wfdb.rdrecord(name, physical=False)
    except Exception:  # noqa: BLE001 (wfdb raises many kinds, and bare Exception)
        raise _why_unreadable(name, all_present=None not in sizes) from None
    if record.d_signal is None or set(record.samps_per_frame) != {1}:
        detail = "A WFDB record must have samples, all at one rate."
        raise InputError(Reason.UNSUPPORTED, detail)
    return record


def _why_unreadable(name: str, all_present: bool) -> InputError:
    import wfdb

    try:
        layout = wfdb.rdheader(name)
        parses = len(layout.file_name) == layout.n_sig
    except Exception:  # noqa: BLE001
        parses = False
    if not parses:
        return InputError(Reason.MALFORMED, "The WFDB header is malformed.")
    if not all_present:
        detail = "The record has no waveform: a signal file is missing."
        return InputError(Reason.NO_WAVEFORM, detail)
    return InputError(Reason.TRUNCATED, "A WFDB signal file is truncated or damaged.")


def _size(file: Path) -> int | None:
    try:
        return file.stat().st_size
    except (OSError, ValueError):
        return None


def _channel(lead: str, record: Any, index: int, missing: Any) -> leads.Channel:
    counts = record.d_signal[:, index]
    # Writers that compute no checksum put 0.
    if (checksum := record.checksum[index]) and (int(counts.sum()) - checksum) % 2**16:
        detail = f"Lead {lead} fails its checksum: the samples are damaged."
        raise InputError(Reason.BAD_CHECKSUM, detail, lead)
    step = leads.microvolts_per(record.units[index] or "mV", lead) / record.adc_gain[index]
    return leads.Channel(lead, np.where(missing, np.nan, counts - record.baseline[index]), step)
