"""Starts a rendered pod as a kubelet would: volumes, init containers, probes and stopping."""

import re
import urllib.request
from collections import defaultdict

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.chart import by_name, pods
from tests.deploy.machine import ecgscreen_image, triton_image
from tests.support.service import eventually


def expand(text, variables):
    """Kubernetes reads $(NAME) as a variable, and $$ as $."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda m: variables.get(m[1], m[0]) if m[1] else "$", text)


def command_of(container):
    """Its words and its variables, apart from those that come from Secrets."""
    variables = {}
    for each in container["env"]:
        if "value" in each:
            variables[each["name"]] = expand(each["value"], variables)
    words = [expand(word, variables) for word in container["command"] + container["args"]]
    return words, variables


def drain_seconds(spec):
    lifecycle = spec["containers"][0].get("lifecycle")
    return lifecycle["preStop"]["sleep"]["seconds"] if lifecycle else 0


def stop_seconds(spec):
    return spec["terminationGracePeriodSeconds"] - drain_seconds(spec)


class Kubelet:
    def __init__(self, machine, secrets):
        self.machine, self.secrets = machine, secrets
        self.claims = defaultdict(machine.new_folder)

    def start(self, objects, name):
        return Pod(self, objects, name)

    def folder_for(self, volume, objects):
        if claim := volume.get("persistentVolumeClaim"):
            return self.claims[claim["claimName"]]
        folder, files = self.machine.new_folder(), {}
        if source := volume.get("configMap"):
            maps = by_name(objects, "ConfigMap").values()
            (files,) = (each["data"] for each in maps if each["metadata"]["name"] == source["name"])
        elif source := volume.get("projected"):
            secrets = [each["secret"] for each in source["sources"]]
            files = {
                item["path"]: self.secrets[secret["name"]][item["key"]]
                for secret in secrets
                for item in secret["items"]
            }
        else:
            assert "emptyDir" in volume
        for name, text in files.items():
            (folder / name).write_text(text)
        return folder


class Pod:
    def __init__(self, kubelet, objects, name):
        self.machine, self.name, self.spec = kubelet.machine, name, pods(objects)[name]["spec"]
        self.address = self.machine.new_address()
        self.volumes = {v["name"]: kubelet.folder_for(v, objects) for v in self.spec["volumes"]}
        (self.container,) = self.spec["containers"]
        self.ports = {p["name"]: p["containerPort"] for p in self.container.get("ports", ())}
        for container in self.spec.get("initContainers", ()):
            self._start(container).finish()
        self.process = self._start(self.container)

    def _start(self, container, instead=None, stdin=None):
        words, variables = command_of(container)
        image = triton_image() if "triton" in container["image"] else ecgscreen_image()
        mounts = {
            mount["mountPath"]: (self.volumes[mount["name"]], mount["readOnly"])
            for mount in container["volumeMounts"]
        }
        user = self.spec["securityContext"]["runAsUser"]
        return self.machine.start(
            self.name, image, self.address, instead or words, variables, mounts, user, stdin
        )

    def exec(self, *command, stdin=None):
        return self._start(self.container, command, stdin)

    def get(self, port, path):
        url = f"http://{self.address}:{self.ports[port]}{path}"
        with urllib.request.urlopen(url, timeout=5) as reply:
            return reply.read().decode()

    def passes(self, kind):
        if self.process.status() is not None:
            pytest.fail(f"{self.name} has stopped:\n{self.process.log()}")
        probe = self.container[f"{kind}Probe"]
        if "exec" in probe:
            return self.exec(*probe["exec"]["command"]).wait() == 0
        try:
            self.get(**probe["httpGet"])
        except OSError:
            return False
        return True

    def wait_ready(self):
        eventually(lambda: all(map(self.passes, ("startup", "liveness", "readiness"))))
        return self

    def metric(self, name, /, **labels):
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.get("metrics", "/metrics"))
            for sample in family.samples
            if name in (sample.name, family.name) and labels.items() <= sample.labels.items()
        )

    def stop(self):
        """After its drain, it must end well and within the rest of its grace."""
        self.process.terminate()
        assert self.process.wait(stop_seconds(self.spec)) == 0
