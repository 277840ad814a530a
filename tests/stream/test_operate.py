"""`doctor`, `trace` and `rejects`, on real servers."""

import json
import re
from datetime import timedelta

import pytest
import redis
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from ecgscreen.events.outputs import NoAlertReason
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen_stream import topics
from ecgscreen_stream.operate.doctor import clock_findings
from ecgscreen_stream.operate.story import WHY_NO_ALERT
from tests.support import facts
from tests.support.ehr import MllpReceiver, serving
from tests.support.files import an_ecg
from tests.support.flow import a_tsh, ago, an_ecg_file, wait_for_states
from tests.support.run import cli, demo_models
from tests.support.service import eventually, free_ports

servers = pytest.mark.servers


def doctor(service, *options, status):
    return service.run("doctor", *service.worker_settings, *options, status=status)


def has(text, *patterns):
    for pattern in patterns:
        assert re.search(pattern, text), text


@servers
def test_doctor_names_each_fault_and_its_fix(service, tmp_path):
    has(doctor(service, status=0), "warning.*No worker is in", "No real model is live")
    service.start_worker().wait_ready()
    service.produce(topics.RECORDINGS, an_ecg_file(hours_ago=-3))
    wait_for_states(service, {"42": "open"})
    has(doctor(service, status=0), "ecgscreen-decide: 1", "Cart C1 dated 1 recent", "Faults: 0")

    async def spoil(broker):
        name = service.cluster.prefix.__add__
        changes = {
            topics.EVENTS: {"retention.ms": "604800000"},
            topics.LABS: {"cleanup.policy": "compact", "retention.ms": "3600000"},
        }
        await broker.admin.alter_configs(
            [ConfigResource(ConfigResourceType.TOPIC, name(t), c) for t, c in changes.items()]
        )
        await broker.admin.delete_topics([name(topics.DELIVERIES)])

    service.with_broker(spoil)
    (tmp_path / "policy.toml").write_text("pair_hours = 48")
    other_models = demo_models(tmp_path / "other", ht={"size": "own"})
    client = redis.Redis.from_url(service.redis_url)
    client.config_set("appendonly", "no", "maxmemory-policy", "allkeys-lru")
    try:
        options = ["--policy", tmp_path / "policy.toml", "--models", other_models]
        report = doctor(service, *options, "--timezone", "Mars/Olympus", status=1)
    finally:
        client.config_set("appendonly", "yes", "maxmemory-policy", "noeviction")
    has(
        report,
        r"no topic \S+deliveries.\n.*topics create",
        r"events has retention.ms=604800000.*\n.*retention.ms=-1",
        r"lab.results has cleanup.policy=compact.*\n.*cleanup.policy=delete",
        "lab.results has retention.ms=3600000",
        "lab.results has max.message.bytes",
        r"append-only.*\n.*appendonly yes",
        r"allkeys-lru.*\n.*noeviction",
        "policy in force differs from this one in pair_hours",
        r"FAULT.*Triton cannot score with ht-.*\n.*models triton",
        "ok .*Triton scores with pd-",
        "Mars/Olympus.*unknown",
    )


def test_doctor_goes_on_past_servers_that_are_away(tmp_path):
    at = [f"127.0.0.1:{port}" for port in free_ports(3)]
    (tmp_path / "policy.toml").write_text("pair_hours = -1")
    away = ["--kafka", at[0], "--redis", f"redis://{at[1]}", "--triton", at[2]]
    report = cli("doctor", *away, "--demo", "--policy", tmp_path / "policy.toml", status=1)
    has(report, *(f"FAULT +{part}:" for part in ("policy", "Kafka", "Redis", "models", "zone")))


