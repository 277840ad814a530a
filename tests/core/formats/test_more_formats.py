"""aECG, CardioSoft, Schiller and SCP-ECG, on files of our own making."""

import binascii
import struct
from datetime import UTC, date, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ecgscreen
from ecgscreen import LEADS, EcgScreenError
from ecgscreen.formats import scp_samples
from ecgscreen.formats.leads import NUMBERS
from tests.support import files

COUNTS = np.rint(files.an_ecg().microvolts / 5).astype(int)
WHEN, BORN = datetime(2026, 3, 4, 12, 30, 5), date(1960, 2, 1)


def each_lead(template, separator):
    rows = zip(LEADS, COUNTS, strict=True)
    return [template.format(lead, separator.join(map(str, row))) for lead, row in rows]


def aecg(sets=1):
    leads = each_lead(
        '<component><sequence><code code="MDC_ECG_LEAD_{}"/><value><origin value="0.1" unit="mV"/>'
        '<scale value="5000" unit="nV"/><digits>\n{}</digits></value></sequence></component>',
        " \n",
    )
    time = (
        '<component><sequence><code code="TIME_RELATIVE"/><value><increment value="2" unit="ms"/>'
    )
    groups = (
        f"<component><sequenceSet>{time}</value></sequence></component>{''.join(part)}</sequenceSet></component>"
        for part in np.array_split(leads, sets)
    )
    return f"""<AnnotatedECG xmlns="urn:hl7-org:v3">
    <effectiveTime><low value="20260304123005.000"/></effectiveTime>
    <componentOf><timepointEvent><componentOf><subjectAssignment><subject><trialSubject>
    <id extension="0042"/><subjectDemographicPerson><birthTime value="19600201"/>
    </subjectDemographicPerson></trialSubject></subject></subjectAssignment></componentOf>
    </timepointEvent></componentOf>
    <component><series><code code="RHYTHM"/>{"".join(groups)}</series></component>
    </AnnotatedECG>""".encode()


def cardiosoft():
    return f"""<CardiologyXML><ObservationDateTime><Hour>12</Hour><Minute>30</Minute>
    <Second>5</Second><Day>4</Day><Month>3</Month><Year>2026</Year></ObservationDateTime>
    <PatientInfo><PID>0042</PID><BirthDateTime><Day>1</Day><Month>2</Month><Year>1960</Year>
    </BirthDateTime></PatientInfo>
    <StripData><SampleRate>500</SampleRate><Resolution units="uVperLsb">5</Resolution>
    <ChannelSampleCountTotal>5000</ChannelSampleCountTotal>
    {"".join(each_lead('<WaveformData lead="{}">{}</WaveformData>', ", "))}
    </StripData></CardiologyXML>""".encode()


def schiller():
    root = "com.xiriuz.sema.xml.schillerEDI.SchillerEDI"
    return f"""<{root}><patdata><id>0042</id><birthdate>19600201</birthdate></patdata>
    <examdescript><startdatetime><date>20260304</date><time>123005000</time></startdatetime>
    </examdescript><eventdata><event><wavedata><type>ECG_AVERAGES</type></wavedata>
    <wavedata><type>ECG_RHYTHMS</type><resolution><samplerate><value>500</value></samplerate>
    <yres><unitperbit>5</unitperbit><units>UV</units></yres></resolution>
    {"".join(each_lead("<channel><name>{}</name><data>{}</data></channel>", ","))}
    </wavedata></event></eventdata></{root}>""".encode()


def huffman(values):
    def code(value):
        if abs(value) <= 8:
            return "1" * abs(value) + "0" + ("" if value == 0 else str(int(value < 0)))
        prefix, width = ("1111111110", 8) if -128 <= value < 128 else ("1111111111", 16)
        return f"{prefix}{value % 2**width:0{width}b}"

    return np.packbits([int(bit) for value in values for bit in code(int(value))]).tobytes()


