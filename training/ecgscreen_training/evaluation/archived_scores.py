"""Scores ECGs straight from the archive, a batch at a time."""

from collections.abc import Callable, Collection
from itertools import islice

import numpy as np
import pandas as pd
from tqdm import tqdm

from ecgscreen.archive.store import Archive
from ecgscreen.ecg import Samples
from ecgscreen.errors import SetupError
from ecgscreen_serving.bundle import Bundle
from ecgscreen_serving.card import SCORE_DECIMALS
from ecgscreen_serving.engine import Engine

ECGS_AT_ONCE = 64


def score_archived(
    archive: Archive, ecg_ids: Collection[str], score: Callable[[Samples], Samples], name: str
) -> pd.Series:
    """By ECG id."""
    scores: dict[str, float] = {}
    waveforms = archive.waveforms(ecg_ids)
    with tqdm(desc=f"Scoring {name}", total=len(set(ecg_ids)), unit="ECG", delay=2) as progress:
        while batch := dict(islice(waveforms, ECGS_AT_ONCE)):
            scores.update(zip(batch, score(np.stack(list(batch.values()))), strict=True))
            progress.update(len(batch))
    found = pd.Series(scores, dtype=float)
    if failed := int((~np.isfinite(found)).sum()):
        raise SetupError(f"No score came from {name} for {failed} ECGs.")
    return found


def served_scores(bundle: Bundle, archive: Archive, ecg_ids: Collection[str]) -> pd.Series:
    """As the service would give them."""
    return _rounded_scores(bundle.engine(), bundle.card.name, archive, ecg_ids)


def exact_scores(bundle: Bundle, archive: Archive, ecg_ids: Collection[str]) -> pd.Series:
    """In float32, whatever form is served."""
    return _rounded_scores(Engine(bundle.folder), bundle.card.name, archive, ecg_ids)


def _rounded_scores(
    engine: Engine, name: str, archive: Archive, ecg_ids: Collection[str]
) -> pd.Series:
    return score_archived(archive, ecg_ids, engine.score, name).round(SCORE_DECIMALS)
