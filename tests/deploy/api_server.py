"""A real kube-apiserver on etcd. It has no nodes and no controllers, so no pod ever runs."""

import json
import secrets
import ssl
import urllib.error
import urllib.request
from contextlib import ExitStack

import trustme

from ecgscreen_stream.stack.process import Daemon
from tests.deploy.tools import tool
from tests.support.service import eventually, free_ports


class ApiServer(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.kubeconfig, self._token = (
            folder,
            folder / "kubeconfig",
            secrets.token_hex(),
        )
        self._etcd_port, self._peer_port, self._port = free_ports(3)
        self.url = f"https://127.0.0.1:{self._port}"
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        identity = authority.issue_cert("127.0.0.1")
        identity.private_key_pem.write_to_path(folder / "key.pem")
        identity.cert_chain_pems[0].write_to_path(folder / "cert.pem")
        self._tls = ssl.create_default_context(cafile=folder / "ca.pem")
        (folder / "tokens").write_text(f"{self._token},tester,1,system:masters\n")
        cluster = {"server": self.url, "certificate-authority": str(folder / "ca.pem")}
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def _start(self, program, port, **flags):
        daemon = Daemon(program, port, self.folder / program)
        daemon.folder.mkdir()
        words = (f"--{name.replace('_', '-')}={value}" for name, value in flags.items())
        daemon.start([tool(program), *words])
        self.callback(daemon.stop, abruptly=True)
        daemon.wait_until_listening()

    def open(self):
        etcd, peer = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._peer_port))
        self._start(
            "etcd",
            self._etcd_port,
            listen_client_urls=etcd,
            advertise_client_urls=etcd,
            listen_peer_urls=peer,
        )
        self._start(
            "kube-apiserver",
            self._port,
            etcd_servers=etcd,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=self._port,
            tls_cert_file="../cert.pem",
            tls_private_key_file="../key.pem",
            token_auth_file="../tokens",
            authorization_mode="RBAC",
            service_cluster_ip_range="10.96.0.0/24",
            service_account_issuer=self.url,
            service_account_key_file="../key.pem",
            service_account_signing_key_file="../key.pem",
        )
        eventually(lambda: self.ask("GET", "/readyz")[0] == 200)

    def ask(self, method, path, body=None):
        """The status, the text and the warnings."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind}
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            reply = urllib.request.urlopen(request, timeout=60, context=self._tls)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, reply.read().decode(), reply.headers.get_all("Warning", [])

    def get(self, path):
        status, text, _ = self.ask("GET", path)
        assert status == 200, text
        return json.loads(text)

    def objections(self, item, namespace=None, keep=False):
        """To creating it, warnings included. An unknown or repeated field is an error."""
        group = "api" if item["apiVersion"] == "v1" else "apis"
        within = f"namespaces/{namespace}/" if namespace else ""
        path = f"/{group}/{item['apiVersion']}/{within}{plural(item['kind'])}"
        query = "?fieldValidation=Strict" + ("" if keep else "&dryRun=All")
        status, text, warnings = self.ask("POST", path + query, item)
        return warnings if status == 201 else [text]


def plural(kind):
    name = kind.lower()
    return (
        f"{name[:-1]}ies"
        if name.endswith("y")
        else f"{name}es"
        if name.endswith("s")
        else f"{name}s"
    )
