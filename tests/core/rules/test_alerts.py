from datetime import date

import pytest

from ecgscreen.events.outputs import Alert
from tests.support.facts import DAY, Patient, at, ecg, ft4, score, tsh, update

PD = score(model="pd")
BORN, OTHER = date(1960, 1, 1), date(1961, 1, 1)


def history(patient):
    return [(event.revision, event.state) for event in patient.sent if isinstance(event, Alert)]


class TestStates:
    def test_opens_at_the_threshold_and_asks_for_a_tsh(self):
        assert "order a TSH" in Patient(ecg(0, score(0.5))).alert.text
        assert Patient(ecg(0, score(0.499))).reasons == ["below_threshold"]

    def test_one_id_for_life(self):
        patient = Patient(ecg()).wait_until(at(95.99))
        assert history(patient) == [(1, "open")]
        assert "order a TSH" in patient.wait_until(at(96)).alert.text
        patient.tell(tsh(0.1), tsh(2, status="corrected"), update(withdrawn_ecg_ids=["ecg at 0"]))
        states = ["open", "unanswered", "confirmed", "refuted", "retracted"]
        assert history(patient) == list(enumerate(states, 1))
        assert patient.alert.retracted_because == "withdrawn"
        assert patient.pair.label is None

    def test_a_tsh_on_file_sets_the_first_revision(self):
        assert history(Patient(tsh(0.1, -5), ecg())) == [(1, "confirmed")]

    def test_a_cancelled_answer_opens_it_again(self):
        assert Patient(ecg(), tsh(2), tsh(None, status="cancelled")).alert.state == "open"

    def test_never_unanswered_while_the_time_is_unknown(self):
        assert Patient(ecg(-500 * DAY), now=None).alert.state == "open"

    def test_a_clock_that_runs_ahead_does_not_put_off_the_deadline(self):
        assert Patient(ecg(900 * DAY, arrived_at=at(0)), now=at(96)).alert.state == "unanswered"

    def test_deciding_again_sends_nothing(self):
        patient = Patient(ecg(), tsh(0.1))
        sent = len(patient.sent)
        assert len(patient.tell(ecg(), tsh(0.1)).wait_until(at(200)).sent) == sent

    def test_pd_is_only_open_or_retracted(self):
        patient = Patient(ecg(0, PD), tsh(0.1), now=at(20 * DAY))
        assert (patient.alert.state, patient.alert.tsh) == ("open", None)
        assert patient.tell(update(withdrawn_ecg_ids=["ecg at 0"])).alert.state == "retracted"

    def test_mortality_never_alerts(self):
        assert Patient(ecg(0, score(model="mortality"))).reasons == ["never_alerts"]


@pytest.mark.parametrize(
    ("results", "state", "value"),
    [
        ([tsh(0.5)], "confirmed", 0.5),
        ([tsh(0.51)], "refuted", 0.51),
        ([tsh(0.45, reference_low=0.4)], "refuted", 0.45),
        ([tsh(0.4, reference_low=0.4)], "refuted", 0.4),
        ([tsh("<0.4", reference_low=0.4)], "confirmed", 0.4),
        ([tsh(0.52, reference_low=0.55)], "confirmed", 0.52),
        ([tsh(0.1, reference_low=0)], "confirmed", 0.1),
        ([tsh("<0.5", reference_low=0.4)], "open", None),
        ([tsh("<=0.4", reference_low=0.4)], "open", None),
        ([tsh("<1"), tsh(0.1, 10 * DAY)], "confirmed", 0.1),
        ([tsh(2, -60), tsh(0.1, 5 * DAY)], "refuted", 2),
        ([tsh(0.1, 5 * DAY), tsh(2, 6 * DAY), tsh(3, -4 * DAY)], "confirmed", 0.1),
        ([tsh(0.1, 30 * DAY)], "confirmed", 0.1),
        ([tsh(0.1, 30 * DAY + 1)], "open", None),
        ([tsh(2, -30 * DAY)], "refuted", 2),
        ([tsh(2, -30 * DAY - 1)], "open", None),
        ([tsh(0.1, -10 * DAY)], "open", None),
        ([tsh(2, -20 * DAY), tsh(0.1, -10 * DAY)], "open", None),
        ([tsh(0.1, -20 * DAY), tsh(2, -10 * DAY)], "refuted", 2),
    ],
)
def test_the_answering_tsh(results, state, value):
    alert = Patient(ecg(), *results).alert
    assert (alert.state, alert.tsh) == (state, value)


