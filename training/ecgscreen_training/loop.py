"""The training loop. Each step has a seed of its own, so a resumed run ends as an unbroken one."""

import copy
import io
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy
from tqdm import tqdm

from ecgscreen.ecg import Samples
from ecgscreen.errors import SetupError
from ecgscreen.files import write_whole
from ecgscreen_training.evaluation.delong import auc
from ecgscreen_training.examples import Examples
from ecgscreen_training.heap import keep_freed_memory
from ecgscreen_training.networks.base import Network
from ecgscreen_training.recipes import Epoch, Recipe
from ecgscreen_training.team import ALONE, Team

PREDICTION_BATCH = 16
CHECKPOINT_INTERVAL_S = 60

Rows = NDArray[np.intp]


def predict(network: Network, microvolts: NDArray[Any]) -> Samples:
    network.eval()
    device = next(network.parameters()).device
    with torch.inference_mode():
        batches = (
            torch.tensor(microvolts[at : at + PREDICTION_BATCH], dtype=torch.float32, device=device)
            for at in range(0, len(microvolts), PREDICTION_BATCH)
        )
        return torch.cat([network(batch)[0][:, 0] for batch in batches]).cpu().numpy()


def fit(
    network: Network,
    training: Examples,
    validation: Examples,
    recipe: Recipe,
    seed: int,
    team: Team = ALONE,
    checkpoint: Path | None = None,
    after_epoch: Callable[[Sequence[Epoch]], None] = lambda _: None,
) -> list[Epoch]:
    """Leaves the network with its best epoch's weights. The examples are this process's share."""
    keep_freed_memory()
    run = _Run(network.to(team.device), recipe, seed, team, checkpoint)
    run.resume()
    total = sum(team.gather(len(training.labels)))
    steps = max(math.ceil(total / recipe.batch_size), recipe.fewest_batches)
    while not recipe.is_finished(run.history, run.rate):
        run.train_epoch(training, steps)
        run.finish_epoch(validation)
        if team.leads:
            after_epoch(run.history)
    network.load_state_dict(run.best_weights)
    return run.history


