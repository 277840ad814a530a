"""TLS and logins against real Kafka, Redis and Triton, and what logs and metrics give away."""

import asyncio
import base64
import re
from datetime import date

import pytest
import trustme

from ecgscreen.errors import SetupError
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.rules.policy import Policy
from ecgscreen_stream import topics
from ecgscreen_stream.network import Tls
from ecgscreen_stream.servers import Cluster, RedisServer, Sasl
from ecgscreen_stream.stack.servers import Ports, Stack
from ecgscreen_stream.state import PartitionHead, PatientState
from ecgscreen_stream.store import store_reached
from tests.support import files, messages
from tests.support.ehr import Certificates, MllpReceiver, serving
from tests.support.flow import a_tsh, ago, an_ecg_file, wait_for_states
from tests.support.gateway import Gateway
from tests.support.programs import needing_servers
from tests.support.run import cli, demo_models
from tests.support.service import Service, eventually, free_ports
from tests.support.study import keyed

pytestmark = pytest.mark.servers
PASSWORD = "Sesame-4f9a-open"


class Secured:
    """Kafka keeps a plain port, through which the tests look. The others have TLS alone."""

    def __init__(self, folder, bundles):
        self.ours, self.strangers = (Certificates(folder / name) for name in ("ours", "strangers"))
        self.password, self.wrong_password = folder / "password", folder / "wrong"
        self.password.write_text(PASSWORD + "\n")
        self.wrong_password.write_text("guess")
        *ports, self.mutual, self.sasl = free_ports(6)
        self.stack, self.bundles = Stack(folder / "stack", Ports(*ports)), bundles

    def start(self):
        ports, ca, cert = self.stack.ports, self.ours.ca, self.ours.cert
        listeners = {"PLAINTEXT": ports.kafka, "CONTROLLER": ports.controller}
        listeners |= {"SSL": self.mutual, "SASL_SSL": self.sasl}
        login = "listener.name.sasl_ssl.{}.sasl.jaas.config=org.apache.kafka.common.security.{};"
        self.stack.start_kafka(
            "listeners=" + ",".join(f"{name}://127.0.0.1:{at}" for name, at in listeners.items()),
            "listener.security.protocol.map=CONTROLLER:PLAINTEXT,"
            + ",".join(f"{name}:{name}" for name in ("PLAINTEXT", "SSL", "SASL_SSL")),
            *(f"ssl.{store}store.type=PEM" for store in ("key", "trust")),
            f"ssl.keystore.location={cert}",
            f"ssl.truststore.location={ca}",
            "ssl.client.auth=required",
            "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512",
            login.format("plain", f'plain.PlainLoginModule required user_ecg="{PASSWORD}"'),
            login.format("scram-sha-512", "scram.ScramLoginModule required"),
            formatting=["--add-scram", f"SCRAM-SHA-512=[name=ecg,password={PASSWORD}]"],
        )
        self.stack.start_redis(
            "port 0",
            f"tls-port {ports.redis}",
            *(f"tls-{part}-file {cert}" for part in ("cert", "key")),
            f"tls-ca-cert-file {ca}",
            "user default off",
            f"user ecg on >{PASSWORD} ~* +@all -config",
        )
        self.stack.start_triton(
            self.bundles,
            *(f"--grpc-use-{mode}=true" for mode in ("ssl", "ssl-mutual")),
            *(f"--grpc-server-{part}={cert}" for part in ("cert", "key")),
            f"--grpc-root-cert={ca}",
        )
        for daemon in self.stack.daemons:
            daemon.wait_until_listening()

    def kafka(self):
        return [
            *("--kafka", f"127.0.0.1:{self.sasl}", "--kafka-ca", self.ours.ca),
            *("--kafka-sasl", "SCRAM-SHA-512", "--kafka-user", "ecg"),
            *("--kafka-password-file", self.password),
        ]

    def everything(self):
        ports, ca, cert = self.stack.ports, self.ours.ca, self.ours.cert
        return [
            *self.kafka(),
            *("--redis", f"rediss://ecg@127.0.0.1:{ports.redis}", "--redis-ca", ca),
            *("--redis-cert", cert, "--redis-password-file", self.password),
            *("--triton", f"127.0.0.1:{ports.triton}", "--triton-ca", ca, "--triton-cert", cert),
        ]


@pytest.fixture(scope="module")
def secured(tmp_path_factory, bundles):
    servers = Secured(tmp_path_factory.mktemp("secured"), bundles)
    try:
        with needing_servers():
            servers.start()
        yield servers
    finally:
        for daemon in servers.stack.daemons:
            daemon.stop(abruptly=True)


