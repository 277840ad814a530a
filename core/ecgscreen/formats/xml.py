"""XML parsing that loads no DTD, expands no entity and opens nothing."""

import binascii
import re
from typing import Any

import numpy as np
from lxml import etree
from numpy.typing import NDArray

from ecgscreen.errors import InputError, Reason
from ecgscreen.formats import fields, numerals

Element = etree._Element

# A tag, after any byte order mark and white space, in UTF-8 or UTF-16.
_START = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*<")
_ENDS_EARLY = re.compile("Premature end|Couldn't find end|expected '>'|' expected")


def recognises(data: bytes) -> bool:
    return _START.match(data) is not None


def parse(data: bytes) -> Element:
    # A parser is not shared, because readers run on several threads.
    parser = etree.XMLParser(
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        if _ENDS_EARLY.search(str(error)) or not data.rstrip(b" \t\r\n\0").endswith(b">"):
            raise InputError(Reason.TRUNCATED, "The XML is truncated: it ends early.") from None
        detail = f"The XML is malformed, or too deeply nested, at line {error.lineno}."
        raise InputError(Reason.MALFORMED, detail) from None
    # An entity left unexpanded would silently shorten a field, such as the patient id.
    dtd: Any = root.getroottree().docinfo.internalDTD
    if dtd is not None and (dtd.entities() or next(root.iter(etree.Entity), None) is not None):
        raise InputError(Reason.UNSUPPORTED, "The XML uses an entity, which is never expanded.")
    return root


def local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def find(parent: Element, path: str) -> Element | None:
    """The first element at `path`, in any namespace."""
    return parent.find("{*}" + path.replace("/", "/{*}"))


def text(parent: Element, path: str) -> str | None:
    element = find(parent, path)
    return None if element is None else fields.text(element.text)


def attribute(parent: Element, path: str, name: str) -> str | None:
    element = find(parent, path)
    return None if element is None else fields.text(element.get(name))


def base64_bytes(encoded: str | None, name: str) -> bytes:
    try:
        return binascii.a2b_base64(encoded or "")
    except ValueError:
        raise InputError(Reason.MALFORMED, f"{name} is truncated or not valid base64.") from None


def int16s(data: bytes, name: str) -> NDArray[np.int16]:
    if len(data) % 2:
        raise InputError(Reason.TRUNCATED, f"{name} is truncated in the middle of a sample.")
    return np.frombuffer(data, "<i2")


def integers(listed: str | None, name: str, declared: str | None = None) -> NDArray[Any]:
    """With commas or white space between."""
    text = (listed or "").strip().removesuffix(",")
    if not text:
        return np.empty(0, np.int32)
    try:
        values = numerals.integers(text)
    except ValueError:
        raise InputError(Reason.MALFORMED, f"{name} has a sample that is no integer.") from None
    if len(values) < (fields.optional_number(declared) or 0):
        raise InputError(Reason.TRUNCATED, f"{name} is truncated: it has {len(values)} samples.")
    return values
