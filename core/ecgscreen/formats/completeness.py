"""Tells a whole ECG file from one that is still being written, without decoding its samples."""

import re

from ecgscreen.errors import InputError
from ecgscreen.formats import dicom, scp, xml

# A copy over the network may set the size first, and fill it in later.
UNFILLED = bytes(4096)

_ROOT = re.compile(rb"<([A-Za-z_][\w.:-]*)")
_COMMENT = re.compile(rb"<!--.*?-->", re.DOTALL)
_EDGE_BYTES = 16 * 1024


def looks_whole(data: bytes) -> bool:
    if data.endswith(UNFILLED):
        return False
    try:
        if scp.recognises(data):
            return bool(scp.whole_record(data))
        if dicom.recognises(data):
            return dicom.has_whole_waveform(data)
    except InputError:
        return False
    # Without its zero bytes, the markup of UTF-16 is ASCII.
    head, tail = (part.replace(b"\0", b"") for part in (data[:_EDGE_BYTES], data[-_EDGE_BYTES:]))
    root = _ROOT.search(_COMMENT.sub(b"", head)) if xml.recognises(data) else None
    return bool(root and re.search(rb"</%s\s*>" % re.escape(root[1]), tail))
