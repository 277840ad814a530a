"""Works through the archive's waveforms, on all cores and with few in memory at a time."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from tqdm import tqdm

from ecgscreen.archive.store import Archive
from ecgscreen.ecg import Samples
from ecgscreen_serving.parallel import parallel_map

T = TypeVar("T")


def derived(
    archive: Archive, ecg_ids: Collection[str], derive: Callable[[Samples], T], doing: str
) -> dict[str, T]:
    """By ECG id. Each process imports the module of `derive`, so that should be a light one."""
    in_order: list[str] = []

    def waveforms() -> Iterator[Samples]:
        for ecg_id, microvolts in archive.waveforms(ecg_ids):
            in_order.append(ecg_id)
            yield microvolts

    count = len(set(ecg_ids))
    found = list(tqdm(parallel_map(derive, waveforms(), count), doing, count, unit="ECG", delay=2))
    return dict(zip(in_order, found, strict=True))
