"""A mortality model is scored wherever the networks are, and costs them nothing."""

import asyncio
import shutil
from datetime import UTC
from pathlib import Path

import grpc
import numpy as np
import onnxruntime
import pytest
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from ecgscreen import measure, read
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.records.recording import Envelope, prepare
from ecgscreen.records.site import Site
from ecgscreen_serving import scoring, triton_client
from ecgscreen_serving.bundle import bundles_to_run, list_bundles
from ecgscreen_serving.engine import Engine
from ecgscreen_serving.triton_client import TritonScorer, TritonServer
from ecgscreen_serving.triton_link import Link
from tests.support.files import an_ecg
from tests.support.run import cli, demo_models, screen

(MORTALITY,) = list_bundles(Path(__file__).parents[1] / "training/stored_v1/mortality/bundle")
HT = bundles_to_run(None, demo=True)[0].card
LIVE = MORTALITY.card.model_copy(update={"status": "live", "threshold": 0})


@pytest.fixture
def models(tmp_path):
    folder = demo_models(tmp_path / "models", ht={"threshold": 0})
    shutil.copytree(MORTALITY.folder, folder / LIVE.name)
    (folder / LIVE.name / "card.json").write_text(LIVE.model_dump_json())
    return folder


@pytest.fixture
def screened(tmp_path, models):
    (tmp_path / "ecg").write_bytes(to_dicom(an_ecg(patient_id="7", age_years=60)))
    options = ["--demo", "--models", models, "--acquired-at", "2026-03-01 10:00"]
    return lambda: screen(tmp_path / "out", tmp_path / "ecg", *options)


def test_screen_scores_it_and_never_alerts(tmp_path, screened):
    events = screened()
    (score,) = (each for each in events["scores"] if each["model"] == "mortality")
    expected = Engine(MORTALITY.folder).run(measure(read(tmp_path / "ecg")).as_row()[None])
    assert score["score"] == pytest.approx(expected["score"][0, 0], abs=1e-6)
    assert (score["positive"], score["no_alert_reason"]) == (True, "never_alerts")
    assert [alert["model"] for alert in events["alerts"]] == ["ht"]


@pytest.mark.parametrize("fault", ["measurement", "bundle"])
def test_its_failure_costs_no_other_score(models, screened, monkeypatch, fault):
    if fault == "bundle":
        (models / LIVE.name / "model.onnx").write_bytes(b"")
    else:
        monkeypatch.setattr(scoring, "measure_normalised", lambda _: 1 / 0)
    events = screened()
    assert ([each["model"] for each in events["scores"]], events["rejects"]) == (["ht", "pd"], [])


def test_alone_it_rejects_what_it_cannot_score():
    recording = prepare(to_dicom(an_ecg()), Envelope("test"), Site(UTC))
    (reject,) = scoring.with_scores([recording], {LIVE: [np.nan]})
    assert reject.reason == "unscorable"


@pytest.mark.parametrize("status", ["live", "shadow"])
@pytest.mark.parametrize("fault", ["hangs", "NOT_FOUND", "INTERNAL"])
def test_triton_never_waits_long_for_it(monkeypatch, status, fault):
    """From a scripted server, as the real one cannot be made to hang for one model."""
    monkeypatch.setattr(triton_client, "MORTALITY_TIMEOUT_S", 0.05)
    ht, asked = HT.model_copy(update={"status": status}), []

    async def scores(card, _):
        asked.append(card.model)
        if card.is_mortality:
            await asyncio.sleep(30 if fault == "hangs" else 0)
            raise grpc.aio.AioRpcError(grpc.StatusCode[fault], None, None, "refused")
        return np.float32([[0.5]])

    async def is_ready(card):
        return not card.is_mortality

    async def run():
        scorer = TritonScorer(TritonServer("127.0.0.1:1"), [ht, LIVE])
        await scorer.check_ready()
        return [await scorer.score(an_ecg().microvolts[None]) for _ in range(3)]

    for scripted in (scores, is_ready):
        monkeypatch.setattr(Link, scripted.__name__, staticmethod(scripted))
    assert asyncio.run(run()) == [{ht: 0.5, LIVE: None}] * 3
    assert (asked.count("mortality") == 1) == (fault == "hangs")


@pytest.mark.parametrize("device", ["cpu", "gpu", "tensorrt"])
def test_its_triton_configuration_fits(tmp_path, models, device):
    cli("models", "triton", "--models", models, "--device", device, "--out", tmp_path)
    config = text_format.Parse((tmp_path / "mortality/config.pbtxt").read_text(), ModelConfig())
    session = onnxruntime.InferenceSession(tmp_path / f"mortality/{LIVE.triton_version}/model.onnx")
    assert [(each.name, each.dims) for each in [*config.input, *config.output]] == [
        (each.name, each.shape[1:]) for each in session.get_inputs() + session.get_outputs()
    ]
    assert config.max_batch_size >= scoring.BATCH_SIZE
