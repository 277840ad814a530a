"""A change of model under a running worker."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_stream import topics
from tests.support.files import an_ecg
from tests.support.own_model import add_own
from tests.support.run import cli
from tests.support.service import comparable, eventually

pytestmark = pytest.mark.servers


def ecg_of(patient, hours_ago=1, age=60):
    when = datetime.now(UTC) - timedelta(hours=hours_ago)
    return to_dicom(an_ecg(patient_id=str(patient), acquired_at=when, age_years=age))


def test_shadow_promotion_and_rollback_lose_no_ecg(service):
    worker, sent = service.start_worker().wait_ready(), []
    models = ["--models", service.models]
    old = bundles_to_run(service.models, demo=True)[0].card.name

    def send(*ecgs):
        service.produce(topics.RECORDINGS, *ecgs)
        sent.extend(ecgs)

    def settled():
        """The events, once every ECG has exactly one live HT score."""

        def each_scored_once():
            scores = comparable(service.events())["scores"].values()
            live = (
                s["ecg_id"] for s in scores if (s["model"], s["model_status"]) == ("ht", "live")
            )
            assert list(Counter(live).values()) == [1] * len(sent)

        eventually(each_scored_once)
        return comparable(service.events())

    def alerted_by(patient):
        alerts = (each for each in settled()["alerts"].values() if each["model"] == "ht")
        return [f"ht-{each['model_version']}" for each in alerts if each["patient_id"] == patient]

    def wait_until(name, status):
        eventually(lambda: worker.metric("model", name=name, status=status) == 1)

    def sends_until_live(name):
        send(*(ecg_of(f"meanwhile-{len(sent) + n}") for n in range(4)))
        return worker.metric("model", name=name, status="live") == 1

    def change(action, *options):
        return cli("models", action, new, *models, "--by", "a tester", *options)

    new = add_own(service.folder, service.models)
    wait_until(new, "shadow")
    send(ecg_of("before-triton-has-it"))
    assert alerted_by("before-triton-has-it") == [old]
    assert worker.metric("shadow_missed_total", name=new) == 1

    change("promote", "--override", "too early")
    eventually(lambda: worker.metric("models_stale") == 1)
    send(ecg_of("promoted-too-early"))
    assert alerted_by("promoted-too-early") == [old]
    change("rollback")

    service.stack.up(bundles_to_run(service.models, demo=True))
    eventually(lambda: worker.metric("models_stale") == 0)
    send(
        ecg_of("a", 49), ecg_of("a", 1), ecg_of("b"), ecg_of("child", age=9), ecg_of("old", 24 * 9)
    )
    assert alerted_by("a") == [old]
    shown = change("promote", "--dry-run", *service.kafka)
    assert "4 ECGs of 2.0 days, and would have raised 2 alerts: 1.0 a day" in shown

    for action, options, live in ("promote", ["--override", "a trial"], new), ("rollback", [], old):
        change(action, *options)
        eventually(partial(sends_until_live, live))
        send(ecg_of(f"after-{action}"))
        assert alerted_by(f"after-{action}") == [live]
    alerts = [each for each in settled()["alerts"].values() if each["model"] == "ht"]
    assert len(alerts) == len(sent) - 3

    (service.models / new / "card.json").write_text("{")
    eventually(lambda: worker.metric("models_stale") == 1)
    send(ecg_of("after-damage"))
    assert alerted_by("after-damage") == [old]
