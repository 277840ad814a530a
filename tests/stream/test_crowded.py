"""A patient with very many facts is decided seldom, and as rightly as any other."""

import asyncio
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgscreen.events.log import PolicySet
from ecgscreen.events.outputs import Pair, Reject
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.results import Results
from ecgscreen_stream import fold as folding
from ecgscreen_stream.fold import fold, time_after
from ecgscreen_stream.servers import RedisServer
from ecgscreen_stream.state import PartitionHead, UnreadState
from ecgscreen_stream.store import Store
from tests.support import strategies
from tests.support.facts import T0, Patient, at, ecg, score, tsh, update
from tests.support.partition import Partition, tick

MINUTE = 1 / 60


def crowded_above(facts):
    return PolicySet(policy=Policy(), crowded_above=facts)


def test_ten_thousand_events_take_few_decisions(monkeypatch):
    decide, decisions = folding.decide, []
    monkeypatch.setattr(folding, "decide", lambda *given: decisions.append(1) or decide(*given))
    flood = [each for n in range(5000) for each in (ecg(n / 10, score(0.1)), tsh(n % 7, n / 10))]
    other = ecg(patient_key="other", ecg_id="other")
    partition = Partition(crowded_above(64), tick(0), *flood, other)
    assert (len(decisions), partition.states) == (66, ["open"])
    partition.apply(tick(MINUTE))
    pairs = {each.ecg_id: each.tsh for each in partition.sent if isinstance(each, Pair)}
    assert pairs == {f"ecg at {n / 10}": n % 7 for n in range(5000)}
    assert len(decisions) == 67


def test_a_crowded_patients_alert_waits_for_the_rest_and_no_longer():
    quiet = [ecg(hour, score(0.1)) for hour in range(1, 101)]
    partition = Partition(crowded_above(64), *quiet, ecg(0))
    assert not partition.states
    partition.apply(tick(0), tsh(0.1))
    assert partition.states == ["open"]
    partition.apply(tick(MINUTE))
    assert partition.states == ["open", "confirmed"]
    partition.apply(tick(2 * MINUTE), tsh(3, 0))
    assert partition.states == ["open", "confirmed", "refuted"]


def test_a_log_that_never_set_the_limit_replays_without_rests():
    assert Partition(*(ecg(hour, score(0.1)) for hour in range(1, 70)), ecg(0)).states == ["open"]


def test_past_the_limit_records_are_refused_but_a_withdrawal_is_not(monkeypatch):
    monkeypatch.setattr(folding, "MAX_FACTS", 2)
    partition = Partition(ecg(0), ecg(1), ecg(1), ecg(2), tsh(1))
    refused = [(each.reason, each.ecg_id) for each in partition.sent if isinstance(each, Reject)]
    assert refused == [("too_large", "ecg at 2"), ("too_large", None)]
    partition.apply(update(withdrawn_ecg_ids=("ecg at 0",)))
    assert "retracted" in partition.states


@given(st.lists(strategies.facts, max_size=12))
def test_resting_changes_no_final_pair(facts):
    partition = Partition(crowded_above(1), *facts, tick(-900))
    final = {each.id: each for each in partition.sent if isinstance(each, Pair)}

    def values(pairs):
        return {
            id: each.model_dump(exclude={"revision"}) for id, each in pairs.items() if each.label
        }

    assert values(final) == values(Patient(*facts).published.pairs)


@given(st.lists(strategies.results, max_size=12), strategies.hours, strategies.hours)
def test_the_searches_agree_with_looking_at_every_result(versions, centre, reach):
    results, moment, span = Results(versions), at(centre), at(abs(reach)) - T0
    near = [each for each in results.in_order if abs(each.collected_at - moment) <= span]
    nearest = sorted(near, key=lambda each: abs(each.collected_at - moment))
    found = results.by_nearness("tsh", moment, span, span)
    assert list(found) == [each for each in nearest if each.analyte == "tsh"]
    births = dict.fromkeys(each.birth_date for each in near if each.birth_date)
    assert results.birth_dates(moment - span, moment + span) == list(births)[:2]


@pytest.mark.servers
def test_batches_through_redis_give_what_one_fold_gives(stack):
    ticks = st.builds(tick, st.sampled_from([0, 0.001, 0.01, 96, 1200, 12_000]))
    prefixes, unread = count(), []

    async def through_redis(batches):
        server = RedisServer(f"redis://127.0.0.1:{stack.ports.redis}")
        store, sent = Store(server, f"[crowded]{next(prefixes)}."), []
        head = PartitionHead(partitions=1, first_record="", policy=Policy(), crowded_above=1)
        for offset, batch in enumerate(batches):
            patients = await store.patients(0, offset, ["42"], time_after(head, batch))
            unread.extend(each for each in patients.values() if isinstance(each, UnreadState))
            sent += fold(head, patients, batch)
            head.next_offset += 1
            assert await store.save(0, offset, head, patients)
        await store.clear()
        assert await store.head(0) is None
        await store.close()
        return sent

    @given(st.lists(st.lists(strategies.facts | ticks, max_size=4), max_size=10))
    def check(batches):
        batches = [*batches, [tick(12_001)]]
        at_once = Partition(crowded_above(1), *(each for batch in batches for each in batch))
        assert asyncio.run(through_redis(batches)) == at_once.sent

    check()
    assert unread
