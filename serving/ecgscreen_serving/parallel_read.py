"""Reads many ECG files on all cores. Each process imports this, so it must stay light."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ecgscreen.events.outputs import Reject
from ecgscreen.records.recording import Envelope, Recording, prepare
from ecgscreen.records.site import Site
from ecgscreen_serving.parallel import parallel_map

Job = tuple[Path, Envelope]


def read_all(jobs: Sequence[Job], site: Site) -> Iterator[Recording | Reject]:
    """In the order of `jobs`."""
    return parallel_map(partial(_read, site=site), jobs, len(jobs))


def _read(job: Job, site: Site) -> Recording | Reject:
    return prepare(*job, site)
