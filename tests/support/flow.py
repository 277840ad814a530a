"""Single ECGs and results for the stream, and the alerts that they should raise."""

import json
from datetime import UTC, datetime, timedelta

from ecgscreen.formats.dicom_writer import to_dicom
from tests.support.files import an_ecg
from tests.support.service import comparable, eventually


def ago(hours):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(hours=hours)


def an_ecg_file(patient_id="42", hours_ago=1):
    return to_dicom(
        an_ecg(patient_id=patient_id, acquired_at=ago(hours_ago), age_years=60, cart="C1")
    )


def a_tsh(value, patient_id="42", hours_ago=0, **changes):
    fields = {"test": "TSH", "unit": "mIU/L", "collected_at": ago(hours_ago).isoformat()}
    return json.dumps({"patient_id": patient_id, "value": value, **fields | changes}).encode()


def ht_states(service):
    alerts = comparable(service.events())["alerts"].values()
    return {alert["patient_id"]: alert["state"] for alert in alerts if alert["model"] == "ht"}


def wait_for_states(service, expected):
    def reached():
        assert ht_states(service) == expected

    eventually(reached)
