import copy
import csv
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import onnx
import pytest
import torch

import ecgscreen
from benchmarks.plain import made_plain
from ecgscreen_serving.bundle import DEMO_BUNDLES, list_bundles
from ecgscreen_serving.engine import Engine
from ecgscreen_training.demo import train_demo
from ecgscreen_training.loop import predict
from ecgscreen_training.networks.ht import HtNetwork
from ecgscreen_training.networks.pd import PdNetwork
from ecgscreen_training.weights import load_network, new_network
from tests.support.files import an_ecg
from tests.support.run import cli, screen

BATCH = np.stack([an_ecg(seed).microvolts for seed in range(3)])


def test_the_networks_have_the_published_sizes():
    assert sum(p.numel() for p in HtNetwork("published").parameters()) == pytest.approx(
        5.67e6, rel=0.003
    )
    # Keras counts batch norm's running statistics as parameters.
    weights = PdNetwork().state_dict()
    assert sum(w.numel() for name, w in weights.items() if "num_batches" not in name) == 161_458


def test_ht_averages_the_first_and_last_window():
    network = HtNetwork("tiny").eval()
    microvolts = torch.from_numpy(BATCH) / 100
    score, lead_scores, attention = network(microvolts)
    ends = [
        network.training_score(window) for window in (microvolts[..., :4096], microvolts[..., 904:])
    ]
    torch.testing.assert_close(score, sum(ends) / 2)
    torch.testing.assert_close(attention.sum(dim=1), torch.ones(3))
    assert lead_scores.shape == (3, 12)


@pytest.mark.parametrize("size", ["tiny", "compact"])
def test_a_lead_is_scored_from_that_lead_alone(size):
    network, microvolts = HtNetwork(size).eval(), torch.from_numpy(BATCH) / 100
    changed = microvolts.clone()
    changed[1, 4] *= 50
    moved = (network(changed)[1] - network(microvolts)[1]).abs() > 1e-6
    assert moved.nonzero().tolist() == [[1, 4]]


def test_compact_sees_the_whole_ten_seconds():
    microvolts = (torch.from_numpy(BATCH) / 100).requires_grad_()
    HtNetwork("compact").eval()(microvolts)[0].sum().backward()
    assert (microvolts.grad.abs().sum(dim=(0, 1)) > 0).all()


@pytest.mark.parametrize("bundle", list_bundles(DEMO_BUNDLES), ids=lambda each: each.card.model)
def test_stored_weights_give_the_scores_of_the_graph_stored_with_them(bundle):
    in_torch = predict(load_network(bundle), BATCH)
    np.testing.assert_allclose(in_torch, Engine(bundle.folder).score(BATCH), atol=1e-5)


def test_an_exported_bundle_scores_as_torch_did(tmp_path):
    bundle = train_demo("ht", tmp_path, ecgs=32, epochs=1)
    network = load_network(bundle)
    served = Engine(bundle.folder).score(BATCH)
    np.testing.assert_allclose(served, predict(network, BATCH), atol=1e-5)
    assert (bundle.card.demo, bundle.card.reduced_precision) == (True, "checked")
    assert bundle.engine().form == "float32"
    assert "that takes 200 held-out ECGs, not 8" in " ".join(bundle.card.lines())
    graph = onnx.load(bundle.folder / "model.onnx").graph
    assert [node.op_type for node in graph.node].count("BatchNormalization") == 1
    assert b".py" not in (bundle.folder / "model.onnx").read_bytes()[:20_000]


def test_init_writes_a_live_demo_bundle_that_says_it_is_unchecked(tmp_path, hospital):
    assert "unchecked" in cli("models", "init", "ht", "--size=compact", "--models", tmp_path / "m")
    events = screen(tmp_path / "out", hospital / "ecgs", "--demo", "--models", tmp_path / "m")
    assert {score["positive"] for score in events["scores"]} == {True, False}
    assert {alert["test"] for alert in events["alerts"]} == {True}


@pytest.fixture(scope="module")
def imported(shared, tmp_path_factory):
    models = tmp_path_factory.mktemp("imported")
    cli("models", "import", "pd", shared / "models/pd/authors-weights.h5", "--models", models)
    (bundle,) = list_bundles(models)
    return bundle


def test_imported_pd_gives_the_authors_scores(shared, imported):
    with (shared / "models/pd/reference-scores.csv").open() as file:
        reference = list(csv.DictReader(file))
    engine = imported.engine()
    ecgs = (ecgscreen.read(shared / "data" / row["record"]) for row in reference)
    scores = [engine.run(ecg.microvolts[None])["score"][0, 0] for ecg in ecgs]
    np.testing.assert_allclose(scores, [float(row["score"]) for row in reference], atol=1e-4)
    card = imported.card
    assert (len(scores), card.status, card.threshold, card.demo) == (999, "shadow", 0.139, False)


def test_fetch_gives_the_imported_bundle_and_checks_what_it_got(shared, imported, tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=shared / "models/pd")
    with HTTPServer(("127.0.0.1", 0), handler) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        fetch = ["models", "fetch", "pd", "--models", tmp_path, "--url"]
        url = f"http://127.0.0.1:{mirror.server_port}"
        assert "checksum" in cli(*fetch, f"{url}/LICENSE", status=2)
        assert "models import pd FILE" in cli(*fetch, f"{url}/absent", status=2)
        cli(*fetch, f"{url}/authors-weights.h5")
        mirror.shutdown()
    assert [bundle.card for bundle in list_bundles(tmp_path)] == [imported.card]


@pytest.mark.parametrize(
    ("model", "size"), [("ht", "tiny"), ("ht", "compact"), ("pd", "published")]
)
def test_channels_last_gives_what_one_dimensional_layers_give(model, size):
    network, microvolts = new_network(model, size), torch.from_numpy(BATCH)
    for dropout in (each for each in network.modules() if isinstance(each, torch.nn.Dropout)):
        dropout.p = 0
    plain = made_plain(copy.deepcopy(network))
    for training in (True, False):
        ours, theirs = (each.train(training)(microvolts) for each in (network, plain))
        torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
