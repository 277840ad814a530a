"""The short form of `make chaos`: fewer ECGs, and each fault once."""

import copy

import pytest

from ecgscreen_serving.bundle import bundles_to_run
from tests.chaos import faults, judge, servers
from tests.chaos.trial import Trial
from tests.support.programs import needing_servers

pytestmark = pytest.mark.servers


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chaos")
    with needing_servers(), servers.running(folder, bundles_to_run(None, demo=True)) as started:
        yield Trial(started, folder, ecgs=500, seed=1)


def test_no_fault_loses_or_changes_anything(trial):
    verdict = trial.disturb("disturbed", faults.FAULTS)
    assert not verdict.faults
    assert len(verdict.takeovers_s) == 4
    states = {alert["state"] for alert in verdict.outcome.events["alerts"]}
    assert states >= {"open", "confirmed", "refuted", "unanswered"}


def test_a_worker_that_acks_first_is_caught(trial):
    kills = [faults.worker_killed_while_triton_is_away]
    assert trial.disturb("broken", kills, "tests.chaos.ack_first").faults["ECG scores lost"]


def drop(kind):
    def spoil(outcome, key):
        outcome.events[kind][:] = [e for e in outcome.events[kind] if e["patient_key"] != key]

    return spoil


def revise(kind, step=10, **changes):
    def spoil(outcome, key):
        event = [each for each in outcome.events[kind] if each["patient_key"] == key][-1]
        outcome.events[kind].append(event | {"revision": event["revision"] + step} | changes)

    return spoil


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (drop("scores"), "ECG scores lost"),
        (drop("pairs"), "pairs lost"),
        (drop("alerts"), "alerts lost"),
        (revise("pairs", tsh=99), "pairs wrong"),
        (revise("alerts", patient_id="another"), "alerts wrong"),
        (revise("alerts", alert_id="second"), "alerts within a cool-down"),
        (revise("alerts", step=0, text="other"), "ids with two meanings"),
        (revise("alerts"), "alert revisions not delivered"),
        (lambda outcome, _: outcome.rejected.pop(), "rejects lost"),
    ],
)
def test_the_judge_finds_each_kind_of_fault(trial, spoil, fault):
    expected, retired = trial.expected, trial.traffic.retired
    assert not judge.faults_of(expected, expected, retired)
    confirmed = (each for each in expected.events["alerts"] if each["state"] == "confirmed")
    key = next(
        each["patient_key"]
        for each in confirmed
        if each["answered_by"] == "paired" and each["patient_key"] not in retired
    )
    spoil(outcome := copy.deepcopy(expected), key)
    assert judge.faults_of(outcome, expected, retired)[fault]
