"""The diagnoses and drugs that cohorts look for."""

from functools import lru_cache

from ecgscreen.rules.policy import Policy
from ecgscreen.rules.terms import has_condition, has_drug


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
DISTINCT_TEXTS = 2**17


class Tagger:
    """Names what a code or an order shows. `ht` and `pd` are the policy's own terms."""

    def __init__(self, policy: Policy) -> None:
        self._conditions = COMORBIDITIES | {
            "ht": policy.ht.conditions,
            "pd": policy.pd.conditions,
            "parkinsonism": (*PARKINSONISM, *policy.pd.conditions),
            "pd code": PD,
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
        return frozenset(tags)

    def _drug(self, text: str) -> frozenset[str]:
        return frozenset(tag for tag, terms in self._drugs.items() if has_drug([text], terms))
