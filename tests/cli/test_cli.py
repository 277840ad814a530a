import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ecgscreen.events.schemas import schema_files
from ecgscreen.formats.dicom_writer import to_dicom
from tests.support import files
from tests.support.files import an_ecg
from tests.support.run import cli

ROOT = Path(__file__).parents[2]


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def imported_by(*arguments):
    log = run(sys.executable, "-X", "importtime", "-m", "ecgscreen_cli", *arguments).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


@pytest.mark.parametrize(
    "command",
    [[], ["screen"], ["worker"], ["models", "init"], ["archive", "files"], ["cohort", "pd"]],
)
def test_help_imports_nothing_heavy(command):
    assert {"click", "numpy", "pydantic"} & imported_by(*command, "--help") == {"click"}


def test_screen_imports_neither_faust_nor_torch(hospital, tmp_path):
    modules = imported_by("screen", hospital / "ecgs/000000.dcm", "--demo", "--out", tmp_path)
    assert {"openvino", "faust", "torch", "pandas"} & modules == {"openvino"}


def test_inspect_shows_our_measurements_beside_the_carts(tmp_path):
    ours = "<RestingECGMeasurements><PRInterval>163</PRInterval><QTInterval>29999</QTInterval>"
    waveform = files.muse_waveform("Rhythm", files.counts_of(an_ecg()))
    (file := tmp_path / "ecg").write_bytes(files.muse(f"{ours}</RestingECGMeasurements>", waveform))
    shown = json.loads(cli("inspect", file, "--json"))
    assert abs(shown["measurements"]["pr_ms"] - files.HEART.pr_ms) < 10
    assert {k: v for k, v in shown["cart_measurements"].items() if v is not None} == {"pr_ms": 163}
    assert len(shown["parameters"]) == 438
    text = cli("inspect", file, "--plot-beat", tmp_path / "beat.png")
    assert re.search(r"^pr_ms +15\d +163$", text, re.M)
    assert re.search(r"^qt_ms +39\d +-$", text, re.M)
    assert (tmp_path / "beat.png").read_bytes().startswith(b"\x89PNG")


def test_inspect(tmp_path):
    ecg = an_ecg(patient_id="4\x1b[2J2")
    ecg.microvolts[8] = 0
    (tmp_path / "ecg").write_bytes(to_dicom(ecg))
    shown = json.loads(cli("inspect", tmp_path / "ecg", "--json"))
    assert (shown["format"], shown["samples"], shown["quality"]) == ("dicom", 5000, "flat_lead")
    assert "Lead V3 is flat." in cli("inspect", tmp_path / "ecg")
    assert "cannot be read" in cli("inspect", tmp_path / "absent", status=2)


def test_a_worker_needs_the_sites_zone():
    assert "--timezone" in cli("worker", "--demo", status=2)


def test_simulate_overwrites_nothing(hospital):
    said = cli("simulate", "--out", hospital, status=2)
    assert re.fullmatch("Error: .* already holds .*", said.splitlines()[-1])


def test_the_documented_schemas_are_current():
    written = {path.name: json.loads(path.read_text()) for path in ROOT.glob("docs/schemas/*.json")}
    assert written == {name: json.loads(text) for name, text in schema_files().items()}, (
        "make schemas"
    )


@pytest.mark.packaging
def test_installs_outside_the_checkout(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip, ecgscreen = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/ecgscreen"
    (wheel,) = tmp_path.glob("*.whl")
    sources = [wheel, f"git+{ROOT.as_uri()}"] if (ROOT / ".git").exists() else [wheel]
    for number, source in enumerate(sources):
        run(pip, "uninstall", "--yes", "ecgscreen")
        run(pip, "install", "--no-compile", source)
        work = tmp_path / str(number)
        run(ecgscreen, "simulate", "--out", work, "--ecgs", 3)
        summary = run(ecgscreen, "screen", "ecgs", "--demo", "--out", "out", cwd=work).stdout
        assert "ECGs scored  3" in summary
        run(ecgscreen, "models", "triton", "--demo", "--out", "triton", cwd=work)
        assert len([*work.glob("triton/*/config.pbtxt"), *work.glob("triton/*/*/model.py")]) == 4
        assert list(tmp_path.glob("venv/lib/*/site-packages/*/packaged/deploy/local/pom.xml"))
    assert not list(tmp_path.glob("venv/lib/*/site-packages/torch"))
