"""Makes a bundle's fast forms, and lets only those pass that decide as float32 does."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm import tqdm

from ecgscreen.archive.store import Archive
from ecgscreen.ecg import Samples
from ecgscreen_serving.bundle import checksum
from ecgscreen_serving.card import SCORE_DECIMALS, Description, FastForm, FormCheck
from ecgscreen_serving.engine import (
    CHECK_FILE,
    INT8_FILE,
    MAX_SCORE_CHANGE,
    MODEL_FILE,
    Engine,
    cpu_runs,
)
from ecgscreen_training.cohort.splits import TRAINING
from ecgscreen_training.cohort.stored import Cohort
from ecgscreen_training.speed.int8 import Quantiser

ECGS_PER_CHANGED_DECISION = 200  # 99.5 % agree, which fewer ECGs than this cannot show.
CALIBRATION_ECGS, MOST_HELD_OUT, KEPT_ECGS, ECGS_AT_ONCE = 256, 1000, 12, 16
INT8_SHARES = (0.97, 0.87, 0.77, 0.67, 0.55)
UNCHECKED_SHARE = INT8_SHARES[-1]  # So that hardware is not sized on more than a model may pass.
# The share is chosen on the held-out ECGs, and one that only just passed would fail on others.
WITH_ROOM_TO_SPARE = MAX_SCORE_CHANGE / 2


@dataclass(frozen=True)
class Trial:
    """ECGs of different patients: to make a form from, and to check it on."""

    calibration: Samples
    held_out: Samples
    scores: Samples
    """Of `held_out`, in float32."""

    @classmethod
    def of(cls, cohort: Cohort, archive: Archive, scores: pd.Series) -> Self:
        """`scores` are those of held-out ECGs, by id."""

        def waveforms(ecg_ids: list[str]) -> Samples:
            found = dict(archive.waveforms(ecg_ids))
            return np.array([found[ecg_id] for ecg_id in ecg_ids], np.float32)

        # Ids are hashes, so the lowest are a fair sample, and always the same one.
        held_out = scores.sort_index().head(MOST_HELD_OUT)
        training = set(cohort.split(TRAINING).ecg_id) if cohort.manifest.model == "ht" else ()
        return cls(
            waveforms(sorted(training)[:CALIBRATION_ECGS]),
            waveforms(list(held_out.index)),
            held_out.to_numpy(np.float32),
        )

    def spread(self, count: int) -> NDArray[np.intp]:
        """Rows of `held_out`, from the lowest score to the highest."""
        ranks = np.unique(np.linspace(0, len(self.scores) - 1, count).astype(int))
        return np.argsort(self.scores).take(ranks)


def fast_forms(folder: Path, description: Description, trial: Trial) -> tuple[FormCheck, ...]:
    """Of the float32 model in a bundle's folder, to which it adds their files."""
    match description.reduced_precision:
        case "checked":
            return _checked_forms(folder, description.threshold, trial)
        case "unchecked":
            return _unchecked_forms(folder, trial.calibration)
    return ()


def _unchecked_forms(folder: Path, calibration: Samples) -> tuple[FormCheck, ...]:
    """For an untrained network, which has no decisions to keep."""
    quantiser, why = Quantiser(folder / MODEL_FILE, calibration), "the weights are random"
    (folder / INT8_FILE).write_bytes(quantiser.onnx_with(UNCHECKED_SHARE))
    sha256 = checksum(folder / INT8_FILE)
    return (
        FormCheck(form="int8", used=True, unchecked=why, share=UNCHECKED_SHARE, sha256=sha256),
        FormCheck(form="bfloat16", used=True, unchecked=why),
    )


def _checked_forms(folder: Path, threshold: float, trial: Trial) -> tuple[FormCheck, ...]:
    _keep_check_ecgs(folder, trial.held_out[trial.spread(KEPT_ECGS)])
    if len(trial.held_out) < ECGS_PER_CHANGED_DECISION:
        why = f"that takes {ECGS_PER_CHANGED_DECISION} held-out ECGs, not {len(trial.held_out)}"
        return tuple(FormCheck(form=form, unchecked=why) for form in ("int8", "bfloat16"))
    judge = _Judge(folder, threshold, trial)
    return _int8(judge, trial.calibration), judge.unable("bfloat16") or judge.check("bfloat16")


def _keep_check_ecgs(folder: Path, ecgs: Samples) -> None:
    """On these, each machine that loads a form checks it again."""
    rounded = np.rint(ecgs).clip(-(2**15), 2**15 - 1)
    scores = Engine(folder).score(rounded)
    np.savez_compressed(folder / CHECK_FILE, microvolts=rounded.astype(np.int16), score=scores)


def _int8(judge: "_Judge", calibration: Samples) -> FormCheck:
    if unable := judge.unable("int8"):
        return unable
    if not len(calibration):
        return FormCheck(form="int8", unchecked="the cohort has no training ECGs to make it from")
    quantiser, file = Quantiser(judge.folder / MODEL_FILE, calibration), judge.folder / INT8_FILE
    for share in INT8_SHARES:
        file.write_bytes(quantiser.onnx_with(share))
        limit = MAX_SCORE_CHANGE if share == INT8_SHARES[-1] else WITH_ROOM_TO_SPARE
        check = judge.check("int8", limit).model_copy(update={"share": share})
        if check.used:
            return check.model_copy(update={"sha256": checksum(file)})
    file.unlink()
    return check


class _Judge:
    def __init__(self, folder: Path, threshold: float, trial: Trial) -> None:
        self.folder, self._threshold = folder, threshold
        self._ecgs, self._exact = trial.held_out, trial.scores

    def unable(self, form: FastForm) -> FormCheck | None:
        why = "the CPU that made this bundle lacks it"
        return None if cpu_runs(form) else FormCheck(form=form, unchecked=why)

    def check(self, form: FastForm, limit: float = MAX_SCORE_CHANGE) -> FormCheck:
        """It stops at the first failure. Middling scores move most, so they come first."""
        ecgs, largest, changed = 0, 0.0, 0
        for rows, scores in self._scores(form, np.argsort(abs(self._exact - 0.5), kind="stable")):
            exact = self._exact[rows]
            ecgs += len(rows)
            largest = max(largest, float(np.nan_to_num(abs(scores - exact), nan=1).max()))
            changed += int((self._positive(scores) != self._positive(exact)).sum())
            if largest >= limit or changed > len(self._ecgs) / ECGS_PER_CHANGED_DECISION:
                passed = False
                break
        else:
            passed = True
        return FormCheck(
            form=form, used=passed, ecgs=ecgs, max_score_change=largest, changed_decisions=changed
        )

    def _positive(self, scores: Samples) -> NDArray[np.bool_]:
        return scores.astype(float).round(SCORE_DECIMALS) >= self._threshold

    def _scores(self, form: FastForm, order: NDArray[np.intp]) -> Iterator[tuple[Any, Samples]]:
        engine = Engine(self.folder, [form], checked=False)
        with tqdm(
            desc=f"Checking {form}", total=len(order), unit="ECG", delay=2, leave=False
        ) as bar:
            for at in range(0, len(order), ECGS_AT_ONCE):
                rows = order[at : at + ECGS_AT_ONCE]
                yield rows, engine.score(self._ecgs[rows])
                bar.update(len(rows))
