"""The PD authors' weights. They are GPL-3.0, so each user fetches them; we ship none."""

import tempfile
import urllib.request
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import nn

from ecgscreen.errors import SetupError
from ecgscreen_serving.bundle import Bundle, checksum
from ecgscreen_serving.card import Description
from ecgscreen_training.export import export_bundle
from ecgscreen_training.networks.pd import PdNetwork

URL = (
    "https://raw.githubusercontent.com/ikarabayir/PD_ECG_CNN_Risk/"
    "6e8c90c8f742e4ace0232cb69f9715aa10043e96/"
    "Model_CNN/Settled_3_yearX_pd_visit_count2_v499_10_5_12.h5"
)
SHA256 = "e4b8e7febc17c2b238391f1d77bfbbe0fc3f816705cfbd22bb874d5884e2aea1"
MAX_BYTES = 8 * 1024 * 1024
LICENCE = "The weights, and so this bundle, are licensed under GPL-3.0."
DESCRIPTION = Description(
    model="pd",
    size="published",
    threshold=0.139,
    demo=False,
    training_data="The authors' weights (Karabayir et al. 2023), from one US hospital system.",
    limits=(
        "At this threshold, sensitivity was 43 % and specificity 96 % at the authors' hospital, "
        "but 41 % and 75 % at a second one (AUC 0.67).",
        "Not validated at this site.",
        LICENCE,
    ),
)


def fetch_pd(models: Path, url: str = URL) -> Bundle:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "weights.h5")
        try:
            with urllib.request.urlopen(url, timeout=30) as response:
                file.write_bytes(response.read(MAX_BYTES))
        except (OSError, ValueError) as error:
            raise SetupError(
                f"The weights could not be fetched from {url} ({error}). "
                "Download them elsewhere and run `ecgscreen models import pd FILE`."
            ) from None
        return import_pd(file, models)


def import_pd(file: Path, models: Path) -> Bundle:
    # The card's threshold and figures belong to these weights alone.
    if checksum(file) != SHA256:
        raise SetupError(f"These are not the authors' weights: the checksum is not {SHA256}.")
    return export_bundle(_network(file), DESCRIPTION, models)


def _network(file: Path) -> PdNetwork:
    network = PdNetwork()
    convs = [module for module in network.modules() if isinstance(module, nn.Conv1d)]
    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d)]
    with h5py.File(file) as keras, torch.no_grad():

        def load(layer: str, **targets: torch.Tensor | None) -> None:
            for name, target in targets.items():
                assert target is not None
                # Keras orders the axes of every kernel the other way round.
                weights = np.array(keras[f"model_weights/{layer}/{layer}/{name}:0"]).T
                target.copy_(torch.from_numpy(weights))

        # Keras numbered the layers in the order in which torch lists them.
        for number, conv in enumerate(convs, 16):
            load(f"conv1d_{number}", kernel=conv.weight, bias=conv.bias)
        for number, norm in enumerate(norms, 14):
            load(
                f"batch_normalization_{number}",
                gamma=norm.weight,
                beta=norm.bias,
                moving_mean=norm.running_mean,
                moving_variance=norm.running_var,
            )
        lstm = network.lstm
        load(
            "lstm_2",
            kernel=lstm.from_input.weight,
            recurrent_kernel=lstm.from_state.weight,
            bias=lstm.from_input.bias,
        )
        load("dense_2", kernel=network.classes.weight, bias=network.classes.bias)
    return network
