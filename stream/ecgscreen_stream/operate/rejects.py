"""Lists rejects, and puts their inputs on the stream again."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from pydantic import ValidationError
from tqdm import tqdm

from ecgscreen.errors import Reason, SetupError
from ecgscreen.events.outputs import Reject
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.operate.search import Position, read_through

# A reject is marked by sending it again with this header, so that consumers see nothing new.
REPLAYED = "replayed"


@dataclass
class Listed:
    reject: Reject
    at: datetime
    replayed: bool = False

    def line(self) -> str:
        reject, mark = self.reject, "  (replayed)" if self.replayed else ""
        cart = f"  cart {reject.cart}" if reject.cart else ""
        head = f"{reject.reject_id[:12]}  {self.at:%Y-%m-%d %H:%M}  {reject.reason}{cart}{mark}"
        return f"{head}  {reject.source}  {reject.detail}"


@dataclass(frozen=True)
class Choice:
    since: datetime
    ids: Collection[str] = ()
    reasons: Collection[str] = ()
    carts: Collection[str] = ()
    with_replayed: bool = False

    def __post_init__(self) -> None:
        if unknown := set(self.reasons) - set(Reason):
            known = ", ".join(Reason)
            raise SetupError(f"There is no reason {', '.join(unknown)}. The reasons are: {known}.")

    def takes(self, listed: Listed) -> bool:
        reject, carts = listed.reject, {cart.casefold() for cart in self.carts}
        return (
            (self.with_replayed or not listed.replayed)
            and (not self.ids or reject.reject_id.startswith(tuple(self.ids)))
            and (not self.reasons or reject.reason in self.reasons)
            and (not carts or (reject.cart or "unknown").casefold() in carts)
        )


async def list_rejects(broker: Broker, choice: Choice) -> list[Listed]:
    """Each once, oldest first."""
    latest: dict[str, Listed] = {}
    replayed = set()
    extents = await broker.extents_since(topics.REJECTS, choice.since)
    async for record in read_through(broker, topics.REJECTS, extents):
        with suppress(ValidationError):
            reject = Reject.model_validate_json(record.value)
            if REPLAYED in dict(record.headers):
                replayed.add((reject.reject_id, reject.source))
            elif not (known := latest.get(reject.reject_id)) or known.reject != reject:
                latest[reject.reject_id] = Listed(reject, record.arrived_at())
    for listed in latest.values():
        listed.replayed = (listed.reject.reject_id, listed.reject.source) in replayed
    if absent := [id for id in choice.ids if not any(each.startswith(id) for each in latest)]:
        raise SetupError(f"There is no reject {', '.join(absent)} since {choice.since:%Y-%m-%d}.")
    return sorted(filter(choice.takes, latest.values()), key=lambda each: each.at)


def summary(listed: Collection[Listed]) -> Iterator[str]:
    counts = Counter((each.reject.reason, each.reject.cart or "") for each in listed)
    for (reason, cart), count in counts.most_common():
        yield f"{count:>7}  {reason:<20}{cart}".rstrip()


async def input_of(broker: Broker, listed: Sequence[Listed]) -> bytes:
    if len(listed) > 1:
        raise SetupError(f"{len(listed)} rejects' ids start so. Give more digits.")
    position = Position.of(listed[0].reject.source, broker)
    if not (position and (record := await position.fetch(broker))):
        raise SetupError("Its input has expired, or was never on an input topic.")
    return record.value


async def replay(broker: Broker, listed: Collection[Listed]) -> Counter[str]:
    """How many rejects met each fate. An input keeps its headers and its time of arrival."""
    fates: Counter[str] = Counter()
    by_input: dict[Position, list[Reject]] = defaultdict(list)
    for reject in (each.reject for each in listed):
        if reject.reason == Reason.BIRTH_DATE_MISMATCH:
            fates["left: they mend themselves once the birth date is corrected"] += 1
        elif position := Position.of(reject.source, broker):
            by_input[position].append(reject)
        else:
            fates["left: their input was never on an input topic, so send it again"] += 1
    for position, rejects in tqdm(by_input.items(), "Replaying", unit="record", delay=2):
        if (record := await position.fetch(broker)) is None:
            fates["left: their input has expired"] += len(rejects)
            continue
        stamp_ms = round(record.arrived_at().timestamp() * 1000)
        as_it_came = {"partition": record.partition, "headers": list(record.headers)}
        await (
            await broker.enqueue(position.topic, record.value, timestamp_ms=stamp_ms, **as_it_came)
        )
        await broker.send(rejects, headers=[(REPLAYED, b"")])
        fates["replayed"] += len(rejects)
    return fates
