"""ECG files. The format is found from the content, because file names mislead."""

import os
from pathlib import Path

from ecgscreen.ecg import Ecg
from ecgscreen.errors import InputError, Reason, rejecting_damage
from ecgscreen.files import PathOrBytes, load
from ecgscreen.formats import dicom, muse, philips, wfdb, xml
from ecgscreen.formats.leads import MAX_FILE_BYTES

XML_READERS = {"RestingECG": muse.read, "restingecgdata": philips.read}
KNOWN = "GE MUSE XML, Philips XML, DICOM or WFDB"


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
    if dicom.recognises(data):
        return dicom.read(data)
    if xml.recognises(data):
        root = xml.parse(data)
        if reader := XML_READERS.get(xml.local_name(root)):
            return reader(root)
    elif wfdb.recognises(data):
        return wfdb.read(path, data)
    raise InputError(Reason.UNKNOWN_FORMAT, f"The format is unknown: it is not {KNOWN}.")
