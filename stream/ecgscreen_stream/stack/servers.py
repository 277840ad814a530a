"""Starts and stops the three servers. Their data stays in the stack's folder."""

import asyncio
import json
import os
import shutil
import sysconfig
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from string import Template

from ecgscreen.errors import SetupError
from ecgscreen_serving.bundle import Bundle
from ecgscreen_serving.packaged import packaged
from ecgscreen_serving.triton_repository import build_repository, version_folder
from ecgscreen_stream.provision import create_topics
from ecgscreen_stream.servers import Cluster
from ecgscreen_stream.stack import install
from ecgscreen_stream.stack.process import HOST, Daemon

PARTITIONS = 4
KAFKA_CLUSTER_ID = "ZWNnc2NyZWVuLWxvY2FsAA"


@dataclass(frozen=True)
class Ports:
    kafka: int = 9092
    controller: int = 9093
    redis: int = 6379
    triton: int = 8001


class Stack:
    def __init__(self, folder: Path, ports: Ports | None = None) -> None:
        """Without `ports`, those that the stack was last started on."""
        self.folder = folder.absolute()
        self._ports_file = self.folder / "ports.json"
        if ports is None and self._ports_file.exists():
            ports = Ports(**json.loads(self._ports_file.read_bytes()))
        self.ports = ports or Ports()
        self.kafka, self.redis, self.triton = self.daemons = [
            Daemon(name, getattr(self.ports, name), self.folder / name)
            for name in ("kafka", "redis", "triton")
        ]

    def up(self, bundles: Sequence[Bundle]) -> None:
        """Starts what is not running, and restarts Triton if it serves other models."""
        last = Stack(self.folder)
        if last.ports != self.ports and any(daemon.process() for daemon in last.daemons):
            raise SetupError("The stack is running on other ports. Run `ecgscreen stack down`.")
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._ports_file.write_text(json.dumps(asdict(self.ports)))
        self.start_kafka()
        self.start_redis()
        self.start_triton(bundles)
        for daemon in self.daemons:
            daemon.wait_until_listening()
        asyncio.run(create_topics(Cluster(f"{HOST}:{self.ports.kafka}"), PARTITIONS))

    def down(self) -> None:
        for daemon in reversed(self.daemons):
            daemon.stop()

    def _configure(self, daemon: Daemon, name: str, more: Sequence[str]) -> None:
        """In both servers' files, a later line overrides an earlier one."""
        template = Template((packaged("deploy/local") / name).read_text())
        usual = template.substitute(asdict(self.ports), host=HOST)
        daemon.folder.mkdir(parents=True, exist_ok=True)
        (daemon.folder / name).write_text("\n".join([usual, *more, ""]))

    def start_kafka(self, *settings: str, formatting: Sequence[str] = ()) -> None:
        if self.kafka.process():
            return
        java = install.kafka()
        self._configure(self.kafka, "kafka.properties", settings)
        if not (self.kafka.folder / "data" / "meta.properties").exists():
            storage = ["kafka.tools.StorageTool", "format", "-t", KAFKA_CLUSTER_ID, *formatting]
            install.run(*java, *storage, "-c", "kafka.properties", cwd=self.kafka.folder)
        self.kafka.start([*java, "kafka.Kafka", "kafka.properties"])

    def start_redis(self, *settings: str) -> None:
        if not self.redis.process():
            self._configure(self.redis, "redis.conf", settings)
            self.redis.start(
                [install.from_conda_forge("redis-server", "redis-server"), "redis.conf"]
            )

    def start_triton(self, bundles: Sequence[Bundle], *options: str) -> None:
        models = self.triton.folder / "models"
        wanted = {version_folder(models, each.card) for each in bundles}
        if self.triton.process() and wanted == set(models.glob("*/[0-9]*")):
            return
        self.triton.stop()
        shutil.rmtree(models, ignore_errors=True)
        build_repository(bundles, models, "cpu")
        self.serve_repository(models, *options)

    def serve_repository(self, models: Path, *options: str) -> None:
        """Starts Triton, which must not be running."""
        environment, server = install.triton()
        self.triton.folder.mkdir(parents=True, exist_ok=True)
        libraries = [
            sysconfig.get_config_var("LIBDIR"),
            server.parent.parent / "nvidia_pytriton.libs",
        ]
        self.triton.start(
            [
                str(server / "bin" / "tritonserver"),
                f"--model-repository={models}",
                f"--backend-directory={server / 'backends'}",
                f"--grpc-address={HOST}",
                f"--grpc-port={self.ports.triton}",
                "--allow-http=false",
                "--allow-metrics=false",
                "--exit-timeout-secs=5",
                *options,
            ],
            {
                "PATH": f"{environment / 'bin'}{os.pathsep}{os.environ['PATH']}",
                "LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries)),
                "PYTHONPATH": "",
            },
        )
