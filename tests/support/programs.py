"""Other people's tools, which some tests need."""

import os
import shutil
import warnings
from contextlib import contextmanager
from pathlib import Path

import pytest

from ecgscreen_stream.stack import install


def untested(why):
    assert os.environ.get("CI", "").lower() not in ("1", "true"), why
    warnings.warn(f"NOT TESTED: {why}", stacklevel=1)
    pytest.skip(why)


def program(name):
    """Where a tool of someone else's is, without which a test cannot run."""
    return shutil.which(name) or untested(f"{name} is not installed")


@contextmanager
def needing_servers():
    try:
        yield
    except install.ServerUnavailableError as error:
        untested(str(error))


def from_conda_forge(name, package):
    with needing_servers():
        return install.from_conda_forge(name, package)


def dcmtk(name):
    """pynetdicom installs programs of the same names."""
    return Path(program("dcmdump")).with_name(name)
