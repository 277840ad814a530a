"""Every archived ECG, with all that a cohort may ask about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime

from ecgscreen.archive.patients import pairs_of
from ecgscreen.archive.tables import ArchivedEcg
from ecgscreen.events.facts import Fact, LabResult, PatientUpdate
from ecgscreen.events.outputs import Pair
from ecgscreen.rules.eligibility import birth_dates, doubt_about, ineligible, whole_years
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.results import Results
from ecgscreen.rules.timeline import Timeline
from ecgscreen.simulate import SIMULATED_CART
from ecgscreen_training.cohort.chart import Chart
from ecgscreen_training.cohort.codes import Tagger

UNKNOWN = "unknown"
UNNAMED_SITE = "unnamed"
NO_TIME = "no time of acquisition"
_DOUBTS = {
    None: None,
    "no_acquisition_time": NO_TIME,
    "withdrawn": "withdrawn",
    "birth_date_mismatch": "birth dates disagree",
}


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    patient: str
    ecg_id: str
    acquired_at: datetime | None
    day: date
    """`date.min` where the ECG has no time."""
    age: int | None
    sex: str
    site: str
    care_setting: str
    simulated: bool
    unusable: str | None
    eligible: bool
    """The service could have alerted on it when it was taken."""
    pair: Pair | None
    chart: Chart

    @property
    def race(self) -> str:
        return self.chart.race or UNKNOWN


def candidates_of(
    patient: str, facts: list[Fact], chart: Chart, model: str, policy: Policy, tagger: Tagger
) -> Iterator[Candidate]:
    facts = [*facts, *chart.updates]
    _complete(chart, facts, tagger)
    timeline = Timeline.of(facts)
    results, rule = Results(timeline.results), policy.eligibility(model)
    pairs = {pair.ecg_id: pair for pair in pairs_of(timeline, policy)} if timeline.results else {}
    versions: dict[str, list[ArchivedEcg]] = {}
    for fact in facts:
        if isinstance(fact, ArchivedEcg):
            versions.setdefault(fact.ecg_id, []).append(fact)
    for ecg in timeline.ecgs.values():
        born = birth_dates(ecg, timeline, results, policy)
        age, day, sent = whole_years(ecg, born), ecg.acquired_on or date.min, versions[ecg.ecg_id]
        doubt = _DOUBTS[doubt_about(ecg, timeline, born)]
        unusable = "opted out" if timeline.opted_out else doubt
        known = any(chart.had(tag, day) != "no" for tag in (model, f"{model} drug"))
        setting = timeline.care_setting_of(ecg)
        when_taken = ecg.model_copy(update={"arrived_at": None, "care_setting": setting})
        yield Candidate(
            patient=patient,
            ecg_id=ecg.ecg_id,
            acquired_at=ecg.acquired_at,
            day=day,
            age=age,
            sex=chart.sex or next((each.sex for each in sent if each.sex), UNKNOWN),
            site=next((each.site for each in sent if each.site), UNNAMED_SITE).casefold(),
            care_setting=(setting or UNKNOWN).casefold(),
            simulated=any((each.cart or "").startswith(SIMULATED_CART) for each in sent),
            unusable=unusable,
            eligible=rule is not None
            and not (
                unusable or known or ineligible(when_taken, age, _NOTHING_KNOWN, rule, policy)
            ),
            pair=pairs.get(ecg.ecg_id),
            chart=chart,
        )


_NOTHING_KNOWN = Timeline()


def _complete(chart: Chart, facts: list[Fact], tagger: Tagger) -> None:
    """With what the archive knows."""
    for fact in facts:
        match fact:
            case ArchivedEcg():
                chart.see(fact.acquired_on)
            case LabResult():
                chart.see(fact.collected_at.date())
            case PatientUpdate():
                known_by = fact.arrived_at.date() if fact.arrived_at else date.max
                for tags in (
                    *map(tagger.condition, fact.conditions),
                    *map(tagger.drug, fact.drugs),
                ):
                    chart.note_undated(tags, known_by)
                chart.deceased |= fact.deceased