@pytest.fixture
def service(secured, tmp_path):
    models = demo_models(tmp_path / "models", ht={"threshold": 0})
    installation = Service(secured.stack, models, tmp_path)
    yield installation
    installation.close()
    secured.start()


def doctor(service, *options, status):
    return cli("doctor", *service.kafka, "--demo", "--timezone", "UTC", *options, status=status)


def test_each_server_refuses_and_is_refused_as_it_should(secured, service):
    right, stranger = secured.everything(), secured.strangers
    assert "FAULT" not in doctor(service, *right, status=0)
    assert "FAULT" not in doctor(service, *right, "--kafka-sasl", "PLAIN", status=0)
    by_name = {
        "kafka": f"localhost:{secured.sasl}",
        "redis": f"rediss://ecg@localhost:{secured.stack.ports.redis}",
        "triton": f"localhost:{secured.stack.ports.triton}",
    }
    refusals = [
        *(
            (f"--{each}-ca", stranger.ca, f"certificate is refused.*--{each}-ca")
            for each in by_name
        ),
        *(
            (f"--{each}", at, f"certificate is refused.*--{each}-ca")
            for each, at in by_name.items()
        ),
        ("--kafka-password-file", secured.wrong_password, "Kafka refuses the login"),
        ("--kafka-sasl", "SCRAM-SHA-256", "does not offer that login"),
        ("--redis-password-file", secured.wrong_password, "Redis refuses the login"),
        ("--redis-cert", stranger.cert, "Redis failed"),
        ("--triton-cert", stranger.cert, "Triton cannot score"),
    ]
    for option, value, complaint in refusals:
        assert re.search(f"FAULT.*{complaint}", doctor(service, *right, option, value, status=1))


def test_kafka_with_a_client_certificate(secured, service):
    mutual = ["--kafka", f"127.0.0.1:{secured.mutual}", "--kafka-ca", secured.ours.ca]
    listing = ["rejects", "list", *service.kafka, *mutual]
    assert "Rejects: 0" in cli(*listing, "--kafka-cert", secured.ours.cert)
    for other in ([], ["--kafka-cert", secured.strangers.cert]):
        assert "Kafka at" in cli(*listing, *other, status=2)
    others = secured.everything()[len(secured.kafka()) :]
    service.start_worker(*mutual, "--kafka-cert", secured.ours.cert, *others)
    service.produce(topics.RECORDINGS, an_ecg_file())
    wait_for_states(service, {"42": "open"})


def test_a_worker_stops_on_a_wrong_certificate_or_password(secured, service):
    wrong = {
        "Kafka's certificate is refused": ("--kafka-ca", secured.strangers.ca),
        "Redis's certificate is refused": ("--redis-ca", secured.strangers.ca),
        "Redis refuses the login": ("--redis-password-file", secured.wrong_password),
    }
    workers = [service.start_worker(*secured.everything(), *each) for each in wrong.values()]
    for worker, complaint in zip(workers, wrong, strict=True):
        assert worker.process.wait(60) == 2
        assert complaint in worker.log_file.read_text()


def test_settings_that_would_not_protect_are_refused(tmp_path):
    (file := tmp_path / "file").write_text("secret")
    login = ["--kafka-sasl", "PLAIN", "--kafka-user", "ecg", "--kafka-password-file", file]
    trustme.CA().cert_pem.write_to_path(tmp_path / "ca.pem")
    with pytest.raises(SetupError, match="would show the password"):
        Cluster("kafka.invalid:9092", sasl=Sasl("PLAIN", "ecg", "secret"))
    for options, complaint in [
        (login[:4], "together"),
        (["--kafka-ca", file], "must be PEM"),
        (["--kafka-key", file], "needs --kafka-cert"),
        (["--redis-ca", tmp_path / "ca.pem"], "must start rediss://"),
    ]:
        assert complaint in cli("doctor", *options, status=2)


MRN, OTHER_MRN, FAMILY, GIVEN, BORN = "M7731905", "M7731906", "Zqxfamily", "Zqxgiven", "19470823"
TOKEN = "Bearer-token-8c1e77aa02"


