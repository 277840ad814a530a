"""Ten-fold cross-validation, with the parameters chosen in each fold and in the paper's order."""

from dataclasses import dataclass, field

import numpy as np
from sklearn.model_selection import StratifiedKFold
from tqdm import tqdm

from ecgscreen.signal.measure import PARAMETERS
from ecgscreen_training.cohort.mortality import FOLDS
from ecgscreen_training.evaluation.delong import Labels, Scores, auc, auc_with_interval
from ecgscreen_training.mortality.record import CrossValidation, Discrimination, Importance
from ecgscreen_training.mortality.selection import Choice
from ecgscreen_training.mortality.svm import Scaling, Svm


@dataclass(frozen=True)
class Trained:
    scaling: Scaling
    svm: Svm
    """Fitted on everyone."""
    margins: Scores
    """Of each patient, from the fold that neither chose nor learnt from them."""
    summary: CrossValidation


@dataclass
class _Tally:
    margins: Scores
    training: list[float] = field(default_factory=list)
    testing: list[float] = field(default_factory=list)

    def add(self, svm: Svm, values: Scores, labels: Labels, held_out: Labels) -> None:
        margins = svm(values)
        self.margins[held_out] = margins[held_out]
        self.training.append(auc(labels[~held_out], margins[~held_out]))
        self.testing.append(auc(labels[held_out], margins[held_out]))

    def summary(self, labels: Labels) -> Discrimination:
        folds = {
            f"{name}_{what}": figure
            for name, aucs in (("training", self.training), ("testing", self.testing))
            for what, figure in (("mean", np.mean(aucs)), ("sd", np.std(aucs, ddof=1)))
        }
        return Discrimination.model_validate(auc_with_interval(labels, self.margins) | folds)


def cross_validate(parameters: Scores, labels: Labels, seed: int, name: str = "") -> Trained:
    """A row is a patient. The folds are stratified, so that each has a death."""
    scaling, rng = Scaling.of(parameters), np.random.default_rng(seed)
    on_everyone = Choice.by(scaling(parameters), labels)
    inside, beforehand = _Tally(np.zeros(len(labels))), _Tally(np.zeros(len(labels)))
    importances, times_chosen = np.zeros(len(PARAMETERS)), np.zeros(len(PARAMETERS), int)
    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=seed % 2**32).split(labels, labels)
    for learnt, tested in tqdm(folds, name, FOLDS, unit="fold", delay=2):
        values = Scaling.of(parameters[learnt])(parameters)
        held_out, known = np.isin(np.arange(len(labels)), tested), (values[learnt], labels[learnt])
        chosen = Choice.by(*known).chosen
        inside.add(svm := Svm.fitted(*known, chosen), values, labels, held_out)
        beforehand.add(Svm.fitted(*known, on_everyone.chosen), values, labels, held_out)
        importances += svm.importances(*known, rng) / FOLDS
        times_chosen += chosen
    summary = CrossValidation(
        patients=len(labels),
        deaths=int(labels.sum()),
        measured=int((~np.isnan(parameters)).any(0).sum()),
        after_pruning=int(on_everyone.pruned.sum()),
        chosen=int(on_everyone.chosen.sum()),
        chosen_in_each_fold=inside.summary(labels),
        papers_order=beforehand.summary(labels),
        importances=tuple(
            Importance(
                parameter=PARAMETERS[column],
                fall=importances[column],
                relative=importances[column] / max(importances.max(), 1e-12),
                folds=times_chosen[column],
                wald=on_everyone.wald[column],
            )
            for column in np.argsort(-importances, kind="stable")
            if times_chosen[column]
        ),
    )
    final = Svm.fitted(scaling(parameters), labels, on_everyone.chosen)
    return Trained(scaling, final, inside.margins, summary)