@pytest.mark.parametrize(
    ("hours_late", "level", "words"),
    [
        ([0.1, 0.1, 5], "ok", "contradicts"),
        ([0.1, 0.1, -1], "warning", "Cart 2"),
        ([-0.9, -0.9, 5], "FAULT", "most carts"),
        ([1.1, 1.1, 5], "warning", "within an hour"),
    ],
)
def test_a_wrong_zone_is_told_from_a_wrong_cart(hours_late, level, words):
    ecgs = [
        facts.ecg(cart=str(cart), arrived_at=facts.T0 + timedelta(hours=late))
        for cart, late in enumerate(hours_late)
    ]
    (finding,) = clock_findings(ecgs * 10, "UTC")
    assert (finding.level, words in finding.text) == (level, True)


@servers
def test_trace_follows_an_ecg_to_the_ehr_by_any_of_its_names(service, tmp_path):
    (file := tmp_path / "ecg.dcm").write_bytes(an_ecg_file(hours_ago=2))
    (cut_off := tmp_path / "cut.dcm").write_bytes(file.read_bytes()[:9000])

    def trace(*arguments, status=0):
        return service.run("trace", "--timezone", "UTC", *arguments, status=status)

    has(trace(file, status=1), "no such ECG")
    has(trace(cut_off), "not in Kafka. It would be rejected as truncated")
    service.produce(topics.RECORDINGS, file.read_bytes(), cut_off.read_bytes(), partition=0)
    has(trace(file), "no `score` worker has finished it")
    scorer = service.start_worker("--role", "score")
    eventually(lambda: scorer.metric("records_total", topic=topics.RECORDINGS) == 2)
    has(trace(file), "`decide` has published nothing")
    has(trace(cut_off), "Rejected: .* truncated")

    service.start_worker("--role", "decide")
    wait_for_states(service, {"42": "open"})
    has(trace(file), "no usable TSH is near enough", "`deliver` has never run")
    with serving(MllpReceiver()) as ehr:
        service.start("deliver", "--name", "ehr", "--to-mllp", ehr.url, "--for-tests")
        eventually(lambda: "1 delivered" in service.run("deliver", "status"))
        service.run("deliver", "pause")
        service.produce(topics.LABS, a_tsh("<0.01"))
        service.produce(topics.RECORDINGS, an_ecg_file(hours_ago=1))
        wait_for_states(service, {"42": "confirmed"})
        eventually(lambda: len(service.events()["pairs"]) == 2)
    story = trace(file)
    has(
        story,
        r"(?s)arrived as \S+recordings:0:0.*filed under patient 42.*it alerts.*revision 1: open"
        r".*revision 1: delivered at ehr.*TSH <0.01 \(final\), collected 2.0 h after"
        r".*revision 2: confirmed.*revision 2 has not reached ehr: delivery is paused",
        "pd-demo.*no alert, as the score is under the threshold",
    )
    alert = service.events()["alerts"][0]
    for name in (alert["alert_id"][:8], alert["ecg_id"].upper(), "ecg.recordings:0:0"):
        assert trace(name) == story
    both = trace("--patient", "00042")
    assert both.startswith(story)
    has(both, "another ECG of this patient alerted within the cool-down")
    has(trace("not an id", status=2), "Give a file")


def test_trace_has_words_for_every_reason():
    assert set(WHY_NO_ALERT) == set(re.findall(r"'(\w+)'", str(NoAlertReason)))


