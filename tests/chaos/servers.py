"""Three real Kafka brokers, with Redis and Triton."""

from contextlib import contextmanager

from ecgscreen_stream.stack.servers import Ports, Stack
from tests.support.service import free_ports

BROKERS = 3


class Servers:
    def __init__(self, folder, bundles):
        ports = free_ports(4 * BROKERS)
        self.bundles = bundles
        self.nodes = [
            Stack(folder / f"node-{n}", Ports(*ports[n::BROKERS])) for n in range(BROKERS)
        ]
        self.stack = self.nodes[0]
        self.bootstrap = ",".join(f"127.0.0.1:{node.ports.kafka}" for node in self.nodes)

    def start(self):
        """Whatever is not running."""
        voters = [f"{n}@127.0.0.1:{node.ports.controller}" for n, node in enumerate(self.nodes)]
        for number, node in enumerate(self.nodes):
            node.start_kafka(
                f"node.id={number}",
                f"controller.quorum.voters={','.join(voters)}",
                f"offsets.topic.replication.factor={BROKERS}",
                "min.insync.replicas=2",
            )
        self.stack.start_redis()
        self.stack.start_triton(self.bundles)
        for daemon in self.daemons:
            daemon.wait_until_listening()

    @property
    def daemons(self):
        return [*(node.kafka for node in self.nodes), self.stack.redis, self.stack.triton]


@contextmanager
def running(folder, bundles):
    servers = Servers(folder, bundles)
    try:
        servers.start()
        yield servers
    finally:
        for daemon in servers.daemons:
            daemon.stop(abruptly=True)
