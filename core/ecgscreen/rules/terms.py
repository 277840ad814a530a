"""Finds a policy's conditions and drugs in a patient's record."""

import re
from collections.abc import Iterable

_ICD = re.compile(r"[a-z]\d[0-9a-z](?:\.?[0-9a-z]{1,4})?|\d{3}(?:\.?\d{1,2})?")
_ATC = re.compile(r"[a-z]\d\d[a-z]{1,2}(?:\d\d)?")
_WORD = re.compile(r"[^\W_]+(?:\.[^\W_]+)?")


def _words(text: str) -> list[str]:
    # Possessives go, so that "Graves' disease" and "Parkinsons disease" match.
    return [word.removesuffix("s") for word in _WORD.findall(text.casefold()) if word != "s"]


def has_condition(recorded: Iterable[str], terms: Iterable[str]) -> bool:
    """A name must match whole: Wolff-Parkinson-White and a family history are other things."""
    wanted = [_words(term) for term in terms]
    codes = tuple(term[0].replace(".", "") for term in wanted if term and _ICD.fullmatch(term[0]))
    return any(
        words in wanted
        or any(_ICD.fullmatch(word) and word.replace(".", "").startswith(codes) for word in words)
        for words in map(_words, recorded)
    )


def has_drug(recorded: Iterable[str], terms: Iterable[str]) -> bool:
    """A name matches inside an order's text. A number must stand alone: it could be a dose."""
    wanted = [" ".join(_words(term)) for term in terms]
    classes = tuple(filter(_ATC.fullmatch, wanted))
    names = [f" {term} " for term in wanted if not term.isdigit()]
    for words in map(_words, recorded):
        text = " ".join(words)
        if text in wanted or any(name in f" {text} " for name in names):
            return True
        if any(_ATC.fullmatch(word) and word.startswith(classes) for word in words):
            return True
    return False
