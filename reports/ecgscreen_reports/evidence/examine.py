"""From a case to its findings. Nothing is shown that is not proven to be the alert's own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ecgscreen.ecg import LEADS, Samples
from ecgscreen.signal.measure import Measurements, measure_normalised
from ecgscreen_reports.evidence.case import Case
from ecgscreen_reports.evidence.models import Models
from ecgscreen_reports.evidence.occlusion import Occlusion, occlude
from ecgscreen_reports.evidence.tracing import Tracing, from_archive, from_source
from ecgscreen_serving.card import Card

if TYPE_CHECKING:
    from ecgscreen.archive.key import SiteKey
    from ecgscreen.archive.store import Archive

# The alert's score may have been made in a reduced precision, and this one is in float32.
SCORE_TOLERANCE = 0.02


@dataclass(repr=False)
class Findings:
    case: Case
    card: Card | None
    evaluation: list[str] = field(default_factory=list)
    tracing: Tracing | None = None
    measured: Measurements | None = None
    score_again: float | None = None
    lead_scores: Samples | None = None
    lead_attention: Samples | None = None
    occlusion: Occlusion | None = None
    gaps: list[str] = field(default_factory=list)
    """What is missing, and why."""


def examine(
    cases: Sequence[Case], models: Models, archive: "tuple[Archive, SiteKey] | None" = None
) -> Iterator[Findings]:
    found = [from_source(case) for case in cases]
    lacking = [case for case, each in zip(cases, found, strict=True) if isinstance(each, str)]
    archived = dict(from_archive(lacking, *archive)) if archive and lacking else {}
    for case, tracing in zip(cases, found, strict=True):
        if isinstance(tracing, str):
            elsewhere = "the archive does not give it" if archive else "no archive was given"
            tracing = archived.get(case.alert.ecg_id, f"{tracing}, and {elsewhere}")
        yield _findings(case, tracing, models)


def _findings(case: Case, tracing: Tracing | str, models: Models) -> Findings:
    alert, model = case.alert, models.behind(case.alert)
    findings = Findings(case, models.card_of(alert), model.evaluation() if model else [])
    if alert.state == "retracted":
        tracing = "the alert is retracted, and the ECG may be another patient's"
    if isinstance(tracing, str):
        findings.gaps.append(f"No tracing is shown: {tracing}.")
        return findings
    if model is None:
        findings.gaps.append(
            f"The model {alert.model_name} is not in the models folder, or is "
            "damaged, so what moved the score is not shown."
        )
    else:
        outputs = {name: rows[0] for name, rows in model.network(tracing.microvolts[None]).items()}
        score = float(outputs["score"][0])
        if abs(score - alert.score) <= SCORE_TOLERANCE:
            findings.score_again = score
            findings.occlusion = occlude(tracing.microvolts, score, model.network)
            by_lead = {name: row for name, row in outputs.items() if len(row) == len(LEADS)}
            findings.lead_scores = by_lead.get("lead_scores")
            findings.lead_attention = by_lead.get("lead_attention")
        else:
            findings.gaps.append(
                f"The model now scores this waveform {score:.3f}, not {alert.score:.3f}, so what "
                "moved the score is not shown."
            )
    if tracing.proven or findings.score_again is not None:
        findings.tracing, findings.measured = tracing, measure_normalised(tracing.microvolts)
    else:
        findings.gaps.append(
            "No tracing is shown: the archive's cannot be proven to be this ECG, as neither its "
            "samples give the ECG's id nor the model its score."
        )
    return findings
