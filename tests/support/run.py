"""Runs the command as a user does."""

import io
import json
import shutil
from functools import partialmethod
from unittest.mock import patch

from click.testing import CliRunner
from tqdm import tqdm

from ecgscreen_cli.main import main
from ecgscreen_serving.bundle import DEMO_BUNDLES

KINDS = ("scores", "pairs", "alerts", "rejects")


def cli(*arguments, status=0, env=None):
    """What it printed, less the progress bars: whether one shows depends on the machine's speed."""
    words = list(map(str, arguments))
    with patch.object(tqdm, "__init__", partialmethod(tqdm.__init__, file=io.StringIO())):
        result = CliRunner().invoke(main, words, catch_exceptions=False, env=env)
    assert result.exit_code == status, result.output
    return result.output


def simulate(folder, ecgs, *options):
    cli("simulate", "--out", folder, "--ecgs", ecgs, "--timezone", "UTC", *options)
    return folder


def inputs_of(hospital):
    tables = ["--labs", hospital / "labs.csv", "--patients", hospital / "patients.csv"]
    return [hospital / "ecgs", *tables]


def screen(out, *arguments):
    cli("screen", "--timezone", "UTC", "--out", out, *arguments)
    return {
        kind: [json.loads(line) for line in (out / f"{kind}.jsonl").read_text().splitlines()]
        for kind in KINDS
    }


def demo_models(folder, **changes_by_model):
    """A copy of the demo bundles, with changes to their cards."""
    shutil.copytree(DEMO_BUNDLES, folder)
    for path in folder.glob("*/card.json"):
        card = json.loads(path.read_text())
        path.write_text(json.dumps(card | changes_by_model.get(card["model"], {})))
    return folder