def test_debug_logs_and_metrics_hold_no_patient_data_or_secret(secured, service, tmp_path):
    ecg = files.an_ecg(patient_id=MRN, acquired_at=ago(1), birth_date=date(1947, 8, 23), cart="C1")
    dataset = files.dataset_of(ecg)
    dataset.PatientName = f"{FAMILY}^{GIVEN}"
    dicom, pid = files.dicom(dataset), messages.pid(MRN, f5=f"{FAMILY}^{GIVEN}", f7=BORN)
    named = f"<PatientID>{MRN}</PatientID><PatientLastName>{FAMILY}</PatientLastName>"
    muse = files.muse(files.muse_waveform("Rhythm", files.counts_of(ecg)), patient=named)
    drawn = messages.obr(f7=f"{ago(0):%Y%m%d%H%M}")
    result = messages.message("ORU^R01", pid, drawn, messages.obx())
    (tmp_path / "token").write_text(TOKEN)
    debug, headers = ["--log-level", "debug"], {"Authorization": f"Bearer {TOKEN}"}

    with serving(MllpReceiver()) as ehr:
        ehr.answer = lambda _: "AE" if ehr.tries > 1 else None
        to_ehr = ["--name", "ehr", "--to-mllp", ehr.url, "--for-tests"]
        deliverer = service.start("deliver", *to_ehr, *secured.kafka(), *debug)
        worker = service.start_worker(*secured.everything(), *debug)
        archive = ["--timezone", "UTC", "--every", 0.02, *keyed(tmp_path)]
        archiver = service.start("archive stream", *archive, *secured.kafka(), *debug)
        gateway = Gateway(service, "--token-file", tmp_path / "token", *secured.kafka(), *debug)
        assert gateway.store(dicom) == 0
        wait_for_states(service, {MRN: "open"})
        eventually(lambda: deliverer.metric("undelivered") > 0)
        ehr.answer = lambda _: "AA"

        for daemon in (secured.stack.triton, secured.stack.redis):
            daemon.stop(abruptly=True)
        assert gateway.hl7(result) == "AA"
        gateway.hl7(result.replace(b"mIU/L", FAMILY.encode()))
        gateway.hl7(f"{FAMILY} {MRN}".encode())
        for body in (muse, muse[:5000], dicom[:9000], f"{FAMILY} {MRN}".encode()):
            gateway.post(f"/ecg?patient_id={OTHER_MRN}", body, **headers)
            service.produce(topics.RECORDINGS, body, headers=[("patient_id", OTHER_MRN.encode())])
        assert gateway.post(f"/{MRN}", dicom, Authorization=f"Bearer {TOKEN}-mistyped") == 401
        (gateway.folder / f"{FAMILY}_{MRN}.xml").write_text(f"<{FAMILY}/>")
        odd = a_tsh(FAMILY, MRN), a_tsh(1, MRN, collected_at=MRN), a_tsh(1, MRN, test=FAMILY)
        for topic in (topics.LABS, topics.PATIENTS, topics.EVENTS, topics.ALERTS["pd"]):
            service.produce(topic, *odd)
        eventually(lambda: worker.metric("outage") == 2)
        secured.start()
        eventually(lambda: (MRN, "confirmed") in ehr.states())
        eventually(lambda: worker.metric("rejects_total") >= 12)
        archiver.wait_ready()

        everyone = [worker, deliverer, archiver, gateway.running]
        shown = [each.get(path)[1] for each in everyone for path in ("/metrics", "/readyz")]
        secured.stack.kafka.stop(abruptly=True)
        assert gateway.hl7(result) != "AA"
        eventually(lambda: worker.metric("outage", service="kafka") == 1)
        assert [each.terminate() for each in everyone] == [0] * 4

    shown += [each.log_file.read_text() for each in everyone]
    everything = "\n".join(shown).casefold()
    assert "debug ecgscreen_stream" in everything
    samples = files.counts_of(ecg)["II"].astype("<i2").tobytes()
    waveforms = [base64.b64encode(samples)[:24].decode(), repr(to_dicom(ecg)[50_000:50_012])[2:-1]]
    secrets = [PASSWORD, TOKEN, (tmp_path / "key").read_text().strip(), "private key"]
    for private in (MRN[1:-1], FAMILY, GIVEN, BORN, "1947-08-23", *waveforms, *secrets):
        assert private.casefold() not in everything
    assert not re.search(r"(-?\d+\.?\d*,? +){12}", everything), "a row of samples"


def test_a_restart_of_redis_keeps_a_partitions_offset_only_with_its_patients(secured):
    """Without its default user, Redis 7.0 loads single commands and drops transactions."""
    url = f"rediss://ecg@127.0.0.1:{secured.stack.ports.redis}"
    server = RedisServer(url, PASSWORD, Tls(secured.ours.cert, ca=secured.ours.ca))
    patients = {"42": PatientState(due=ago(0))}

    def head_at(offset):
        return PartitionHead(next_offset=offset, partitions=1, first_record="", policy=Policy())

    async def run():
        async with store_reached(server, "restart.") as store:
            await store.save(0, 0, head_at(1), patients)
            await store.save(0, 1, head_at(2), {})
        secured.stack.redis.stop(abruptly=True)
        secured.start()
        async with store_reached(server, "restart.") as store:
            return await store.patients(0, 2, ["42"], None)

    assert asyncio.run(run()) in (None, patients)
