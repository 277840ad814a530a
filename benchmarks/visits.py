"""Simulated patients' visits, as the facts that reach `decide`."""

import random
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import islice
from typing import Any

from ecgscreen.events.base import derive_id
from ecgscreen.events.facts import Fact, LabResult, PatientUpdate, ScoredEcg
from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker

BUNDLES = bundles_to_run(None, demo=True)
FLAGGED = {"ht": 0.05, "pd": 0.01}
WITH_TSH, WITH_FT4 = 0.55, 0.2


def visit(patient: str, chance: random.Random) -> Iterator[Fact]:
    """A patient record, an ECG of the last two days, and perhaps results."""
    now = datetime.now(UTC)
    taken = now.replace(microsecond=0) - timedelta(seconds=chance.randrange(2 * 86400))
    born = date(1945, 1, 1) + timedelta(days=int(derive_id(patient), 16) % 20_000)
    who: dict[str, Any] = {"patient_id": patient.zfill(10), "patient_key": patient}
    who |= {"birth_date": born, "arrived_at": now}
    yield PatientUpdate(**who, conditions=("E11.9", "I10", "I48.91")[: chance.randrange(4)])
    yield ScoredEcg(
        **who,
        ecg_id=derive_id(chance.random()),
        acquired_at=taken,
        acquired_on=taken.date(),
        source=f"{topics.RECORDINGS}:{chance.randrange(8)}:{chance.randrange(10**6)}",
        care_setting="outpatient",
        cart=f"CART {chance.randrange(500)}",
        scores=tuple(
            card.scored(
                1 if chance.random() < FLAGGED[card.model] else card.threshold * chance.random()
            )
            for card in (bundle.card for bundle in BUNDLES)
        ),
    )
    if chance.random() < WITH_TSH:
        drawn = taken - timedelta(minutes=chance.randrange(3000))
        who |= {"collected_at": drawn, "reported_at": drawn + timedelta(hours=3)}
        who |= {"result_id": f"L{chance.randrange(10**9)}", "reference_low": 0.4}
        yield LabResult(**who, analyte="tsh", value=round(chance.lognormvariate(0.4, 0.8), 2))
        if chance.random() < WITH_FT4:
            yield LabResult(**who, analyte="ft4", value=round(chance.uniform(0.8, 2), 2))


async def send_all(broker: Broker, facts: Iterable[Fact]) -> None:
    facts = iter(facts)
    while some := list(islice(facts, 2000)):
        await broker.send(some)
