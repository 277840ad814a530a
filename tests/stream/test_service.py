"""The whole service, on real Kafka, Redis and Triton."""

import asyncio
import re
import shutil
import signal
from contextlib import suppress
from unittest.mock import patch

import numpy as np
import pydicom
import pytest
import redis
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

import ecgscreen
from ecgscreen_serving.triton_client import TritonScorer, TritonServer, TritonUnavailableError
from ecgscreen_serving.triton_repository import build_repository
from ecgscreen_stream import topics
from ecgscreen_stream.stack.servers import Ports, Stack
from tests.support.files import an_ecg
from tests.support.flow import a_tsh, ago, an_ecg_file, ht_states, wait_for_states
from tests.support.run import cli, inputs_of, screen, simulate
from tests.support.service import eventually, free_ports

pytestmark = pytest.mark.servers


def recent_hospital(folder, ecgs, seed=0):
    """Over before any alert's deadline, so that the passing minutes change nothing."""
    return simulate(folder, ecgs, "--days", 3.5, "--seed", seed)


def screened(service, hospital, *more):
    options = ["--demo", "--models", service.models, "--as-of", ago(0).isoformat()]
    return screen(service.folder / "screened", *inputs_of(hospital), *more, *options)


def start_with_patients_known(service, hospital, *options):
    """Like any alert, one is not taken back for a diagnosis that comes after it."""
    service.publish("--patients", hospital / "patients.csv")
    worker = service.start_worker(*options).wait_ready()
    count = len((hospital / "patients.csv").read_text().splitlines()) - 1
    eventually(lambda: worker.metric("records_total", topic=topics.PATIENTS) >= count)
    return worker


def relabel(source, target, patient_id, when):
    """A real file with a new id and date, and otherwise as the cart wrote it."""
    old = ecgscreen.read(source)
    if old.format == "dicom":
        dataset = pydicom.dcmread(source)
        dataset.PatientID, dataset.AcquisitionDateTime = patient_id, f"{when:%Y%m%d%H%M%S}"
        dataset.save_as(target)
    elif old.format == "wfdb":
        first, rest = source.read_text().split("\n", 1)
        header = f"{first} {when:%H:%M:%S %d/%m/%Y}\n{rest}# patient_id: {patient_id}\n"
        target.write_text(header)
        shutil.copy(source.with_suffix(".mat"), target.parent)
    else:
        encoding = "utf-16" if "utf16" in source.name else "latin-1"
        text = (
            source.read_bytes().decode(encoding).replace(f">{old.patient_id}<", f">{patient_id}<")
        )
        text = re.sub("(?<=<AcquisitionDate>)[^<]*", f"{when:%m-%d-%Y}", text)
        text = re.sub("(?<=<AcquisitionTime>)[^<]*", f"{when:%H:%M:%S}", text)
        stamp = f'<dataacquisition date="{when:%Y-%m-%d}" time="{when:%H:%M:%S}"'
        text = re.sub('<dataacquisition date="[^"]*" time="[^"]*"', stamp, text)
        target.write_bytes(text.encode(encoding))


REAL = {
    "muse/v7-250hz-simulator.xml": (2, None, "open"),
    "muse/v9-masked-dates.xml": (30, "<0.01", "confirmed"),
    "philips/103-mrx-utf8.xml": (30, "2.1", "refuted"),
    "philips/10401-tc-utf16le.xml": (120, None, "unanswered"),
    "dicom/mortara-eli250-1000hz.dcm": (120, "0.2", "confirmed"),
    "wfdb/E07500.hea": (10, "9", "refuted"),
}


def test_real_files_reach_every_state_as_in_screen(service, vendor_files, tmp_path):
    hospital = recent_hospital(tmp_path / "hospital", 60)
    table = "patient_id,test,value,unit,collected_at\n"
    for number, (name, (hours_ago, value, _)) in enumerate(REAL.items(), 1):
        source = vendor_files / name
        relabel(source, hospital / "ecgs" / source.name, f"00{number}", ago(hours_ago))
        table += f"{number},TSH,{value},mIU/L,{ago(hours_ago - 1)}\n" if value else ""
    (tmp_path / "real.csv").write_text(table)
    worker = start_with_patients_known(service, hospital)
    service.publish(hospital / "ecgs")
    eventually(lambda: ht_states(service).get("002") == "open")
    service.publish("--labs", hospital / "labs.csv", "--labs", tmp_path / "real.csv")

    service.wait_for(screened(service, hospital, "--labs", tmp_path / "real.csv"))
    states = ht_states(service)
    assert [states[f"00{n}"] for n in range(1, 7)] == [state for *_, state in REAL.values()]
    assert worker.metric("alerts_total", model="ht", state="confirmed") >= 2
    exposed = worker.get("/metrics")[1]
    assert worker.terminate() == 0
    assert not re.search(
        r"\b0*1000\d{4}\b(?!\.)", re.sub(r" \S+\n", "\n", exposed) + worker.log_file.read_text()
    )

    # A clean stop has committed its work, so the next worker repeats none of it.
    successor = service.start_worker().wait_ready()
    service.produce(topics.RECORDINGS, an_ecg_file("7"))
    eventually(lambda: "7" in ht_states(service))
    assert successor.metric("records_total", topic=topics.RECORDINGS) == 1


