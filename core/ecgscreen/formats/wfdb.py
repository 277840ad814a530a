"""WFDB records: a header and its signal files."""

import re
from pathlib import Path

import numpy as np

from ecgscreen.ecg import Ecg
from ecgscreen.errors import InputError, Reason
from ecgscreen.files import check_size
from ecgscreen.formats import fields, leads, wfdb_plain
from ecgscreen.formats.wfdb_plain import Record, Signal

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
    return leads.assemble(
        [
            _channel(lead, each)
            for each in record.signals
            if (lead := leads.standard_name(each.name))
        ],
        record.rate_hz,
        "wfdb",
        patient_id=next(filter(None, map(comments.get, _PATIENT_COMMENTS)), None),
        acquired_at=record.start.replace(microsecond=0) if record.start else day,
        date_only=record.start is None and day is not None,
        age_years=fields.age_years(comments.get("age"), "years"),
        sex=fields.sex(comments.get("sex")),
    )


def names_in(header: bytes) -> list[str]:
    """The record's, then that of each signal's file."""
    lines = [line.split() for line in header.decode("ascii", "replace").splitlines()]
    return [words[0] for words in lines if words and not words[0].startswith("#")]


def _load(header: Path, data: bytes) -> Record:
    title, *names = names_in(data)
    if "/" in title:
        raise InputError(Reason.UNSUPPORTED, "A WFDB record in several segments is not supported.")
    sizes = [_size(header.parent / name) for name in set(names)]
    check_size(sum(filter(None, sizes)), leads.MAX_FILE_BYTES)
    return wfdb_plain.read(header.parent, data) or _load_any(header, all_present=None not in sizes)


def _load_any(header: Path, all_present: bool) -> Record:
    import wfdb  # Slow to import: it brings pandas.

    name = str(header.absolute().with_suffix(""))
    try:
        record = wfdb.rdrecord(name, physical=False)
    except Exception:  # noqa: BLE001 (wfdb raises many kinds, and bare Exception)
        raise _why_unreadable(name, all_present) from None
    if record.d_signal is None or set(record.samps_per_frame) != {1}:
        detail = "A WFDB record must have samples, all at one rate."
        raise InputError(Reason.UNSUPPORTED, detail)
    missing = np.isnan(record.dac(return_res=32))
    columns = (record.adc_gain, record.baseline, record.units, record.checksum)
    signals = map(Signal, record.sig_name, record.d_signal.T, missing.T, *columns)
    return Record(list(signals), record.fs, record.base_datetime, record.comments)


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


def _channel(lead: str, signal: Signal) -> leads.Channel:
    # Writers that compute no checksum put 0.
    if signal.checksum and (int(signal.counts.sum(dtype=np.int16)) - signal.checksum) % 2**16:
        detail = f"Lead {lead} fails its checksum: the samples are damaged."
        raise InputError(Reason.BAD_CHECKSUM, detail, lead)
    step = leads.microvolts_per(signal.unit or "mV", lead) / signal.gain
    counts = signal.counts.astype(np.int64) - signal.baseline if signal.baseline else signal.counts
    if np.count_nonzero(signal.missing):
        counts = np.where(signal.missing, np.nan, counts)
    return leads.Channel(lead, counts, step)