class TestContent:
    def test_shows_results_and_context_and_names_no_diagnosis(self):
        record = update(drugs=["Levothyroxine 50 mcg", "amiodarone"], conditions=["Z33.1"])
        alert = Patient(record, tsh(1.5, -90 * DAY), ecg(), tsh("<0.01"), ft4(2.5)).alert
        assert alert.text == (
            "This ECG suggests a low TSH. The TSH is low: <0.01 mIU/L. Free T4: 2.50 ng/dL. "
            "TSH 90 d before the ECG: 1.5 mIU/L. On record: thyroid hormone, amiodarone, pregnancy."
        )

    @pytest.mark.parametrize(
        ("result", "high"),
        [(tsh(9), True), (tsh(">100"), True), (tsh(2), False), (tsh(5, reference_high=5.5), False)],
    )
    def test_marks_a_high_tsh(self, result, high):
        assert Patient(ecg(), result).alert.tsh_high is high


@pytest.mark.parametrize(
    ("facts", "reason"),
    [
        ([ecg(age_years=17.9)], "age_out_of_range"),
        ([ecg(age_years=18)], None),
        ([ecg(birth_date=date(2008, 3, 5))], "age_out_of_range"),
        ([ecg(birth_date=date(2008, 3, 4), age_years=3)], None),
        ([ecg(0, PD, age_years=25)], "age_out_of_range"),
        ([ecg(0, PD, age_years=26)], None),
        ([ecg(0, PD, age_years=89.9)], None),
        ([ecg(0, PD, age_years=90)], "age_out_of_range"),
        ([ecg(age_years=None)], "unknown_age"),
        ([ecg(age_years=None), update(birth_date=BORN)], None),
        ([ecg(age_years=None), tsh(2, birth_date=BORN)], None),
        ([update(deceased=True), ecg()], "deceased"),
        ([update(opted_out=True), update(), ecg()], "opted_out"),
        ([update(conditions=["I10", "e05.90"]), ecg()], "known_condition"),
        ([update(conditions=["24290"]), ecg()], "known_condition"),
        ([update(conditions=["Graves' disease"]), ecg()], "known_condition"),
        ([update(conditions=["E03.9", "242000001", "no hyperthyroidism", "G20"]), ecg()], None),
        ([update(drugs=["Methimazole 5 mg"]), ecg()], "known_treatment"),
        ([update(drugs=["6835"]), ecg()], "known_treatment"),
        ([update(drugs=["H03BB02"]), ecg()], "known_treatment"),
        ([update(drugs=["aspirin since 2020", "H03AA01"]), ecg()], None),
        ([update(conditions=["G20.A1"]), ecg(0, PD)], "known_condition"),
        ([update(conditions=["Parkinson's disease"]), ecg(0, PD)], "known_condition"),
        ([update(conditions=["Wolff-Parkinson-White syndrome"]), ecg(0, PD)], None),
        ([update(drugs=["Carbidopa-Levodopa"]), ecg(0, PD)], "known_treatment"),
        ([update(drugs=["ropinirole"]), ecg(0, PD)], None),
        ([ecg(arrived_at=at(7 * DAY))], None),
        ([ecg(arrived_at=at(7 * DAY + 1))], "backfill"),
        ([ecg(), ecg(arrived_at=at(9 * DAY))], None),
        ([ecg(patient_key=None)], "no_patient_id"),
        ([ecg(acquired_at=None)], "no_acquisition_time"),
        ([ecg(0, score(status="shadow"))], "shadow"),
    ],
)
def test_eligibility(facts, reason):
    patient = Patient(*facts)
    assert patient.reasons == [reason]
    assert len(patient.alerts) == (reason is None)


