"""One installation with three workers and a deliverer, fed and kept running as by Kubernetes."""

import asyncio
import base64
import json
import threading
import time
from contextlib import AsyncExitStack, contextmanager

from aiokafka.errors import KafkaError

from ecgscreen.events.base import derive_id
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker
from ecgscreen_stream.outages import Outages
from ecgscreen_stream.publish import Message
from tests.support.ehr import WebServer, serving
from tests.support.service import Service, eventually

WORKERS, PARTITIONS = 3, 6
PATIENCE_S = 600
READ_BY = {
    topics.RECORDINGS: "score-demo",
    **dict.fromkeys((topics.LABS, topics.PATIENTS, topics.EVENTS), "decide"),
    **dict.fromkeys(topics.ALERTS.values(), "deliver-ehr"),
}


class Ehr(WebServer):
    def __init__(self):
        super().__init__()
        self.alerts = []

    def respond(self, method, path, query, headers, body):
        self.alerts.append(json.loads(body)["data"])
        return 200, b""


class Run:
    def __init__(self, servers, models, folder, ehr, program):
        folder.mkdir()
        self.servers, self.ehr, self.program = servers, ehr, program
        self.service = Service(servers.stack, models, folder, servers.bootstrap, PARTITIONS)
        self.workers, self.surprises, self.probes, self.sent = [], [], set(), {}
        self._sending, self._clients = [], AsyncExitStack()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def start(self):
        self.broker = self.ask(
            lambda: self._clients.enter_async_context(
                Broker.connected(self.service.cluster, topics.ALL)
            )
        )
        secret = self.service.folder / "secret"
        secret.write_bytes(b"whsec_" + base64.b64encode(bytes(24)))
        to_ehr = ["--to-webhook", self.ehr.url, "--secret-file", secret, "--for-tests"]
        self.deliverer = self.service.start("deliver", "--name", "ehr", *to_ehr)
        for _ in range(WORKERS):
            self.add_worker()
        self.wait_ready()

    def close(self):
        for process in self.service.workers:
            process.kill()
        self._soon(self._clients.aclose()).exception(60)
        self._loop.call_soon_threadsafe(self._loop.stop)

    def add_worker(self):
        self.workers.append(self.service.start_worker(program=self.program))
        return self.workers[-1]

    def _soon(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def ask(self, call):
        return self._soon(Outages().wait_out("kafka", call)).result(PATIENCE_S)

    def send(self, messages, gap_s=0):
        """Returns at once. Like a gateway's sender, it tries until Kafka has confirmed each."""

        async def one(message):
            while True:
                try:
                    await self._put(message)
                    return
                except KafkaError:
                    await asyncio.sleep(1)

        async def in_turn():
            tasks = []
            for message in messages:
                tasks.append(asyncio.create_task(one(message)))
                await asyncio.sleep(gap_s)
                if len(tasks) > 50:
                    await tasks.pop(0)
            await asyncio.gather(*tasks)

        self._sending.append(self._soon(in_turn()))

    async def _put(self, message, **routing):
        at = await (await self.broker.enqueue(message.topic, message.value, **routing))
        source = f"{at.topic}:{at.partition}:{at.offset}"
        self.sent[source] = derive_id(message.topic, message.value)
        return source

    def takeover_s(self, since):
        """Until every partition that the workers read has answered a probe with its reject."""

        async def probe():
            unread = await self.broker.extents(topics.REJECTS)
            waiting = {
                await self._put(Message(topic, b"probe"), partition=partition)
                for topic in (*topics.INPUTS, topics.EVENTS)
                for partition in range(self.broker.partitions[topic])
            }
            self.probes |= waiting
            while waiting:
                await asyncio.sleep(0.1)
                for partition, held in (await self.broker.extents(topics.REJECTS)).items():
                    unread[partition] = range(unread[partition].stop, held.stop)
                    async for each in self.broker.records(
                        topics.REJECTS, partition, unread[partition]
                    ):
                        waiting.discard(json.loads(each.value)["source"])

        self.ask(lambda: asyncio.wait_for(probe(), PATIENCE_S))
        return time.monotonic() - since

    def restart_the_dead(self):
        for process in (*self.workers, self.deliverer):
            if process.process.poll() is None and process.get("/livez")[0] == 503:
                process.kill()
            if (status := process.process.poll()) is not None:
                self.surprises.append(f"{process.log_file} ended with status {status}")
                process.start()

    def _until(self, check):
        eventually(lambda: self.restart_the_dead() or check(), PATIENCE_S)

    def wait_ready(self):
        everyone = (*self.workers, self.deliverer)
        self._until(lambda: all(each.get("/readyz")[0] == 200 for each in everyone))

    def drain(self):
        """Until all that was sent has reached the EHR."""
        while self._sending:
            self._sending.pop().result(PATIENCE_S)
        # A merge writes to the log again.
        for topic in (*topics.INPUTS, topics.EVENTS, topics.EVENTS, *topics.ALERTS.values()):
            self._pass_present_end(topic)

    def _pass_present_end(self, topic):
        group = self.service.cluster.group(READ_BY[topic])
        ends = self.ask(lambda: self.broker.extents(topic))

        def passed():
            places = self.ask(lambda: self.broker.places(group, topic))
            return all(places[each].unread.start >= held.stop for each, held in ends.items())

        self._until(passed)


@contextmanager
def started(servers, models, folder, program="ecgscreen_cli"):
    with serving(Ehr()) as ehr:
        run = Run(servers, models, folder, ehr, program)
        try:
            run.start()
            yield run
        finally:
            run.close()
