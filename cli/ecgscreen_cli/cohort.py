"""`ecgscreen cohort`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ecgscreen_cli import options
from ecgscreen_cli.extras import need
from ecgscreen_cli.options import F, option

if TYPE_CHECKING:
    from ecgscreen_serving.card import Screened
    from ecgscreen_training.cohort.build import Select, Study
    from ecgscreen_training.cohort.stored import Labels

TABLES = {
    "patients": "Table of patients: sex, race, death, first and last visit.",
    "diagnoses": "Table of dated diagnosis codes.",
    "prescriptions": "Table of dated prescriptions.",
    "echos": "Table of ejection fractions.",
}


def _study_options(split: str) -> Callable[[F], F]:
    return options.together(
        option("--out", type=options.FOLDER, required=True, help="Folder for the cohort."),
        options.keyed_archive,
        *(option(f"--{n}", type=options.FILE, multiple=True, help=t) for n, t in TABLES.items()),
        options.columns,
        option("--skip-bad-rows", is_flag=True, help="Go on without them, instead of stopping."),
        option("--split", default=split, help="Percent of patients: training/validation/test."),
        option("--seed", type=click.IntRange(0), default=0),
        option(
            "--home-site",
            multiple=True,
            help="A site to train on; the others are external.  [default: the largest]",
        ),
        options.site,
    )


def _study(
    archive_url: str,
    key_file: Path,
    split: str,
    seed: int,
    home_site: tuple[str, ...],
    skip_bad_rows: bool,
    **others: Any,
) -> "Study":
    from ecgscreen.archive.key import SiteKey
    from ecgscreen_training.cohort.build import Study
    from ecgscreen_training.cohort.ehr_tables import LAYOUTS
    from ecgscreen_training.cohort.labelled import LABELS
    from ecgscreen_training.cohort.measured_table import MEASURED
    from ecgscreen_training.cohort.splits import read_shares

    tables = {name: others.pop(name, ()) for name in (*TABLES, "review")}
    # Only days are read from these tables, as they are written.
    site, policy = options.site_and_policy(
        "UTC", **others, layouts=(*LAYOUTS.values(), LABELS, MEASURED)
    )
    key, shares = SiteKey.read(key_file), read_shares(split)
    return Study(archive_url, key, site, policy, tables, shares, seed, home_site, skip_bad_rows)


def _build(
    study: "Study", model: "Screened", labels: "Labels", select: "Select", out: Path
) -> None:
    from ecgscreen import EcgScreenError
    from ecgscreen_training.cohort.build import build_cohort
    from ecgscreen_training.cohort.splits import TRAINING, VALIDATION
    from ecgscreen_training.cohort.tables import save_with_tables

    built, selection = build_cohort(study, model, labels, select)
    click.echo(save_with_tables(built, selection, out))
    try:
        built.check_size(*([TRAINING, VALIDATION] if study.shares[0] else []))
    except EcgScreenError as error:
        click.echo(f"It cannot be trained on. {error}", err=True)


@click.group()
def cohort() -> None:
    """Build a study cohort from the archive, with its exclusions and baseline table."""


@cohort.command()
@_study_options("50/20/30")
def ht(out: Path, **settings: Any) -> None:
    """Adults whose ECG pairs with a TSH."""
    need("evaluate")
    from ecgscreen_training.cohort.ht import select_ht

    study = _study(**settings)
    _build(study, "ht", "tsh", partial(select_ht, policy=study.policy), out)


@cohort.command()
@_study_options("90/10/0")
@option("--review", type=options.FILE, multiple=True, help="Chart reviews; they override codes.")
@option("--horizon", type=click.Choice([1, 3, 5]), default=5, help="Years, outside training.")
@option("--controls", type=click.IntRange(1, 1000), default=8, help="For each case.")
@option("--match-age", type=click.IntRange(0, 100), default=2, help="Within this many years.")
@option("--match-date", type=click.IntRange(0, 36500), default=365, help="Within this many days.")
@option(
    "--years-on-record",
    type=click.FloatRange(0, 100),
    help="The least for a control.  [default: 10, or 5 at an external site]",
)
def pd(
    out: Path,
    horizon: int,
    controls: int,
    match_age: int,
    match_date: int,
    years_on_record: float | None,
    **settings: Any,
) -> None:
    """People who later had Parkinson's, and matched controls."""
    need("evaluate")
    from ecgscreen_training.cohort.matching import Matching
    from ecgscreen_training.cohort.pd import PdDesign, select_pd

    if not settings["diagnoses"]:
        raise click.UsageError("Give --diagnoses: cases and controls are found by their codes.")
    design = PdDesign(Matching(controls, match_age, match_date), horizon, years_on_record)
    _build(_study(**settings), "pd", "codes", partial(select_pd, design=design), out)


@cohort.command()
@_study_options("100/0/0")
@option(
    "--measurements",
    type=options.FILE,
    help="Instead of the archive, a table of parameters, died and followup_days.",
)
@option("--no-exclusions", is_flag=True, help="Keep every age, heart disease and rhythm.")
def mortality(out: Path, measurements: Path | None, no_exclusions: bool, **settings: Any) -> None:
    """Each patient's first ECG, measured, and their death within three years."""
    need("evaluate")
    from ecgscreen_training.cohort.mortality import archive_cohort, remarks_on, table_cohort
    from ecgscreen_training.cohort.tables import save_with_tables

    if measurements and any(settings[name] for name in TABLES):
        raise click.UsageError("--measurements holds the whole cohort, and takes no other table.")
    if not measurements and not settings["patients"]:
        raise click.UsageError("Give --patients, with died_on and last_seen_on.")
    study = _study(**settings)
    if measurements:
        built, selection = table_cohort(study, measurements, exclusions=not no_exclusions)
    else:
        built, selection = archive_cohort(study, exclusions=not no_exclusions)
    click.echo(save_with_tables(built, selection, out))
    for remark in remarks_on(built, exclusions=not no_exclusions):
        click.echo(remark, err=True)


@cohort.command()
@click.argument("table", type=options.FILE)
@option("--model", type=click.Choice(["ht", "pd"]), required=True, help="What the labels are for.")
@_study_options("50/20/30")
def labels(table: Path, model: "Screened", out: Path, **settings: Any) -> None:
    """Patients in your own TABLE, with the columns patient_id, label and optionally split."""
    need("evaluate")
    from ecgscreen_serving.inputs import read_strictly
    from ecgscreen_training.cohort.labelled import LABELS, by_pseudonym, select_labelled

    study = _study(**settings)
    given = by_pseudonym(read_strictly([table], LABELS, study.site), study.key, study.archive)
    _build(study, model, "table", partial(select_labelled, labels=given), out)
