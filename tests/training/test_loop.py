import io
from dataclasses import replace

import numpy as np
import pytest
import torch

from ecgscreen_training import loop
from ecgscreen_training.evaluation.delong import auc
from ecgscreen_training.examples import Examples, Spool
from ecgscreen_training.loop import fit, predict
from ecgscreen_training.networks.base import Network
from ecgscreen_training.recipes import RECIPES, Epoch
from ecgscreen_training.team import Team
from ecgscreen_training.weights import new_network
from tests.support.files import fast_or_slow

HT, PD = RECIPES["ht"], RECIPES["pd"]
QUICK_HT = replace(HT, batch_size=4, fewest_batches=1)


def examples(count, first_seed):
    labels = np.arange(count) % 4 == 0
    return Examples(
        np.stack([fast_or_slow(first_seed + n, y) for n, y in enumerate(labels)]), labels
    )


TRAINING, VALIDATION, TEST = (examples(32, seed) for seed in (0, 100, 200))


def trained(recipe, model="ht", training=TRAINING, **settings):
    torch.manual_seed(0)
    network = new_network(model, "tiny")
    return network, fit(network, training, VALIDATION, recipe, 0, **settings)


def test_the_loop_learns():
    network, history = trained(replace(QUICK_HT, epochs=8))
    assert auc(TEST.labels, predict(network, TEST.microvolts)) > 0.95
    assert history[-1].training_loss < 0.7 * history[0].training_loss


def test_a_run_broken_within_an_epoch_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    recipe, calls = replace(QUICK_HT, epochs=2), []

    class Failing(Examples):
        def batch(self, rows):
            calls.append(rows)
            if len(calls) == 12:
                raise KeyboardInterrupt
            return super().batch(rows)

    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_S", 0)
    settings = {
        "training": Failing(TRAINING.microvolts, TRAINING.labels),
        "checkpoint": tmp_path / "c",
    }
    with pytest.raises(KeyboardInterrupt):
        trained(recipe, **settings)
    resumed, history = trained(recipe, **settings)
    unbroken, expected = trained(recipe)
    assert (history, len(calls)) == (expected, 17)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


class Level(Network):
    """Scores every ECG alike, and notes the share of cases in each batch."""

    def __init__(self):
        super().__init__()
        self.logit, self.batches = torch.nn.Parameter(torch.zeros(1, 1)), []

    def forward(self, microvolts):
        if self.training:
            self.batches.append((len(microvolts), int(microvolts.sum())))
        return (self.logit.sigmoid().expand(len(microvolts), 1),)


def test_the_papers_batches_and_rate_cuts():
    labels = np.arange(256) < 16
    marked = Examples(labels[:, None].astype(float), labels)
    history = fit(network := Level(), marked, marked, HT, 0)
    assert set(network.batches) == {(32, 16)}
    rates = [epoch.learning_rate for epoch in history]
    assert rates == pytest.approx([1e-3] * 3 + [1e-4] * 2 + [1e-5] * 2)
    fit(network := Level(), marked, marked, replace(PD, epochs=1), 0)
    assert [size for size, _ in network.batches] == [128, 128]
    assert sum(cases for _, cases in network.batches) == 16


def test_pd_stops_after_five_falls_in_a_row_and_keeps_the_best_auc():
    def history(*aucs):
        return [Epoch(0, -index, each, 1e-3) for index, each in enumerate(aucs)]

    falling = history(0.5, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4)
    assert (PD.is_finished(falling, 1e-3), PD.best(falling), HT.best(falling)) == (True, 1, 6)
    assert not PD.is_finished(falling[:-1], 1e-3)
    assert not PD.is_finished(history(0.9, 0.8, 0.7, 0.75, 0.6, 0.5, 0.4), 1e-3)


def test_the_best_epochs_weights_are_kept():
    labels = np.arange(8) < 2
    mostly_cases, mostly_controls = (Examples(np.zeros((8, 1)), y) for y in (~labels, labels))
    recipe = replace(PD, epochs=5, keep_best="loss")
    fit(network := Level(), mostly_cases, mostly_controls, recipe, 0)
    assert network.logit.item() == pytest.approx(1e-3)


@pytest.mark.parametrize("half", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("model", ["ht", "pd"])
def test_mixed_precision_trains_as_float32_does(model, half):
    """With the CPU's autocast and gradient scaler standing in for a GPU's."""
    recipe, few = replace(QUICK_HT, epochs=1), examples(8, 0)
    (mixed,), (full,) = (trained(recipe, model, few, team=Team(half=h))[1] for h in (half, None))
    assert mixed.training_loss == pytest.approx(full.training_loss, abs=0.1)
    assert mixed.training_loss != full.training_loss


def test_the_spool_keeps_even_a_large_offset():
    spool, ecgs = Spool(io.BytesIO()), TEST.microvolts[:2] + np.float32([0, 90_000])[:, None, None]
    for ecg in ecgs:
        spool.append(ecg)
    np.testing.assert_allclose(spool[np.array([1, 0])], ecgs[::-1], atol=1.5)
