"""A gateway with every listener, and a sender for each."""

import http.client
import io
from contextlib import suppress

import pydicom
from pynetdicom import AE

import ecgscreen
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen_stream import topics
from tests.support import files, messages
from tests.support.ehr import connect, mllp_answer
from tests.support.service import free_ports

TEMPLATE = to_dicom(files.an_ecg(patient_id="########"))


def an_ecg(name):
    return TEMPLATE.replace(b"########", name.ljust(8).encode())


class Gateway:
    def __init__(self, service, *options):
        self.service, self.folder = service, service.folder / "watched"
        self.folder.mkdir()
        self.dicom, self.mllp, self.http = free_ports(3)
        listeners = ["--dicom", self.dicom, "--mllp", self.mllp, "--http", self.http]
        folder = ["--folder", self.folder, "--settle-seconds", 0.2]
        self.running = service.start("gateway", *listeners, *folder, *options).wait_ready()

    def post(self, path, body, context=None, source="127.0.0.1", **headers):
        client = http.client.HTTPConnection("127.0.0.1", self.http)
        try:
            client.sock = connect(self.http, context, source)
            client.request("POST", path, body, {k.replace("_", "-"): v for k, v in headers.items()})
            return client.getresponse().status
        except (OSError, http.client.HTTPException):
            return None
        finally:
            client.close()

    def hl7(self, data, context=None, source="127.0.0.1"):
        with suppress(OSError), connect(self.mllp, context, source) as connection:
            return mllp_answer(connection, data)
        return None

    def store(self, data, context=None, source="127.0.0.1"):
        dataset, entity = pydicom.dcmread(io.BytesIO(data)), AE()
        entity.dimse_timeout = 20
        entity.add_requested_context(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)
        settings = {"bind_address": (source, 0), "tls_args": context and (context, "127.0.0.1")}
        association = entity.associate("127.0.0.1", self.dicom, **settings)
        with suppress(RuntimeError):
            status = association.send_c_store(dataset).get("Status")
            association.release()
            return status
        return None

    def answers(self, **how):
        ecg = an_ecg("x")
        return (
            self.store(ecg, **how),
            self.hl7(messages.oru(), **how),
            self.post("/ecg", ecg, **how),
        )

    def values(self, topic):
        return [record.value for record in self.service.records(topic)]

    def patients(self):
        return {ecgscreen.read(value).patient_id for value in set(self.values(topics.RECORDINGS))}
