"""`report --stream` and `deliver --attach-pdf`, on real servers."""

import base64
import json
import os
from contextlib import suppress

import psutil
import pytest
from standardwebhooks import Webhook

from ecgscreen_stream import topics
from tests.support import messages
from tests.support.ehr import FhirServer, MllpReceiver, WebServer, serving
from tests.support.flow import a_tsh, ago, an_ecg_file, ht_states, wait_for_states
from tests.support.pages import parsed, pdf_texts, text_of
from tests.support.run import cli
from tests.support.service import comparable, eventually

servers = pytest.mark.servers
SLOWLY_S = 300
"""The process that makes PDFs gives way to all others."""


def ht_alert(service, who):
    alerts = comparable(service.events())["alerts"].values()
    return next(each for each in alerts if (each["model"], each["patient_id"]) == ("ht", who))


def text_in(encoded):
    return " ".join(pdf_texts(base64.b64decode(encoded)))


def of_kind(ehr, code):
    return [each for each in ehr.accepted if each["OBR.4"] == code]


@servers
def test_a_period_of_the_stream(service):
    service.start_worker()
    hours_ago = {"42": 2, "ahead": -24 * 400, "earlier": 72, "backfill": 24 * 20}
    files = [an_ecg_file(who, hours) for who, hours in hours_ago.items()]
    service.produce(topics.RECORDINGS, *files, files[0], an_ecg_file("42", 30), b"no ECG")
    service.produce(topics.LABS, a_tsh(1, unit="furlongs"), a_tsh(7.77, "43"))
    wait_for_states(service, {"42": "open", "ahead": "open", "earlier": "open"})
    service.produce(topics.LABS, a_tsh(0.02), a_tsh(2.5, test="FT4", unit="ng/dL"))
    eventually(
        lambda: ht_states(service)["42"] == "confirmed" and bool(ht_alert(service, "42")["ft4"])
    )
    eventually(lambda: len({each["ecg_id"] for each in service.events()["scores"]}) == 5)

    out, options = service.folder / "new", ["--stream", "--timezone", "UTC"]
    service.run("report", out, *options, "--since", ago(48).isoformat())
    page = parsed(out / "report.html")
    text = text_of(page)
    for expected in (
        "Received 4 Scored 3 75.0 % Flagged 3 100.0 % Alerted 2 66.7 % Tested 1 50.0 % Confirmed 1",
        "Not counted: 2 ECGs that came in this period but dated before it",
        "Earlier ECGs also have alerts that still wait.",
        "unknown 1 1 unknown format",
        "Lab and patient records: 1 unknown unit.",
        f"From {service.cluster.prefix}ecg.recordings:",
    ):
        assert expected in text
    rows = json.loads(page.get_element_by_id("alerts").text)
    assert [row[0] for row in rows if "TSH" in row[3]] == ["ahead"]
    service.run("report", out, *options, "--until", ago(48).isoformat(), "--evidence", 0)
    assert "Received 2 Scored 2" in text_of(parsed(out / "report.html"))
    assert "before --until" in service.run("report", out, *options, "--since=2900-01-01", status=2)

    service.run("report", out, *options, "--alert", ht_alert(service, "42")["alert_id"])
    (text,) = pdf_texts(next(out.glob("*.pdf")))
    for expected in ("Revision 1: open", "Revision 2: confirmed", "Free T4 2.50", "ECG, score"):
        assert expected in text
    assert ("the model scores it" in text, text.count("ECG, score"), "7.77" in text) == (
        True,
        2,
        False,
    )


class Hook(WebServer):
    secret = "whsec_" + "c2VjcmV0" * 4

    def __init__(self):
        super().__init__()
        self.bodies = []

    def respond(self, method, path, query, headers, body):
        self.bodies.append(Webhook(self.secret).verify(body, dict(headers)) | {"path": path})
        return 204, b""