def test_care_settings():
    for setting, reason in [("ED", None), ("ward", "care_setting"), (None, "care_setting")]:
        assert Patient(ecg(care_setting=setting), care_settings=["ed"]).reasons == [reason]


def test_a_backfill_still_pairs():
    assert Patient(ecg(arrived_at=at(400 * DAY)), tsh(0.1)).pair.label == "ht"


def test_eligibility_never_retracts():
    patient = Patient(ecg(), update(deceased=True, conditions=["E05"]), tsh(0.1))
    assert history(patient) == [(1, "open"), (2, "confirmed")]


class TestCoolDown:
    @pytest.mark.parametrize(("model", "days"), [("ht", 30), ("pd", 365)])
    @pytest.mark.parametrize("direction", [1, -1])
    def test_counts_both_ways_and_the_sent_alert_stays(self, model, days, direction):
        def second_after(hours):
            positive = score(model=model)
            return Patient(ecg(0, positive), ecg(direction * hours, positive)).reasons

        assert second_after(days * DAY) == [None, "cool_down"]
        assert second_after(days * DAY + 1) == [None, None]

    def test_a_retracted_alert_starts_none(self):
        patient = Patient(ecg(), ecg(5), update(withdrawn_ecg_ids=["ecg at 0"]))
        assert [alert.state for alert in patient.alerts] == ["retracted", "open"]

    def test_one_refuted_only_by_an_earlier_tsh_starts_none(self):
        assert len(Patient(tsh(2, -10 * DAY), ecg(), ecg(5 * DAY)).alerts) == 2
        assert len(Patient(tsh(2, -1), ecg(), ecg(5 * DAY)).alerts) == 1

    def test_kinds_and_test_alerts_share_no_id_or_cool_down(self):
        patient = Patient(ecg(0, score(), score(test=True), PD))
        assert [(a.model, a.test) for a in patient.alerts] == [
            ("ht", False),
            ("ht", True),
            ("pd", False),
        ]
        assert patient.alerts[1].text.startswith("TEST ONLY")
        assert len(Patient(ecg(0, score(test=True)), ecg(5)).alerts) == 2


def test_the_first_live_score_stands():
    patient = Patient(ecg(0, score(status="shadow")), ecg(0, score(0.1)))
    patient.tell(ecg(0, score(0.8)), ecg(0, score(0.9, model_version="2")))
    assert patient.reasons == ["shadow", "below_threshold", "earlier_score_stands"]
    assert not patient.alerts


class TestBirthDates:
    @pytest.mark.parametrize("other", [tsh(0.1, 2, birth_date=OTHER), update(birth_date=OTHER)])
    def test_a_mismatch_withholds_or_retracts(self, other):
        withheld = Patient(other, tsh(0.2), ecg(birth_date=BORN))
        assert (withheld.reasons, withheld.pair) == (["birth_date_mismatch"], None)
        retracted = Patient(ecg(birth_date=BORN), tsh(0.2), other)
        assert (retracted.alert.state, retracted.alert.tsh) == ("retracted", None)
        assert retracted.pair.label is None
        for patient in (withheld, retracted):
            assert [r.reason for r in patient.published.rejects.values()] == ["birth_date_mismatch"]

    def test_a_correction_restores_the_alert(self):
        patient = Patient(ecg(birth_date=BORN), update(birth_date=OTHER, arrived_at=at(1)))
        patient.tell(update(birth_date=BORN, arrived_at=at(2)))
        assert history(patient) == [(1, "open"), (2, "retracted"), (3, "open")]
