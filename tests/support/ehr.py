"""Scripted ends of a hospital's interfaces, on real sockets."""

import json
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import hl7
import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from tests.support.messages import bundle, patient


class Certificates:
    def __init__(self, folder):
        folder.mkdir()
        self.authority, self.ca, self.cert = trustme.CA(), folder / "ca.pem", folder / "cert.pem"
        self.authority.cert_pem.write_to_path(self.ca)
        issued = self.authority.issue_cert("127.0.0.1")
        # In PKCS 8, the only form that Kafka reads.
        key = load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
            Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
        )
        self.cert.write_bytes(key + issued.cert_chain_pems[0].bytes())

    def context(self, own=None, server=False):
        """It trusts this authority, and shows the certificate of `own`."""
        purpose = ssl.Purpose.CLIENT_AUTH if server else ssl.Purpose.SERVER_AUTH
        context = ssl.create_default_context(purpose, cafile=self.ca)
        if own:
            context.load_cert_chain(own.cert)
        return context


@contextmanager
def serving(server):
    server.daemon_threads = True
    server.handle_error = lambda *_: None  # Clients are killed on purpose.
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def read_frame(connection):
    data = b""
    while not data.endswith(b"\x1c\r"):
        if not (more := connection.recv(2**16)):
            return None
        data += more
    return data[1:-2]


def connect(port, context=None, source="127.0.0.1"):
    connection = socket.create_connection(("127.0.0.1", port), 30, (source, 0))
    return context.wrap_socket(connection, server_hostname="127.0.0.1") if context else connection


def mllp_answer(connection, data):
    """MSA-1, or None if the other side hangs up."""
    with suppress(OSError):
        connection.sendall(b"\x0b" + data + b"\x1c\r")
        answer = read_frame(connection)
        return answer and hl7.parse(answer)["MSA.1"]
    return None


class MllpReceiver(socketserver.ThreadingTCPServer):
    """`answer` gives each message's code, or None to hang up."""

    allow_reuse_address = True

    def __init__(self, context=None):
        super().__init__(("127.0.0.1", 0), None)
        self.context, self.accepted, self.tries, self.answer = context, [], 0, lambda _: "AA"
        self.url = f"mllp{'s' if context else ''}://127.0.0.1:{self.server_address[1]}"

    def finish_request(self, connection, _):
        if self.context:
            connection = self.context.wrap_socket(connection, server_side=True)
        while data := read_frame(connection):
            self.tries += 1
            message = hl7.parse(data)
            if (code := self.answer(message)) is None:
                return
            if code == "AA":
                self.accepted.append(message)
            connection.sendall(b"\x0b" + str(message.create_ack(code)).encode() + b"\x1c\r")

    def states(self):
        return [(each["PID.3"], each["OBX2.5"]) for each in self.accepted]


class WebServer(ThreadingHTTPServer):
    """Subclasses give `respond`, which returns a status and a body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Request)
        self.url, self.lock = f"http://127.0.0.1:{self.server_port}", threading.Lock()


class _Request(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        with self.server.lock:
            status, reply = self.server.respond(
                self.command, url.path, parse_qs(url.query), self.headers, body
            )
        self.send_response(status)
        self.send_header("Content-Length", len(reply))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PUT = answer  # noqa: N815

    def log_message(self, *_):
        pass


class FhirServer(WebServer):
    """Behind OAuth2. It ignores search parameters, as a lenient server may."""

    def __init__(self, *patients):
        super().__init__()
        self.stored = {f"/Patient/p{who}": patient(who) for who in patients}
        self.tokens, self.writes = [], []

    def respond(self, method, path, query, headers, body):
        if path == "/token":
            if (
                headers["Authorization"] != "Basic ZWNnOnNlY3JldA=="
                or b"client_credentials" not in body
            ):
                return 401, b""
            self.tokens.append(f"token-{len(self.tokens)}")
            return 200, json.dumps({"access_token": self.tokens[-1], "expires_in": 3600}).encode()
        if not self.tokens or headers["Authorization"] != f"Bearer {self.tokens[-1]}":
            return 401, b""
        return (
            self.search(path, query)
            if method == "GET"
            else self.write(method, path, headers, json.loads(body))
        )

    def search(self, path, query):
        return 200, bundle(*(each for at, each in self.stored.items() if at.startswith(path)))

    def write(self, method, path, headers, resource):
        version = 1
        if method == "POST":
            assert headers["If-None-Exist"].endswith(resource["identifier"][0]["value"])
            path += f"/r{len(self.stored)}"
        elif headers["If-Match"] != f'W/"{(last := self.stored[path]["meta"]["versionId"])}"':
            return 412, b""
        else:
            version = int(last) + 1
        self.writes.append(resource)
        self.stored[path] = resource | {
            "id": path.rpartition("/")[2],
            "meta": {"versionId": str(version)},
        }
        return 201 if method == "POST" else 200, b""

    def login(self, folder):
        (folder / "client-secret").write_text("secret\n")
        secret = ["--client-secret-file", folder / "client-secret"]
        return ["--token-url", f"{self.url}/token", "--client-id", "ecg", *secret]
