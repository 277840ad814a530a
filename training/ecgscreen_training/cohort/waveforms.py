"""Works through the archive's waveforms, one in memory at a time."""

from collections.abc import Callable, Collection
from typing import TypeVar

from tqdm import tqdm

from ecgscreen.archive.store import Archive
from ecgscreen.ecg import Samples

T = TypeVar("T")


def derived(
    archive: Archive, ecg_ids: Collection[str], derive: Callable[[Samples], T], doing: str
) -> dict[str, T]:
    """By ECG id."""
    waveforms = tqdm(archive.waveforms(ecg_ids), doing, len(set(ecg_ids)), unit="ECG", delay=2)
    return {ecg_id: derive(microvolts) for ecg_id, microvolts in waveforms}
