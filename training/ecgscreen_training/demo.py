"""Demo bundles: trained on the simulator, or not at all. `python -m` this with a folder."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import trange

from ecgscreen.events.base import ModelName
from ecgscreen.signal.normalise import SAMPLES
from ecgscreen.simulate.physiology import Thyroid, draw_heart, draw_thyroid
from ecgscreen.simulate.waveform import simulate_ecg
from ecgscreen_serving.bundle import Bundle
from ecgscreen_serving.card import MEANINGLESS, Description
from ecgscreen_training.evaluation.delong import auc
from ecgscreen_training.examples import Examples
from ecgscreen_training.export import export_bundle
from ecgscreen_training.loop import fit, predict
from ecgscreen_training.networks.ht import HtNetwork
from ecgscreen_training.recipes import RECIPES
from ecgscreen_training.speed.forms import CALIBRATION_ECGS, MOST_HELD_OUT, Trial
from ecgscreen_training.weights import new_network

FLAGGED_SHARE = {"ht": 0.05, "pd": 0.01}


def simulated_examples(
    model: ModelName, count: int, seed: int
) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
    """Every other one is a case."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 2 == 0
    microvolts = np.empty((count, 12, SAMPLES), np.int16)
    for row in trange(count, desc="Simulating", unit="ECG", mininterval=2, delay=2):
        thyroid: Thyroid = draw_thyroid(rng)
        while model == "ht" and (thyroid != "not_ht") != labels[row]:
            thyroid = draw_thyroid(rng)
        heart = draw_heart(rng, thyroid, prodromal_pd=model == "pd" and bool(labels[row]))
        microvolts[row] = np.rint(simulate_ecg(rng, heart).microvolts)
    return microvolts, labels


def train_demo(model: ModelName, models: Path, ecgs: int = 6000, epochs: int = 6) -> Bundle:
    torch.manual_seed(0)
    network = new_network(model, "tiny")
    training, (validation, is_case), (test, test_labels) = (
        simulated_examples(model, count, seed)
        for seed, count in enumerate((ecgs, ecgs // 4, ecgs // 4))
    )
    recipe = replace(RECIPES[model], epochs=epochs, fewest_batches=1)
    fit(network, Examples(*training), Examples(validation, is_case), recipe, seed=0)
    controls = predict(network, validation[~is_case])
    scores = predict(network, test)
    held_out_auc = auc(test_labels, scores)
    description = Description(
        model=model,
        size="tiny" if model == "ht" else "demo",
        threshold=round(float(np.quantile(controls, 1 - FLAGGED_SHARE[model])), 4),
        status="live",
        demo=True,
        reduced_precision="checked" if model == "ht" else "never",
        training_data=(
            f"{ecgs} simulated ECGs. AUC {held_out_auc:.2f} on {len(test)} other simulated "
            f"ECGs. The threshold flags {FLAGGED_SHARE[model]:.0%} of simulated controls."
        ),
        limits=(MEANINGLESS,),
    )
    trial = Trial(
        training[0][:CALIBRATION_ECGS].astype(np.float32),
        test[:MOST_HELD_OUT].astype(np.float32),
        scores[:MOST_HELD_OUT],
    )
    return export_bundle(network, description, models, trial)


def init_ht(size: str, models: Path) -> Bundle:
    torch.manual_seed(0)
    network = HtNetwork(size)
    microvolts = simulated_examples("ht", 8, seed=0)[0].astype(np.float32)
    # Batch norm's defaults would saturate on microvolts and give every ECG one score.
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([torch.from_numpy(microvolts)], network)
    scores = predict(network, microvolts)
    description = Description(
        model="ht",
        size=size,
        threshold=round(float(np.median(scores)), 4),
        status="live",
        demo=True,
        reduced_precision="unchecked",
        training_data="None: the weights are random.",
        limits=(MEANINGLESS,),
    )
    return export_bundle(network, description, models, Trial(microvolts, microvolts, scores))


if __name__ == "__main__":
    for name in ("ht", "pd"):
        card = train_demo(name, Path(sys.argv[1])).card
        print(card.name, card.training_data)
