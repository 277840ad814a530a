"""Mortality bundles on the real Triton, beside the networks."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_stream import topics
from tests.support.files import an_ecg
from tests.support.mortality import trained
from tests.support.run import cli, screen
from tests.support.service import comparable, eventually

pytestmark = pytest.mark.servers


def test_it_is_scored_as_screen_does_and_its_absence_stops_nothing(service, tmp_path):
    name = trained(tmp_path, service.models)[0].card.name
    cli("models", "promote", name, "--models", service.models, "--by", "x", "--override", "a test")
    when = datetime.now(UTC) - timedelta(hours=1)
    ecgs = [
        to_dicom(an_ecg(n, patient_id=f"p{n}", acquired_at=when, age_years=60)) for n in range(4)
    ]

    def scores():
        return list(comparable(service.events())["scores"].values())

    def wait_for(**counts):
        eventually(lambda: Counter(score["model"] for score in scores()) == counts)

    worker = service.start_worker().wait_ready()
    service.produce(topics.RECORDINGS, ecgs[0])
    wait_for(ht=1, pd=1)
    assert worker.metric("shadow_missed_total", name=name) == 1

    service.stack.up(bundles_to_run(service.models, demo=True))
    worker.wait_ready()
    service.produce(topics.RECORDINGS, *ecgs[1:])
    wait_for(ht=4, pd=4, mortality=6)
    files = [tmp_path / f"{number}.dcm" for number in (1, 2, 3)]
    for file, ecg in zip(files, ecgs[1:], strict=True):
        file.write_bytes(ecg)
    embedded = comparable(screen(tmp_path / "out", *files, "--demo", "--models", service.models))
    assert all(score in scores() for score in embedded["scores"].values())
    events = service.events()
    assert (events["rejects"], {each["model"] for each in events["alerts"]}) == ([], {"ht"})
