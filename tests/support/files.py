"""Writes each cart format, independently of the readers."""

import base64
import io
import struct
import zlib
from dataclasses import replace

import numpy as np
import pydicom
import wfdb

from ecgscreen import LEADS
from ecgscreen.formats.dicom_writer import to_dicom
from ecgscreen.simulate.physiology import Heart
from ecgscreen.simulate.waveform import simulate_ecg

HEART = Heart(72, 160, 95, 390, 45, False, False, 0.03, 0)
STEP_UV = 5


def an_ecg(seed=0, heart=HEART, **header):
    return simulate_ecg(np.random.default_rng(seed), heart, **header)


def fast_or_slow(seed, fast):
    return an_ecg(seed, replace(HEART, rate_bpm=140 if fast else 55, qt_ms=300)).microvolts


def with_samples(ecg, microvolts, rate=500):
    return replace(ecg, microvolts=np.asarray(microvolts, np.float32), sample_rate_hz=rate)


def counts_of(ecg, leads=LEADS):
    return {
        lead: np.rint(ecg.microvolts[LEADS.index(lead)] / STEP_UV).astype(np.int64)
        for lead in leads
    }


def _base64(data):
    return base64.encodebytes(bytes(data)).decode()


def muse_waveform(kind, counts, **overrides):
    leads = ""
    for lead, row in counts.items():
        raw = row.astype("<i2").tobytes()
        fields = {
            "LeadSampleCountTotal": len(row),
            "LeadAmplitudeUnitsPerBit": STEP_UV,
            "LeadAmplitudeUnits": "MICROVOLTS",
            "LeadID": lead,
            "LeadDataCRC32": zlib.crc32(raw),
            "WaveFormData": _base64(raw),
        } | overrides.get(lead, {})
        leads += f"<LeadData>{''.join(f'<{k}>{v}</{k}>' for k, v in fields.items())}</LeadData>"
    header = f"<WaveformType>{kind}</WaveformType><SampleBase>500</SampleBase>"
    return f"<Waveform>{header}{leads}</Waveform>"


def muse(*waveforms, patient="<PatientID>0042</PatientID>", doctype='SYSTEM "restecg.dtd"'):
    return (
        f'<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE RestingECG {doctype}><RestingECG>'
        f"<PatientDemographics>{patient}</PatientDemographics><TestDemographics>"
        "<AcquisitionDate>03-04-2026</AcquisitionDate><AcquisitionTime>10:30:00</AcquisitionTime>"
        f"<LocationName>Zürich</LocationName></TestDemographics>{''.join(waveforms)}</RestingECG>"
    ).encode("latin-1")


def _lzw(data):
    table = {bytes([value]): value for value in range(256)}
    codes, word = [], b""
    for byte in (data[at : at + 1] for at in range(len(data))):
        if word + byte in table:
            word += byte
            continue
        codes.append(table[word])
        if len(table) < 1023:
            table[word + byte] = len(table)
        word = byte
    bits = "".join(f"{code:010b}" for code in [*codes, table[word], 1023])
    return int(bits + "0" * (-len(bits) % 8), 2).to_bytes((len(bits) + 7) // 8, "big")


def xli_chunk(samples):
    errors = 2 * samples[1:-1] - samples[:-2] - samples[2:]
    words = np.concatenate([samples[:2], errors[1:] + 64, [0]]).astype(">i2")
    payload = _lzw(words.tobytes()[::2] + words.tobytes()[1::2])
    return struct.pack("<ihh", len(payload), 1, errors[:1].astype("i2")[0]) + payload


def _residuals(counts):
    one, two, three = counts["I"], counts["II"], counts["III"]
    return counts | {
        "III": two - one - three,
        "aVR": -counts["aVR"] - (one + two) // 2,
        "aVL": (one - three) // 2 - counts["aVL"],
        "aVF": (two + three) // 2 - counts["aVF"],
    }


def philips(counts, encoding="XLI", spell=str, **attributes):
    if encoding == "XLI":
        text = _base64(b"".join(map(xli_chunk, _residuals(counts).values())))
        attributes = {"compression": "XLI"} | attributes
    else:
        values = np.concatenate(list(counts.values()))
        text = " ".join(map(str, values)) if encoding == "Plain" else _base64(values.astype("<i2"))
    attributes = {
        "dataencoding": "Plain" if encoding == "Plain" else "Base64",
        "leadlabels": " ".join(map(spell, counts)),
        "durationperchannel": 2 * len(counts["I"]),
        "samplespersecond": 500,
        "resolution": STEP_UV,
    } | attributes
    listed = " ".join(f'{name}="{value}"' for name, value in attributes.items())
    return (
        '<restingecgdata xmlns="http://www3.medical.philips.com">'
        '<dataacquisition date="2026-03-04" time="10:30:00"/><patient><generalpatientdata>'
        '<patientid>42</patientid><age defaultage="50"/></generalpatientdata></patient>'
        f"<waveforms><parsedwaveforms {listed}>{text}</parsedwaveforms></waveforms>"
        "</restingecgdata>"
    ).encode()


def dataset_of(ecg):
    return pydicom.dcmread(io.BytesIO(to_dicom(ecg)))


def dicom(dataset):
    file = io.BytesIO()
    pydicom.dcmwrite(file, dataset)
    return file.getvalue()


def wfdb_record(folder, counts, name="record", **fields):
    width = len(counts)
    usual = {"units": ["mV"] * width, "adc_gain": [1000 / STEP_UV] * width, "baseline": [0] * width}
    wfdb.wrsamp(
        name,
        fs=500,
        sig_name=list(counts),
        d_signal=np.array(list(counts.values())).T,
        fmt=["16"] * width,
        write_dir=str(folder),
        **usual | fields,
    )
    return folder / f"{name}.hea"
