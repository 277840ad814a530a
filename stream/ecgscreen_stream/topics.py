"""The topics, and how they must be configured."""

import asyncio
from dataclasses import dataclass

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError, NoError, TopicAlreadyExistsError, for_code

from ecgscreen.errors import SetupError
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
PIPELINE = (RECORDINGS, LABS, PATIENTS, EVENTS, SCORES, PAIRS, *ALERTS.values(), REJECTS)
ALL = (*PIPELINE, DELIVERIES)

MAX_RECORD_BYTES = MAX_FILE_BYTES + MIB
RETENTION_MS = 45 * 24 * 3600 * 1000
# Each lab partition ticks on each partition of the log for good, so there are few.
INTAKE_PARTITIONS = 2
VISIBLE_TIMEOUT_S = 30


@dataclass(frozen=True)
class Cluster:
    bootstrap: str
    prefix: str = ""
    """Put before every topic, group and Redis key, so that installations can share servers."""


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


async def create_topics(
    cluster: Cluster, partitions: int, replicas: int | None = None
) -> list[str]:
    """Creates those that are missing, with up to three replicas unless told, and names them."""
    admin = AIOKafkaAdminClient(bootstrap_servers=cluster.bootstrap)
    try:
        await admin.start()
        replicas = replicas or min(3, len((await admin.describe_cluster())["brokers"]))
        response = await admin.create_topics(
            [_specification(cluster, topic, partitions, replicas) for topic in ALL]
        )
        for topic, code, message in response.topic_errors:
            if for_code(code) not in (NoError, TopicAlreadyExistsError):
                raise SetupError(f"Kafka refused to create {topic}: {message}")
        # Brokers learn of a topic a moment after the controller has answered.
        async with asyncio.timeout(VISIBLE_TIMEOUT_S):
            while not {cluster.prefix + topic for topic in ALL} <= set(await admin.list_topics()):
                await asyncio.sleep(0.1)
    except (KafkaError, TimeoutError) as error:
        raise SetupError(f"Kafka at {cluster.bootstrap} cannot be used: {error}") from None
    finally:
        await admin.close()
    return [topic for topic, code, _ in response.topic_errors if for_code(code) is NoError]


def _specification(cluster: Cluster, topic: str, partitions: int, replicas: int) -> NewTopic:
    settings = {
        "cleanup.policy": "delete",
        "max.message.bytes": MAX_RECORD_BYTES,
        "min.insync.replicas": max(1, min(2, replicas - 1)),
        # State is rebuilt from the log and the deliveries, and pairs are training labels.
        "retention.ms": -1 if topic in (EVENTS, PAIRS, DELIVERIES) else RETENTION_MS,
        "retention.bytes": -1,
    }
    return NewTopic(
        cluster.prefix + topic,
        {LABS: INTAKE_PARTITIONS, PATIENTS: INTAKE_PARTITIONS, DELIVERIES: 1}.get(
            topic, partitions
        ),
        replicas,
        topic_configs={name: str(value) for name, value in settings.items()},
    )
