import json

import pytest
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from ecgscreen_serving.bundle import Bundle, bundle_named, bundles_to_run, list_bundles
from tests.support.own_model import add_own
from tests.support.run import cli, demo_models, screen

SOUND = {
    **{"evaluated_on": "test", "simulated": False, "held_out": True, "cases": 50, "controls": 500},
    **{"auc": 0.8, "auc_low": 0.7, "auc_high": 0.9, "threshold": 0, "ppv_population": "here"},
    **{"sensitivity": 0.3, "specificity": 0.96, "ppv": 0.4},
}


@pytest.fixture
def models(tmp_path):
    return demo_models(tmp_path / "models")


def live_ht(models):
    cards = [bundle.card for bundle in bundles_to_run(models, demo=True)]
    return [card.name for card in cards if (card.model, card.status) == ("ht", "live")]


def change(action, name, models, *options, **expected):
    return cli("models", action, name, "--models", models, "--by", "a tester", *options, **expected)


def test_an_own_model_goes_from_shadow_to_live_and_back(tmp_path, models, hospital):
    def alerting():
        events = screen(tmp_path / "out", hospital / "ecgs", "--models", models, "--demo")
        assert len({score["model_version"] for score in events["scores"]}) == 3
        return {
            f"ht-{alert['model_version']}" for alert in events["alerts"] if alert["model"] == "ht"
        }

    (old,), new = live_ht(models), add_own(tmp_path, models)
    assert alerting() == {old}
    change("promote", new, models, "--override", "a trial")
    assert alerting() == {new}
    assert "live by a tester (promote): a trial" in cli("models", "list", "--models", models)
    assert f"{old} is live again" in change("rollback", new, models)
    assert alerting() == {old}
    assert "is not live" in change("rollback", new, models, status=2)
    assert "never promoted" in change("rollback", old, models, status=2)


def test_rollbacks_go_further_back_and_never_forward(tmp_path):
    models = tmp_path / "models"
    names = [add_own(tmp_path, models, {"threshold": level}) for level in (0.1, 0.2, 0.3)]
    for name in names:
        change("promote", name, models, "--override", "a trial")
    for name in reversed(names):
        assert live_ht(models) == [name]
        output = change("rollback", name, models)
    assert (live_ht(models), "No model of its kind alerts" in output) == ([], True)


@pytest.mark.parametrize(
    ("changes", "objection"),
    [
        ({}, None),
        ({"simulated": True}, "simulated"),
        ({"held_out": False}, "tuned on"),
        ({"auc_low": 0.5}, "above chance"),
        ({"threshold": 0.1}, "another model or threshold"),
    ],
)
def test_promotion_needs_a_sound_evaluation_and_a_name(tmp_path, changes, objection):
    name = add_own(tmp_path, models := tmp_path / "models", {"demo": False})
    assert "no evaluation" in change("promote", name, models, "--override", " ", status=2)
    (models / name / "evaluation.json").write_text(
        json.dumps(SOUND | {"model_name": name} | changes)
    )
    assert "AUC 0.800" in change("promote", name, models, "--dry-run")
    if objection:
        assert objection in change("promote", name, models, status=2)
    else:
        assert "--by must name" in cli("models", "promote", name, "--models", models, status=2)
        change("promote", name, models)
        (record,) = list_bundles(models)[0].card.history
        assert (record.by, "AUC 0.800" in record.evaluation) == ("a tester", True)
    assert live_ht(models) == ([] if objection else [name])


def test_a_crash_between_the_two_cards_leaves_one_model_live(tmp_path, models, monkeypatch):
    (old,), new, save_card = live_ht(models), add_own(tmp_path, models), Bundle.save_card

    def crash_on_the_second(bundle):
        if bundle.card.status == "shadow":
            raise OSError("the disk is gone")
        save_card(bundle)

    with monkeypatch.context() as patch:
        patch.setattr(Bundle, "save_card", crash_on_the_second)
        change("promote", new, models, "--override", "a trial", status=2)
    assert live_ht(models) == [new]
    newer = add_own(tmp_path, models, {"threshold": 0.5})
    change("promote", newer, models, "--override", "a trial")
    assert live_ht(models) == [newer]
    assert bundle_named(list_bundles(models), old).card.status == "shadow"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"input": "signal"}, "must be `microvolts`"),
        ({"batch": 1}, "any batch"),
        ({"output": "risk"}, "an output `score`"),
        ({"last": "Exp"}, "from 0 to 1"),
        ({"scale": 0.4}, "millivolts"),
        ({"last": "NoSuchOperator"}, "OpenVINO can run"),
        ({"card": {"status": "live"}}, "status"),
        ({"card": {"threshold": 2}}, "threshold"),
    ],
)
def test_an_own_model_that_breaks_the_contract_is_refused(tmp_path, changes, cause):
    assert cause in add_own(tmp_path, tmp_path / "models", status=2, **changes)
    assert not list(tmp_path.glob("models/*"))


def test_triton_asks_an_own_model_for_its_score_alone(tmp_path, models):
    add_own(tmp_path, models)
    cli("models", "triton", "--models", models, "--demo", "--device", "gpu", "--out", tmp_path)
    config = text_format.Parse((tmp_path / "ht_own/config.pbtxt").read_text(), ModelConfig())
    assert (config.name, [output.name for output in config.output]) == ("ht_own", ["score"])
