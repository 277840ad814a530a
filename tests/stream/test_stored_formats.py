"""What version 1 stored must open whole in every later release. Never regenerate stored_v1/."""

import json
from pathlib import Path

import pytest

from ecgscreen.events.log import LOG_EVENT
from ecgscreen_serving.card import Card
from ecgscreen_stream.delivery.ledger import Entry
from ecgscreen_stream.fold import fold
from ecgscreen_stream.gateway.poll import Cursor
from ecgscreen_stream.state import PartitionHead, PatientState
from ecgscreen_stream.store import unpack

STORED = Path(__file__).parent / "stored_v1"
OPENERS = {
    "card.json": Card.model_validate_json,
    "deliveries.jsonl": Entry.model_validate_json,
    "merged.jsonl": PatientState.model_validate_json,
    "poll.json": Cursor.model_validate_json,
    "head.json": PartitionHead.model_validate_json,
    "log.jsonl": LOG_EVENT.validate_json,
    "patient.json": PatientState.model_validate_json,
}


def opened(name):
    return [OPENERS[name](line) for line in (STORED / name).read_text().splitlines()]


@pytest.mark.parametrize("name", OPENERS)
def test_opens_whole(name):
    stored = [json.loads(line) for line in (STORED / name).read_text().splitlines()]
    assert [each.model_dump(mode="json", exclude_unset=True) for each in opened(name)] == stored


def test_a_state_opens_with_and_without_compression():
    (patient,) = opened("patient.json")
    for name in ("patient.json", "patient.zlib"):
        assert unpack((STORED / name).read_bytes()) == patient


def test_the_stored_log_says_nothing_new_to_the_stored_state():
    (head,), (patient,) = opened("head.json"), opened("patient.json")
    assert [alert.state for alert in patient.published.alerts.values()] == ["confirmed"]
    assert fold(head, {"42": patient}, opened("log.jsonl")) == []
