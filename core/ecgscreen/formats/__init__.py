"""ECG files. The format is found from the content, because file names mislead."""

import os
from pathlib import Path

from ecgscreen.ecg import Ecg
from ecgscreen.errors import InputError, Reason, rejecting_damage
from ecgscreen.files import PathOrBytes, load
from ecgscreen.formats import aecg, cardiosoft, dicom, muse, philips, schiller, scp, wfdb, xml
from ecgscreen.formats.leads import MAX_FILE_BYTES

XML_READERS = {
    "RestingECG": muse.read,
    "restingecgdata": philips.read,
    "AnnotatedECG": aecg.read,
    "CardiologyXML": cardiosoft.read,
    schiller.ROOT: schiller.read,
}
KNOWN = "GE MUSE, GE CardioSoft, Philips, Schiller, HL7 aECG, DICOM, SCP-ECG or WFDB"
# By the bytes that they start with.
UNUSABLE = {
    b"@ MFR": "The file is MFER, as bedside monitors write, which is not supported.",
    b"%PDF-": "The file is a PDF, which has no samples. Export the waveform instead.",
}


def read(source: PathOrBytes) -> Ecg:
    """Read the rhythm strip of an ECG file. A WFDB record is read by the path of its header."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path and path.name:
        path = wfdb.header_for(path)
    data = load(path or source, MAX_FILE_BYTES)
    with rejecting_damage("file"):
        return _read(data, path)


def _read(data: bytes, path: Path | None) -> Ecg:
    if not data:
        raise InputError(Reason.TRUNCATED, "The file is empty.")
    for start, detail in UNUSABLE.items():
        # A DICOM file may begin with anything, in its preamble.
        if data.startswith(start) and not dicom.recognises(data):
            raise InputError(Reason.UNSUPPORTED, detail)
    if scp.recognises(data):
        return scp.read(data)
    if dicom.recognises(data):
        return dicom.read(data)
    if xml.recognises(data):
        root = xml.parse(data)
        if reader := XML_READERS.get(xml.local_name(root)):
            return reader(root)
    elif wfdb.recognises(data):
        return wfdb.read(path, data)
    raise InputError(Reason.UNKNOWN_FORMAT, f"The format is unknown: it is not {KNOWN}.")
