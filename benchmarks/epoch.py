"""A training epoch on real ECGs, against plain eager torch with a DataLoader."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy
from torch.utils.data import DataLoader, TensorDataset

import ecgscreen
from benchmarks.plain import made_plain
from benchmarks.timing import in_own_process, report
from ecgscreen.ecg import Samples
from ecgscreen_training.examples import Examples, Spool
from ecgscreen_training.loop import fit
from ecgscreen_training.networks.base import Network
from ecgscreen_training.recipes import RECIPES, Recipe
from ecgscreen_training.weights import new_network

EPOCHS = (("ht", "published", 96), ("ht", "compact", 2048), ("pd", "published", 2048))
DIFFERENT_ECGS = 128

Trainer = Callable[[Network, Recipe, Samples], float]


def measure(data: Path) -> None:
    files = sorted(data.glob("chapman-shaoxing/records/*.hea"))[:DIFFERENT_ECGS]
    ecgs = np.stack([ecgscreen.read(file).microvolts for file in files])
    for model, size, count in EPOCHS:
        # Apart, as ours changes how the whole process allocates memory.
        seconds = [in_own_process(_time, way, model, size, ecgs, count) for way in (_ours, _plain)]
        report(f"{model.upper()} {size}, each of {count:,} ECGs", *(s / count for s in seconds))


def _time(train: Trainer, model: str, size: str, ecgs: Samples, count: int) -> float:
    recipe, network = replace(RECIPES[model], epochs=1, fewest_batches=1), new_network(model, size)
    if train is _plain:
        network = made_plain(network)
    train(network, recipe, ecgs[: recipe.batch_size])
    return train(network, recipe, np.stack(list(islice(cycle(ecgs), count))))


def _ours(network: Network, recipe: Recipe, ecgs: Samples) -> float:
    """From a file, as in `train`. The time includes validating on two ECGs."""
    labels = np.arange(len(ecgs)) % 2 == 0
    with tempfile.TemporaryFile() as file:
        spool = Spool(file)
        for ecg in ecgs:
            spool.append(ecg)
        start = time.perf_counter()
        fit(network, Examples(spool, labels), Examples(ecgs[:2], labels[:2]), recipe, seed=0)
        return time.perf_counter() - start


def _plain(network: Network, recipe: Recipe, ecgs: Samples) -> float:
    """From memory."""
    examples = TensorDataset(torch.from_numpy(ecgs), torch.arange(len(ecgs)) % 2.0)
    start = time.perf_counter()
    optimiser = torch.optim.Adam(network.parameters(), weight_decay=recipe.l2)
    for microvolts, labels in DataLoader(examples, recipe.batch_size, shuffle=True):
        optimiser.zero_grad()
        scores = network.training_score(microvolts)[:, 0]
        torch.autograd.backward(binary_cross_entropy(scores.clamp(0, 1), labels))
        optimiser.step()
    return time.perf_counter() - start