def test_kill_9_in_mid_flow_loses_nothing(service, tmp_path):
    hospital = recent_hospital(tmp_path / "hospital", 400)
    expected = screened(service, hospital)
    first = start_with_patients_known(service, hospital)
    first.process.send_signal(signal.SIGSTOP)
    service.publish(*inputs_of(hospital)[:3])
    first.process.send_signal(signal.SIGCONT)
    eventually(lambda: first.metric("scores_total") >= 32)
    first.process.kill()
    assert 0 < len(service.events()["scores"]) < len(expected["scores"])
    service.start_worker()
    service.start_worker()
    service.wait_for(expected)


def test_a_triton_outage_holds_up_only_scoring(service, stack, bundles):
    worker = service.start_worker("--stall-seconds", 6).wait_ready()
    service.produce(topics.RECORDINGS, an_ecg_file("1"))
    wait_for_states(service, {"1": "open"})
    stack.triton.stop(abruptly=True)
    service.produce(topics.RECORDINGS, *(an_ecg_file(str(n)) for n in range(100, 200)))
    service.produce(topics.LABS, a_tsh(0.1, "1"))
    wait_for_states(service, {"1": "confirmed"})
    ticks = worker.metric("records_total", topic=topics.EVENTS)
    eventually(lambda: worker.metric("records_total", topic=topics.EVENTS) > ticks + 6 * 8)
    assert worker.get("/readyz") == (503, "waiting for triton")
    assert worker.get("/livez") == (200, "ok")
    assert worker.terminate() == 0

    worker = service.start_worker()
    eventually(lambda: worker.metric("outage", service="triton") == 1)
    stack.up(bundles)
    wait_for_states(service, {"1": "confirmed"} | {str(n): "open" for n in range(100, 200)})
    assert not service.events()["rejects"]
    worker.wait_ready()


def test_poison_is_rejected_and_blocks_nothing(service):
    poison = [b"", b"\xff\xfe{", b'{"__faust": {"ns": "x"}}', b"[" * 50_000, an_ecg_file()[:9000]]
    inputs = (topics.RECORDINGS, topics.LABS, topics.PATIENTS, topics.EVENTS)
    for topic in inputs:
        service.produce(topic, *poison, partition=0)
        service.produce(topic, None, key=b"tombstone", partition=0)
    service.produce(topics.RECORDINGS, bytes(16 * 2**20 + 1), partition=0)
    service.produce(topics.RECORDINGS, an_ecg_file(), partition=0, headers=[("site", b"\xff")])
    service.produce(
        topics.RECORDINGS, an_ecg_file(None), partition=0, headers=[("patient_id", b"42")]
    )
    service.produce(
        topics.LABS, a_tsh(0.1), partition=0, timestamp_ms=int(ago(-0.5).timestamp() * 1000)
    )
    worker = service.start_worker()
    wait_for_states(service, {"42": "confirmed"})
    expected = {f"{service.cluster.prefix}{topic}:0:{n}" for topic in inputs for n in range(6)}
    expected |= {f"{service.cluster.prefix}{topics.RECORDINGS}:0:{n}" for n in (6, 7)}
    eventually(lambda: {reject["source"] for reject in service.events()["rejects"]} == expected)
    assert worker.process.poll() is None


def test_lost_or_rolled_back_state_is_rebuilt_from_the_log(service):
    client = redis.Redis.from_url(service.redis_url)
    worker = service.start_worker().wait_ready()
    service.produce(topics.RECORDINGS, an_ecg_file("1"))
    wait_for_states(service, {"1": "open"})
    keys = client.keys(f"{service.cluster.prefix}*")
    with client.pipeline() as at_once:
        snapshot = dict(zip(keys, [at_once.dump(key) for key in keys][-1].execute(), strict=True))
    service.produce(topics.RECORDINGS, an_ecg_file("2"), an_ecg_file("3"))
    wait_for_states(service, {"1": "open", "2": "open", "3": "open"})

    with client.pipeline() as at_once:
        at_once.flushall()
        for key, value in snapshot.items():
            at_once.restore(key, 0, value)
        at_once.execute()
    service.produce(topics.LABS, a_tsh(0.1, "2"))
    wait_for_states(service, {"1": "open", "2": "confirmed", "3": "open"})
    client.flushall()
    service.produce(topics.LABS, a_tsh(2, "1"))
    wait_for_states(service, {"1": "refuted", "2": "confirmed", "3": "open"})
    assert worker.metric("replayed_events_total") > 0

    async def drop_the_start(broker):
        name = service.cluster.prefix + topics.EVENTS
        await broker.admin.delete_records({TopicPartition(name, 0): RecordsToDelete(1)})

    service.with_broker(drop_the_start)
    client.flushall()
    assert worker.process.wait(60) == 2
    assert "start of that log is gone" in worker.log_file.read_text()


