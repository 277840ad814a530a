"""The fold of one partition, without servers."""

from ecgscreen.events.log import LOG_EVENT, Tick
from ecgscreen.events.outputs import Alert
from ecgscreen.rules.policy import Policy
from ecgscreen_stream.fold import fold, time_after
from ecgscreen_stream.state import PartitionHead, PatientState
from tests.support.facts import at


def tick(hours, partition=0, of=1):
    return Tick(lab_partition=partition, lab_partitions=of, at=at(hours))


class Partition:
    """Keeps its state as JSON between batches, as Redis does."""

    def __init__(self, *events):
        self.head = PartitionHead(partitions=1, first_record="", policy=Policy())
        self.patients, self.sent = {}, []
        self.apply(*events)

    def apply(self, *events):
        events = [LOG_EVENT.validate_json(event.model_dump_json()) for event in events]
        expected_now = time_after(self.head, events)
        outputs = fold(self.head, self.patients, events)
        assert self.head.now == expected_now
        self.head = PartitionHead.model_validate_json(self.head.model_dump_json())
        self.patients = {
            key: PatientState.model_validate_json(state.model_dump_json())
            for key, state in self.patients.items()
        }
        self.sent += outputs
        return outputs

    @property
    def states(self):
        return [event.state for event in self.sent if isinstance(event, Alert)]
