"""Runs a container's command without a container engine.

Bubblewrap gives it a read-only root, its own mounts, user and /etc/hosts. The programs are this
checkout's, not an image's. The network is shared, so each pod has an address within 127/8, which
stands for its own 0.0.0.0 and 127.0.0.1.
"""

import os
import random
import re
import socket
import subprocess
import sys
import sysconfig
import tempfile
from itertools import count
from pathlib import Path

import psutil

from ecgscreen_stream.stack import install
from tests.deploy.tools import ROOT, tool
from tests.support.programs import needing_servers

SYSTEM_PATH = "/usr/bin:/bin"
OWN_ADDRESS = re.compile(r"(?<![\d.])(0\.0\.0\.0|127\.0\.0\.1)(?![\d./])")
# No name is ever asked of a real DNS server.
RESOLVER = {"nsswitch.conf": "hosts: files\n", "host.conf": "multi on\n", "resolv.conf": ""}
HOSTS_BYTES = 4096


class Image:
    """Stands in for one: folders of this machine, and variables."""

    def __init__(self, *folders, links=None, **variables):
        self.folders, self.links = [sys.base_prefix, *folders], links or {}
        self.variables = {"HOME": "/tmp"} | variables


def ecgscreen_image():
    return Image(sys.prefix, ROOT, PATH=f"{sys.prefix}/bin:{SYSTEM_PATH}", PYTHONUNBUFFERED="1")


def triton_image():
    with needing_servers():
        environment, server = install.triton()
    libraries = f"{sysconfig.get_config_var('LIBDIR')}:{server.parents[1]}/nvidia_pytriton.libs"
    variables = {
        "PATH": f"{server}/bin:{environment}/bin:{SYSTEM_PATH}",
        "LD_LIBRARY_PATH": libraries,
    }
    return Image(environment, links={"/opt/tritonserver": server}, **variables)


class Machine:
    def __init__(self, folder):
        self.folder, self.processes, self._names = folder, [], {}
        self._subnet, self._hosts = f"127.{random.randint(1, 254)}.{os.getpid() % 256}", count(1)
        self._etc = self.new_folder()
        for name, text in (RESOLVER | {"hosts": ""}).items():
            (self._etc / name).write_text(text)
        self.name(socket.gethostname(), "127.0.0.1")
        self._bwrap = tool("bwrap")
        with needing_servers():
            install.run(self._bwrap, "--unshare-user", "--ro-bind", "/", "/", "true")

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def new_address(self):
        return f"{self._subnet}.{next(self._hosts)}"

    def name(self, name, *addresses):
        self._names[name] = addresses
        lines = (f"{each} {name}\n" for name, known in self._names.items() for each in known)
        # In place, since the file is mounted, and in one write, since it is being read.
        with (self._etc / "hosts").open("r+b", buffering=0) as file:
            file.write("".join(lines).ljust(HOSTS_BYTES, "\n").encode())

    def start(self, name, image, address, command, variables, mounts, user, stdin=None):
        """`mounts` gives, for each path, a folder and whether it is read-only."""
        sandbox = [self._bwrap, "--unshare-user", "--uid", user, "--gid", user]
        sandbox += ["--unshare-pid", "--as-pid-1", "--die-with-parent", "--proc", "/proc"]
        sandbox += ["--dev", "/dev", "--tmpfs", "/dev/shm"]
        ours = {f"/etc/{file.name}": file for file in self._etc.iterdir()}
        for path in ("/usr", "/bin", "/lib", "/lib64", "/sys", *map(str, Path("/etc").iterdir())):
            sandbox += [] if path in ours else ["--ro-bind-try", path, path]
        for path, file in ours.items():
            sandbox += ["--ro-bind", file, path]
        for path, (folder, read_only) in sorted(mounts.items()):
            sandbox += ["--ro-bind" if read_only else "--bind", folder, path]
        for folder in image.folders:
            sandbox += ["--ro-bind", folder, folder]
        for path, target in image.links.items():
            sandbox += ["--symlink", target, path]
        sandbox += ["--remount-ro", "/", "--chdir", "/"]
        # An address that is advertised to others stays as it is.
        own = {
            key: value if "ADVERTISED" in key else OWN_ADDRESS.sub(address, value)
            for key, value in variables.items()
        }
        words = [*map(str, sandbox), *(OWN_ADDRESS.sub(address, str(each)) for each in command)]
        log_file = self.folder / f"{len(self.processes)}-{name}.log"
        self.processes.append(Process(words, image.variables | own, log_file, stdin))
        return self.processes[-1]

    def close(self):
        for process in self.processes:
            process.kill()
        # Enough to see why a test failed, without every probe that came too early.
        for process in self.processes:
            if (log := process.log()) and "Connection refused" not in log[-40:]:
                print(f"--- {process.log_file.name}\n{log[-4000:]}")


class Process:
    def __init__(self, command, variables, log_file, stdin):
        self.log_file = log_file
        with log_file.open("w") as log:
            self._sandbox = subprocess.Popen(
                command, env=variables, stdin=stdin or subprocess.DEVNULL, stdout=log, stderr=log
            )

    def log(self):
        return self.log_file.read_text(errors="replace")

    def status(self):
        return self._sandbox.poll()

    def wait(self, timeout_s=120):
        return self._sandbox.wait(timeout_s)

    def finish(self):
        assert self.wait() == 0, self.log()
        return self.log()

    def terminate(self):
        (first,) = psutil.Process(self._sandbox.pid).children()
        first.terminate()

    def kill(self):
        self._sandbox.kill()
        self._sandbox.wait()
