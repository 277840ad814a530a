"""Merges and moves, on a log whose partitions run at their own pace."""

from collections import defaultdict, deque
from datetime import date
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from ecgscreen.events.facts import Fact, Span, Stay, Target
from ecgscreen.events.log import LOG_EVENT, Tick
from ecgscreen.events.outputs import Alert, Pair
from ecgscreen.rules.merges import timelines_of
from ecgscreen.rules.policy import Policy
from ecgscreen_stream.fold import fold
from ecgscreen_stream.state import PartitionHead
from tests.support.facts import DAY, at, ecg, score, tsh, update

KEYS = ["2", "9", "10", "a"]


def who(key):
    return {"patient_id": key, "patient_key": key}


def merge(retired, survivor):
    return update(**who(retired), merged_into=Target(**who(survivor)))


def move(wrong, right, hour):
    spans = (Span(start=at(0), end=at(0)),)
    return update(
        **who(wrong), withdrawn_spans=spans, moved_to=Target(**who(right)), arrived_at=at(hour)
    )


class Log:
    """Each patient has a partition."""

    def __init__(self, *facts, seed=0, **policy):
        self.head = PartitionHead(partitions=1, first_record="", policy=Policy(**policy))
        self.patients, self.sent, self.random = {}, {}, Random(seed)
        self.tell(*facts)

    def tell(self, *facts):
        partitions = defaultdict(deque)
        for fact in facts:
            partitions[fact.filed_under].append(fact)
        for _ in range(5000):
            if not (busy := [each for each in partitions.values() if each]):
                return self
            event = LOG_EVENT.validate_json(self.random.choice(busy).popleft().model_dump_json())
            for output in fold(self.head, self.patients, [event]):
                if isinstance(output, Fact):
                    # At least once.
                    partitions[output.filed_under] += [output] * (1 + (self.random.random() < 0.1))
                elif hasattr(output, "revision"):
                    assert self.sent.setdefault((output.id, output.revision), output) == output
        raise AssertionError("the facts go round for ever")

    def latest(self, kind):
        by_id = {id: each for (id, _), each in sorted(self.sent.items()) if isinstance(each, kind)}
        return list(by_id.values())

    def pairs(self):
        return sorted(
            (p.patient_key, p.ecg_id, p.label, p.tsh) for p in self.latest(Pair) if p.label
        )

    def alerts(self):
        return {
            alert.patient_key: alert.retracted_because or alert.state
            for alert in self.latest(Alert)
        }


@settings(max_examples=250)
@given(
    st.lists(st.tuples(st.sampled_from(KEYS), st.sampled_from(KEYS)), max_size=6),
    st.lists(st.sampled_from(KEYS), min_size=6, max_size=6),
    st.integers(),
)
def test_the_survivors_pairs_are_those_of_one_id(merges, owners, seed):
    facts = [ecg(0), ecg(100), tsh(0.1, 10), tsh(2, 90), tsh(3, 1, result_id="r")]
    facts.append(tsh(None, 1, result_id="r", status="cancelled"))
    facts = [fact.model_copy(update=who(key)) for fact, key in zip(facts, owners, strict=True)]
    events = [*facts, *(merge(*each) for each in merges)]
    Random(seed).shuffle(events)
    log = Log(*events, seed=seed)
    groups = {key: {key} for key in KEYS}
    for one, other in merges:
        joined = groups[one] | groups[other]
        groups |= dict.fromkeys(joined, joined)
    for timelines in {k: s.timeline for k, s in log.patients.items()}, timelines_of(events):
        survivors = {
            key: [k for k in group if k not in timelines or not timelines[k].merged_into]
            for key, group in groups.items()
        }
        assert {len(each) for each in survivors.values()} == {1}
    survivor = {
        key: next(
            k for k in group if k not in log.patients or not log.patients[k].timeline.merged_into
        )
        for key, group in groups.items()
    }
    as_one = Log(*(fact.model_copy(update=who(survivor[fact.patient_key])) for fact in facts))
    assert log.pairs() == as_one.pairs()
    standing = {alert.patient_key for alert in log.latest(Alert) if alert.state != "retracted"}
    assert standing == set(as_one.alerts())


def test_a_merge_moves_the_alert_and_what_comes_later():
    log = Log(ecg(**who("2"))).tell(merge("2", "9"))
    assert log.alerts() == {"2": "merged", "9": "open"}
    assert log.tell(tsh(0.1, **who("2"))).alerts() == {"2": "merged", "9": "confirmed"}


def test_what_the_retired_record_knew_suppresses_the_survivors_alert():
    log = Log(update(**who("2"), conditions=("E05",)), merge("2", "9"), merge("9", "a"))
    assert log.tell(ecg(**who("a"))).alerts() == {}


def test_a_cycle_resolves_to_its_lowest_id_and_stays_resolved():
    for seed in range(10):
        cycle = [merge("10", "a"), merge("a", "9"), merge("9", "10")]
        log = Log(ecg(**who("10")), tsh(0.1, **who("a")), *cycle, seed=seed)
        assert [pair[0] for pair in log.pairs()] == ["9"]
        sent = dict(log.sent)
        assert log.tell(*cycle).sent == sent


def test_merges_that_say_nothing_new_leave_the_survivor_alone():
    log = Log(ecg(**who("a")))
    for retired, survivor in ("2", "9"), ("9", "a"), ("10", "a"), ("2", "9"), ("10", "2"):
        log.tell(merge(retired, survivor))
    assert [(alert.patient_key, alert.revision) for alert in log.latest(Alert)] == [("a", 1)]


def test_an_ecg_exported_again_under_the_survivor_is_one_ecg():
    log = Log(ecg(**who("2")), tsh(1, **who("9")), merge("2", "9"))
    assert len(log.tell(ecg(ecg_id="again", **who("9"))).pairs()) == 1
    assert len(log.tell(ecg(0, score(0.6), ecg_id="another", **who("9"))).pairs()) == 2


def test_a_replay_long_after_revives_nothing():
    log = Log(ecg(**who("2")), tsh(0.1, arrived_at=at(2), **who("2")), merge("2", "9"))
    fold(log.head, log.patients, [Tick(lab_partition=0, lab_partitions=1, at=at(60 * DAY))])
    sent = dict(log.sent)
    assert log.tell(ecg(passed=("2",), **who("9"))).sent == sent


def test_a_move_and_its_correction():
    born = {"2": date(1950, 1, 1), "9": date(1970, 1, 1)}
    people = (update(birth_date=day, **who(key)) for key, day in born.items())
    log = Log(*people, ecg(birth_date=born["2"], **who("2")), tsh(0.1, **who("9")))
    assert log.tell(move("2", "9", 5)).alerts() == {"2": "withdrawn", "9": "confirmed"}
    assert log.tell(move("9", "2", 6)).alerts() == {"2": "open", "9": "withdrawn"}
    assert log.pairs() == []
    early = Log(move("2", "9", 5), update(birth_date=born["9"], **who("9")))
    assert early.tell(ecg(**who("2"))).alerts() == {"9": "open"}


def test_the_care_setting_is_the_ehrs_at_the_time_whenever_it_is_told():
    def told(*stays):
        return [update(stays=(Stay(since=at(hour), care_setting=name),)) for hour, name in stays]

    policy = {"care_settings": ["emergency"]}
    assert Log(ecg(), *told((5, None), (-1, "emergency")), **policy).alerts() == {"42": "open"}
    assert Log(*told((-1, None), (-5, "emergency")), ecg(), **policy).alerts() == {}
    assert Log(*told((-1, "emergency")), ecg(care_setting="ward"), **policy).alerts() == {}