@pytest.mark.parametrize("server", ["redis", "kafka"])
def test_an_outage_is_waited_out(service, stack, bundles, server):
    worker = service.start_worker().wait_ready()
    service.produce(topics.RECORDINGS, an_ecg_file())
    wait_for_states(service, {"42": "open"})
    getattr(stack, server).stop(abruptly=True)
    eventually(lambda: f"waiting for {server}" in worker.get("/readyz")[1])
    assert worker.get("/livez") == (200, "ok")
    stack.up(bundles)
    service.produce(topics.LABS, a_tsh(0.1))
    wait_for_states(service, {"42": "confirmed"})
    worker.wait_ready()


def test_roles_apart_with_a_policy_a_lab_backlog_and_wrong_clocks(service, tmp_path):
    (tmp_path / "policy.toml").write_text('care_settings = ["ed"]')
    in_ed = [("care_setting", b"ED")]
    files = an_ecg_file("1", 120), an_ecg_file("2", 9 * 24), an_ecg_file("3", -48)
    service.produce(topics.RECORDINGS, *files, headers=in_ed)
    service.produce(topics.RECORDINGS, an_ecg_file("4"))
    others = [a_tsh(2, str(n)) for n in range(1000, 4000)]
    late = {"partition": 0, "timestamp_ms": int(ago(110).timestamp() * 1000)}
    service.produce(topics.LABS, *others, a_tsh(0.1, "1", 119), **late)
    scorer = service.start_worker("--role", "score")
    eventually(lambda: scorer.metric("records_total", topic=topics.RECORDINGS) == 4)
    assert not service.events()["scores"]
    for dated in ("backfill", "future"):
        assert scorer.metric("suspect_clock_total", cart="C1", dated=dated) == 1

    service.start_worker(
        "--role", "decide", "--policy", tmp_path / "policy.toml", "--tick-seconds", 0.02
    )
    wait_for_states(service, {"1": "confirmed", "3": "open"})
    assert "unanswered" not in {alert["state"] for alert in service.events()["alerts"]}


def test_state_of_an_earlier_log_is_refused(service):
    worker = service.start_worker().wait_ready()
    eventually(lambda: worker.metric("records_total", topic=topics.EVENTS) > 6)
    worker.terminate()
    name = service.cluster.prefix + topics.EVENTS
    service.with_broker(lambda broker: broker.admin.delete_topics([name]))
    assert service.start_worker().process.wait(60) == 2
    assert "topics create" in service.workers[-1].log_file.read_text()
    cli("topics", "create", *service.kafka, "--partitions", 3)
    assert service.start_worker().process.wait(60) == 2
    assert "belongs to an earlier" in service.workers[-1].log_file.read_text()


def test_triton_merges_requests_and_serves_only_the_cards_weights(stack, bundles):
    batch = np.stack([an_ecg(seed).microvolts for seed in range(9)])
    cards = [bundle.card for bundle in bundles]

    async def ask(cards, *requests):
        scorer = TritonScorer(TritonServer(f"127.0.0.1:{stack.ports.triton}"), cards)
        try:
            return await asyncio.gather(*map(scorer.score, requests))
        finally:
            await scorer.close()

    answers = asyncio.run(ask(cards, *np.split(batch, [1, 3, 4])))
    for bundle in bundles:
        embedded = bundle.engine().score(batch)
        np.testing.assert_array_equal(
            np.concatenate([each[bundle.card] for each in answers]), embedded
        )
    for change in ({"sha256": "1" * 64}, {"model": "mortality"}):
        with pytest.raises(TritonUnavailableError):
            asyncio.run(ask([cards[0].model_copy(update=change)], batch))


def test_a_broken_triton_beside_a_sound_one_makes_no_ecg_unscorable(stack, bundles, tmp_path):
    broken = Stack(tmp_path, Ports(*free_ports(4)))

    def build_broken(*given):
        build_repository(*given)
        for file in broken.triton.folder.glob("models/*/*/model.py"):
            file.write_text(file.read_text() + "\n    execute = lambda *_: 1 / 0\n")

    async def ask():
        both = ",".join(f"127.0.0.1:{each.ports.triton}" for each in (stack, broken))
        scorer = TritonScorer(TritonServer(f"ipv4:{both}"), [bundles[0].card])
        answers = []
        for _ in range(60):
            with suppress(TritonUnavailableError):
                answers += (await scorer.score(an_ecg().microvolts[None])).values()
        await scorer.close()
        return answers

    try:
        with patch("ecgscreen_stream.stack.servers.build_repository", build_broken):
            broken.start_triton(bundles[:1])
        broken.triton.wait_until_listening()
        answers = asyncio.run(ask())
    finally:
        broken.triton.stop(abruptly=True)
    assert 30 < len(answers) < 60
    assert np.isfinite(answers).all()


def test_stack_status(stack):
    assert cli("stack", "status", "--stack-dir", stack.folder).count("running") == 3
    assert (
        cli("stack", "status", "--stack-dir", stack.folder / "none", status=1).count("stopped") == 3
    )
