"""From a cart to the EHR, with other people's tools at the sending ends."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import redis

from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen_stream import topics
from tests.support import files, messages
from tests.support.ehr import MllpReceiver, serving
from tests.support.programs import dcmtk, program
from tests.support.run import screen
from tests.support.service import comparable, eventually, free_ports

pytestmark = pytest.mark.servers
TAKEN = datetime.now(UTC).replace(microsecond=0, second=30) - timedelta(hours=2)


def test_storescu_and_mllp_send_to_an_alert_that_is_confirmed_merged_and_withdrawn(service):
    dicom, mllp = free_ports(2)
    folder, sent = service.folder, []
    gateway = service.start("gateway", "--dicom", dicom, "--mllp", mllp)
    service.start_worker()

    def cart_file(who):
        (folder / f"{who}.dcm").write_bytes(
            to_dicom(files.an_ecg(patient_id=who, acquired_at=TAKEN, age_years=60))
        )
        return folder / f"{who}.dcm"

    def mllp_send(data):
        sent.append(data)
        (folder / "message").write_bytes(data)
        client = [Path(sys.executable).with_name("mllp_send"), "--loose", "--port", str(mllp)]
        assert b"MSA|AA|m1" in subprocess.check_output(
            [*client, "--file", folder / "message", "127.0.0.1"]
        )

    def tsh(who):
        return messages.oru(
            messages.obr(f7=f"{TAKEN:%Y%m%d%H%M}"), messages.obx("<^0.01", f2="SN"), who=who
        )

    def receives(*expected):
        def arrived():
            ht = [m for m in ehr.accepted if m["OBR.4"] == "ECGSCREEN-HT"]
            assert sorted((m["PID.3"], m["OBX2.5"]) for m in ht) == sorted(expected)

        eventually(arrived)
        ehr.accepted.clear()

    with serving(MllpReceiver()) as ehr:
        service.start("deliver", "--name", "ehr", "--to-mllp", ehr.url, "--for-tests")
        gateway.wait_ready()
        subprocess.run(
            [dcmtk("storescu"), "-xi", "127.0.0.1", str(dicom), cart_file("42")], check=True
        )
        receives(("42", "open"))
        mllp_send(tsh("42"))
        receives(("42", "confirmed"))

        topic = service.cluster.prefix + topics.RECORDINGS
        kcat = [program("kcat"), "-P", "-b", service.cluster.bootstrap, "-t", topic]
        subprocess.run([*kcat, cart_file("A1")], check=True)
        receives(("A1", "open"))
        mllp_send(tsh("C3"))
        mllp_send(messages.merge("A1", "B2"))
        receives(("A1", "retracted"), ("B2", "open"))
        mllp_send(messages.merge("B2", "C3"))
        receives(("B2", "retracted"), ("C3", "confirmed"))
        log = service.records(topics.EVENTS)
        assert (
            len({r.partition for r in log if b'"kind":"ecg"' in r.value and b'"a1"' in r.value}) > 1
        )

        (folder / "all.hl7").write_bytes(b"".join(sent))
        inputs = ["--labs", folder / "all.hl7", "--patients", folder / "all.hl7"]
        offline = screen(
            folder / "out", *folder.glob("*.dcm"), *inputs, "--demo", "--models", service.models
        )
        assert comparable(offline)["pairs"] == comparable(service.events())["pairs"]
        assert {pair["patient_id"] for pair in offline["pairs"]} == {"42", "C3"}

        # The replay sends every alert and every merged fact again, and the EHR sees none of it.
        redis.Redis.from_url(service.redis_url).flushall()
        mllp_send(
            messages.oru(messages.obr(f4="11524-6", f7=f"{TAKEN:%Y%m%d%H%M}", f25="X"), who="A1")
        )
        receives(("C3", "retracted"))
        service.events()
