"""How times, ids and other people's text are written."""

from collections.abc import Callable
from datetime import datetime, tzinfo

from ecgscreen.events.outputs import Revised
from ecgscreen.rules.identity import MAX_ID_LENGTH, id_and_authority

NOTHING = "\N{EN DASH}"
DEMO_WARNING = "DEMO MODEL: medically meaningless. Not for patient care."


def _is_visible(character: str) -> bool:
    return character.isprintable() or character == "\N{NO-BREAK SPACE}"


def spelt_out(text: str, can_show: Callable[[str], bool] = _is_visible) -> str:
    """An invisible character could make one record number look like another."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(each if can_show(each) else ascii(each)[1:-1] for each in text)


def shortened(text: str) -> str:
    """Any patient id that can be screened stays whole."""
    return text if len(text) <= MAX_ID_LENGTH else text[:MAX_ID_LENGTH] + "…"


def local_time(moment: datetime, zone: tzinfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M}"


def patient_of(event: Revised) -> str:
    """With the assigning authority: under another, the same number is another patient."""
    _, authority = id_and_authority(event.patient_key or "")
    return (event.patient_id or "").strip() + (f" ({authority})" if authority else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
