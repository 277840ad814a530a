"""Compares a disturbed run with an undisturbed one."""

import json
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ecgscreen.events.facts import Fact
from ecgscreen.events.outputs import Alert
from ecgscreen.rules.decide import decide
from ecgscreen.rules.merges import timelines_of
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.timeline import Published
from ecgscreen_stream import topics
from ecgscreen_stream.log_reader import event_in
from tests.support.service import comparable

NO_COOL_DOWN = Policy(ht={"cool_down_days": 0}, pd={"cool_down_days": 0})


@dataclass
class Outcome:
    events: dict
    """Every revision of each kind, as published."""
    delivered: list
    rejected: set
    """Each input's fingerprint, with its reason."""
    facts: list = field(default_factory=list)

    @classmethod
    def of(cls, run):
        events = run.service.events_unchecked()
        rejected = {
            (run.sent[reject["source"]], reject["reason"])
            for reject in events["rejects"]
            if reject["source"] in run.sent.keys() - run.probes
        }
        log = map(event_in, run.service.records(topics.EVENTS))
        facts = [each for each in log if isinstance(each, Fact) and not each.passed]
        return cls(events, list(run.ehr.alerts), rejected, facts)


def faults_of(found, expected, retired):
    """How many of each kind of fault there are."""
    ours, theirs = (_standing(each, retired) for each in (found, expected))
    faults = Counter()
    for kind, name in (("scores", "ECG scores"), ("pairs", "pairs")):
        faults[f"{name} lost"] = len(theirs[kind].keys() - ours[kind].keys())
        faults[f"{name} wrong"] = sum(theirs[kind].get(id) != it for id, it in ours[kind].items())
    faults["rejects lost"] = len(expected.rejected - found.rejected)
    faults["rejects wrong"] = len(found.rejected - expected.rejected)
    faults.update(_alert_faults(found, ours["alerts"], theirs["alerts"], expected.facts))
    faults["ids with two meanings"] = _two_meanings(found.events)
    final = comparable(found.events)
    faults["pairs or alerts left under a retired id"] = sum(
        each["patient_key"] in retired and each.get("state") != "retracted"
        for each in (*final["pairs"].values(), *final["alerts"].values())
    )
    at_ehr = {(alert["alert_id"], alert["revision"]): alert["state"] for alert in found.delivered}
    faults["alert revisions not delivered"] = sum(
        at_ehr.get((alert["alert_id"], alert["revision"])) != alert["state"]
        for alert in found.events["alerts"]
    )
    return +faults


def _standing(outcome, retired):
    """Order decides what a retired id was told, and which ECG meets the cool-down."""
    final = comparable(outcome.events)
    for score in final["scores"].values():
        if score["alert_id"] or score["no_alert_reason"] == "cool_down":
            score |= {"alert_id": None, "no_alert_reason": "alerted or cool_down"}
    return {
        kind: {id: each for id, each in final[kind].items() if each["patient_key"] not in retired}
        for kind in ("scores", "pairs", "alerts")
    }


def _subject(alert):
    return alert["patient_key"], alert["model"]


def _alert_faults(found, ours, theirs, facts):
    now = datetime.now(UTC)
    possible = {
        each.id: each.model_dump(mode="json", exclude={"revision"})
        for timeline in timelines_of(facts).values()
        for each in decide(timeline, Published(), NO_COOL_DOWN, now)
        if isinstance(each, Alert)
    }
    # An alert that only an earlier TSH refutes lets another be raised beside it.
    let_go = {
        each["alert_id"] for each in found.events["alerts"] if each["answered_by"] == "earlier"
    }
    holding = Counter(_subject(each) for id, each in ours.items() if id not in let_go)
    asked, told = (set(map(_subject, alerts.values())) for alerts in (theirs, ours))
    return {
        "alerts lost": len(asked - told),
        "alerts wrong": sum(each != theirs.get(id, possible.get(id)) for id, each in ours.items()),
        "alerts within a cool-down": sum(count - 1 for count in holding.values()),
    }


def _two_meanings(events):
    meanings = {
        (each[f"{kind[:-1]}_id"], each.get("revision"), json.dumps(each, sort_keys=True))
        for kind, of_kind in events.items()
        for each in of_kind
    }
    return len(meanings) - len({meaning[:2] for meaning in meanings})
