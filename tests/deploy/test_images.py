"""As much of the images as can be run without a container engine."""

import os
import re
import shutil
import sys
import tomllib
from contextlib import closing

import pytest
from packaging.requirements import Requirement

from tests.deploy.machine import SYSTEM_PATH, Image, Machine
from tests.deploy.tools import ROOT, run

MOST_MIB = 900


def stages(name):
    """Each stage's instructions, as a word and the rest."""
    text = (ROOT / f"deploy/images/{name}.Dockerfile").read_text().replace("\\\n", "")
    parts = re.split(r"^FROM .*", text, flags=re.MULTILINE)[1:]
    return [re.findall(r"^([A-Z]+) (.*)", part, re.MULTILINE) for part in parts]


def copy_context(folder):
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    everything, *named, caches = (line for line in lines if not line.startswith("#"))
    assert (everything, caches) == ("*", "**/__pycache__")
    folder.mkdir()
    for name in (line.removeprefix("!") for line in named):
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / name, folder)


@pytest.mark.packaging
def test_the_build_steps_give_a_small_service_that_needs_no_root(tmp_path):
    build, final = stages("ecgscreen")
    source, installed = tmp_path / "src", tmp_path / "ecgscreen"
    assert build[0] == ("COPY", ". /src")
    copy_context(source)
    for word, step in build[1:]:
        assert word == "RUN"
        here = step.replace("/src", str(source)).replace("/opt/ecgscreen", str(installed))
        run("sh", "-c", here, env=os.environ | {"PATH": f"{sys.prefix}/bin:{SYSTEM_PATH}"})

    (packages,) = installed.glob("lib/python3*/site-packages")
    assert not (packages / "torch").exists()
    size_mib = sum(file.lstat().st_size for file in installed.rglob("*")) / 2**20
    print(f"Installed: {size_mib:.0f} MiB")
    assert size_mib < MOST_MIB

    user, _ = dict(final)["USER"].split(":")
    script = """
        test "$(id -u)" != 0
        cd /tmp
        python -c 'import s3fs, ecgscreen_stream.worker, faust._cython.streams'
        ecgscreen simulate --out week --ecgs 3
        ecgscreen screen week/ecgs --demo --out results
        ecgscreen archive key key
        ecgscreen archive files week/ecgs --labs week/labs.csv --key-file key
        ecgscreen models triton --demo --out repository
    """
    image = Image(installed, PATH=f"{installed}/bin:{SYSTEM_PATH}", ECGSCREEN_TIMEZONE="Asia/Tokyo")
    with closing(Machine(tmp_path)) as machine:
        mounts = {"/tmp": (scratch := machine.new_folder(), False)}
        command = ["sh", "-ec", script]
        log = machine.start(
            "image", image, machine.new_address(), command, {}, mounts, user
        ).finish()
    assert "ECGs scored  3" in log
    assert list(scratch.glob("archive/waveforms/*.parquet"))
    assert len(list(scratch.glob("repository/*/*/model.py"))) == 2


def test_triton_gets_an_openvino_that_the_engine_accepts():
    (instructions,) = stages("triton")
    (version,) = re.findall(r"openvino==(\S+)", dict(instructions)["RUN"])
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (needed,) = (r for r in map(Requirement, project["dependencies"]) if r.name == "openvino")
    assert version in needed.specifier
    assert dict(instructions)["USER"] == dict(stages("ecgscreen")[-1])["USER"]
