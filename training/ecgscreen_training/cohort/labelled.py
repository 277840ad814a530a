"""A cohort from a site's own table of labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ecgscreen.archive.key import SiteKey
from ecgscreen.archive.patients import survivors
from ecgscreen.archive.store import Archive
from ecgscreen.errors import InputError, Reason, SetupError
from ecgscreen.records.batch import Layout
from ecgscreen.records.row import Row, simplified
from ecgscreen_training.cohort.candidates import NO_TIME
from ecgscreen_training.cohort.selection import Selection, earliest
from ecgscreen_training.cohort.splits import SPLITS, TRAINING, VALIDATION, Splitter

_CLASSES = {
    **dict.fromkeys(("case", "positive", "pos", "ht", "overt", "subclinical", "pd"), True),
    **dict.fromkeys(("control", "negative", "neg", "notht", "notpd"), False),
}
_SPLITS = {name: name for name in SPLITS} | {
    "train": TRAINING,
    **dict.fromkeys(("val", "valid"), VALIDATION),
}


@dataclass(frozen=True)
class Label:
    source: str
    patient_key: str
    is_case: bool
    split: str | None


def read_class(row: Row) -> bool:
    named = _CLASSES.get(simplified(row.required("label")))
    return row.flag("label") if named is None else named


def read_split(row: Row) -> str | None:
    if "split" not in row.cells:
        return None
    if (split := _SPLITS.get(simplified(row.required("split")))) is None:
        raise InputError(Reason.BAD_VALUE, f"split is none of {', '.join(SPLITS)}.")
    return split


def _label(row: Row) -> Label:
    return Label(row.source, row.patient()["patient_key"], read_class(row), read_split(row))


LABELS = Layout(required=("patient_id", "label"), optional=("split", "site"), dates=(), read=_label)


def by_pseudonym(labels: Sequence[Label], key: SiteKey, archive: Archive) -> dict[str, Label]:
    found: dict[str, Label] = {}
    survivor = survivors(archive)
    for label in labels:
        patient = key.patient(label.patient_key)
        other = found.setdefault(survivor.get(patient, patient), label)
        both = f"{other.source} and {label.source}"
        if other.split != label.split:
            raise SetupError(f"The splits overlap: {both} put one patient in two.")
        if other.is_case != label.is_case:
            raise SetupError(f"{both} give one patient two labels.")
    return found


def select_labelled(
    selection: Selection, splitter: Splitter, labels: dict[str, Label]
) -> list[dict[str, Any]]:
    """What is particular to each ECG that it keeps."""
    everyone = selection.kept
    splitter.fixed = {patient: label.split for patient, label in labels.items() if label.split}
    selection.drop_for(lambda each: None if each.unusable == NO_TIME else each.unusable)
    selection.drop("no label", lambda each: each.patient not in labels)
    if not splitter.fixed:
        splitter.keep_sites_apart(selection, everyone)
    selection.keep_one_each(
        "not the first ECG, outside training", lambda each: splitter.of(each) != TRAINING, earliest
    )
    return [{"label": labels[each.patient].is_case} for each in selection.kept]
