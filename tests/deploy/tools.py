"""Other people's programs, installed once into the user's cache."""

import subprocess
from pathlib import Path

from tests.support.programs import from_conda_forge

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = {
    "bwrap": "bubblewrap",
    "docker-compose": "docker-compose",
    "etcd": "etcd",
    "helm": "kubernetes-helm",
    "kube-apiserver": "kubernetes-server",
    "redis-server": "redis-server",
}


def tool(name):
    return from_conda_forge(name, PACKAGES[name])


def run(*command, fails=False, **how):
    """What it printed; or, if it `fails` as it should, its complaint."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **how)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done.stderr if fails else done.stdout