class _TrainingScore(nn.Module):
    """DistributedDataParallel sees only `forward`."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, microvolts: Tensor) -> Tensor:
        return self.network.training_score(microvolts)[:, 0]


class _Run:
    def __init__(
        self, network: Network, recipe: Recipe, seed: int, team: Team, checkpoint: Path | None
    ) -> None:
        self.network, self.recipe, self.seed, self.team = network, recipe, seed, team
        self.checkpoint, self.saved_at = checkpoint, time.monotonic()
        self.model: nn.Module = _TrainingScore(network)
        if team.size > 1:
            self.model = nn.parallel.DistributedDataParallel(self.model)
        self.optimiser = torch.optim.Adam(
            network.parameters(), recipe.learning_rate, weight_decay=recipe.l2, fused=True
        )
        patience = recipe.epochs if recipe.plateau_epochs is None else recipe.plateau_epochs
        self.plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self.optimiser, patience=patience, eps=0
        )
        self.scaler = torch.GradScaler(team.device.type, enabled=team.half == torch.float16)
        self.history: list[Epoch] = []
        self.losses: list[float] = []
        """Of the steps taken in this epoch."""
        self.best_weights = network.state_dict()

    @property
    def rate(self) -> float:
        return float(self.optimiser.param_groups[0]["lr"])

    @property
    def _parts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("network", "optimiser", "plateau", "scaler")}

    def resume(self) -> None:
        stored = None
        if self.team.leads and self.checkpoint and self.checkpoint.exists():
            stored = self.checkpoint.read_bytes()
        if stored := self.team.from_leader(stored):
            state = torch.load(io.BytesIO(stored), "cpu", weights_only=True)
            for name, part in self._parts.items():
                part.load_state_dict(state[name])
            self.history = [Epoch(*values) for values in state["history"]]
            self.losses, self.best_weights = state["losses"], state["best_weights"]
            if self.team.leads:
                tqdm.write(
                    f"Resuming after {len(self.history)} epochs, {len(self.losses)} batches."
                )

    def save(self) -> None:
        if self.team.leads and self.checkpoint:
            state = {name: part.state_dict() for name, part in self._parts.items()}
            state |= {"losses": self.losses, "best_weights": self.best_weights}
            state["history"] = list(map(astuple, self.history))
            torch.save(state, file := io.BytesIO())
            write_whole(self.checkpoint, file.getvalue())
        self.saved_at = time.monotonic()

    def train_epoch(self, training: Examples, steps: int) -> None:
        self.model.train()
        rng = np.random.default_rng([self.seed, len(self.history), self.team.rank])
        batches, seeds = self._batches(rng, training, steps), rng.integers(2**62, size=steps)
        plan = list(zip(batches, seeds, strict=True))
        for rows, step_seed in tqdm(
            plan[len(self.losses) :],
            f"Epoch {len(self.history) + 1}",
            total=steps,
            initial=len(self.losses),
            unit="batch",
            leave=False,
            mininterval=2,
            disable=not self.team.leads,
        ):
            torch.manual_seed(int(step_seed))
            self.losses.append(self._step(training.batch(rows), training.labels[rows]))
            if time.monotonic() - self.saved_at > CHECKPOINT_INTERVAL_S:
                self.save()

    def _batches(self, rng: np.random.Generator, training: Examples, steps: int) -> list[Rows]:
        labels = training.labels
        if not self.recipe.balanced:
            return np.array_split(rng.permutation(len(labels)), steps)
        size = (steps, self.recipe.batch_size // self.team.size // 2)
        return list(
            np.hstack([rng.choice(np.flatnonzero(each), size) for each in (labels, ~labels)])
        )

    def _step(self, microvolts: Samples, labels: NDArray[np.bool_]) -> float:
        device, half = self.team.device, self.team.half
        with torch.autocast(device.type, half, enabled=half is not None):
            scores = self.model(torch.from_numpy(microvolts).to(device))
        loss = _losses(scores, labels).mean()
        self.optimiser.zero_grad()
        torch.autograd.backward(self.scaler.scale(loss))
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return loss.item()

    def finish_epoch(self, validation: Examples) -> None:
        if self.team.size > 1:
            # Each process has moved its own batch norms, and the leader's are the ones kept.
            for buffer in self.network.buffers():
                torch.distributed.broadcast(buffer, 0)
        epoch = Epoch(float(np.mean(self.losses)), *self._validate(validation), self.rate)
        self.history.append(epoch)
        self.losses = []
        self.plateau.step(epoch.validation_loss)
        if self.recipe.best(self.history) == len(self.history) - 1:
            self.best_weights = copy.deepcopy(self.network.state_dict())
        self.save()

    def _validate(self, validation: Examples) -> tuple[float, float]:
        count = len(validation.labels)
        batches = np.array_split(np.arange(count), math.ceil(count / PREDICTION_BATCH))
        own = [
            predict(self.network, validation.batch(rows))
            for rows in tqdm(
                batches, "Validating", leave=False, delay=2, disable=not self.team.leads
            )
        ]
        shares = self.team.gather((np.concatenate(own), validation.labels))
        scores, labels = map(np.concatenate, zip(*shares, strict=True))
        each = _losses(torch.from_numpy(scores), labels).numpy()
        # Weighted as training was, or the best epoch would be the one that calls everyone healthy.
        balanced = (each[labels].mean() + each[~labels].mean()) / 2
        return float(balanced if self.recipe.balanced else each.mean()), auc(labels, scores)


def _losses(scores: Tensor, labels: NDArray[np.bool_]) -> Tensor:
    if not scores.isfinite().all():
        raise SetupError("Training has diverged. Try a lower --learning-rate.")
    targets = torch.tensor(labels, dtype=torch.float32, device=scores.device)
    return binary_cross_entropy(scores.clamp(0, 1), targets, reduction="none")
