import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecgscreen.rules.thyroid import in_ng_dl
from tests.support.facts import DAY, Patient, at, ecg, ft4, score, tsh
from tests.support.strategies import facts

SECOND = 1 / 3600


@pytest.mark.parametrize(
    ("results", "label", "severe"),
    [
        ([tsh(0.51)], "not_ht", False),
        ([tsh(0.51), ft4(3)], "not_ht", False),
        ([tsh(0.5), ft4(1.78)], "overt", False),
        ([tsh(0.5), ft4(1.77)], "subclinical", False),
        ([tsh(0.5), ft4(in_ng_dl(22.9), molar=True)], "overt", False),
        ([tsh(0.5), ft4(in_ng_dl(22.89), molar=True)], "subclinical", False),
        ([tsh(0.5)], "ht", False),
        ([tsh(0.45, reference_low=0.4)], "ht", False),
        ([tsh(0.05)], "ht", True),
        ([tsh(0)], "ht", True),
        ([tsh("<0.03")], "ht", True),
        ([tsh("<0.1")], "ht", None),
        ([tsh("<=0.5")], "ht", None),
        ([tsh(">100")], "not_ht", False),
        ([tsh(">0.5")], "not_ht", False),
        ([tsh(0.1), ft4(">7.7")], "overt", False),
        ([tsh(0.1), ft4("<1.78")], "subclinical", False),
        ([tsh(0.1), ft4("<2")], "ht", False),
        ([tsh(0.1, 70), ft4(3, 142)], "overt", False),
        ([tsh(0.1, 70), ft4(3, -3)], "ht", False),
        ([tsh(0.1, 30), ft4(3, 0), ft4(1, 31)], "subclinical", False),
    ],
)
def test_labels(results, label, severe):
    pair = Patient(ecg(), *results).pair
    assert (pair.label, pair.severe) == (label, severe)


@pytest.mark.parametrize(
    ("results", "paired"),
    [
        ([tsh(1, 72)], 1),
        ([tsh(1, -72)], 1),
        ([tsh(1, 72 + SECOND)], None),
        ([tsh(1, -72 - SECOND)], None),
        ([tsh(1, -10), tsh(2, 9)], 2),
        ([tsh(1, 10), tsh(2, -10)], 2),
        ([tsh(1, 5, reported_at=at(20 * DAY))], 1),
        ([tsh(1, -100, reported_at=at(0))], None),
        ([tsh("<1")], None),
        ([tsh(">=0.5")], None),
        ([tsh("<1", 1), tsh(2, 50)], 2),
        ([ft4(3)], None),
    ],
)
def test_nearest_tsh_by_collection(results, paired):
    pair = Patient(ecg(), *results).pair
    assert (pair and pair.tsh) == paired


def test_one_tsh_pairs_with_several_ecgs_whatever_they_scored():
    patient = Patient(ecg(0, score(0.1)), ecg(30, score(status="shadow")), tsh(2, 10))
    assert [pair.hours_apart for pair in patient.published.pairs.values()] == [10, 20]


def version(value, status, reported=None, **fields):
    return tsh(value, status=status, reported_at=reported and at(reported), **fields)


@pytest.mark.parametrize(
    ("one", "other", "stands"),
    [
        (version(1, "preliminary"), version(2, "final"), 2),
        (version(1, "preliminary", 5), version(2, "final"), 2),
        (version(1, "corrected", 5), version(2, "final", 6), 2),
        (version(1, "final", 5), version(2, "corrected", 5), 2),
        (version(1, "corrected", 5), version(None, "cancelled", 5), None),
        (version(None, "cancelled", 5), version(2, "final", 6), 2),
        (version(1, "final", 5), version(2, "final", 5), 1),
        (tsh(1, 1, result_id="a"), tsh(2, 99, result_id="a", status="corrected"), None),
        (tsh(1, 2, result_id="a"), version(None, "cancelled", result_id="b"), 1),
        (tsh(1, result_id="a"), ft4(1.2, result_id="a", status="corrected"), 1),
    ],
)
def test_versions_of_one_result(one, other, stands):
    for versions in ([one, other], [other, one]):
        pair = Patient(*versions, ecg()).pair
        assert (pair and pair.tsh) == stands


def test_a_pair_is_revised_and_undone_under_one_id():
    patient = Patient(ecg(0, score(0.1)), version(0.1, "preliminary", 2), version(2, "final", 3))
    patient.tell(version(None, "cancelled", 4))
    pairs = patient.sent[1:]
    assert [(p.revision, p.label, p.tsh) for p in pairs] == [
        (1, "ht", 0.1),
        (2, "not_ht", 2),
        (3, None, None),
    ]
    assert len({pair.pair_id for pair in pairs}) == 1


def test_the_policy_sets_the_numbers():
    assert Patient(ecg(), tsh(0.3, 30), pair_hours=24).pair is None
    assert Patient(ecg(), tsh(0.3), ht_tsh=0.2).pair.label == "not_ht"


@given(st.data())
def test_order_and_duplicates_never_change_the_final_pairs(data):
    given_facts = data.draw(st.lists(facts, min_size=1, max_size=12))
    repeats = data.draw(st.lists(st.sampled_from(given_facts), max_size=6))
    shuffled = data.draw(st.permutations(given_facts + repeats))

    def final_pairs(patient):
        pairs = patient.published.pairs.values()
        return {pair.id: pair.model_dump(exclude={"revision"}) for pair in pairs if pair.label}

    anchor = [ecg(), tsh(0.2, 60)]
    assert final_pairs(Patient(*anchor, *given_facts)) == final_pairs(Patient(*shuffled, *anchor))
