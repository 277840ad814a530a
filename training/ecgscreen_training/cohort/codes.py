"""The diagnoses and drugs that cohorts look for."""

import re
from functools import lru_cache

from ecgscreen.records.row import simplified
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.terms import has_condition, has_drug
from ecgscreen_training.cohort.chart import Cause


def _codes(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# ICD-9 and ICD-10 codes, as Lin et al. list them.
COMORBIDITIES = {
    "diabetes": _codes("250 E11"),
    "hypertension": _codes("401 402 403 404 I10 I11 I12 I13 I14 I15 I16"),
    "hyperlipidaemia": _codes("272 E78"),
    "chronic kidney disease": _codes("585 N18"),
    "myocardial infarction": _codes("410 I21"),
    "stroke": _codes("430 431 432 433 434 435 436 437 438 I60 I61 I62 I63"),
    "coronary artery disease": _codes("410 411 412 413 414 429.2 I20 I21 I22 I23 I24 I25"),
    "heart failure": _codes("428 398.91 402.01 402.11 402.91 I50"),
    "atrial fibrillation": _codes("427.31 I48"),
    "COPD": _codes("490 491 492 493 494 495 496 J44.9"),
}
PD = _codes("G20 332.0")
UNSPECIFIED_PARKINSONISM = _codes("G20.C")
# With the secondary forms, Lewy body dementia, and the atypical syndromes.
PARKINSONISM = (
    *_codes("G20 G21 G22 G23 G31.83 G31.85 G90.3 F02.3 332 333.0 331.6 331.82"),
    "parkinsonism",
)
# They prove no Parkinson's, but in a proven case they date its start.
DOPAMINE_AGONISTS = _codes("pramipexole ropinirole rotigotine 746741 72302 616739 N04BC")
# With coronary disease and heart failure, what Hirota et al. call structural.
VALVES_AND_MUSCLE = _codes(
    "I05 I06 I07 I08 I34 I35 I36 I37 394 395 396 397 424.0 424.1 424.2 424.3 "
    "I42.0 I42.1 I42.2 425.1 425.4"
)
DISTINCT_TEXTS = 2**17

_ICD = re.compile(r"([A-Z]\d\d)\.?[\dA-Z]{0,4}|(\d{3})\.?\d{0,2}")
_CAUSES: dict[str, Cause] = {
    **dict.fromkeys(("cardiovascular", "cardiac", "cv"), "cardiovascular"),
    **dict.fromkeys(("other", "noncardiovascular", "noncardiac", "noncv"), "other"),
}


def _category(text: str) -> str | None:
    """The first three characters of the ICD code that a text starts with."""
    code = _ICD.fullmatch(text.upper().partition(" ")[0])
    return (code[1] or code[2]) if code else None


def cause_of_death(text: str | None) -> Cause | None:
    """From an ICD code or a word. Free text is never guessed at."""
    category = _category(text or "")
    if category is None or category in ("R99", "799"):  # These say that the cause is unknown.
        return _CAUSES.get(simplified(text or ""))
    return "cardiovascular" if category[0] == "I" or "390" <= category <= "459" else "other"


def _is_cancer(text: str) -> bool:
    """Apart from the common ones of the skin."""
    category = _category(text) or ""
    return (category[:1] == "C" or "140" <= category <= "208") and category not in ("C44", "173")


class Tagger:
    """Names what a code or an order shows. `ht` and `pd` are the policy's own terms."""

    def __init__(self, policy: Policy) -> None:
        self._conditions = COMORBIDITIES | {
            "ht": policy.ht.conditions,
            "pd": policy.pd.conditions,
            "parkinsonism": (*PARKINSONISM, *policy.pd.conditions),
            "pd code": PD,
            "valve or muscle disease": VALVES_AND_MUSCLE,
        }
        self._drugs = {
            "ht drug": policy.ht.drugs,
            "pd drug": policy.pd.drugs,
            "agonist": DOPAMINE_AGONISTS,
        }
        self.condition = lru_cache(DISTINCT_TEXTS)(self._condition)
        self.drug = lru_cache(DISTINCT_TEXTS)(self._drug)

    def _condition(self, text: str) -> frozenset[str]:
        code = ["332.0" if text == "332" else text]  # A spreadsheet drops the zero.
        tags = {tag for tag, terms in self._conditions.items() if has_condition(code, terms)}
        if has_condition(code, UNSPECIFIED_PARKINSONISM):
            tags.discard("pd code")
        if _is_cancer(text):
            tags.add("cancer")
        return frozenset(tags)

    def _drug(self, text: str) -> frozenset[str]:
        return frozenset(tag for tag, terms in self._drugs.items() if has_drug([text], terms))