def scp(table=19999, order=2, bimodal=0, flags=4, first=1, version=20, stagger=0):
    def with_crc(body):
        return struct.pack("<H", binascii.crc_hqx(body, 0xFFFF)) + body

    def section(number, body):
        head = struct.pack("<HIBB6s", number, 16 + len(body), version, version, b"SCPECG")
        return with_crc(head + body)

    values = np.hstack([COUNTS[:, :order], np.diff(COUNTS, order)])
    data = [huffman(row) if table else row.astype("<i2").tobytes() for row in values]
    tags = {
        2: b"0042\0",
        5: struct.pack("<HBB", 1960, 2, 1),
        25: struct.pack("<HBB", 2026, 3, 4),
        26: bytes([12, 30, 5]),
        255: b"",
    }
    ranges = (
        struct.pack("<IIB", first + stagger * n, 5000, NUMBERS[x]) for n, x in enumerate(LEADS)
    )
    bodies = {
        1: b"".join(struct.pack("<BH", tag, len(value)) + value for tag, value in tags.items()),
        3: bytes([12, flags]) + b"".join(ranges),
        6: struct.pack("<HHBB12H", 5000, 2000, order, bimodal, *map(len, data)) + b"".join(data),
    } | ({2: struct.pack("<H", table)} if table else {})
    pointers, rest = b"", b""
    for number, body in bodies.items():
        pointers += struct.pack("<HII", number, 16 + len(body), 23 + 10 * len(bodies) + len(rest))
        rest += section(number, body)
    record = section(0, pointers) + rest
    return with_crc(struct.pack("<I", len(record) + 6) + record)


FILES = {"aecg": aecg(), "cardiosoft": cardiosoft(), "schiller": schiller(), "scp": scp()}


@pytest.mark.parametrize("name", FILES)
def test_reads_what_was_written(name):
    ecg = ecgscreen.read(FILES[name])
    np.testing.assert_allclose(ecg.microvolts, 5 * COUNTS + (100 if name == "aecg" else 0))
    assert (ecg.format, ecg.sample_rate_hz) == (name, 500)
    assert (ecg.patient_id, ecg.acquired_at, ecg.birth_date) == ("0042", WHEN, BORN)


def test_an_offset_in_aecg_counts():
    ecg = ecgscreen.read(FILES["aecg"].replace(b".000", b"+0100"))
    assert ecg.acquired_at == WHEN.replace(hour=11, tzinfo=UTC)


@pytest.mark.parametrize("order", [0, 1, 2])
@pytest.mark.parametrize(("table", "first"), [(19999, 1), (None, 1), (None, 0)])
def test_scp_codings(order, table, first):
    np.testing.assert_array_equal(
        ecgscreen.read(scp(table, order, first=first)).microvolts, 5 * COUNTS
    )


@given(st.lists(st.integers(-10, 10) | st.integers(-(2**15), 2**15 - 1), min_size=1))
def test_huffman_codes(values):
    assert list(scp_samples.huffman(huffman(values), len(values))) == values


def wrapped(**elements):
    dataset = files.dataset_of(files.an_ecg())
    del dataset.WaveformSequence
    for name, value in elements.items():
        setattr(dataset, name, value)
    return files.dicom(dataset)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: scp(table=1), "Huffman tables of its own"),
        (lambda: scp(bimodal=1), "bimodal"),
        (lambda: scp(flags=5), "reference beat subtraction"),
        (lambda: scp(version=30), "version 3"),
        (lambda: scp(stagger=1), "in turn"),
        (lambda: FILES["scp"][:-1] + b"?", "CRC"),
        (lambda: aecg(sets=4), "in turn"),
        (lambda: FILES["aecg"].replace(b"RHYTHM", b"REPRESENTATIVE_BEAT"), "no rhythm"),
        (lambda: FILES["aecg"].replace(b'"nV"', b'"mm"'), "no known unit"),
        (lambda: FILES["cardiosoft"].replace(b", ", b",,", 1), "no integer"),
        (lambda: FILES["cardiosoft"].replace(b">5000<", b">5500<"), "truncated"),
        (lambda: FILES["schiller"].replace(b"ECG_RHYTHMS", b"ECG_AVERAGES"), "no rhythm"),
        (lambda: wrapped(EncapsulatedDocument=b"%PDF-1.4"), "PDF wrapped in DICOM"),
        (lambda: b"%PDF-1.7\n", "is a PDF"),
        (lambda: b"@ MFR Standard 12 leads ECG", "MFER"),
    ],
)
def test_is_refused_by_name(make, cause):
    with pytest.raises(EcgScreenError, match=cause):
        ecgscreen.read(make())


@settings(max_examples=150)
@given(st.sampled_from(list(FILES)), st.integers(2, 700), st.binary(min_size=1, max_size=3))
def test_damage_gives_twelve_leads_or_our_error(name, at, junk):
    data = FILES[name][:at] + junk + FILES[name][at + len(junk) :]
    if name == "scp":  # Past the checksum.
        data = struct.pack("<H", binascii.crc_hqx(data[2:], 0xFFFF)) + data[2:]
    try:
        assert len(ecgscreen.read(data).microvolts) == 12
    except EcgScreenError:
        return
