import json
import shutil
from datetime import UTC

import numpy as np
import onnxruntime
import pytest
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from ecgscreen import EcgScreenError
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.records.recording import Envelope, prepare
from ecgscreen.records.site import Site
from ecgscreen_serving import engine
from ecgscreen_serving.bundle import Bundle, bundles_to_run
from ecgscreen_serving.engine import Engine
from ecgscreen_serving.scoring import BATCH_SIZE, with_scores
from tests.support.files import an_ecg
from tests.support.run import cli, demo_models

HT, PD = bundles_to_run(None, demo=True)
BATCH = np.stack([an_ecg(seed).microvolts for seed in range(5)])


@pytest.mark.parametrize("bundle", [HT, PD], ids=["ht", "pd"])
def test_the_engine_agrees_with_onnx_runtime_in_any_batch(bundle):
    session = onnxruntime.InferenceSession(bundle.folder / "model.onnx")
    outputs = Engine(bundle.folder).run(BATCH)
    for name, values in outputs.items():
        np.testing.assert_allclose(values, session.run([name], {"microvolts": BATCH})[0], atol=1e-5)
    alone = Engine(bundle.folder, one_at_a_time=True).run(BATCH[3:4])
    np.testing.assert_allclose(alone["score"][0], outputs["score"][3], atol=1e-6)


@pytest.fixture
def pretend_bfloat16(monkeypatch):
    """Float32 stands in for bfloat16, so that the choice is tested on any CPU."""
    monkeypatch.setitem(engine.FORMS, "bfloat16", engine.FORMS["float32"])


@pytest.mark.parametrize(
    ("rule", "moved", "rows", "used"),
    [
        ("checked", 0.004, range(32), "bfloat16"),
        ("checked", 0.006, range(32), "float32"),
        ("checked", np.nan, range(32), "float32"),
        ("checked", 0, [15, 16, 17], "float32"),
        ("unchecked", 0.5, range(32), "bfloat16"),
        ("never", 0, range(32), "float32"),
    ],
)
def test_a_card_without_form_checks_goes_by_its_check_ecgs(
    pretend_bfloat16, tmp_path, rule, moved, rows, used
):
    folder = shutil.copytree(HT.folder, tmp_path / "ht")
    check = {name: values[list(rows)] for name, values in np.load(folder / "check.npz").items()}
    check["score"][1] += moved
    np.savez(folder / "check.npz", **check)
    card = HT.card.model_copy(update={"reduced_precision": rule, "form_checks": ()})
    assert Bundle(folder, card).engine().form == used


def test_the_form_chosen_on_this_cpu_keeps_the_check_scores():
    check = np.load(HT.folder / "check.npz")
    scores = HT.engine().score(check["microvolts"].astype(np.float32))
    assert scores.std() >= 0.05
    np.testing.assert_allclose(scores, check["score"], atol=0.005)


def test_a_card_without_form_checks_keeps_its_version_in_triton():
    card = HT.card.model_copy(update={"sha256": "0b39ca58" * 8, "form_checks": ()})
    assert card.triton_version == str(0x0B39CA580B39 + 1)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ht": {"sha256": "0" * 64}}, "checksum"),
        ({"ht": {"format_version": 2}}, "format_version"),
        ({"ht": {"threshold": 2}}, "threshold"),
        ({"ht": {"demo": False, "reduced_precision": "unchecked"}}, "only a demo"),
        ({"pd": {"reduced_precision": "checked"}}, "float32"),
        ({"ht": {"form_checks": [{"form": "int8", "used": True, "unchecked": "-"}]}}, "its check"),
        ({"ht": {"form_checks": [{"form": "int8", "sha256": "0" * 64}]}}, "int8.onnx"),
        ({"pd": {"model": "ht"}}, "only one may be live"),
    ],
)
def test_a_bad_bundle_is_refused(tmp_path, changes, cause):
    with pytest.raises(EcgScreenError, match=cause):
        bundles_to_run(demo_models(tmp_path / "models", **changes), demo=True)


def test_demo_bundles_run_only_under_demo(tmp_path):
    mixed = demo_models(tmp_path / "models", pd={"demo": False})
    assert [bundle.card.model for bundle in bundles_to_run(mixed, demo=False)] == ["pd"]
    assert "live, demo" in cli("models", "list", "--models", mixed)


def test_a_failed_score_is_a_reject_and_costs_no_other_score():
    recording = prepare(to_dicom(an_ecg()), Envelope("test"), Site(UTC))
    fact, reject = with_scores([recording], {HT.card: [0.25], PD.card: [np.nan]})
    assert [(score.model, score.score) for score in fact.scores] == [("ht", 0.25)]
    assert reject.reason == "unscorable"


@pytest.mark.parametrize(
    ("device", "backend"), [("cpu", "python"), ("gpu", "onnxruntime"), ("tensorrt", "onnxruntime")]
)
def test_triton_configurations_parse_and_fit_the_networks(tmp_path, device, backend):
    cli("models", "triton", "--demo", "--device", device, "--out", tmp_path)
    for model in ("ht", "pd"):
        config = text_format.Parse((tmp_path / model / "config.pbtxt").read_text(), ModelConfig())
        (version,) = (tmp_path / model).glob("[0-9]*")
        session = onnxruntime.InferenceSession(version / "model.onnx")
        assert [(each.name, each.dims) for each in [*config.input, *config.output]] == [
            (each.name, each.shape[1:]) for each in session.get_inputs() + session.get_outputs()
        ]
        assert (config.name, config.backend) == (model, backend)
        assert config.max_batch_size >= BATCH_SIZE
        assert config.dynamic_batching.default_queue_policy.max_queue_size > 0
        assert json.loads((version / "card.json").read_text())["model"] == model
