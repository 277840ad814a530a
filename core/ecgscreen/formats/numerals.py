"""Reads the samples of a lead that is written as text."""

import numpy as np
from numpy.typing import NDArray

_MAX_DIGITS = 4
_MARGIN = b" " * _MAX_DIGITS


def integers(text: str) -> NDArray[np.int16 | np.int32]:
    """With commas or white space between. Raises ValueError for anything else."""
    commas = "," in text
    values = _short_integers(text, commas)
    if values is None:
        line = text.replace("\n", " ").replace("\r", " ")
        return np.loadtxt([line], np.int32, None, "," if commas else None, ndmin=1)
    return values


def _short_integers(text: str, commas: bool) -> NDArray[np.int16] | None:
    """Arithmetic on all characters at once, which is quicker than loadtxt, for what carts write.

    None unless each number has up to four digits, after at most a minus, and right before its
    comma if there are commas.
    """
    characters = np.frombuffer(b"".join([_MARGIN, text.encode(), b"," if commas else b" "]), "u1")
    digits = characters - ord("0")
    is_digit, is_minus, is_comma = digits < 10, characters == ord("-"), characters == ord(",")
    is_last = is_digit[:-1] > is_digit[1:]
    two_in_a_row = is_digit[:-1] & is_digit[1:]
    faults = (
        ~(is_digit | is_minus | is_comma | (characters <= ord(" "))),
        is_minus[1:-1] & (is_digit[:-2] | ~is_digit[2:]),
        is_last != is_comma[1:] if commas else is_comma,
        two_in_a_row[:-3] & two_in_a_row[2:-1] & is_digit[4:],
    )
    if any(map(np.count_nonzero, faults)):
        return None
    digits *= is_digit.view("u1")
    pairs = digits[1:] + digits[:-1] * 10
    for _ in range(_MAX_DIGITS):  # The sign travels to the last digit.
        is_minus[1:] |= is_minus[:-1] & is_digit[1:]
    # From the fourth character on: the number that would end at each.
    values = (pairs[:-2] * two_in_a_row[1:-1].view("u1")).astype(np.int16)
    values *= 100
    values += pairs[2:]
    values *= 1 - 2 * is_minus[3:].view("i1")
    found: NDArray[np.int16] = values.take(is_last[3:].nonzero()[0])
    return found
