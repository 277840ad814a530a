"""What all events share."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict

# Wide enough for date-shifted research data, and safe to add any policy window to.
FIRST_YEAR, LAST_YEAR = 1850, 2999
ALWAYS = datetime(FIRST_YEAR, 1, 1, tzinfo=UTC)

ModelName = Literal["ht", "pd", "mortality"]
ModelStatus = Literal["shadow", "live"]
Comparator = Literal["<", "<=", ">", ">="]


def _in_utc(moment: datetime) -> datetime:
    if not FIRST_YEAR <= moment.year <= LAST_YEAR:
        raise ValueError(f"the year must be from {FIRST_YEAR} to {LAST_YEAR}")
    return moment.astimezone(UTC)


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        protected_namespaces=(),
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )


def name_of_model(model: str, version: str) -> str:
    return f"{model}-{version}"


class Event(Frozen):
    schema_version: Literal[1] = 1


def derive_id(*parts: object) -> str:
    """The same id for the same parts, on every worker and in every replay."""
    text = "".join([f"{len(part)}:{part}" for part in map(str, parts)])
    return hashlib.sha256(text.encode()).hexdigest()[:32]
