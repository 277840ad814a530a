"""Each listener, on real Kafka."""

import json
import struct
import subprocess
import threading
import time
from contextlib import suppress
from itertools import count

import pytest

import ecgscreen
from ecgscreen_stream import topics
from tests.support import files, messages
from tests.support.ehr import Certificates, FhirServer, connect, mllp_answer, serving
from tests.support.gateway import TEMPLATE, Gateway, an_ecg
from tests.support.programs import dcmtk
from tests.support.run import cli
from tests.support.service import eventually

pytestmark = pytest.mark.servers


def test_each_message_reaches_its_topic_or_is_refused(service):
    gateway = Gateway(service, "--site", "north")
    subprocess.run([dcmtk("echoscu"), "127.0.0.1", str(gateway.dicom)], check=True)
    assert gateway.post("/ecg", TEMPLATE, X_Care_Setting="ED") == 202
    (record,) = service.records(topics.RECORDINGS)
    assert (record.value, dict(record.headers)) == (
        TEMPLATE,
        {"site": b"north", "care_setting": b"ED"},
    )
    result, person = (
        messages.bundle(messages.observation()),
        json.dumps(messages.patient()).encode(),
    )
    assert (gateway.post("/fhir", result), gateway.post("/fhir/Patient", person)) == (202, 202)
    oru, adt = messages.oru(), messages.merge("1", "2", ack="AL")
    with connect(gateway.mllp) as connection:
        sent = [oru, b"nonsense", messages.message("SIU^S12"), adt, oru + bytes(17 * 2**20)]
        assert [mllp_answer(connection, each) for each in sent] == ["AA", "AE", "AE", "CA", "AE"]
    assert sorted(gateway.values(topics.LABS)) == [oru, result]
    assert sorted(gateway.values(topics.PATIENTS)) == [adt, person]
    assert [
        gateway.post("/ecg", b""),
        gateway.post("/fhir", b"<Patient/>"),
        gateway.post("/ecg", b"x", Content_Type="multipart/form-data"),
        gateway.post("/ecg", b"x", Origin="https://example.org"),
        gateway.post("/ecg", bytes(17 * 2**20)),
        gateway.post("/elsewhere", b"x"),
    ] == [400, 400, 415, 403, 413, 404]
    with connect(gateway.dicom) as connection:
        connection.sendall(struct.pack(">BBL", 1, 0, 2**31))
        assert connection.recv(1) == b""
    assert gateway.running.metric("turned_away_total", why="too_large") == 2
    assert gateway.running.terminate() == 0


def test_limits_on_senders_connections_and_idle_time(service):
    gateway = Gateway(service, "--allow", "127.0.0.1", "--max-connections", 2, "--idle-seconds", 3)
    assert gateway.answers(source="127.0.0.2") == (None, None, None)
    held = [connect(port) for port in (gateway.dicom, gateway.mllp, gateway.http) for _ in range(2)]
    for connection in held[::2]:
        connection.sendall(b"\x01")  # The others say nothing at all.
    held += [connect(port) for port in (gateway.dicom, gateway.mllp, gateway.http)]
    eventually(lambda: gateway.running.metric("turned_away_total", why="too_many") == 3, 10)
    for connection in held:
        with connection, suppress(ConnectionResetError):
            while connection.recv(4096):
                pass
    eventually(lambda: gateway.answers() == (0, "AA", 202), 10)
    assert gateway.running.metric("turned_away_total", why="not_allowed") == 3


def test_tls_with_client_certificates_and_a_token(service):
    ours, theirs = (Certificates(service.folder / name) for name in ("ours", "theirs"))
    (service.folder / "token").write_text(token := "a token of some length")
    tls = ["--tls-cert", ours.cert, "--tls-ca", ours.ca, "--token-file", service.folder / "token"]
    gateway = Gateway(service, *tls)
    with connect(gateway.dicom):  # One who never shakes hands holds nobody up.
        assert gateway.answers(context=ours.context(ours)) == (0, "AA", 401)
    assert (
        gateway.post("/ecg", TEMPLATE, ours.context(ours), Authorization=f"Bearer {token}") == 202
    )
    for context in ours.context(theirs), ours.context(), None:
        assert gateway.answers(context=context) == (None, None, None)
    assert len(gateway.values(topics.RECORDINGS)) == 2


def test_off_loopback_a_listener_must_know_its_senders(tmp_path):
    cert = Certificates(tmp_path / "tls").cert
    (token := tmp_path / "token").write_text("a token of some length")
    for options, cause in (
        (["--http", "0.0.0.0:1", "--token-file", token], "needs --tls-cert"),
        (["--dicom", "0.0.0.0:1", "--tls-cert", cert], "with --tls-ca"),
        (["--mllp", "[::]:1", "--tls-cert", cert, "--token-file", token], "with --tls-ca"),
        (["--mllp", "0.0.0.0:1", "--allow", "0.0.0.0/0"], "names nobody"),
        (["--poll", "http://ehr.invalid/Observation"], "in the clear"),
        ([], "Give --dicom"),
    ):
        assert cause in cli("gateway", *options, status=2)


def test_senders_are_told_to_retry_while_kafka_is_down(service):
    gateway = Gateway(service)
    service.stack.kafka.stop(abruptly=True)
    (gateway.folder / "waiting").write_bytes(an_ecg("waiting"))
    assert gateway.answers() == (0xA700, "AR", 503)
    assert gateway.hl7(messages.oru(ack="AL")) == "CE"
    gateway.running.kill()
    gateway.running.start()
    eventually(lambda: gateway.answers() == (0xA700, "AR", 503))
    assert (gateway.folder / "waiting").exists()
    service.stack.start_kafka()
    eventually(lambda: gateway.answers() == (0, "AA", 202))
    eventually(lambda: "waiting" in gateway.patients())


