"""What moved a score, found by hiding parts of the signal and scoring it again."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ecgscreen.ecg import LEADS, Samples
from ecgscreen.signal.normalise import RATE_HZ, SAMPLES

STRETCH_S = 0.5
STRETCH = round(STRETCH_S * RATE_HZ)
STRETCHES = SAMPLES // STRETCH
MOST_MARKED = 3
MOST_RUNS = STRETCHES + len(LEADS)
LEAST_DROP, LEAST_SHARE_OF_LARGEST = 0.001, 0.25
FADE = round(0.02 * RATE_HZ)

Network = Callable[[Samples], Mapping[str, Samples]]


@dataclass(frozen=True)
class Occlusion:
    """A drop is how far the score falls when something is hidden; under 0, it rises."""

    drops: Samples
    """Of each stretch, hidden in all leads."""
    marked: list[int]
    """The stretches that raised the score most, the strongest first."""
    lead_drops: Samples | None
    """Of each lead, hidden in the marked stretches."""

    @property
    def spans_s(self) -> list[tuple[float, float]]:
        return [(each * STRETCH_S, (each + 1) * STRETCH_S) for each in self.marked]

    @property
    def strongest_lead(self) -> str | None:
        if self.lead_drops is None or self.lead_drops.max() < LEAST_DROP:
            return None
        return LEADS[self.lead_drops.argmax()]


def occlude(microvolts: Samples, score: float, network: Network) -> Occlusion:
    """One run for each stretch, then one for each lead."""

    def drops_of(hidden: Sequence[Samples]) -> Samples:
        return np.nan_to_num(np.float32(score) - network(np.stack(hidden))["score"][:, 0])

    drops = drops_of([_without(microvolts, [each]) for each in range(STRETCHES)])
    least = max(LEAST_DROP, LEAST_SHARE_OF_LARGEST * drops.max())
    marked = [each for each in np.argsort(-drops)[:MOST_MARKED].tolist() if drops[each] >= least]
    if not marked:
        return Occlusion(drops, [], None)
    hidden = _without(microvolts, marked)
    one_lead = np.eye(len(LEADS), dtype=bool)[:, :, None]
    return Occlusion(drops, marked, drops_of(list(np.where(one_lead, hidden, microvolts))))


def _without(microvolts: Samples, stretches: Sequence[int]) -> Samples:
    """Each fades into the baseline nearby: zeros, or a sudden cut, would add a wave."""
    result = microvolts.copy()
    for start in (each * STRETCH for each in stretches):
        end = start + STRETCH
        nearby = microvolts[:, max(0, start - STRETCH) : end + STRETCH]
        touched = np.arange(max(0, start - FADE), min(SAMPLES, end + FADE))
        cover = np.interp(touched, [start - FADE, start, end, end + FADE], [0, 1, 1, 0])
        result[:, touched] += cover * (np.median(nearby, axis=1)[:, None] - result[:, touched])
    return result
