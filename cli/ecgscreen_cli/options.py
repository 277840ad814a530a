"""Options that several commands share."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from ecgscreen.records.batch import Layout
    from ecgscreen.records.site import DateOrder, Site
    from ecgscreen.rules.policy import Policy

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
SECONDS = click.FloatRange(0, min_open=True)


def option(flag: str, *names: str, **settings: Any) -> Callable[[F], F]:
    variable = "ECGSCREEN_" + flag.removeprefix("--").replace("-", "_").upper()
    return click.option(flag, *names, envvar=variable, **settings)


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _columns(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = dict(each.partition("=")[::2] for each in given)
    if not all(ours and yours for ours, yours in pairs.items()):
        raise click.BadParameter("give OURS=YOURS.")
    return pairs


def _days_ago(_: click.Context, __: click.Parameter, days: float) -> datetime:
    return datetime.now(UTC) - timedelta(days=days)


def _check_columns(given: Mapping[str, str], layouts: "Iterable[Layout[Any]]") -> None:
    known = dict.fromkeys(name for layout in layouts for name in layout.columns)
    if unknown := given.keys() - known.keys():
        raise click.BadParameter(
            f"the column {', '.join(sorted(unknown))} is unknown. "
            f"Give OURS=YOURS, where OURS is one of {', '.join(known)}.",
            param_hint="--column",
        )


columns = option(
    "--column",
    "columns",
    multiple=True,
    metavar="OURS=YOURS",
    callback=_columns,
    help="Your name of a table's column.",
)
site_timezone = option(
    "--timezone", metavar="ZONE", required=True, help="The site's, such as Europe/London."
)
days = click.option(
    "--days",
    "since",
    type=click.FloatRange(0, 36500),
    default=45,
    callback=_days_ago,
    help="How far back to look.",
)
replicas = option(
    "--replicas", type=click.IntRange(1), help="[default: 3, or every broker if fewer]"
)
models_folder = option("--models", type=FOLDER, required=True, help="Folder of model bundles.")
archive = option(
    "--archive",
    "archive_url",
    default="archive",
    help="A folder, or a URL such as s3://bucket/ecg.",
)
keyed_archive = together(
    archive,
    option("--key-file", type=FILE, required=True, help="From `ecgscreen archive key FILE`."),
)
moved_archive = option(
    "--archive", "archive_url", help="[default: where the cohort was built from]"
)
threshold_rule = option(
    "--threshold",
    default="flag=5%",
    metavar="RULE",
    help="flag=N% of eligible ECGs, youden, f1, sensitivity=N% or specificity=N%.",
)


def timezone(command: F) -> F:
    text = "Zone of times that have no offset, such as Europe/London.  [default: this machine's]"
    return option("--timezone", metavar="ZONE", help=text)(command)


def site(command: F) -> F:
    return together(
        option(
            "--policy", "policy_file", type=FILE, help="TOML file that overrides clinical rules."
        ),
        option("--site", "site_name", help="Site of records that name none."),
        option("--date-order", type=click.Choice(["dmy", "mdy"]), help="How to read 01/02/2024."),
    )(command)


def inputs(command: F) -> F:
    return together(
        option("--labs", type=FILE, multiple=True, help="Table of lab results."),
        option("--patients", type=FILE, multiple=True, help="Table of patients."),
        columns,
        option("--care-setting", help="Care setting of these ECGs."),
    )(command)


def models(command: F) -> F:
    return together(
        option("--models", type=FOLDER, help="Folder of model bundles."),
        option("--demo", is_flag=True, help="Allow demo models; alone, use the shipped ones."),
    )(command)


def site_and_policy(
    timezone: str | None,
    policy_file: Path | None,
    site_name: str | None,
    date_order: "DateOrder | None",
    columns: dict[str, str] | None = None,
    layouts: "Iterable[Layout[Any]]" = (),
) -> "tuple[Site, Policy]":
    """`layouts` are the command's tables, if not those of labs and patients."""
    from ecgscreen.records.labs import LABS
    from ecgscreen.records.patients import PATIENTS
    from ecgscreen.records.site import Site, zone_named
    from ecgscreen.rules.policy import load_policy

    _check_columns(columns or {}, layouts or (LABS, PATIENTS))
    policy = load_policy(policy_file)
    zone = zone_named(timezone)
    site = Site(zone, policy.authorities, site_name, date_order, columns or {}, policy.local_codes)
    return site, policy


def take_site(given: dict[str, Any]) -> "tuple[Site, Policy]":
    """From the options `site` and a zone."""
    return site_and_policy(*map(given.pop, ("timezone", "policy_file", "site_name", "date_order")))


def patient_key(patient_id: str | None, site: "Site") -> str:
    if (key := site.key_of(patient_id, None)) is None:
        raise click.UsageError("The patient id is empty or a placeholder.")
    return key


def utc_moment(text: str | None, flag: str) -> datetime | None:
    from ecgscreen.records.site import Site, zone_named

    return moment(text, flag, Site(zone_named("UTC")))


def moment(text: str | None, flag: str, site: "Site", exact: bool = False) -> datetime | None:
    """Unless `exact`, a date alone means its midnight."""
    from ecgscreen.records.times import read_moment, read_moment_or_day

    if text is None:
        return None
    read = read_moment if exact else read_moment_or_day
    return site.in_utc(read(text.strip(), flag, site.date_order), flag)
