"""From a cohort to a shadow bundle."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from tqdm import tqdm

from ecgscreen.archive.store import Archive
from ecgscreen.errors import SetupError
from ecgscreen.events.base import derive_id
from ecgscreen.files import write_whole
from ecgscreen_reports.plots import learning_curves
from ecgscreen_serving.bundle import Bundle
from ecgscreen_training.cohort.seen import Seen
from ecgscreen_training.cohort.splits import TRAINING, VALIDATION
from ecgscreen_training.cohort.stored import Cohort
from ecgscreen_training.evaluation.suitability import check_kind, check_unseen
from ecgscreen_training.evaluation.thresholds import Rule
from ecgscreen_training.examples import spooled
from ecgscreen_training.loop import fit
from ecgscreen_training.recipes import Epoch, Recipe
from ecgscreen_training.release import release
from ecgscreen_training.team import Team
from ecgscreen_training.weights import load_network, new_network


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    size: str | None
    seed: int
    parent: Bundle | None
    rule: Rule
    models: Path
    runs: Path


def train(cohort: Cohort, archive: Archive, plan: Plan, team: Team) -> Bundle | None:
    """Only the leader gets the bundle. The same cohort and plan go on where they stopped."""
    size, parent = _checked_size(cohort, plan), plan.parent
    cohort.check_size(TRAINING, VALIDATION)
    _check_team(cohort, plan.recipe, team)
    if parent:
        check_unseen(parent.card, Seen.by(parent.folder).fitted, cohort.split(VALIDATION))
    torch.manual_seed(plan.seed)
    network = load_network(parent) if parent else new_network(cohort.manifest.model, size)
    settings = (plan.recipe, size, plan.seed, parent and parent.card.sha256, team.size)
    folder = plan.runs / derive_id(cohort.fingerprint, *settings)[:8]
    for each in (folder, plan.models) if team.leads else (folder,):
        each.mkdir(parents=True, exist_ok=True)
    if team.leads:
        tqdm.write(f"Training on {team.size} × {team.device.type}. Learning curves are in {folder}")
    with (
        spooled(archive, _share(cohort.split(TRAINING), team), folder) as training,
        spooled(archive, _share(cohort.split(VALIDATION), team), folder) as validation,
    ):
        report = partial(_report, folder, plan.recipe)
        checkpoint = folder / "checkpoint.pt"
        fit(network, training, validation, plan.recipe, plan.seed, team, checkpoint, report)
    if not team.leads:
        return None
    return release(network.cpu(), size, cohort, archive, plan.rule, parent, plan.models)


def _checked_size(cohort: Cohort, plan: Plan) -> str:
    if plan.parent:
        check_kind(plan.parent.card, cohort)
    if cohort.manifest.model == "pd":
        if plan.size not in (None, "published"):
            raise SetupError("The PD network has one size, published.")
        return "published"
    inherited = plan.parent.card.size if plan.parent else None
    if plan.size and inherited and plan.size != inherited:
        raise SetupError(f"--size is {plan.size}, but the model to start from is {inherited}.")
    return plan.size or inherited or "published"


def _check_team(cohort: Cohort, recipe: Recipe, team: Team) -> None:
    if recipe.batch_size % (2 * team.size):
        raise SetupError(f"--batch-size must be a multiple of {2 * team.size}: two a process.")
    fewest = min(cohort.split(TRAINING).label.value_counts().min(), len(cohort.split(VALIDATION)))
    if fewest < team.size:
        raise SetupError(f"The cohort has too few cases for {team.size} processes.")


def _share(rows: pd.DataFrame, team: Team) -> pd.DataFrame:
    """Dealt like cards, so that each process has its part of the cases."""
    return rows.sort_values(["label", "ecg_id"]).iloc[team.rank :: team.size]


def _report(folder: Path, recipe: Recipe, history: Sequence[Epoch]) -> None:
    table = pd.DataFrame(map(asdict, history), pd.RangeIndex(1, len(history) + 1, name="epoch"))
    write_whole(folder / "history.csv", table.to_csv().encode())
    write_whole(folder / "learning-curves.png", learning_curves(table, recipe.best(history) + 1))
    last = history[-1]
    tqdm.write(
        f"Epoch {len(history)}: loss {last.training_loss:.3f}, validation loss "
        f"{last.validation_loss:.3f}, AUC {last.validation_auc:.3f}, rate {last.learning_rate:g}"
    )
