"""deploy/compose.yaml as Compose reads it, and its services as real processes."""

import json
import shlex
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import pytest

from ecgscreen_stream.stack import install
from tests.deploy.machine import SYSTEM_PATH, Image, Machine, ecgscreen_image, triton_image
from tests.deploy.tools import ROOT, run, tool
from tests.support.programs import needing_servers
from tests.support.service import eventually

USER = 10001


@pytest.fixture(scope="module")
def services():
    compose = (tool("docker-compose"), "--file", ROOT / "deploy/compose.yaml", "--profile", "*")
    return json.loads(run(*compose, "config", "--format", "json"))["services"]


def test_ports_are_on_loopback_and_our_containers_are_confined(services):
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", ())} == {
        "127.0.0.1"
    }
    for name, service in services.items():
        if name not in ("kafka", "redis"):
            assert Path(service["build"]["context"], service["build"]["dockerfile"]).is_file()
            assert service["read_only"]
            assert service["cap_drop"] == ["ALL"]


class Compose:
    def __init__(self, machine, services):
        self.machine, self.services, self.started = machine, services, {}
        self.volumes = defaultdict(machine.new_folder)
        self.addresses = {name: machine.new_address() for name in services}
        for name, address in self.addresses.items():
            machine.name(name, address)

    def up(self, name):
        if name not in self.started:
            for needed, how in self.services[name].get("depends_on", {}).items():
                self.up(needed)
                if how["condition"] == "service_healthy":
                    self.wait_healthy(needed)
                else:
                    self.started[needed].finish()
            self.started[name] = self._start(name)
        return self.started[name]

    def wait_healthy(self, name):
        def healthy():
            if self.started[name].status() is not None:
                pytest.fail(f"{name} has stopped:\n{self.started[name].log()}")
            return self._start(name, self.services[name]["healthcheck"]["test"][1:]).wait() == 0

        eventually(healthy)

    def _start(self, name, instead=None):
        service = self.services[name]
        image, entrypoint = self._image(name)
        mounts = {"/tmp": (self.machine.new_folder(), False)}
        for each in service.get("volumes", ()):
            source = each["source"] if each["type"] == "bind" else self.volumes[each["source"]]
            mounts[each["target"]] = source, each.get("read_only", False)
        command = instead or (service["entrypoint"] or entrypoint) + (service["command"] or [])
        variables = service.get("environment", {})
        return self.machine.start(
            name, image, self.addresses[name], command, variables, mounts, USER
        )

    def _image(self, name):
        """With what the real image would run."""
        if name == "triton":
            return triton_image(), ["tritonserver"]
        if name == "redis":
            program = Path(tool("redis-server"))
            image = Image(program.parents[1], PATH=f"{program.parent}:{SYSTEM_PATH}")
            return image, ["env", "--chdir=/data"]
        if name == "kafka":
            return apache_kafka()
        return ecgscreen_image(), ["ecgscreen"]


def apache_kafka():
    """Apache's image turns its variables into settings with this class of Kafka's own."""
    with needing_servers():
        java = install.kafka()
    script = f"""
        mkdir /tmp/default /tmp/final
        touch /tmp/default/server.properties /tmp/default/log4j2.yaml /tmp/default/tools-log4j2.yaml
        {shlex.join(java)} kafka.docker.KafkaDockerWrapper setup \
            --default-configs-dir /tmp/default --mounted-configs-dir /tmp/none \
            --final-configs-dir /tmp/final
        exec {shlex.join(java)} kafka.Kafka /tmp/final/server.properties
    """
    home, jars = Path(java[0]).resolve().parents[1], Path(java[-1]).parent
    return Image(home, jars, PATH=SYSTEM_PATH), ["sh", "-ec", script]


@pytest.mark.servers
def test_a_simulated_week_reaches_the_stand_in_ehr(services, tmp_path):
    with closing(Machine(tmp_path)) as machine:
        compose = Compose(machine, services)
        for name in ("kafka", "triton", *services):
            compose.up(name)
        compose.started["simulate"].finish()
        for name, service in services.items():
            if "healthcheck" in service:
                compose.wait_healthy(name)
        eventually(lambda: "This ECG suggests a low TSH" in compose.started["ehr"].log())
