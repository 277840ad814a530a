"""Creates and deletes topics."""

import asyncio
from collections.abc import Callable, Sequence

from aiokafka.admin import NewTopic
from aiokafka.errors import NoError, TopicAlreadyExistsError, for_code
from aiokafka.protocol.metadata import MetadataRequest

from ecgscreen.errors import SetupError
from ecgscreen_stream import topics
from ecgscreen_stream.broker import Broker, reached
from ecgscreen_stream.servers import Cluster

VISIBLE_TIMEOUT_S = 30


async def create_topics(
    cluster: Cluster, partitions: int, replicas: int | None = None
) -> list[str]:
    async with reached(cluster, needs=()) as broker:
        return await create(broker, topics.ALL, partitions, replicas)


async def create(
    broker: Broker, wanted: Sequence[str], partitions: int, replicas: int | None
) -> list[str]:
    """Creates those that are missing, with up to three replicas unless told, and names them."""
    replicas = replicas or min(3, len((await broker.admin.describe_cluster())["brokers"]))
    specifications = [
        NewTopic(
            broker.cluster.prefix + topic,
            topics.partitions_of(topic, partitions),
            replicas,
            topic_configs=topics.settings_of(topic, replicas),
        )
        for topic in wanted
    ]
    response = await broker.admin.create_topics(specifications)
    for topic, code, message in response.topic_errors:
        if for_code(code) not in (NoError, TopicAlreadyExistsError):
            raise SetupError(f"Kafka refused to create {topic}: {message}")
    await _until(broker, lambda present: present.issuperset(wanted))
    return [topic for topic, code, _ in response.topic_errors if for_code(code) is NoError]


async def delete(broker: Broker, unwanted: Sequence[str]) -> None:
    response = await broker.admin.delete_topics([broker.cluster.prefix + each for each in unwanted])
    for topic, code in response.topic_error_codes:
        if code:
            raise SetupError(f"Kafka refused to delete {topic}: {for_code(code).message}")
    await _until(broker, lambda present: present.isdisjoint(unwanted))


async def _until(broker: Broker, holds: Callable[[set[str]], bool]) -> None:
    """Each broker learns of a change a moment after the controller has answered."""

    async def known_to(node: int) -> set[str]:
        # The public calls ask a broker at random.
        answer = await broker.admin._send_request(MetadataRequest(None), node)
        names = (each["topic"] for each in answer.to_object()["topics"])
        prefix = broker.cluster.prefix
        return {name.removeprefix(prefix) for name in names if name.startswith(prefix)}

    async with asyncio.timeout(VISIBLE_TIMEOUT_S):
        for each in (await broker.admin.describe_cluster())["brokers"]:
            while not holds(await known_to(each["node_id"])):
                await asyncio.sleep(0.1)
