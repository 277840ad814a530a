"""The servers, certificates and Secrets that deploy/helm/examples/hospital.yaml expects."""

import base64
import secrets
import ssl
from contextlib import ExitStack

import trustme
from cryptography.hazmat.primitives import serialization
from standardwebhooks import Webhook

from ecgscreen_stream.network import Tls
from ecgscreen_stream.servers import Cluster, Sasl
from ecgscreen_stream.stack.servers import Ports, Stack
from tests.deploy.chart import NAMESPACE, RELEASE
from tests.support.ehr import FhirServer, MllpReceiver, WebServer, serving
from tests.support.messages import MRN
from tests.support.programs import needing_servers
from tests.support.service import free_ports

TRITON = f"{RELEASE}-triton.{NAMESPACE}.svc.cluster.local"
SERVER = "servers.hospital.example"
PATIENTS = ("1", "2", "3")


class Registry(WebServer):
    def __init__(self, signing_key):
        super().__init__()
        self.webhook, self.alerts = Webhook(signing_key), []

    def respond(self, method, path, query, headers, body):
        self.alerts.append(self.webhook.verify(body, dict(headers))["data"])
        return 204, b""


class Hospital(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.authority = folder, trustme.CA()
        self.ca, self.identity = folder / "ca.pem", folder / "identity.pem"
        self.authority.cert_pem.write_to_path(self.ca)
        own = self.authority.issue_cert(SERVER, "127.0.0.1")
        own.private_key_and_cert_chain_pem.write_to_path(self.identity)
        self.secrets = {
            "hospital-ca": {"ca.crt": self.ca.read_text()},
            "kafka-login": {"password": secrets.token_hex()},
            "redis-login": {"password": secrets.token_hex()},
            "triton-tls": self._tls_secret(TRITON),
            "worker-tls": self._tls_secret("worker"),
            "gateway-tls": self._tls_secret("gateway.hospital.example"),
            "ehr-login": {"client-secret": "secret"},
            "registry-webhook": {"signing-key": base64.b64encode(secrets.token_bytes()).decode()},
            "archive-key": {"key": secrets.token_hex()},
        }

    def _tls_secret(self, name):
        """As cert-manager writes one."""
        issued = self.authority.issue_cert(name)
        parts = {"tls.crt": issued.cert_chain_pems[0], "tls.key": issued.private_key_pem}
        parts["ca.crt"] = self.authority.cert_pem
        return {key: part.bytes().decode() for key, part in parts.items()}

    def context(self, server):
        purpose = ssl.Purpose.CLIENT_AUTH if server else ssl.Purpose.SERVER_AUTH
        context = ssl.create_default_context(purpose, cafile=self.ca)
        context.load_cert_chain(self.identity)
        return context

    def open(self):
        *ports, self.kafka_port = free_ports(5)
        self.stack = Stack(self.folder / "stack", Ports(*ports))
        for daemon in self.stack.daemons:
            self.callback(daemon.stop, abruptly=True)
        with needing_servers():
            self._start_kafka()
            self._start_redis()
        self.ehr = self.enter_context(serving(MllpReceiver(self.context(server=True))))
        self.portal, self.lab = (self._https(FhirServer(*PATIENTS)) for _ in range(2))
        self.registry = self._https(Registry(self.secrets["registry-webhook"]["signing-key"]))
        self.stack.kafka.wait_until_listening()
        self.stack.redis.wait_until_listening()

    def _https(self, server):
        server.socket = self.context(server=True).wrap_socket(server.socket, server_side=True)
        server.url = f"https://{SERVER}:{server.server_port}"
        return self.enter_context(serving(server))

    def _start_kafka(self):
        ports, password = self.stack.ports, self.secrets["kafka-login"]["password"]
        listeners = f"PLAINTEXT://127.0.0.1:{ports.kafka},SASL_SSL://127.0.0.1:{self.kafka_port}"
        module = "org.apache.kafka.common.security.scram.ScramLoginModule"
        self.stack.start_kafka(
            f"listeners={listeners},CONTROLLER://127.0.0.1:{ports.controller}",
            f"advertised.listeners={listeners}",
            "listener.security.protocol.map="
            "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT",
            "sasl.enabled.mechanisms=SCRAM-SHA-512",
            f"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={module} required;",
            "ssl.keystore.type=PEM",
            f"ssl.keystore.location={self._in_pkcs8()}",
            formatting=["--add-scram", f"SCRAM-SHA-512=[name=ecgscreen,password={password}]"],
        )
        login = Sasl("SCRAM-SHA-512", "ecgscreen", password)
        self.cluster = Cluster(f"127.0.0.1:{self.kafka_port}", "north.", Tls(ca=self.ca), login)

    def _in_pkcs8(self):
        """Java reads no other form of key."""
        text = self.identity.read_bytes()
        key = serialization.load_pem_private_key(text, None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        file = self.folder / "kafka.pem"
        file.write_bytes(key + text[text.index(b"-----BEGIN CERTIFICATE") :])
        return file

    def _start_redis(self):
        self.stack.start_redis(
            "port 0",
            f"tls-port {self.stack.ports.redis}",
            f"tls-cert-file {self.identity}",
            f"tls-key-file {self.identity}",
            "tls-auth-clients no",
            f"requirepass {self.secrets['redis-login']['password']}",
        )

    def values(self):
        """Changes to the example: where these servers are, and shorter waits."""

        def login(server):
            return {"tokenUrl": f"{server.url}/token", "clientId": "ecg"}

        poll = {"urls": [f"{self.lab.url}/Observation"], "oauth": login(self.lab), "seconds": 1}
        return {
            "prefix": self.cluster.prefix,
            "policy": 'care_settings = ["emergency", "outpatient"]\n[ht]\nmin_age = 5\n',
            "kafka": {"brokers": [f"{SERVER}:{self.kafka_port}"]},
            "redis": {"address": f"{SERVER}:{self.stack.ports.redis}"},
            "topics": {"partitions": 4},
            "triton": {"dnsCacheSeconds": 0},
            "gateways": {
                "carts": {"listen": {"allow": ["127.0.0.0/8"]}},
                "clinic": {"folder": {"settleSeconds": 0.1}},
                "lab": {"poll": poll},
            },
            "destinations": {
                "ehr": {
                    "mllp": f"mllps://{SERVER}:{self.ehr.server_address[1]}",
                    "facility": "St $(HOME) $$",
                },
                "portal": {"fhir": self.portal.url, "oauth": login(self.portal), "issuers": [MRN]},
                "registry": {
                    "webhook": self.registry.url,
                    "tls": {"ca": {"secret": "hospital-ca"}},
                },
            },
            "archive": {"everyMinutes": 0.05},
        }
