"""Other people's tools, which some tests need."""

import os
import shutil
import warnings
from pathlib import Path

import pytest


def program(name):
    """Where a tool of someone else's is, without which a test cannot run."""
    if found := shutil.which(name):
        return found
    assert os.environ.get("CI", "").lower() not in ("1", "true"), f"{name} is not installed"
    warnings.warn(f"NOT TESTED: {name} is not installed", stacklevel=1)
    return pytest.skip(f"{name} is not installed")


def dcmtk(name):
    """pynetdicom installs programs of the same names."""
    return Path(program("dcmdump")).with_name(name)