@servers
def test_each_form_gets_the_pdf_and_a_retraction_takes_the_tracing_back(service):
    service.start_worker()
    (secret := service.folder / "secret").write_text(Hook.secret)
    with (
        serving(MllpReceiver()) as mllp,
        serving(FhirServer("42")) as fhir,
        serving(Hook()) as hook,
    ):
        forms = {
            "mllp": ["--to-mllp", mllp.url],
            "fhir": ["--to-fhir", fhir.url, "--issuer", messages.MRN, *fhir.login(service.folder)],
            "hook": ["--to-webhook", hook.url, "--secret-file", secret, f"--pdf-to={hook.url}/pdf"],
        }
        for name, options in forms.items():
            service.start("deliver", "--name", name, "--for-tests", "--attach-pdf", *options)

        def documents():
            in_fhir = [each for each in fhir.writes if each["resourceType"] == "DocumentReference"]
            return [
                [each["OBX.5.1.5"] for each in of_kind(mllp, "ECGSCREEN-HT-EVIDENCE")],
                [each["content"][0]["attachment"]["data"] for each in in_fhir],
                [each["data"]["pdf"] for each in hook.bodies if each["path"] == "/pdf"],
            ]

        def each_has(count):
            assert list(map(len, documents())) == [count] * 3

        service.produce(topics.RECORDINGS, an_ecg_file("42"))
        eventually(lambda: each_has(1), SLOWLY_S)
        withdrawal = {"patient_id": "42", "withdrawn_ecg_ids": ht_alert(service, "42")["ecg_id"]}
        service.produce(topics.PATIENTS, json.dumps(withdrawal).encode())
        eventually(lambda: each_has(2), SLOWLY_S)
    for first, last in (map(text_in, each) for each in documents()):
        assert all(each in first for each in ("Patient 42", "aVF", "the model scores it"))
        assert ("Disregard this alert" in last, "aVF" in last) == (True, False)
    assert [each["type"] for each in hook.bodies] == ["ecgscreen.alert", "ecgscreen.evidence"] * 2
    assert len({each["MSH.10"] for each in mllp.accepted}) == 4
    assert len({each["OBR.3"] for each in mllp.accepted}) == 2
    assert len(fhir.tokens) == 1
    document = fhir.stored["/DocumentReference/r2"]
    assert (document["status"], document["subject"], document["context"]["related"]) == (
        "entered-in-error",
        {"reference": "Patient/p42"},
        [{"reference": "Observation/r1"}],
    )


@servers
def test_no_alert_waits_for_a_pdf_that_hangs_crashes_or_is_refused(service):
    service.start_worker()
    # Reading this card never ends, as on storage that has hung.
    (hung := service.folder / "hung/ht").mkdir(parents=True)
    os.mkfifo(hung / "card.json")
    with serving(MllpReceiver()) as ehr:
        usual = ["--name=ehr", "--to-mllp", ehr.url, "--for-tests", "--attach-pdf"]
        usual += ["--retry-seconds=0.5"]

        def alerted(who):
            service.produce(topics.RECORDINGS, an_ecg_file(who))
            eventually(lambda: who in [each["PID.3"] for each in of_kind(ehr, "ECGSCREEN-HT")])

        def with_pdf():
            return [each["PID.3"] for each in of_kind(ehr, "ECGSCREEN-HT-EVIDENCE")]

        def logged(text):
            eventually(lambda: text in deliverer.log_file.read_text(), SLOWLY_S)

        def makers():
            children = psutil.Process(deliverer.process.pid).children()
            lines = {each: each.as_dict(["cmdline"])["cmdline"] or [] for each in children}
            return [each for each, line in lines.items() if "spawn_main" in " ".join(line)]

        deliverer = service.start(
            "deliver", *usual, f"--pdf-models={hung.parent}", "--pdf-seconds=2"
        )
        alerted("a")
        logged("is deferred: it took over 2 s")
        alerted("b")

        def crashed():
            with suppress(psutil.NoSuchProcess):
                for each in makers():
                    each.kill()
            return "its process ended" in deliverer.log_file.read_text()

        eventually(crashed)
        alerted("c")
        assert (deliverer.get("/readyz"), with_pdf()) == ((200, "ok"), [])

        # What was owed outlives kill -9, and is held by a pause.
        eventually(lambda: "3 delivered" in service.run("deliver", "status"))
        service.run("deliver", "pause")
        deliverer.kill()
        ehr.answer = lambda m: "AE" if (m["PID.3"], m["OBX.2"]) == ("b", "ED") else "AA"
        deliverer = service.start("deliver", *usual).wait_ready()
        eventually(lambda: deliverer.metric("pdfs_waiting") == 3)
        assert not makers()
        service.run("deliver", "resume")
        eventually(lambda: with_pdf() == ["a", "c"], SLOWLY_S)
        eventually(lambda: deliverer.metric("pdfs_total", outcome="refused") == 1)
        assert "3 delivered, 0 not" in service.run("deliver", "status")
        running = psutil.Process(deliverer.process.pid).children()
        assert deliverer.terminate() == 0
        assert not psutil.wait_procs(running, 30)[1]
        assert "leaked semaphore" not in deliverer.log_file.read_text()


def test_a_pdf_needs_its_models():
    usual = ["deliver", "--name=ehr", "--to-mllp=mllp://127.0.0.1:1"]
    assert "needs --pdf-models" in cli(*usual, "--attach-pdf", status=2)
    assert "needs --attach-pdf" in cli(*usual, "--pdf-to=mllp://127.0.0.1:2", status=2)
