"""The hospital example as real processes, from the commands that the chart renders."""

import asyncio
import http.client
import io
import json
import re
import shlex
import shutil
import socket
import tarfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import pydicom
import pytest
from pynetdicom import AE

from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen_serving.bundle import DEMO_BUNDLES
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from tests.deploy.chart import by_name, pods, render
from tests.deploy.hospital import SERVER, TRITON, Hospital
from tests.deploy.kubelet import Kubelet, drain_seconds
from tests.deploy.machine import Machine
from tests.deploy.tools import ROOT
from tests.support.ehr import mllp_answer
from tests.support.files import an_ecg
from tests.support.messages import MRN, message, obr, observation, obx, oru, pid
from tests.support.own_model import add_own
from tests.support.run import demo_models
from tests.support.service import eventually

pytestmark = pytest.mark.servers

ANSWERED = "nv_inference_request_success"
QUIET_S = 3
AN_HOUR_AGO = datetime.now(UTC) - timedelta(hours=1)


def ecg_of(patient):
    """A child's, which alerts only under the hospital's own policy."""
    return to_dicom(an_ecg(patient_id=patient, acquired_at=AN_HOUR_AGO, age_years=9))


class Installation:
    def __init__(self, hospital, machine):
        self.hospital, self.machine, self.pods = hospital, machine, {}
        self.kubelet = Kubelet(machine, hospital.secrets)
        self.objects = self.render()
        machine.name(SERVER, "127.0.0.1")

    def render(self, **changes):
        return render("hospital", self.hospital.values() | changes)

    def start(self, name, objects=None):
        return self.kubelet.start(objects or self.objects, name)

    def install(self):
        prepare = self.start("prepare")
        self.pods["console"] = self.start("console")
        # Marked as real, and with thresholds that make every ECG HT positive and PD negative.
        cards = {"ht": {"threshold": 0, "demo": False}, "pd": {"threshold": 1, "demo": False}}
        for bundle in demo_models(self.machine.new_folder() / "models", **cards).iterdir():
            self.copy_in(bundle)
        self.pods["triton"] = self.start("triton")
        self.machine.name(TRITON, self.pods["triton"].address)
        prepare.process.finish()
        services = pods(self.objects).keys() - {"prepare", "console", "doctor"}
        self.pods |= {name: self.start(name) for name in services - {"triton"}}
        for name in services:
            self.pods[name].wait_ready()

    def copy_in(self, bundle):
        """By the manual's own command."""
        manual = (ROOT / "docs/kubernetes.md").read_text()
        (command,) = re.findall(r"exec -i \S+ -- \\\n(.*)", manual)
        packed = self.machine.new_folder() / "bundle.tar"
        with tarfile.open(packed, "w") as tar:
            tar.add(bundle, bundle.name)
        with packed.open("rb") as stdin:
            self.pods["console"].exec(*shlex.split(command), stdin=stdin).finish()

    def ecgscreen(self, pod, *arguments):
        return self.pods[pod].exec("ecgscreen", *arguments).finish()

    def connect(self, via):
        engine = self.pods["gateway-engine"]
        connection = socket.create_connection((engine.address, engine.ports[via]), 30)
        context = self.hospital.context(server=False)
        return context.wrap_socket(connection, server_hostname="gateway.hospital.example")

    def upload(self, ecg):
        with closing(http.client.HTTPConnection("gateway.hospital.example")) as web:
            web.sock = self.connect("http")
            web.request("POST", "/ecg", ecg, {"X-Care-Setting": "emergency"})
            assert web.getresponse().status == 202

    def store(self, ecg):
        carts, dataset, cart = self.pods["gateway-carts"], pydicom.dcmread(io.BytesIO(ecg)), AE()
        cart.add_requested_context(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)
        association = cart.associate(carts.address, carts.ports["dicom"])
        assert association.send_c_store(dataset).Status == 0
        association.release()

    def with_broker(self, work):
        async def run():
            async with Broker.connected(self.hospital.cluster, topics.ALL) as broker:
                return await work(broker)

        return asyncio.run(run())

    def events(self, topic):
        async def read(broker):
            return [
                json.loads(record.value)
                for partition, held in (await broker.extents(topic)).items()
                async for record in broker.records(topic, partition, held)
            ]

        return self.with_broker(read)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with (
        Hospital(tmp_path_factory.mktemp("hospital")) as hospital,
        closing(Machine(tmp_path_factory.mktemp("machine"))) as machine,
    ):
        hospital.open()
        installation = Installation(hospital, machine)
        installation.install()
        yield installation


@pytest.fixture(scope="module")
def screened(site):
    """An ECG by each way in, and a TSH by each for the first two."""
    site.store(ecg_of("1"))
    site.upload(ecg_of("2"))
    (site.kubelet.claims["clinic-exports"] / "3.dcm").write_bytes(ecg_of("3"))
    drawn = f"{AN_HOUR_AGO:%Y%m%d%H%M%S}+0000"
    with site.connect("mllp") as lab:
        assert mllp_answer(lab, oru(obr(f7=drawn), obx("0.02"), who="1", at=drawn)) == "AA"
    site.hospital.lab.stored["/Observation/o1"] = observation(
        subject={"identifier": {"system": MRN, "value": "2"}},
        effectiveDateTime=AN_HOUR_AGO.isoformat(),
        valueQuantity={"value": 2.0, "unit": "mIU/L"},
    )
    expected = {"1": "confirmed", "2": "refuted", "3": "open"}

    def registered():
        alerts = site.hospital.registry.alerts
        assert {alert["patient_id"]: alert["state"] for alert in alerts}.items() >= expected.items()

    eventually(registered)
    return expected


