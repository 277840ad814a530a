"""The processes that train together: one, or those that torchrun started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

T = TypeVar("T")
CPU = torch.device("cpu")
# One process may read its share of a remote archive long before another.
TIMEOUT = timedelta(hours=2)


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1
    device: torch.device = CPU
    half: torch.dtype | None = None
    """The lower type of mixed precision."""

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gather(self, own: T) -> list[T]:
        everyone = [own] * self.size
        if self.size > 1:
            distributed.all_gather_object(everyone, own)
        return everyone

    def from_leader(self, own: T) -> T:
        shared: list[Any] = [own]
        if self.size > 1:
            distributed.broadcast_object_list(shared)
        leaders: T = shared[0]
        return leaders


ALONE = Team()


@contextmanager
def joined(use_gpu: bool = True) -> Iterator[Team]:
    device, half = CPU, None
    if use_gpu and torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(device)
        torch.backends.cudnn.deterministic = True
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        half = torch.bfloat16 if native else torch.float16
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(device=device, half=half)
        return
    distributed.init_process_group("gloo" if device == CPU else "nccl", timeout=TIMEOUT)
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size(), device, half)
    finally:
        distributed.destroy_process_group()
