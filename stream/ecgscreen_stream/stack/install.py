"""Fetches each server once, into the user's cache."""

import logging
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from ecgscreen.errors import SetupError
from ecgscreen.events.base import derive_id
from ecgscreen_serving.packaged import packaged

PYTHON = sysconfig.get_python_version()
# At one machine's traffic, the optimising compiler and G1 cost more CPU than they save.
SMALL_JVM = ("-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")

log = logging.getLogger(__name__)


class ServerUnavailableError(SetupError):
    """This machine cannot install the server."""


def _program(name: str, purpose: str) -> str:
    if (path := shutil.which(name)) is None:
        raise ServerUnavailableError(f"{purpose} needs `{name}` on PATH.")
    return path


def run(*command: str | Path, cwd: Path | None = None) -> None:
    done = subprocess.run(
        command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        raise ServerUnavailableError(f"{Path(command[0]).name} failed:\n{done.stdout[-2000:]}")


def _cached(name: str, recipe: str, install: Callable[[Path], None]) -> Path:
    folder = user_cache_path("ecgscreen", ensure_exists=True) / f"{name}-{derive_id(recipe)[:8]}"
    if not (folder / "installed").exists():
        log.warning("Installing %s into %s (once).", name, folder)
        shutil.rmtree(folder, ignore_errors=True)
        install(folder)
        (folder / "installed").touch()
    return folder


def kafka() -> list[str]:
    """The command that runs a class from Apache's jars."""
    java = _program("java", "Kafka (Java 17 or later)")
    pom = packaged("deploy/local") / "pom.xml"

    def install(folder: Path) -> None:
        maven = _program("mvn", "Fetching Kafka")
        run(
            maven,
            "-q",
            "-B",
            "-f",
            pom,
            "dependency:copy-dependencies",
            f"-DoutputDirectory={folder}",
        )

    jars = _cached("kafka", pom.read_text(), install)
    return [java, *SMALL_JVM, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{jars}/*"]


def from_conda_forge(program: str, package: str) -> str:
    """Unless it is on PATH."""
    if found := shutil.which(program):
        return found

    def install(folder: Path) -> None:
        mamba = _program("micromamba", f"Installing `{program}`")
        run(mamba, "create", "-qy", "-p", folder, "-c", "conda-forge", package)

    return str(_cached(package, package, install) / "bin" / program)


def triton() -> tuple[Path, Path]:
    """A virtual environment for the Python backend, and the server's folder in it."""
    if (sys.platform, platform.machine()) not in (("linux", "x86_64"), ("linux", "aarch64")):
        raise ServerUnavailableError("Triton runs only on Linux.")
    # With numpy 2, this Triton's output tensors are silently empty.
    packages = ["nvidia-pytriton==0.7.0", "numpy<2", f"openvino=={version('openvino')}"]
    server = Path("lib", f"python{PYTHON}", "site-packages", "pytriton", "tritonserver")

    def install(folder: Path) -> None:
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin" / "python", "-m", "pip", "install", "-q", "--no-deps", *packages)
        stub = folder / server / "python_backend_stubs" / PYTHON / "triton_python_backend_stub"
        if not stub.exists():
            raise ServerUnavailableError(f"This Triton has no backend for Python {PYTHON}.")
        shutil.copy(stub, folder / server / "backends" / "python")

    environment = _cached("triton", f"{sys.base_prefix} {PYTHON} {packages}", install)
    return environment, environment / server
