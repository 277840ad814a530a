"""The fold of one partition, without servers."""

from hypothesis import given
from hypothesis import strategies as st

from ecgscreen.events.log import PolicySet
from ecgscreen.events.outputs import Pair, Score
from ecgscreen.rules.policy import Policy
from ecgscreen_stream.state import PatientState
from tests.support.facts import DAY, at, ecg, score, tsh, update
from tests.support.partition import Partition, tick
from tests.support.strategies import facts


def test_time_is_the_slowest_lab_partitions_and_never_goes_back():
    partition = Partition(ecg(), tick(500, 0, of=2))
    assert partition.head.now is None
    partition.apply(tick(50, 1, of=2), tick(10, 1, of=2))
    assert (partition.head.now, partition.states) == (at(50), ["open"])
    partition.apply(tick(96, 1, of=2))
    assert partition.states == ["open", "unanswered"]


def test_a_policy_rules_from_its_place_in_the_log():
    change = PolicySet(policy=Policy(ht={"cool_down_days": 0}))
    assert Partition(ecg(0), ecg(5), change).states == ["open"]
    assert Partition(ecg(0), change, ecg(5)).states == ["open", "open"]


def test_an_ecg_leaves_silently_after_45_days():
    assert Partition(ecg(), tick(45 * DAY - 1), tsh(0.1)).states[-1] == "confirmed"
    partition = Partition(ecg(), tick(5 * DAY))
    assert partition.apply(tick(45 * DAY), tsh(0.1)) == []


def test_state_empties_but_for_what_stays_for_good():
    events = ecg(0, score(), score(model="pd")), tsh(0.1), *map(tick, range(0, 500 * DAY, 10 * DAY))
    assert Partition(*events).patients["42"] == PatientState()
    later = Partition(update(opted_out=True), *events).apply(ecg(500 * DAY))
    assert [event.no_alert_reason for event in later] == ["opted_out"]


def test_a_cool_down_outlives_its_ecg_and_its_end_releases_no_old_alert():
    pd = score(model="pd")
    partition = Partition(ecg(0, pd), tick(364 * DAY))
    (second,) = partition.apply(ecg(364 * DAY, pd))
    assert isinstance(second, Score)
    assert second.no_alert_reason == "cool_down"
    assert partition.apply(*map(tick, range(365 * DAY, 500 * DAY, DAY))) == []


def test_old_results_loaded_in_bulk_wait_for_their_ecgs():
    partition = Partition(tick(0), tsh(0.1, -900 * DAY, arrived_at=at(0)), tick(10 * DAY))
    outputs = partition.apply(ecg(-900 * DAY, arrived_at=at(10 * DAY)))
    assert [event.label for event in outputs if isinstance(event, Pair)] == ["ht"]


ticks = st.builds(tick, st.sampled_from([0, 96, 900, 1200, 12_000]))


@given(st.lists(st.lists(facts | ticks, max_size=5), max_size=6))
def test_batch_boundaries_never_change_an_outcome(batches):
    at_once = Partition(*(event for batch in batches for event in batch))
    in_batches = Partition()
    for batch in batches:
        in_batches.apply(*batch)
    assert in_batches.sent == at_once.sent
    assert in_batches.patients == at_once.patients
