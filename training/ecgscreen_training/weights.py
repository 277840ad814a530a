"""A bundle's torch weights, from which training can go on."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from ecgscreen.errors import SetupError
from ecgscreen_serving.bundle import Bundle
from ecgscreen_training.networks.base import Network
from ecgscreen_training.networks.ht import HtNetwork
from ecgscreen_training.networks.pd import PdNetwork

WEIGHTS_FILE = "weights.npz"


def new_network(model: str, size: str) -> Network:
    return HtNetwork(size) if model == "ht" else PdNetwork()


def save_weights(network: Network, folder: Path) -> None:
    weights: dict[str, Any] = {name: each.numpy() for name, each in network.state_dict().items()}
    np.savez(folder / WEIGHTS_FILE, **weights)


def load_network(bundle: Bundle) -> Network:
    """Without the card's calibration."""
    if not (bundle.folder / WEIGHTS_FILE).is_file():
        raise SetupError(f"{bundle.card.name} has no {WEIGHTS_FILE} to start from.")
    network = new_network(bundle.card.model, bundle.card.size)
    with np.load(bundle.folder / WEIGHTS_FILE) as weights:
        network.load_state_dict({name: torch.from_numpy(weights[name]) for name in weights})
    return network
