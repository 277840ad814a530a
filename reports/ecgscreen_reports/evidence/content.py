"""The words and figures of an alert's evidence, the same on a page and in a PDF."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import tzinfo

from ecgscreen.ecg import SUMMARY
from ecgscreen.events.outputs import Alert
from ecgscreen.signal.normalise import RATE_HZ
from ecgscreen_reports import sheet
from ecgscreen_reports.drawing import Drawing
from ecgscreen_reports.evidence import figures
from ecgscreen_reports.evidence.examine import Findings
from ecgscreen_reports.evidence.occlusion import LEAST_DROP, STRETCH_S
from ecgscreen_reports.evidence.timeline import timeline_of
from ecgscreen_reports.paper import stacked
from ecgscreen_reports.text import local_time, patient_of, shortened

SHEET_HEIGHT = 110
NO_BREAK = "\N{NO-BREAK SPACE}"
SOUGHT = {"ht": "a low TSH", "pd": "a movement disorder"}


@dataclass(frozen=True)
class Section:
    title: str
    figure: Drawing | None
    lines: list[str]


@dataclass(frozen=True, repr=False)
class Content:
    alert: Alert
    title: str
    about: str
    gaps: list[str]
    measurements: dict[str, str]
    tracing: Drawing | None
    caption: str
    sections: list[Section]
    footer: str


def content_of(findings: Findings, zone: tzinfo) -> Content:
    case, measured = findings.case, findings.measured
    alert, ecg = case.alert, case.ecg
    about = [f"ECG of {local_time(alert.acquired_at, zone)} ({zone})"]
    if ecg and alert.state != "retracted":
        about += [f"born {ecg.birth_date}"] if ecg.birth_date else []
        about += [f"age {int(ecg.age_years)}"] if ecg.age_years else []
        about += [f"cart {shortened(ecg.cart)}"] if ecg.cart else []
    measurements = {}
    if measured:
        measurements = sheet.measurements_in_words({n: getattr(measured, n) for n in SUMMARY})
        measurements |= {"Paced": "yes"} if measured.paced else {}
    as_of = f", as of {local_time(case.as_of, zone)}" if case.as_of else ""
    sections = (_score(findings), _leads(findings), _timeline(findings, zone), _model(findings))
    return Content(
        alert,
        f"Patient {patient_of(alert)}: screening for {SOUGHT[alert.model]}, {alert.state}",
        "  ·  ".join(about),
        findings.gaps,
        measurements,
        _tracing(findings),
        _caption(findings),
        list(filter(None, sections)),
        f"Alert {alert.id}, revision {alert.revision}{as_of}. ECG {alert.ecg_id}. "
        "A screening result is not a diagnosis.",
    )


def _tracing(findings: Findings) -> Drawing | None:
    if (tracing := findings.tracing) is None:
        return None
    if (occlusion := findings.occlusion) is None:
        return sheet.twelve_leads(tracing.microvolts, RATE_HZ, SHEET_HEIGHT)
    leads = sheet.twelve_leads(
        tracing.microvolts, RATE_HZ, SHEET_HEIGHT, occlusion.strongest_lead, None, occlusion.spans_s
    )
    both = stacked([leads, figures.drops_in_time(occlusion)])
    both.description = f"{leads.description}, and the effect of each stretch on the score"
    return both


def _caption(findings: Findings) -> str:
    if (tracing := findings.tracing) is None:
        return ""
    proof = "its samples give the ECG's id" if tracing.proven else "it is filed under the ECG's id"
    if findings.score_again is not None:
        proof += f", and the model scores it {findings.score_again:.3f} again"
    origin = f"From {shortened(tracing.origin)}: {proof}."
    return f"{sheet.SCALE} when printed at 100 %. QTc is Bazett's. {origin}"


def _score(findings: Findings) -> Section:
    return Section("Score", figures.score_gauge(findings.case.alert), list(_what_moved(findings)))


def _what_moved(findings: Findings) -> Iterator[str]:
    if (occlusion := findings.occlusion) is None:
        return
    if occlusion.marked:
        spans = zip(occlusion.spans_s, occlusion.drops[occlusion.marked], strict=True)
        told = ", ".join(
            f"{start:.1f} to {end:.1f}{NO_BREAK}s ({by:+.3f})" for (start, end), by in spans
        )
        lead = f" Lead {most} counted most there." if (most := occlusion.strongest_lead) else ""
        yield f"It was raised most by the marked stretches: {told}.{lead}"
    else:
        yield f"No single stretch raised it by as much as {LEAST_DROP}."
    yield (
        f"The bars under the tracing show how far the score falls when each {STRETCH_S} s is "
        "flattened. They tell what the model reacts to, not what is abnormal."
    )


def _leads(findings: Findings) -> Section | None:
    drops = findings.occlusion.lead_drops if findings.occlusion else None
    columns = findings.lead_scores, findings.lead_attention, drops
    if all(each is None for each in columns):
        return None
    if findings.lead_scores is None or findings.lead_attention is None:
        note = "This model gives no score for each lead."
    elif findings.card and findings.card.calibration:
        note = "These are uncalibrated. Their mean, weighted by attention, is then calibrated."
    else:
        note = "The score is their mean, weighted by attention."
    effect = "" if drops is None else " Effect: within the marked stretches."
    return Section("By lead", figures.by_lead(*columns), [note + effect])


def _timeline(findings: Findings, zone: tzinfo) -> Section:
    steps, notes = timeline_of(findings.case)
    lines = [f"{local_time(step.at, zone)}  {step.text}" for step in steps]
    return Section("Timeline", figures.lanes(steps, zone), lines + notes)


def _model(findings: Findings) -> Section:
    alert, card = findings.case.alert, findings.card
    name = alert.model_name
    if card is None:
        return Section("Model", None, [f"{name}. Its card was not found: its limits are unknown."])
    rule = f" ({card.threshold_rule})" if card.threshold_rule else ""
    marks = f"{card.status}, demo" if card.demo else card.status
    lines = [f"{name}: {marks}, threshold {card.threshold:g}{rule}."]
    lines += [f"Limit: {limit}" for limit in card.limits] or ["Its card states no limits."]
    lines += [f"Training data: {card.training_data}", *findings.evaluation]
    if card.history:
        change = card.history[-1]
        why = f": {change.reason}" if change.reason else "."
        lines.append(f"Made {change.status} on {change.at:%Y-%m-%d} by {change.by}{why}")
    return Section("Model", None, lines)
