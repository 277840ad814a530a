"""The training loop."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.stats import mannwhitneyu
from torch.nn.functional import binary_cross_entropy
from tqdm import tqdm

from ecgscreen.errors import SetupError
from ecgscreen_training.networks.base import Network


@dataclass(frozen=True)
class Examples:
    microvolts: NDArray[Any]
    """n × 12 × 5000, in any number type: only a batch at a time becomes float32."""
    labels: NDArray[np.bool_]


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch_size: int
    keep_best: Literal["loss", "auc"]
    balanced: bool = False
    learning_rate: float = 1e-3
    l2: float = 0.0
    plateau_epochs: int | None = None
    """The learning rate falls tenfold after this many epochs without a lower validation loss."""


@dataclass(frozen=True)
class Epoch:
    training_loss: float
    validation_loss: float
    validation_auc: float


HT_RECIPE = Recipe(50, 32, "loss", balanced=True, l2=1e-4, plateau_epochs=1)
PD_RECIPE = Recipe(100, 128, "auc")


def predict(network: Network, microvolts: NDArray[Any]) -> NDArray[np.float32]:
    network.eval()
    with torch.inference_mode():
        batches = (_tensor(microvolts[at : at + 16]) for at in range(0, len(microvolts), 16))
        return torch.cat([network(batch)[0][:, 0] for batch in batches]).numpy()


def fit(
    network: Network, training: Examples, validation: Examples, recipe: Recipe, seed: int
) -> list[Epoch]:
    """Leaves the network with the weights of its best epoch."""
    for name, examples in ("training", training), ("validation", validation):
        if examples.labels.all() or not examples.labels.any():
            raise SetupError(f"The {name} set has one class only.")
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    optimiser = torch.optim.Adam(network.parameters(), recipe.learning_rate, weight_decay=recipe.l2)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
        optimiser, patience=recipe.plateau_epochs or recipe.epochs
    )
    history: list[Epoch] = []
    best, best_weights = -math.inf, network.state_dict()
    steps = math.ceil(len(training.labels) / recipe.batch_size)
    with tqdm(total=recipe.epochs * steps, desc="Training", unit="batch", mininterval=2) as bar:
        for _ in range(recipe.epochs):
            network.train()
            losses = []
            for rows in _batches(rng, training.labels, recipe, steps):
                scores = network.training_score(_tensor(training.microvolts[rows]))[:, 0]
                loss = binary_cross_entropy(scores.clamp(0, 1), _tensor(training.labels[rows]))
                optimiser.zero_grad()
                torch.autograd.backward(loss)
                optimiser.step()
                losses.append(loss.item())
                bar.update()
            epoch = Epoch(float(np.mean(losses)), *_validate(network, validation, recipe))
            history.append(epoch)
            plateau.step(epoch.validation_loss)
            merit = epoch.validation_auc if recipe.keep_best == "auc" else -epoch.validation_loss
            if merit > best:
                best, best_weights = merit, copy.deepcopy(network.state_dict())
            bar.set_postfix(loss=epoch.validation_loss, auc=epoch.validation_auc)
    network.load_state_dict(best_weights)
    return history


def auc(scores: NDArray[np.float32], labels: NDArray[np.bool_]) -> float:
    cases, controls = scores[labels], scores[~labels]
    return float(mannwhitneyu(cases, controls).statistic / (len(cases) * len(controls)))


def _tensor(values: NDArray[Any]) -> torch.Tensor:
    return torch.from_numpy(values.astype(np.float32))


def _batches(
    rng: np.random.Generator, labels: NDArray[np.bool_], recipe: Recipe, steps: int
) -> Iterator[NDArray[np.intp]]:
    if not recipe.balanced:
        yield from np.array_split(rng.permutation(len(labels)), steps)
        return
    classes = np.flatnonzero(labels), np.flatnonzero(~labels)
    for _ in range(steps):
        yield np.concatenate([rng.choice(rows, recipe.batch_size // 2) for rows in classes])


def _validate(network: Network, validation: Examples, recipe: Recipe) -> tuple[float, float]:
    scores, labels = predict(network, validation.microvolts), validation.labels
    losses = binary_cross_entropy(_tensor(scores).clamp(0, 1), _tensor(labels), reduction="none")
    each = losses.numpy()
    # Weighted as training was, or the best epoch would be the one that calls everyone healthy.
    loss = (each[labels].mean() + each[~labels].mean()) / 2 if recipe.balanced else each.mean()
    return float(loss), auc(scores, labels)