def test_kill_9_loses_nothing_that_was_acknowledged(service):
    gateway, stop, numbers = Gateway(service), threading.Event(), count()

    def drop(name):
        (gateway.folder / name).write_bytes(an_ecg(name))
        return True

    senders = {
        "dicom": lambda name: gateway.store(an_ecg(name)) == 0,
        "http": lambda name: gateway.post("/ecg", an_ecg(name)) == 202,
        "mllp": lambda name: gateway.hl7(messages.oru(who=name)) == "AA",
        "folder": drop,
    }
    acknowledged = {via: [] for via in senders}

    def send(via):
        while not stop.wait(0.02):
            if senders[via](name := f"n{next(numbers)}"):
                acknowledged[via].append(name)

    def wait_for_more():
        before = {via: len(names) for via, names in acknowledged.items()}
        eventually(lambda: all(len(acknowledged[via]) > before[via] + 5 for via in senders))

    threads = [threading.Thread(target=send, args=[via]) for via in senders]
    try:
        for thread in threads:
            thread.start()
        for _ in range(2):
            wait_for_more()
            gateway.running.kill()
            gateway.running.start()
        wait_for_more()
    finally:
        stop.set()
    for thread in threads:
        thread.join()
    eventually(lambda: [each.name for each in gateway.folder.iterdir()] == [".sent"])
    results = {ecgscreen.read_labs(each)[0].patient_id for each in gateway.values(topics.LABS)}
    assert {
        name for names in acknowledged.values() for name in names
    } <= gateway.patients() | results


def test_the_folder_waits_for_whole_files(service):
    gateway = Gateway(service, "--patience-seconds", 12, "--delete-sent")
    folder, slow, sized = gateway.folder, an_ecg("slow"), an_ecg("sized")
    (folder / "slow").write_bytes(slow[:-3000])
    (folder / "sized").write_bytes(sized[:9000].ljust(len(sized), b"\0"))
    (folder / "copy.tmp").write_bytes(an_ecg("renamed"))
    (folder / "link").symlink_to(folder / "copy.tmp")
    (folder / "never-finished").write_bytes(TEMPLATE[:500])
    (folder / "cart").mkdir()
    files.wfdb_record(
        folder / "cart", files.counts_of(files.an_ecg()), comments=["patient_id: wfdb"]
    )
    eventually(lambda: gateway.patients() == {"wfdb"})
    time.sleep(1)  # Five times as long as a file takes to settle.
    assert len(gateway.values(topics.RECORDINGS)) == 1
    (folder / "slow").write_bytes(slow)
    (folder / "sized").write_bytes(sized)
    (folder / "copy.tmp").rename(folder / "renamed")
    eventually(lambda: [each.read_bytes() for each in folder.glob(".sent/*")] == [TEMPLATE[:500]])
    eventually(lambda: {each.name for each in folder.iterdir()} == {".sent", "cart", "link"})
    assert not list(folder.glob("cart/*"))
    values = gateway.values(topics.RECORDINGS)
    assert len(values) == 5
    assert {slow, sized, an_ecg("renamed"), TEMPLATE[:500]} < set(values)


class PagedServer(FhirServer):
    def __init__(self):
        super().__init__()
        self.results, self.asked, self.away_from, self.next_origin = [], [], None, self.url

    def search(self, path, query):
        page = int(query.get("page", [0])[0])
        self.asked.append(query)
        if self.away_from is not None and page >= self.away_from:
            return 503, b""
        more = len(self.results) > 2 * page + 2
        link = [{"relation": "next", "url": f"{self.next_origin}{path}?page={page + 1}"}] * more
        return 200, messages.bundle(messages.patient(), *self.results[2 * page :][:2], link=link)


def test_polling_resumes_at_the_page_where_it_stopped(service):
    def polled():
        pages = [record.value for record in service.records(topics.LABS)]
        return sorted(int(each.result_id) for page in pages for each in ecgscreen.read_labs(page))

    with serving(PagedServer()) as ehr, serving(PagedServer()) as other:
        ehr.results, ehr.away_from = [messages.observation(id=str(n)) for n in range(7)], 2
        search = ["--poll", f"{ehr.url}/Observation?code=3016-3", "--poll-seconds", 0.2]
        options = [*search, "--redis", service.redis_url, *ehr.login(service.folder)]
        gateway = service.start("gateway", *options)
        eventually(lambda: {"page": ["2"]} in ehr.asked)
        first = ehr.asked[0]
        assert first["_include"] == ["Observation:specimen", "Observation:patient"]
        gateway.kill()
        ehr.asked, ehr.away_from = [], None
        gateway.start()
        eventually(lambda: set(polled()) == set(range(7)))
        assert ehr.asked[0] == {"page": ["2"]}
        eventually(
            lambda: max(q.get("_lastUpdated", []) for q in ehr.asked) > first["_lastUpdated"]
        )
        sent, ehr.asked = polled(), []
        eventually(lambda: len(ehr.asked) > 8)
        assert polled() == sent
        ehr.next_origin = other.url
        eventually(lambda: "another server" in gateway.log_file.read_text())
        assert other.asked == []
