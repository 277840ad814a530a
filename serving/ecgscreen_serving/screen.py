"""The whole service on files, with no servers: the same readers, models and rules."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from tqdm import tqdm

from ecgscreen.events.facts import Fact, LabResult, PatientUpdate, ScoredEcg
from ecgscreen.events.outputs import Alert, Output, Pair, Reject
from ecgscreen.records.recording import Envelope
from ecgscreen.records.site import Site
from ecgscreen.rules.decide import decide
from ecgscreen.rules.eligibility import birth_dates, doubt_about
from ecgscreen.rules.merges import timelines_of
from ecgscreen.rules.policy import Policy
from ecgscreen.rules.results import Results
from ecgscreen.rules.timeline import Published, Timeline
from ecgscreen_serving.embedded import EmbeddedScorer
from ecgscreen_serving.inputs import Inputs


@dataclass
class Screening:
    as_of: datetime | None = None
    events: Published = field(default_factory=Published)
    skipped: Counter[str] = field(default_factory=Counter)
    unpaired: Counter[str] = field(default_factory=Counter)
    behind_alerts: list[ScoredEcg | LabResult] = field(default_factory=list)
    """The ECGs and results of each patient who has an alert."""
    table_rejects: list[str] = field(default_factory=list)
    """The ids of the rejects that are lab or patient records."""


def screen(
    inputs: Inputs,
    scorer: EmbeddedScorer,
    envelope: Envelope,
    site: Site,
    policy: Policy,
    as_of: datetime | None = None,
) -> Screening:
    """What was acquired or reported after `as_of` is left out, as not yet known."""
    screening = Screening(skipped=inputs.labs.skipped.copy())
    facts: list[Fact] = [*inputs.patients.facts, *inputs.labs.facts]
    for reject in (*inputs.patients.rejects, *inputs.labs.rejects):
        screening.events.record(reject)
        screening.table_rejects.append(reject.reject_id)
    with tqdm(total=len(inputs.files), unit="ECG", desc="Scoring", mininterval=1) as progress:
        for count, outcomes in scorer.score_files(inputs.files, envelope, site):
            for outcome in outcomes:
                if isinstance(outcome, Reject):
                    screening.events.record(outcome)
                else:
                    facts.append(outcome)
            progress.update(count)
    screening.as_of = as_of or max(filter(None, map(_known_at, facts)), default=None)
    for timeline in _timelines(facts, screening):
        events = decide(timeline, Published(), policy, screening.as_of)
        for event in events:
            screening.events.record(event)
        screening.unpaired.update(_why_unpaired(timeline, events, policy))
        if any(isinstance(event, Alert) for event in events):
            screening.behind_alerts += standing_facts(timeline)
    return screening


def standing_facts(timeline: Timeline) -> list[ScoredEcg | LabResult]:
    """Without withdrawn ECGs, which may be another patient's."""
    ecgs = (ecg for ecg in timeline.ecgs_in_order() if not timeline.is_withdrawn(ecg))
    return [*ecgs, *timeline.results]


def _why_unpaired(timeline: Timeline, events: list[Output], policy: Policy) -> Iterator[str]:
    paired = {event.ecg_id for event in events if isinstance(event, Pair)}
    results = Results(timeline.results)
    for ecg in timeline.ecgs.values():
        if ecg.ecg_id not in paired:
            born = birth_dates(ecg, timeline, results, policy)
            yield doubt_about(ecg, timeline, born) or "no_tsh_in_window"


def _known_at(fact: Fact) -> datetime | None:
    if isinstance(fact, LabResult):
        return max(fact.collected_at, fact.reported_at or fact.collected_at)
    return fact.acquired_at if isinstance(fact, ScoredEcg) else None


def _timelines(facts: list[Fact], screening: Screening) -> Iterator[Timeline]:
    wanted = {fact.filed_under for fact in facts if isinstance(fact, ScoredEcg)}
    for fact in facts:
        if isinstance(fact, PatientUpdate) and (other := fact.merged_into or fact.moved_to):
            wanted |= {fact.patient_key, other.patient_key}
    known, seen = [], set()
    for fact in facts:
        known_at = _known_at(fact)
        if known_at and screening.as_of and known_at > screening.as_of:
            screening.skipped[f"{fact.kind}_after_as_of"] += 1
        elif fact.filed_under in wanted:
            known.append(fact)
            if isinstance(fact, ScoredEcg):
                screening.skipped.update(["duplicate_ecg"] if fact.ecg_id in seen else [])
                seen.add(fact.ecg_id)
    return (each for each in timelines_of(known).values() if not each.merged_into)
