"""The topics, and how they must be configured."""

from ecgscreen.events.facts import Fact
from ecgscreen.events.outputs import Alert, Output, Pair, Reject, Score
from ecgscreen.files import MIB
from ecgscreen.formats.leads import MAX_FILE_BYTES

RECORDINGS = "ecg.recordings"
LABS = "lab.results"
PATIENTS = "patient.events"
EVENTS = "screening.events"
SCORES = "screening.scores"
PAIRS = "screening.pairs"
ALERTS = {"ht": "screening.alerts.ht", "pd": "screening.alerts.pd"}
REJECTS = "screening.rejects"
DELIVERIES = "screening.deliveries"
# It holds nothing, and exists while the log is not whole.
RESTORING = "screening.restoring"
UNFINISHED_RESTORE = "A restore is unfinished. Wait for it, or run `ecgscreen restore` again."
INPUTS = (RECORDINGS, LABS, PATIENTS)
PIPELINE = (*INPUTS, EVENTS, SCORES, PAIRS, *ALERTS.values(), REJECTS)
ALL = (*PIPELINE, DELIVERIES)

MAX_RECORD_BYTES = MAX_FILE_BYTES + MIB
RETENTION_MS = 45 * 24 * 3600 * 1000
# Each lab partition ticks on each partition of the log for good, so there are few.
INTAKE_PARTITIONS = 2
# State is rebuilt from the log and the deliveries, and pairs are training labels.
KEPT_FOR_GOOD = (EVENTS, PAIRS, DELIVERIES)


def topic_and_key(event: Fact | Output) -> tuple[str, str]:
    if isinstance(event, Fact):
        return EVENTS, event.filed_under
    match event:
        case Reject():
            return REJECTS, event.reject_id
        case Score():
            topic = SCORES
        case Pair():
            topic = PAIRS
        case Alert():
            topic = ALERTS[event.model]
    return topic, event.patient_key or event.ecg_id


def settings_of(topic: str, replicas: int) -> dict[str, str]:
    settings = {
        "cleanup.policy": "delete",
        "max.message.bytes": MAX_RECORD_BYTES,
        "min.insync.replicas": max(1, min(2, replicas - 1)),
        "retention.ms": -1 if topic in KEPT_FOR_GOOD else RETENTION_MS,
        "retention.bytes": -1,
        "unclean.leader.election.enable": "false",
    }
    return {name: str(value) for name, value in settings.items()}


def partitions_of(topic: str, usual: int) -> int:
    if topic in (DELIVERIES, RESTORING):
        return 1
    return INTAKE_PARTITIONS if topic in (LABS, PATIENTS) else usual
