"""A fast form is served only if it decides as float32 does."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ecgscreen import EcgScreenError
from ecgscreen_serving import engine
from ecgscreen_serving.bundle import bundles_to_run, open_bundle, write_bundle
from ecgscreen_serving.card import Description
from ecgscreen_serving.engine import Engine
from ecgscreen_serving.triton_client import TritonScorer, TritonServer
from ecgscreen_stream.stack.servers import Ports, Stack
from ecgscreen_training import export
from ecgscreen_training.demo import simulated_examples
from ecgscreen_training.speed import forms, int8
from ecgscreen_training.speed.forms import Trial, fast_forms
from ecgscreen_training.speed.rounding import round_weights
from ecgscreen_training.weights import load_network
from tests.support.programs import needing_servers
from tests.support.run import screen
from tests.support.service import free_ports

DEMO, _ = bundles_to_run(None, demo=True)


@pytest.fixture(scope="module")
def trial():
    ecgs = simulated_examples("ht", 264, seed=77)[0].astype(np.float32)
    return Trial(ecgs[:64], ecgs[64:], Engine(DEMO.folder).score(ecgs[64:]))


def remade(models, trial, **changes):
    description = Description(**dict(DEMO.card) | changes)

    def fill(folder):
        shutil.copy(DEMO.folder / "model.onnx", folder)
        return fast_forms(folder, description, trial)

    return write_bundle(models, description, fill)


@pytest.fixture(scope="module")
def fast(tmp_path_factory, trial):
    return remade(tmp_path_factory.mktemp("fast"), trial)


def test_the_card_tells_what_the_served_form_does_to_the_scores(fast, trial):
    served, check = fast.engine(), fast.card.form_checks[0]
    scores, exact = served.score(trial.held_out), Engine(fast.folder).score(trial.held_out)
    assert (served.form, check.form, check.used, check.ecgs) == ("int8", "int8", True, 200)
    assert 0 < np.abs(scores - exact).max() == check.max_score_change < 0.005
    assert check.max_score_change < 0.0025 or check.share == 0.55
    changed = (scores >= fast.card.threshold) != (exact >= fast.card.threshold)
    assert changed.sum() == check.changed_decisions <= 1
    assert "On a CPU it runs in int8" in " ".join(fast.card.lines())
    assert fast.card.triton_version != DEMO.card.triton_version
    assert fast.card.version != DEMO.card.version


def test_the_check_ecgs_reach_from_the_lowest_score_to_the_highest(fast, trial):
    kept = np.load(fast.folder / "check.npz")["score"]
    assert [kept[0], kept[-1]] == pytest.approx([trial.scores.min(), trial.scores.max()])


@pytest.mark.parametrize(("extreme", "error"), [(np.argmin, -0.002), (np.argmax, 0.002)])
def test_an_export_that_is_wrong_for_only_the_extreme_scores_is_refused(
    trial, tmp_path, monkeypatch, extreme, error
):
    monkeypatch.setattr(
        export, "_write_onnx", lambda _, file: shutil.copy(DEMO.folder / "model.onnx", file)
    )
    scores = trial.scores.copy()
    scores[extreme(scores)] += error
    with pytest.raises(EcgScreenError, match=r"differ from torch's by 0\.002"):
        export.export_bundle(load_network(DEMO), DEMO.card, tmp_path, replace(trial, scores=scores))
    assert not list(tmp_path.iterdir())


def test_another_runtime_reads_the_int8_file_alike(fast, trial):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(fast.folder / "int8.onnx", options)
    for name, values in fast.engine().run(trial.held_out[:8]).items():
        (theirs,) = session.run([name], {"microvolts": trial.held_out[:8]})
        np.testing.assert_allclose(values, theirs, atol=0.005)


def test_screen_gives_the_fast_forms_scores(fast, hospital, tmp_path):
    files = sorted(hospital.rglob("*.dcm"))[:8]
    quick, exact = (
        [score["score"] for score in screen(tmp_path / name, *files, "--demo", *models)["scores"]]
        for name, models in (("a", ["--models", fast.folder]), ("b", ["--models", DEMO.folder]))
    )
    assert quick != exact
    assert quick == pytest.approx(exact, abs=0.01)


def test_a_form_that_moves_scores_gives_way_to_the_next(tmp_path, trial, monkeypatch):
    monkeypatch.setattr(int8, "HEADROOM", 100)
    monkeypatch.setitem(engine.FORMS, "bfloat16", engine.FORMS["float32"])
    bundle = remade(tmp_path, trial)
    failed, passed = bundle.card.form_checks
    assert (failed.used, failed.max_score_change >= 0.005, passed.used) == (False, True, True)
    assert failed.share == forms.INT8_SHARES[-1]
    assert not (bundle.folder / "int8.onnx").exists()
    assert bundle.engine().form == "bfloat16"
    assert "of the work: failed" in " ".join(bundle.card.lines())


@pytest.mark.parametrize(("copies", "used"), [(1, True), (2, False)])
def test_one_decision_in_200_may_change(fast, trial, tmp_path, monkeypatch, copies, used):
    monkeypatch.setattr(forms, "INT8_SHARES", (fast.card.form_checks[0].share,))
    scores = np.stack([e.score(trial.held_out) for e in (fast.engine(), Engine(fast.folder))])
    moved = np.ptp(scores, axis=0).argmax()
    others = np.abs(scores[0] - scores[0, moved]).argmax()
    rows = [moved] * copies + [others] * (200 - copies)
    crowded = Trial(trial.calibration, trial.held_out[rows], trial.scores[rows])
    check = remade(tmp_path, crowded, threshold=float(scores[:, moved].mean())).card.form_checks[0]
    assert (check.used, check.changed_decisions) == (used, copies)
    assert check.max_score_change < 0.005


def test_each_machine_checks_the_form_again(fast, tmp_path, monkeypatch):
    monkeypatch.setitem(engine.FORMS, "bfloat16", engine.FORMS["int8"]._replace(capability="none"))
    folder = shutil.copytree(fast.folder, tmp_path / "ht")
    check = dict(np.load(folder / "check.npz"))
    np.savez(folder / "check.npz", **check | {"score": check["score"] + 0.01})
    assert open_bundle(folder).engine().form == "float32"
    monkeypatch.setitem(engine.FORMS, "int8", engine.FORMS["bfloat16"])
    assert fast.engine().form == "float32"


def test_a_cpu_with_only_sse_gets_the_right_scores(fast, trial, tmp_path):
    np.save(tmp_path / "ecgs.npy", trial.held_out[:40])
    program = (
        "import sys, numpy, pathlib; from ecgscreen_serving.bundle import open_bundle; "
        "print(open_bundle(pathlib.Path(sys.argv[1])).engine().score(numpy.load(sys.argv[2])).tolist())"
    )
    command = [sys.executable, "-c", program, fast.folder, tmp_path / "ecgs.npy"]
    printed = subprocess.check_output(command, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "SSE41"})
    exact = Engine(fast.folder).score(trial.held_out[:40])
    np.testing.assert_allclose(json.loads(printed), exact, atol=0.005)


def test_an_altered_int8_file_is_refused(fast, tmp_path):
    folder = shutil.copytree(fast.folder, tmp_path / "ht")
    shutil.copy(folder / "model.onnx", folder / "int8.onnx")
    with pytest.raises(EcgScreenError, match=r"int8\.onnx does not match the checksum"):
        open_bundle(folder)


@pytest.mark.servers
def test_triton_serves_each_bundle_of_the_same_weights_in_its_own_form(fast, trial, tmp_path):
    stack, batch = Stack(tmp_path, Ports(*free_ports(4))), trial.held_out[:5]

    async def ask():
        scorer = TritonScorer(
            TritonServer(f"127.0.0.1:{stack.ports.triton}"), [fast.card, DEMO.card]
        )
        try:
            return await scorer.score(batch)
        finally:
            await scorer.close()

    try:
        with needing_servers():
            stack.start_triton([fast, DEMO])
        stack.triton.wait_until_listening()
        answers = asyncio.run(ask())
    finally:
        stack.down()
    for bundle in (fast, DEMO):
        np.testing.assert_array_equal(answers[bundle.card], bundle.engine().score(batch))
    assert (answers[fast.card] != answers[DEMO.card]).any()


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(24, 64))
def test_rounding_keeps_seven_bits_and_beats_the_nearest_integers(seed, width):
    rng = np.random.default_rng(seed)
    weights = rng.normal(size=(16, width))
    weights[0] = 0
    inputs = rng.normal(size=(500, 4)) @ rng.normal(size=(4, width))
    inputs[:, 1] = 0
    rounded, steps = round_weights(weights, np.cov(inputs.T))
    nearest = np.rint(weights / steps[:, None])
    ours, plain = (((weights - w * steps[:, None]) @ inputs.T).var() for w in (rounded, nearest))
    assert ours < plain / 2
    assert np.abs(rounded).max() <= 63
    assert not rounded[0].any()