def test_every_way_in_reaches_every_destination(site, screened):
    ehr, portal = site.hospital.ehr, site.hospital.portal

    def delivered():
        padded = {patient.zfill(8): state for patient, state in screened.items()}
        assert dict(ehr.states()).items() >= padded.items()
        states = {
            each["subject"]["reference"]: each["component"][0]["valueString"]
            for each in portal.writes
        }
        assert states == {f"Patient/p{patient}": state for patient, state in screened.items()}

    eventually(delivered)
    assert {(each["MSH.4"], each["PID.3.1.4"]) for each in ehr.accepted} == {
        ("St $(HOME) $$", "HOSP")
    }


def test_the_archive_keeps_up(site, screened):
    def archived():
        counts = re.findall(r"(\d+)  (\w+)", site.ecgscreen("archive", "archive", "status"))
        assert {name.lower(): int(count) for count, name in counts}["pairs"] == 2

    eventually(archived)


def test_the_console_of_a_stopped_service_has_the_backups_and_the_archive(site, screened):
    console = site.start("console", site.render(stopped=True, console={"backupClaim": "backups"}))
    console.exec("ecgscreen", "backup", "/backups/today").finish()
    assert (site.kubelet.claims["backups"] / "today/backup.json").is_file()
    refusal = console.exec("ecgscreen", "archive", "erase", "404")
    assert refusal.wait() == 2
    assert "holds nothing of this patient" in refusal.log()


def test_the_doctor_finds_no_fault_and_a_worker_pod_can_trace(site, screened):
    report = site.start("doctor").process.finish()
    assert report.count("Triton scores with") == 2
    assert "in the clear" not in report
    assert "confirmed" in site.ecgscreen("decide", "trace", "--patient=1")


def test_a_wrong_zone_or_policy_fails_the_job_before_an_upgrade(site):
    for changes, complaint in (
        ({"timezone": "Europe/Londn"}, "Europe/Londn"),
        ({"policy": "pair_huors = 48"}, "pair_huors"),
    ):
        with pytest.raises(AssertionError, match=complaint):
            site.start("prepare", site.render(**changes))


@contextmanager
def steady_ecgs(site):
    sent, stop = [], threading.Event()

    def send():
        while not stop.wait(0.25):
            site.upload(ecg_of(patient := f"steady-{len(sent)}"))
            sent.append(patient)

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        try:
            yield sent
        finally:
            stop.set()
        sending.result()


def test_a_new_model_rolls_out_without_a_gap(site, screened, tmp_path):
    score, old_triton = site.pods["score"], site.pods["triton"]
    # The portal knows none of these patients.
    site.ecgscreen("deliver-portal", "deliver", "pause", "portal")
    new = add_own(tmp_path, tmp_path / "models", {"demo": False})
    upgraded = site.render(models={"revision": new})
    changed = {name for name, pod in pods(upgraded).items() if pod != pods(site.objects)[name]}
    assert changed == {"triton"}
    waits_at_start = score.process.log().count("Waiting for")

    def live_scores():
        scores = {each["score_id"]: each for each in site.events(topics.SCORES)}.values()
        return [s for s in scores if (s["model"], s["model_status"]) == ("ht", "live")]

    with steady_ecgs(site) as sent:
        site.copy_in(tmp_path / "models" / new)
        site.pods["triton"] = new_triton = site.start("triton", upgraded).wait_ready()
        # As when Triton is scaled out: a second address, and no connection that fails.
        site.machine.name(TRITON, old_triton.address, new_triton.address)
        eventually(lambda: new_triton.metric(ANSWERED) > 0, timeout_s=30)
        site.machine.name(TRITON, new_triton.address)
        time.sleep(max(0, drain_seconds(old_triton.spec) - QUIET_S))
        answered = old_triton.metric(ANSWERED)
        time.sleep(QUIET_S)
        assert old_triton.metric(ANSWERED) == answered, "it is still in use as it stops"
        old_triton.stop()
        site.ecgscreen("console", "models", "promote", new, "--by=a tester", "--override=a trial")
        eventually(lambda: any(f"ht-{each['model_version']}" == new for each in live_scores()))

    def each_alerted_once():
        assert Counter(each["patient_id"] for each in live_scores()) == Counter([*screened, *sent])
        assert {each["patient_id"] for each in site.hospital.registry.alerts} == {*screened, *sent}

    eventually(each_alerted_once)
    assert not site.events(topics.REJECTS)
    assert score.process.log().count("Waiting for") == waits_at_start


def test_keda_is_told_the_groups_that_commit_and_a_metric_that_triton_has(site, screened):
    def has_no_lag(trigger):
        group, topic = trigger["metadata"]["consumerGroup"], trigger["metadata"]["topic"]
        prefix = site.hospital.cluster.prefix
        assert topic.startswith(prefix)
        places = site.with_broker(lambda b: b.places(group, topic.removeprefix(prefix))).values()
        assert any(place.held for place in places)
        assert not any(place.unread for place in places)

    with site.connect("mllp") as ehr:
        assert mllp_answer(ehr, message("ADT^A08", pid("1", f8="F"))) == "AA"
    demo = site.render(models={"demo": True, "claim": "demo-models"})
    shutil.copytree(DEMO_BUNDLES, site.kubelet.claims["demo-models"], dirs_exist_ok=True)
    demo_worker = site.start("score", demo)
    for objects, role in (site.objects, "score"), (site.objects, "decide"), (demo, "score"):
        for trigger in by_name(objects, "ScaledObject")[role]["spec"]["triggers"]:
            eventually(partial(has_no_lag, trigger))
    demo_worker.stop()

    (trigger,) = by_name(site.objects, "ScaledObject")["triton"]["spec"]["triggers"]
    (metric,) = re.findall(r"(\w+)\{", trigger["metadata"]["query"])
    assert site.pods["triton"].metric(metric) > 0