@servers
def test_rejects_are_listed_saved_and_replayed_as_they_first_came(service, tmp_path):
    """The result is from a week ago, and its date is ambiguous until --date-order is given."""
    flat = an_ecg(patient_id="7", cart="Ward \x1b[2J")
    flat.microvolts[8] = 0
    service.produce(topics.RECORDINGS, an_ecg_file(), to_dicom(flat))
    nine_days_ago = round(ago(9 * 24).timestamp() * 1000)
    service.produce(
        topics.LABS,
        a_tsh(0.1),
        a_tsh(3, collected_at="01/02/2026 10:00"),
        timestamp_ms=nine_days_ago,
    )
    service.produce(topics.EVENTS, b"poison")
    first = service.start_worker()
    eventually(lambda: len(service.events()["rejects"]) == 3)
    listing = service.run("rejects", "list")
    has(listing, "Rejects: 3", r"1  flat_lead +Ward \\x1b", "1  ambiguous")
    assert "\x1b" not in listing
    (reject,) = map(
        json.loads, service.run("rejects", "list", "--reason", "flat_lead", "--json").splitlines()
    )
    service.run("rejects", "save", reject["reject_id"][:8], tmp_path / "saved.dcm")
    assert (tmp_path / "saved.dcm").read_bytes() == to_dicom(flat)
    has(service.run("rejects", "replay", status=2), "--all")
    has(service.run("rejects", "list", "--reason", "typo", status=2), "flat_lead")

    assert first.terminate() == 0
    service.start_worker("--date-order", "dmy")
    has(
        service.run("rejects", "replay", "--all"), "2 replayed", "1 left: .*never on an input topic"
    )

    def results():
        log = (json.loads(r.value) for r in service.records(topics.EVENTS) if b'"lab"' in r.value)
        return {each["collected_at"][:10]: each["arrived_at"] for each in log}

    eventually(lambda: "2026-02-01" in results())
    assert len(set(results().values())) == 1
    # The flat ECG fails again, and so is listed anew.
    eventually(lambda: "Rejects: 4" in service.run("rejects", "list", "--replayed"))
    assert "ambiguous" not in service.run("rejects", "list")
    has(service.run("rejects", "list"), "1  flat_lead")
    service.events()


@servers
def test_metrics_show_lag_by_age_expiry_carts_and_outcomes(service, stack, tmp_path):
    point = {"rule": "flag=5%", "threshold": 0, "sensitivity": 1, "specificity": 0, "flagged": 0.05}
    models = demo_models(tmp_path / "carded", ht={"threshold": 0, "operating_points": [point]})
    worker = service.start_worker("--models", models).wait_ready()
    service.produce(topics.RECORDINGS, an_ecg_file(), an_ecg_file("9", 9 * 24), partition=0)
    wait_for_states(service, {"42": "open"})
    service.produce(topics.LABS, a_tsh(0.1), a_tsh(2, test="FT4", unit="ng/dL"), partition=0)
    eventually(lambda: worker.metric("alerts_total", state="confirmed") == 2)
    redis.Redis.from_url(service.redis_url).flushall()
    eventually(lambda: worker.metric("alerts_total", state="confirmed") == 4)
    for name, labels, value in [
        ("alert_changes_total", {"to": "raised"}, 1),
        ("alert_changes_total", {"to": "confirmed"}, 1),
        ("recordings_total", {"cart": "C1"}, 2),
        ("results_total", {"analyte": "tsh"}, 1),
        ("over_point_total", {"point": "threshold"}, 1),
        ("card_over_point_ratio", {"point": "threshold"}, 0.05),
        ("retention_seconds", {"topic": topics.RECORDINGS}, 45 * 86400),
    ]:
        assert worker.metric(name, **labels) == value, name
    assert worker.metric("log_timestamp_seconds", partition="0") > ago(0.1).timestamp()
    assert worker.terminate() == 0

    stamp = round(ago(48).timestamp() * 1000)
    service.produce(topics.RECORDINGS, *[an_ecg_file("5", 49)] * 3, partition=0, timestamp_ms=stamp)
    front = TopicPartition(service.cluster.prefix + topics.RECORDINGS, 0)
    service.with_broker(lambda broker: broker.admin.delete_records({front: RecordsToDelete(4)}))
    has(doctor(service, status=1), "2 records of ecg.recordings expired", "1 records wait")
    stack.triton.stop(abruptly=True)
    worker = service.start_worker("--role", "score")
    eventually(lambda: worker.metric("stuck_seconds", partition="0") > 5)
    assert worker.metric("lag_seconds", partition="0") == pytest.approx(48 * 3600, abs=120)
    assert worker.metric("expired_timestamp_seconds") > 0
