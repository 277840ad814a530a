"""From files to scores in this process."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from ecgscreen.events.facts import ScoredEcg
from ecgscreen.events.outputs import Reject
from ecgscreen.files import name_of
from ecgscreen.records.recording import Envelope, prepare
from ecgscreen.records.site import Site
from ecgscreen_serving.bundle import Bundle
from ecgscreen_serving.scoring import (
    BATCH_SIZE,
    Prepared,
    mortality_input,
    network_input,
    with_scores,
)


class EmbeddedScorer:
    def __init__(self, bundles: Sequence[Bundle], one_at_a_time: bool = False) -> None:
        self.engines = {bundle.card: bundle.engine(one_at_a_time) for bundle in bundles}

    def score_files(
        self, files: Sequence[Path], envelope: Envelope, site: Site
    ) -> Iterator[tuple[int, list[ScoredEcg | Reject]]]:
        """For each batch, how many files it had and what came of them."""

        def read_batch(start: int) -> Prepared:
            return [
                prepare(file, replace(envelope, source=name_of(file)), site)
                for file in files[start : start + BATCH_SIZE]
            ]

        # One batch is read while the one before it is scored, and no more are in memory.
        with ThreadPoolExecutor(1) as reader:
            prepared = read_batch(0)
            for start in range(0, len(files), BATCH_SIZE):
                coming = reader.submit(read_batch, start + BATCH_SIZE)
                inputs = {"microvolts": network_input(prepared)}
                if any(card.is_mortality for card in self.engines):
                    inputs["parameters"] = mortality_input(inputs["microvolts"])
                scores = {
                    card: engine.score(inputs[card.input_name])
                    for card, engine in self.engines.items()
                }
                yield len(prepared), with_scores(prepared, scores)
                prepared = coming.result()
