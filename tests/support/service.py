"""One installation on the real servers, under a prefix of its own."""

import asyncio
import json
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
import uuid

from prometheus_client.parser import text_string_to_metric_families

from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.servers import Cluster
from tests.support.run import KINDS, cli

KIND_BY_TOPIC = {
    topics.SCORES: "scores",
    topics.PAIRS: "pairs",
    topics.REJECTS: "rejects",
    **dict.fromkeys(topics.ALERTS.values(), "alerts"),
}


def free_ports(count):
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [probe.getsockname()[1] for probe in probes]
    for probe in probes:
        probe.close()
    return ports


def eventually(check, timeout_s=90):
    """Repeats `check` until it neither fails an assertion nor returns False."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            assert check() is not False, "the condition never held"
            return
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.2)


def comparable(events):
    """The final events, apart from what may differ between `screen` and the stream."""
    final = {}
    for kind in ("scores", "pairs", "alerts"):
        in_order = sorted(events[kind], key=lambda event: event["revision"])
        latest = {event[f"{kind[:-1]}_id"]: event for event in in_order}
        final[kind] = {
            id: {name: value for name, value in event.items() if name not in ("revision", "source")}
            for id, event in latest.items()
            if event.get("label", True)
        }
    rejects = {reject["reject_id"]: reject for reject in events["rejects"]}.values()
    return final | {"rejects": sorted((r["reason"], r["detail"]) for r in rejects)}


class Worker:
    """Any of the commands that run until SIGTERM."""

    def __init__(self, arguments, log_file, name="worker", program="ecgscreen_cli"):
        (self.port,) = free_ports(1)
        self.log_file = log_file
        self.command = [
            sys.executable,
            "-m",
            program,
            *name.split(),
            "--http-port",
            self.port,
            *arguments,
        ]
        self.start()

    def start(self):
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(list(map(str, self.command)), stdout=log, stderr=log)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def get(self, path):
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}", timeout=10) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, self.log_file.read_text()

    def metric(self, name, /, **labels):
        status, text = self.get("/metrics")
        assert status == 200, text
        return sum(
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == f"ecgscreen_{name}" and labels.items() <= sample.labels.items()
        )

    def wait_ready(self):
        def ready():
            assert self.get("/readyz") == (200, "ok")

        eventually(ready)
        return self

    def terminate(self):
        self.process.terminate()
        return self.process.wait(30)


class Service:
    def __init__(self, stack, models, folder, bootstrap=None, partitions=3):
        self.stack, self.models, self.folder, self.workers = stack, models, folder, []
        bootstrap = bootstrap or f"127.0.0.1:{stack.ports.kafka}"
        self.cluster = Cluster(bootstrap, f"{uuid.uuid4().hex[:8]}.")
        self.redis_url = f"redis://127.0.0.1:{stack.ports.redis}"
        self.kafka = ["--kafka", self.cluster.bootstrap, "--prefix", self.cluster.prefix]
        cli("topics", "create", *self.kafka, "--partitions", partitions)

    @property
    def worker_settings(self):
        servers = ["--redis", self.redis_url, "--triton", f"127.0.0.1:{self.stack.ports.triton}"]
        return [*servers, "--demo", "--models", self.models, "--timezone", "UTC"]

    def start_worker(self, *options, **how):
        return self.start("worker", *self.worker_settings, "--tick-seconds", 1, *options, **how)

    def start(self, name, *options, **how):
        log_file = self.folder / f"{name}-{len(self.workers)}.log"
        self.workers.append(Worker([*self.kafka, *options], log_file, name, **how))
        return self.workers[-1]

    def publish(self, *arguments):
        return cli("publish", *self.kafka, "--timezone", "UTC", *arguments)

    def with_broker(self, work):
        async def run():
            async with Broker.connected(self.cluster, topics.ALL) as broker:
                return await work(broker)

        return asyncio.run(run())

    def produce(self, topic, *values, **routing):
        async def send(broker):
            await asyncio.gather(
                *[await broker.enqueue(topic, value, **routing) for value in values]
            )

        self.with_broker(send)

    def records(self, *names):
        async def read_all(broker):
            return [
                record
                for topic in names
                for partition, held in (await broker.extents(topic)).items()
                async for record in broker.records(topic, partition, held)
            ]

        return self.with_broker(read_all)

    def run(self, *command, status=0):
        return cli(*command, *self.kafka, status=status)

    def events_unchecked(self):
        events = {kind: [] for kind in KINDS}
        for record in self.records(*KIND_BY_TOPIC):
            kind = KIND_BY_TOPIC[record.topic.removeprefix(self.cluster.prefix)]
            events[kind].append(json.loads(record.value))
        return events

    def events(self):
        """Everything sent so far. One id and revision must never have two meanings."""
        events, meanings = self.events_unchecked(), {}
        for kind in KINDS:
            for event in events[kind]:
                name = event[f"{kind[:-1]}_id"], event.get("revision")
                assert meanings.setdefault(name, event) == event
        return events

    def wait_for(self, screened):
        def same():
            found, expected = comparable(self.events()), comparable(screened)
            for kind in KINDS:
                assert found[kind] == expected[kind]

        eventually(same)

    def close(self):
        for worker in self.workers:
            worker.kill()
            print(worker.log_file.read_text())
