"""Finds a policy's conditions and drugs in a patient's record."""

import re
from collections.abc import Iterable
from functools import lru_cache

_ICD = re.compile(r"[a-z]\d[0-9a-z](?:\.?[0-9a-z]{1,4})?|\d{3}(?:\.?\d{1,2})?")
_ATC = re.compile(r"[a-z]\d\d[a-z]{1,2}(?:\d\d)?")
_WORD = re.compile(r"[^\W_]+(?:\.[^\W_]+)?")


def _words(text: str) -> list[str]:
    # Possessives go, so that "Graves' disease" and "Parkinsons disease" match.
    return [word.removesuffix("s") for word in _WORD.findall(text.casefold()) if word != "s"]


@lru_cache
def _conditions(terms: tuple[str, ...]) -> tuple[list[list[str]], tuple[str, ...]]:
    wanted = [_words(term) for term in terms]
    codes = tuple(term[0].replace(".", "") for term in wanted if term and _ICD.fullmatch(term[0]))
    return wanted, codes


@lru_cache
def _drugs(terms: tuple[str, ...]) -> tuple[list[str], tuple[str, ...], list[str]]:
    wanted = [" ".join(_words(term)) for term in terms]
    names = [f" {term} " for term in wanted if not term.isdigit()]
    return wanted, tuple(filter(_ATC.fullmatch, wanted)), names


def has_condition(recorded: Iterable[str], terms: Iterable[str]) -> bool:
    """A name must match whole: Wolff-Parkinson-White and a family history are other things."""
    wanted, codes = _conditions(tuple(terms))
    return any(
        words in wanted
        or any(_ICD.fullmatch(word) and word.replace(".", "").startswith(codes) for word in words)
        for words in map(_words, recorded)
    )


def has_drug(recorded: Iterable[str], terms: Iterable[str]) -> bool:
    """A name matches inside an order's text. A number must stand alone: it could be a dose."""
    wanted, classes, names = _drugs(tuple(terms))
    for words in map(_words, recorded):
        text = " ".join(words)
        if text in wanted or any(name in f" {text} " for name in names):
            return True
        if any(_ATC.fullmatch(word) and word.startswith(classes) for word in words):
            return True
    return False
