"""The archive on a real S3 server: MinIO, from conda-forge."""

import shutil

import fsspec
import pytest

from ecgscreen.archive.store import Archive
from ecgscreen_stream.stack import install
from ecgscreen_stream.stack.process import Daemon
from tests.support.programs import program
from tests.support.run import cli, inputs_of
from tests.support.service import eventually, free_ports
from tests.support.study import keyed

pytestmark = pytest.mark.servers


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    if not shutil.which("minio"):
        program("micromamba")
    port, console = free_ports(2)
    (tmp_path / "minio").mkdir()
    server = Daemon("minio", port, tmp_path / "minio")
    addresses = [f"--address=127.0.0.1:{port}", f"--console-address=127.0.0.1:{console}"]
    server.start(
        [install.from_conda_forge("minio", "minio-server"), "server", "data", *addresses],
        {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": "test-secret", "MINIO_UPDATE": "off"},
    )
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tester")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    def made():
        try:
            fsspec.filesystem("s3").mkdir("ecg")
        except OSError:
            return False
        return True

    try:
        server.wait_until_listening()
        eventually(made, 30)
        yield "s3://ecg"
    finally:
        server.stop(abruptly=True)


def test_s3_does_what_a_folder_does(bucket, tmp_path, hospital):
    def outcomes(url):
        options = keyed(tmp_path, url)
        add = ["archive", "files", *inputs_of(hospital), *options, "--timezone", "UTC"]
        cli(*add)
        cli("archive", "erase", "10000000", *options)
        cli(*add)
        cli("cohort", "ht", *options, "--out", tmp_path / "cohort")
        archive = Archive(url)
        ids = archive.read("waveforms", ["patient_key", "ecg_id"])["ecg_id"].to_pylist()
        samples = [(id, each.tobytes()) for id, each in archive.waveforms(ids[::9])]
        status = cli("archive", "status", "--archive", url)
        return status, (tmp_path / "cohort/cohort.parquet").read_bytes(), ids, samples

    on_s3 = outcomes(f"{bucket}/site")
    assert on_s3 == outcomes(str(tmp_path / "archive"))
    assert "1  patients erased" in on_s3[0]
    assert len(on_s3[2]) == len(set(on_s3[2])) > 100
    refusal = cli("archive", "files", hospital / "ecgs", *keyed(tmp_path, "s3://absent"), status=2)
    assert "bucket does not exist" in refusal
