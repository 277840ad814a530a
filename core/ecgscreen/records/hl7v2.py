"""Splits HL7 v2 text into messages, and reads their fields."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import hl7
import hl7.util

from ecgscreen.errors import InputError, Reason

MAX_DELIMITERS = 200_000

# After any byte order mark, in UTF-8 or UTF-16, and any frame.
_START = re.compile(
    rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*(?:M\0?S\0?H|[BF]\0?H\0?S)\0?[^\w\s]"
)
# A line feed ends a segment only where another begins: senders also put it in text.
_LINE_END = re.compile(r"[\r\x0b\x1c]|\n(?=[ \t\ufeff]*[A-Z][A-Z0-9]{2}[^\w\s])")
_HEADER = re.compile(r"MSH([^\w\s])([^\w\s]{2,5}?)\1")
# These take a count, which the library would turn into that many characters.
_NO_FORMATTING = dict.fromkeys((".sp", ".sk", ".in", ".ti", ".ce", ".br", "H", "N"), "")

hl7.util.logger.disabled = True  # It quotes the fields that it dislikes.


class Segment:
    def __init__(self, parsed: Any) -> None:
        self._parsed = parsed
        self.name = str(parsed[0])

    def __call__(self, field: int, component: int = 1, repeat: int = 0, part: int = 1) -> str:
        """Unescaped, and empty where absent."""
        node = self._parsed
        for index in (field, repeat, component - 1, part - 1):
            children = [node] if isinstance(node, str) else node
            if index >= len(children):
                return ""
            node = children[index]
        text: str = hl7.util.unescape(self._parsed, node, _NO_FORMATTING).strip()
        return "" if text == '""' else text

    def repeats(self, field: int) -> range:
        return range(len(self._parsed[field]) if field < len(self._parsed) else 0)


ABSENT = Segment(["", ""])


class Message:
    def __init__(self, lines: list[str], wanted: Collection[str]) -> None:
        header = _HEADER.match(lines[0])
        if header is None or len(set(delimiters := header[1] + header[2])) < len(delimiters):
            raise InputError(Reason.MALFORMED, "The HL7 message has no valid MSH segment.")
        text = "\r".join([lines[0], *(line for line in lines[1:] if line[:3] in wanted)])
        if sum(map(text.count, delimiters + "\r")) > MAX_DELIMITERS:
            raise InputError(Reason.TOO_LARGE, f"The message has over {MAX_DELIMITERS} fields.")
        try:
            self.parsed = hl7.parse(text)
        except AssertionError:
            raise InputError(Reason.MALFORMED, "The HL7 message's delimiters clash.") from None
        self.header, *self.segments = map(Segment, self.parsed)
        self.type, self.trigger = self.header(9).upper(), self.header(9, 2).upper()

    def first(self, name: str) -> Segment:
        return first(self.segments, name)


def recognises(data: bytes) -> bool:
    return _START.match(data[:256]) is not None


def split(text: str) -> Iterator[list[str]]:
    """The segments of each message in a file or batch."""
    lines: list[str] = []
    for line in _LINE_END.split(text):
        line = line.strip(" \t\n\ufeff")
        if line.startswith("MSH") and lines:
            yield lines
            lines = []
        if line and not line.startswith(("FHS", "BHS", "BTS", "FTS")):
            lines.append(line)
    if lines:
        yield lines


def first(segments: list[Segment], name: str) -> Segment:
    return next((each for each in segments if each.name == name), ABSENT)


def groups(segments: list[Segment], leader: str) -> list[list[Segment]]:
    """Each `leader`, with the segments up to the next. Those before the first are left out."""
    found: list[list[Segment]] = []
    for segment in segments:
        if segment.name == leader:
            found.append([])
        if found:
            found[-1].append(segment)
    return found
