import subprocess
import sys

import pytest

from ecgscreen.archive.store import Archive
from ecgscreen_stream import topics
from tests.support.run import cli, inputs_of, simulate
from tests.support.service import eventually
from tests.support.study import keyed

pytestmark = pytest.mark.servers
COLUMNS = {
    "waveforms": ["ecg_id"],
    "ecgs": ["row_id", "site", "care_setting"],
    "results": ["row_id"],
    "pairs": ["ecg_id", "label"],
}


def contents(url):
    archive = Archive(str(url))
    return {
        table: sorted(map(str, archive.read(table, ["patient_key", *columns]).to_pylist()))
        for table, columns in COLUMNS.items()
    }


def test_the_stream_gives_the_archive_that_the_files_give(service, tmp_path):
    where = ["--site", "East", "--care-setting", "ED"]
    follow = ["archive", "stream", *service.kafka, "--timezone", "UTC", *keyed(tmp_path)]

    def publish(name, seed):
        hospital = simulate(tmp_path / name, 25, "--seed", seed)
        service.publish(*inputs_of(hospital), *where)
        files = ["archive", "files", *inputs_of(hospital), *where, "--timezone", "UTC"]
        cli(*files, *keyed(tmp_path, tmp_path / "from-files"))

    def same():
        assert (tmp_path / "archive/stream").exists()
        assert contents(tmp_path / "archive") == contents(tmp_path / "from-files")

    service.start_worker("--role", "decide")
    publish("first", 0)
    service.produce(topics.RECORDINGS, b"not an ECG")
    command = list(
        map(
            str, [sys.executable, "-m", "ecgscreen_cli", *follow, "--every", 0.01, "--http-port", 0]
        )
    )
    for stop in ("kill", "terminate"):
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as archiver:
            try:
                if stop == "terminate":
                    publish("second", 1)
                eventually(same)
            finally:
                getattr(archiver, stop)()
    assert archiver.returncode == 0
    assert len(contents(tmp_path / "archive")["pairs"]) > 15
    assert "already held" not in cli(*follow)

    # As if the topics had been made again: the stored places name other records.
    (places,) = (tmp_path / "archive/stream").glob("*.json")
    places.write_text(places.read_text().replace('"fingerprint":"', '"fingerprint":"x'))
    assert "ECGs already held" in cli(*follow)
    same()
