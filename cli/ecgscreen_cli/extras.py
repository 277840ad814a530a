"""Tells a user which extra a command needs, instead of failing on an import."""

from importlib.util import find_spec

import click

_ARCHIVE = ("pyarrow", "fsspec")
_EVALUATE = (*_ARCHIVE, "sklearn", "lifelines", "lightgbm", "onnx")
MODULES = {
    "archive": _ARCHIVE,
    "evaluate": _EVALUATE,
    "train": (*_EVALUATE, "torch", "onnxscript", "h5py"),
}


def need(extra: str) -> None:
    if not all(map(find_spec, MODULES[extra])):
        raise click.UsageError(
            f'This needs the {extra} extra: pip install ".[{extra}]" in a checkout.'
        )
