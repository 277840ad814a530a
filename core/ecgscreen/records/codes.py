"""What the codes of a message mean. Display text is never trusted."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ecgscreen.records.site import Site

# An allow-list: blood spots, receptor antibodies and total T4 have names much like these.
TSH_LOINC = ("3016-3", "11579-0", "11580-8")
FT4_LOINC = ("3024-7", "14920-3", "83122-2", "6892-4")
OTHER = "other"
BLOOD_SPOTS = {"440500007", "dbs", "54089-8", "54090-6", "57794-0"}
"""The specimen in SNOMED CT, its usual local code, and the newborn panels."""

_KNOWN = {
    **dict.fromkeys((*TSH_LOINC, "tsh"), "tsh"),
    **dict.fromkeys((*FT4_LOINC, "ft4"), "ft4"),
    **dict.fromkeys(("11524-6", "34534-8", "28010-7", "93000", "93005", "93010"), "ecg"),
    "ecgscreen-opt-out": "opt_out",
}
_LOINC = re.compile(r"\d{3,6}-\d")
_LOINC_SYSTEMS = {"", "ln", "loinc", "http://loinc.org"}
_ICD_SYSTEM = re.compile(r"^i(9|10)|icd", re.IGNORECASE)


@dataclass(frozen=True)
class Coding:
    code: str
    system: str = ""
    display: str = ""

    @property
    def is_loinc(self) -> bool:
        return self.system.casefold() in _LOINC_SYSTEMS and bool(_LOINC.fullmatch(self.code))


def meaning(codings: Iterable[Coding], site: Site) -> str:
    """Where there is a LOINC code it decides, whatever local code stands beside it."""
    codings = [each for each in codings if each.code]
    deciding = [each for each in codings if each.is_loinc] or codings
    mapped = [found for each in deciding if (found := site.meaning_of(each.code))]
    known = (_KNOWN.get(each.code.casefold()) for each in deciding)
    return next(filter(None, (*mapped, *known)), OTHER)


def test_cell(what: str, context: Iterable[Coding]) -> str:
    """For a row's `test`. `context` has the codes of the specimen and the order."""
    if any(each.code.casefold() in BLOOD_SPOTS for each in context):
        return OTHER
    return {"tsh": TSH_LOINC[0], "ft4": FT4_LOINC[0]}.get(what, OTHER)


def condition_entries(codings: Iterable[Coding], text: str = "") -> list[str]:
    """An ICD code says all. Other codes need their names, which the policy may list."""
    codings = list(codings)
    if icd := [each.code for each in codings if each.code and _ICD_SYSTEM.search(each.system)]:
        return icd
    codes = (each.code for each in codings if _is_standard(each))
    names = (*(each.display for each in codings), text)
    return [*codes, *(re.sub(r"\((disorder|finding)\)$", "", name) for name in names)]


def drug_entries(codings: Iterable[Coding], text: str = "") -> list[str]:
    """Orders carry product codes, so it is mostly the name that shows the ingredient."""
    codings = list(codings)
    codes = (each.code for each in codings if _is_standard(each))
    return [*codes, *(each.display for each in codings), text]


def _is_standard(coding: Coding) -> bool:
    """A local number could be some other code's twin."""
    return not coding.system or bool(re.search("sct|snomed|snm|rxn|atc|^wc$", coding.system, re.I))


def list_cell(entries: Iterable[str]) -> str:
    """An entry's own commas must not part it: "hyperthyroidism, ruled out" is no diagnosis."""
    return ";".join(
        dict.fromkeys(re.sub(r"[;|,\s]+", " ", each).strip() for each in entries if each)
    )
