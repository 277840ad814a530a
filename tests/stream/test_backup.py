"""Backup and restore, and through them more partitions and a patient's erasure."""

import gzip
import shutil
import zlib
from pathlib import Path

import pytest
import redis
from aiokafka.admin import NewPartitions
from aiokafka.errors import KafkaTimeoutError

from ecgscreen_stream import provision, topics
from tests.support import messages
from tests.support.ehr import MllpReceiver, serving
from tests.support.flow import a_tsh, an_ecg_file, wait_for_states
from tests.support.service import eventually

pytestmark = pytest.mark.servers
VERSION_1 = Path(__file__).parent / "stored_v1/backup"
PATIENTS = [f"p{n}" for n in range(12)]


def restore(service, folder, *options, status=0):
    return service.run("restore", folder, "--redis", service.redis_url, *options, status=status)


def start(service, ehr):
    deliverer = service.start("deliver", "--name", "ehr", "--to-mllp", ehr.url, "--for-tests")
    return service.start_worker(), deliverer


def told(ehr):
    return sorted((m["PID.3"], m["OBX2.5"]) for m in ehr.accepted if m["OBR.4"] == "ECGSCREEN-HT")


def test_more_partitions_and_an_erasure_change_nothing_for_the_others(service, tmp_path):
    with serving(MllpReceiver()) as ehr:
        running = start(service, ehr)
        service.produce(topics.RECORDINGS, *map(an_ecg_file, [*PATIENTS, "old-id"]))
        states = dict.fromkeys([*PATIENTS, "old-id"], "open")
        wait_for_states(service, states)
        service.produce(topics.PATIENTS, messages.merge("old-id", "erased"))
        service.produce(topics.LABS, *(a_tsh(0.1, each) for each in [*PATIENTS[:6], "erased"]))
        states |= dict.fromkeys([*PATIENTS[:6], "erased"], "confirmed") | {"old-id": "retracted"}
        eventually(lambda: set(states.items()) <= set(told(ehr)))
        service.run("backup", tmp_path / "early")
        assert "Stop the workers" in restore(service, tmp_path / "early", status=2)
        service.produce(topics.EVENTS, b"poison\n")
        assert [each.terminate() for each in running] == [0, 0]
        assert "Take a new backup" in restore(service, tmp_path / "early", status=2)

        service.run("backup", backup := tmp_path / "final")
        assert "multiple of the backup's 3" in restore(service, backup, "--partitions", 4, status=2)
        assert "holds nothing" in restore(service, backup, "--erase", "typo", status=2)
        damaged = shutil.copytree(backup, tmp_path / "damaged")
        (damaged / "screening.events-1.jsonl.gz").write_bytes(gzip.compress(b""))
        assert "missing or damaged" in restore(service, damaged, status=2)
        restore(service, backup, "--partitions", 6, "--erase", "OLD-ID")

        more = {service.cluster.prefix + topics.RECORDINGS: NewPartitions(6)}
        service.with_broker(lambda broker: broker.admin.create_partitions(more))

        ehr.accepted.clear()
        start(service, ehr)
        service.produce(topics.RECORDINGS, an_ecg_file("new"), partition=5)
        service.produce(topics.LABS, *(a_tsh(2, each) for each in PATIENTS[6:]))
        eventually(
            lambda: told(ehr) == [("new", "open"), *sorted((p, "refuted") for p in PATIENTS[6:])]
        )
    eventually(lambda: {pair["patient_id"] for pair in service.events()["pairs"]} == set(PATIENTS))
    kept = service.records(*topics.KEPT_FOR_GOOD)
    assert {each.partition for each in kept} == set(range(6))
    client = redis.Redis.from_url(service.redis_url)
    hashes = map(client.hgetall, client.keys(f"{service.cluster.prefix}*:patients"))
    in_redis = [zlib.decompress(state) for each in hashes for state in each.values()]
    assert len(in_redis) == len(PATIENTS) + 1
    for value in (*in_redis, *(each.value for each in kept)):
        assert b"erased" not in value
        assert b"old-id" not in value


def test_what_came_after_the_backup_is_read_again(service, tmp_path):
    worker = service.start_worker()
    service.produce(topics.RECORDINGS, an_ecg_file("1"))
    wait_for_states(service, {"1": "open"})
    service.run("backup", tmp_path / "backup")
    service.produce(topics.RECORDINGS, an_ecg_file("2"))
    service.produce(topics.LABS, a_tsh(0.1, "1"))
    wait_for_states(service, {"1": "confirmed", "2": "open"})
    assert worker.terminate() == 0
    lost = [topics.EVENTS, topics.PAIRS, *topics.ALERTS.values()]
    service.with_broker(lambda broker: provision.delete(broker, lost))

    restore(service, tmp_path / "backup")
    service.start_worker()
    wait_for_states(service, {"1": "confirmed", "2": "open"})


def test_a_backup_of_version_1_is_restored(service):
    restore(service, VERSION_1)
    assert "ehr: not paused, 1 delivered" in service.run("deliver", "status")
    service.start_worker("--role", "decide")
    wait_for_states(service, {"1": "confirmed"})


def test_a_restore_that_is_cut_short_starts_no_worker_and_can_be_run_again(service, monkeypatch):
    async def fail(*_):
        raise KafkaTimeoutError

    with monkeypatch.context() as patch:
        patch.setattr("ecgscreen_stream.operate.restore._rewind", fail)
        assert "Run it again" in restore(service, VERSION_1, "--partitions", 6, status=2)
    service.run("topics", "create")
    assert service.start_worker().process.wait(60) == 2
    assert "unfinished" in service.run("backup", service.folder / "partial", status=2)
    assert "unfinished" in service.run("doctor", *service.worker_settings, status=1)
    restore(service, VERSION_1)
    service.start_worker("--role", "decide")
    wait_for_states(service, {"1": "confirmed"})


def test_redis_from_before_a_restore_is_refused(service):
    client = redis.Redis.from_url(service.redis_url)
    restore(service, VERSION_1)
    worker = service.start_worker("--role", "decide")
    eventually(lambda: len(client.keys(f"{service.cluster.prefix}*:head")) == 3)
    assert worker.terminate() == 0
    snapshot = {key: client.dump(key) for key in client.keys(f"{service.cluster.prefix}*")}
    restore(service, VERSION_1, "--overwrite")
    worker.start().wait_ready()
    eventually(lambda: worker.metric("records_total", topic=topics.EVENTS) > 30)
    for key, value in snapshot.items():
        client.restore(key, 0, value, replace=True)
    assert worker.process.wait(60) == 2
    assert "belongs to an earlier" in worker.log_file.read_text()
