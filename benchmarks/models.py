"""The models that are timed: an HT network of each size, with the demo PD network beside it."""

import shutil
from functools import cache
from pathlib import Path

from benchmarks.sizes import STAND_IN
from benchmarks.timing import ecgscreen
from ecgscreen_serving.bundle import DEMO_BUNDLES

SIZES = ("published", "compact")


@cache
def of_each_size(scratch: Path) -> dict[str, Path]:
    """Trained ones if `make sizes` has left them, since only those have earned their fast form."""
    folders = {size: scratch / f"models-{size}" for size in SIZES}
    for size, folder in folders.items():
        trained = sorted(STAND_IN.glob(f"models/ht-{size}-*"))[:1]
        print(f"  {size}: {'trained on the stand-in' if trained else 'untrained, so unchecked'}")
        for bundle in (*trained, *DEMO_BUNDLES.glob("pd-*")):
            shutil.copytree(bundle, folder / bundle.name)
        if not trained:
            ecgscreen("models", "init", "ht", f"--size={size}", f"--models={folder}")
    return folders
