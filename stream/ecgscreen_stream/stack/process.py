"""A server in the background that outlives the command that started it."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ecgscreen.errors import SetupError

HOST = "127.0.0.1"
START_TIMEOUT_S = 120
STOP_TIMEOUT_S = 30


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


@dataclass
class Daemon:
    name: str
    port: int
    folder: Path
    _child: subprocess.Popen[bytes] | None = None

    def process(self) -> psutil.Process | None:
        # Java's launcher starts itself again, and for that instant fails the checks below.
        if self._child and self._child.poll() is None:
            return psutil.Process(self._child.pid)
        with suppress(FileNotFoundError, ValueError, psutil.Error):
            process = psutil.Process(int((self.folder / "pid").read_text()))
            # A process id is used again; the working folder shows that this one is ours.
            if process.status() != psutil.STATUS_ZOMBIE and self.folder.samefile(process.cwd()):
                return process
        return None

    def start(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> None:
        if is_listening(self.port):
            raise SetupError(f"Port {self.port} is taken. Give another --{self.name}-port.")
        with (self.folder / "log").open("ab") as log:
            self._child = subprocess.Popen(
                command,
                cwd=self.folder,
                env={**os.environ, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        (self.folder / "pid").write_text(str(self._child.pid))

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while not is_listening(self.port):
            if self.process() is None or time.monotonic() > deadline:
                log = self.folder / "log"
                last_words = log.read_text(errors="replace")[-2000:]
                raise SetupError(f"{self.name} did not start. {log} ends:\n{last_words}")
            time.sleep(0.1)

    def stop(self, abruptly: bool = False) -> None:
        if (process := self.process()) is None:
            return
        if not abruptly:
            process.terminate()
            self._wait_until_gone()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # With Triton's backend processes.
        self._wait_until_gone()

    def _wait_until_gone(self) -> None:
        deadline = time.monotonic() + STOP_TIMEOUT_S
        while (self.process() or is_listening(self.port)) and time.monotonic() < deadline:
            time.sleep(0.05)
