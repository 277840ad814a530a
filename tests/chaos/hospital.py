"""The messages of a simulated hospital, in which patients return and records are merged."""

import json
import random
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from tqdm import tqdm

from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.rules.policy import Policy
from ecgscreen.simulate.hospital import Hospital, simulate_visits
from ecgscreen_stream import topics
from ecgscreen_stream.publish import Message
from tests.support import messages

RETURNING, MERGED, SENT_TWICE = 0.2, 0.03, 0.1
FURTHEST_MOVE = 300
LONGEST_RUN = timedelta(hours=3)


@dataclass
class Traffic:
    known: list[Message] = field(default_factory=list)
    """The patients' records, which go first."""
    flow: list[Message] = field(default_factory=list)
    retired: set[str] = field(default_factory=set)


def as_json(topic, row):
    return Message(topic, json.dumps(row, default=str).encode())


def traffic(ecgs, seed):
    now, chance, made = datetime.now(UTC).replace(microsecond=0), random.Random(seed), Traffic()
    hospital, patients = Hospital(6, now, seed, ht_share=0.25, pd_share=0.1), []
    for number, visit in enumerate(tqdm(simulate_visits(ecgs, hospital), "Simulating", ecgs)):
        if patients and chance.random() < RETURNING:
            patient = chance.choice(patients[-20:])
        else:
            patients.append(patient := visit.patient)
            made.known.append(as_json(topics.PATIENTS, patient))
        who = {name: patient[name] for name in ("patient_id", "birth_date")}
        ecg = replace(visit.ecg, birth_date=datetime.fromisoformat(who["birth_date"]).date())
        # No deadline may pass between one run and the next.
        if abs(ecg.acquired_at + Policy().answer_deadline - now) < LONGEST_RUN:
            ecg = replace(ecg, acquired_at=ecg.acquired_at + 2 * LONGEST_RUN)
        merges = []
        if chance.random() < MERGED:
            who["patient_id"] = f"temporary{number}"
            made.retired.add(who["patient_id"])
            merge = messages.merge(who["patient_id"], patient["patient_id"])
            merges = [Message(topics.PATIENTS, merge)]
        if int(ecg.patient_id):
            ecg = replace(ecg, patient_id=who["patient_id"])
        made.flow += [
            Message(topics.RECORDINGS, to_dicom(ecg)),
            *(as_json(topics.LABS, row | who) for row in visit.labs),
            *merges,
        ]
    return made


def disordered(flow, chance):
    """With some messages twice, and all out of place."""
    places = [
        (index + chance.uniform(0, FURTHEST_MOVE), message)
        for index, message in enumerate(flow)
        for _ in range(1 + (chance.random() < SENT_TWICE))
    ]
    return [message for _, message in sorted(places, key=lambda each: each[0])]


def poison(flow, chance):
    """Each kind, for each topic that a worker reads."""
    ecg = next(each.value for each in flow if each.topic == topics.RECORDINGS)
    values = [b"", chance.randbytes(5000), b'{"__faust": {"ns": "x"}}', b"[" * 50_000, ecg[:9000]]
    return [Message(topic, value) for topic in (*topics.INPUTS, topics.EVENTS) for value in values]
