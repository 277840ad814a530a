"""Every number in the clinical rules. A site overrides any of them in one TOML file."""

import tomllib
from collections.abc import Callable
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from ecgscreen.errors import SetupError, explain
from ecgscreen.events.base import Frozen

Span = Annotated[float, Field(ge=0, le=10_000, strict=True)]
Level = Annotated[float, Field(gt=0, strict=True)]

# The rules ask for the same few spans many times an event, and a timedelta is slow to make.
period: Callable[..., timedelta] = lru_cache(timedelta)


class Section(Frozen):
    model_config = ConfigDict(extra="forbid")


class Terms(Section):
    """What to look for in a patient's record."""

    conditions: tuple[str, ...] = ()
    """ICD codes, which match their subcodes too, and whole names."""
    drugs: tuple[str, ...] = ()
    """Ingredient names, RxNorm codes and ATC codes."""


class Eligibility(Terms):
    """Who gets one model's alerts. The terms mark a patient as already known or treated."""

    min_age: Span
    max_age: Span
    cool_down_days: Span

    @model_validator(mode="after")
    def _ages_in_order(self) -> Self:
        if self.min_age > self.max_age:
            raise ValueError("min_age is above max_age")
        return self

    @property
    def cool_down(self) -> timedelta:
        return period(days=self.cool_down_days)


def _words(text: str) -> tuple[str, ...]:
    return tuple(term.strip() for term in text.split(","))


HT = Eligibility(
    min_age=18,
    max_age=150,
    cool_down_days=30,
    conditions=_words(
        "E05, 242, 34486009, 90739004, 353295004, "
        "hyperthyroidism, thyrotoxicosis, graves, graves disease"
    ),
    drugs=_words(
        "methimazole, thiamazole, carbimazole, propylthiouracil, 6835, 2020, 8794, H03BA, H03BB"
    ),
)
# Dopamine agonists are left out: they also treat restless legs.
PD = Eligibility(
    min_age=26,
    max_age=89,
    cool_down_days=365,
    conditions=_words("G20, 332.0, 49049000, parkinson, parkinson disease"),
    drugs=_words(
        "levodopa, selegiline, rasagiline, entacapone, 6375, 9639, 134748, 60307, "
        "N04BA, N04BD, N04BX02"
    ),
)
NOTES = {
    "thyroid hormone": Terms(drugs=_words("levothyroxine, liothyronine, 10582, H03AA")),
    "amiodarone": Terms(drugs=_words("amiodarone, 703, C01BD01")),
    "pregnancy": Terms(conditions=_words("Z33, Z34, Z3A, O09, pregnancy, pregnant")),
}


class Policy(Section):
    pair_hours: Span = 72
    ft4_hours: Span = 72
    ht_tsh: Level = 0.50
    severe_tsh: Level = 0.05
    overt_ft4_ng_dl: Level = 1.78
    overt_ft4_pmol_l: Level = 22.9
    low_tsh: Level = 0.50
    """Used where a result has no reference range, as is `high_tsh`."""
    high_tsh: Level = 4.5
    grace_hours: Span = 24
    answer_after_days: Span = 30
    answer_before_days: Span = 30
    earlier_tsh_days: Span = 365
    revision_days: Span = 45
    backfill_days: Span = 7
    care_settings: tuple[str, ...] | None = None
    """None includes all."""
    authorities: dict[str, str] = Field(default_factory=dict)
    """The assigning authority of each site's patient ids."""
    local_codes: dict[str, Literal["tsh", "ft4", "ecg", "opt_out", "other"]] = Field(
        default_factory=dict
    )
    ht: Eligibility = HT
    pd: Eligibility = PD
    notes: dict[str, Terms] = NOTES

    @model_validator(mode="before")
    @classmethod
    def _fill_sections(cls, given: Any) -> Any:
        """A section that sets one field keeps the defaults of the others."""
        if not isinstance(given, dict):
            return given
        defaults = {"ht": dict(HT), "pd": dict(PD), "notes": NOTES}
        return given | {
            name: default | given[name]
            for name, default in defaults.items()
            if isinstance(given.get(name), dict)
        }

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.severe_tsh > self.ht_tsh:
            raise ValueError("severe_tsh is above ht_tsh")
        if self.low_tsh >= self.high_tsh:
            raise ValueError("low_tsh is not below high_tsh")
        if self.revision_window <= self.answer_deadline:
            raise ValueError("revision_days must be longer than pair_hours and grace_hours")
        return self

    @property
    def answer_deadline(self) -> timedelta:
        return period(hours=self.pair_hours + self.grace_hours)

    @property
    def revision_window(self) -> timedelta:
        return period(days=self.revision_days)

    @property
    def backfill_age(self) -> timedelta:
        return period(days=self.backfill_days)

    def eligibility(self, model: str) -> Eligibility | None:
        """None for a model that never alerts."""
        return {"ht": self.ht, "pd": self.pd}.get(model)


def load_policy(path: Path | None) -> Policy:
    if path is None:
        return Policy()
    try:
        return Policy.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except ValidationError as error:
        raise SetupError(f"The policy {path} is invalid: {explain(error)}.") from None
    except (OSError, ValueError) as error:
        raise SetupError(f"The policy {path} cannot be read as TOML in UTF-8: {error}") from None
