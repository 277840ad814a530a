"""The command, with a Faust that drops fetches far more often than a rebalance makes it."""

import os
from collections import Counter

from ecgscreen_cli.main import main
from ecgscreen_stream.hand_over import Consumer

fetch, fetches = Consumer._getmany, Counter()


async def _getmany(consumer, active_partitions, timeout):
    """Every other fetch of a partition, from its first. Or only that, and then Faust's seek."""
    records = await fetch(consumer, active_partitions, timeout)
    fetches.update(records.keys())
    if "SEEKS_BACK" not in os.environ:
        return {at: some for at, some in records.items() if fetches[at] % 2 == 0}
    if any(fetches[at] == 1 for at in records):
        await consumer.perform_seek()
        return {}
    return records


if __name__ == "__main__":
    Consumer._getmany = _getmany
    main()
