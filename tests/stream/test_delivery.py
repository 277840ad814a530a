"""`deliver`, on real Kafka."""

import asyncio
import json
import os
import subprocess
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook

from ecgscreen.events.outputs import Alert
from ecgscreen.rules.alerts import describe
from ecgscreen_stream.delivery import fhir_resources
from ecgscreen_stream.delivery.hl7 import Parties, oru
from ecgscreen_stream.delivery.ledger import Account, Entry, Ledger
from ecgscreen_stream.delivery.notice import Addressing, Notice, RefusedError
from ecgscreen_stream.delivery.track_record import TrackRecord
from ecgscreen_stream.gateway.mllp import ACCEPTED, _acknowledgement
from ecgscreen_stream.mllp import header_of
from tests.support import messages
from tests.support.ehr import Certificates, FhirServer, MllpReceiver, WebServer, serving
from tests.support.own_model import add_own
from tests.support.programs import program
from tests.support.run import cli
from tests.support.service import eventually

NOW = datetime.now(UTC).replace(microsecond=0)
LATER = {"open": 1, "confirmed": 2, "retracted": 3}


def alert(who, state="open", **fields):
    usual = {
        **{"alert_id": f"alert-{who}", "ecg_id": "e", "patient_id": who, "patient_key": who},
        **{"model": "ht", "model_version": "v1", "score": 0.9, "threshold": 0.5, "test": False},
        **{"acquired_at": NOW, "revision": LATER[state], "tsh": None if state == "open" else 0.02},
        "retracted_because": "withdrawn" if state == "retracted" else None,
    }
    made = Alert(state=state, **usual | fields)
    return made.model_copy(update={"text": describe(made)})


def raise_alerts(service, *alerts):
    service.with_broker(lambda broker: broker.send(alerts))


def control(service, *arguments, **expected):
    return cli("deliver", *arguments, *service.kafka, **expected)


@pytest.mark.servers
def test_mllp_revisions_refusals_and_pause(service):
    tls = Certificates(service.folder / "tls")
    with (
        serving(MllpReceiver(tls.context(tls, server=True))) as ehr,
        serving(MllpReceiver()) as sandbox,
    ):
        to_ehr = ["--name", "ehr", "--to-mllp", ehr.url, "--tls-ca", tls.ca, "--retry-seconds", 1]
        deliverer = service.start("deliver", *to_ehr)
        service.start("deliver", "--name", "sandbox", "--to-mllp", sandbox.url, "--for-tests")

        def takes(*expected):
            eventually(lambda: ehr.states() == list(expected))
            ehr.accepted.clear()

        stale = alert("stale", acquired_at=NOW - timedelta(days=8))
        again = [alert("a"), alert("a", "confirmed")] * 2
        raise_alerts(service, stale, alert("demo", test=True), *again, alert("a", "retracted"))
        takes(("a", "open"), ("a", "confirmed"), ("a", "retracted"))
        eventually(lambda: sandbox.states() == [("demo", "open")])

        codes = {"unknown": "AE", "locked": "AR"}
        ehr.answer = lambda message: codes.get(message["PID.3"], "AA")
        second = alert("locked", alert_id="second")
        raise_alerts(service, alert("unknown"), alert("locked"), second, alert("b"))
        takes(("b", "open"))
        eventually(lambda: "2 delivered, 3 not" in control(service, "status", "ehr"))
        assert "alert-unknown revision 1 refused" in control(service, "status")
        codes.clear()
        eventually(lambda: [each["OBR.3"] for each in ehr.accepted] == ["alert-locked", "second"])
        ehr.accepted.clear()
        assert "queued again: 1" in control(service, "resend", "ehr")
        takes(("unknown", "open"))

        control(service, "pause")
        raise_alerts(service, alert("c"), alert("c", "confirmed"))
        eventually(lambda: deliverer.metric("paused") == 1)
        assert (ehr.states(), "sandbox: paused" in control(service, "status")) == ([], True)
        control(service, "resume")
        takes(("c", "open"), ("c", "confirmed"))
        assert "No destination is named" in control(service, "pause", "typo", status=2)
        assert len(sandbox.accepted) == 1


@pytest.mark.servers
def test_kill_9_and_an_outage_lose_no_revision_and_reorder_none(service):
    names = [f"p{number}" for number in range(40)]
    raise_alerts(service, *(alert(name, state) for name in names for state in LATER))
    with serving(MllpReceiver()) as ehr:

        def answer(_):
            if ehr.tries == 50:
                deliverer.kill()
            return None if 20 <= ehr.tries < 23 else "AA"

        ehr.answer = answer
        deliverer = service.start("deliver", "--name", "ehr", "--to-mllp", ehr.url)
        deliverer.process.wait(90)
        deliverer.start()
        eventually(lambda: len(set(ehr.states())) == 120)
    for name in names:
        revisions = [LATER[state] for who, state in ehr.states() if who == name]
        assert revisions == sorted(revisions)
    assert len(ehr.accepted) <= 121
    assert (
        len({str(each) for each in ehr.accepted}) == len({m["MSH.10"] for m in ehr.accepted}) == 120
    )


@pytest.mark.servers
def test_fhir_keeps_one_resource_at_its_latest_revision(service):
    with serving(FhirServer("7", "70")) as ehr:
        options = [
            "--to-fhir",
            ehr.url,
            "--issuer",
            messages.MRN,
            "--id-digits",
            0,
            "--risk-assessment",
        ]
        options += ehr.login(service.folder)
        raise_alerts(service, alert("007"))
        service.start("deliver", "--name", "first", *options)
        eventually(lambda: len(ehr.writes) == 2)
        ehr.tokens.append("the first has expired")
        raise_alerts(service, alert("007", "confirmed"), alert("8"))
        eventually(lambda: "deferred" in control(service, "status", "first"))
        eventually(lambda: len(ehr.writes) == 4)

        # Under another name, it knows nothing of what was sent.
        service.workers[0].kill()
        service.start("deliver", "--name", "second", *options)
        eventually(lambda: "second: not paused, 1 delivered, 1 not" in control(service, "status"))
    result, risk = ehr.stored["/Observation/r2"], ehr.stored["/RiskAssessment/r3"]
    assert (len(ehr.writes), len(ehr.stored)) == (4, 4)
    assert (result["subject"]["reference"], result["status"]) == ("Patient/p7", "amended")
    assert "The TSH is low: 0.02" in result["valueString"]
    assert risk["basis"] == [{"reference": "Observation/r2"}]


@pytest.mark.servers
def test_a_webhook_is_signed_as_the_standards_own_library_expects(service):
    secret, verified, statuses = "whsec_" + "c2VjcmV0" * 4, [], [503, 500]

    class Hook(WebServer):
        def respond(self, method, path, query, headers, body):
            verified.append((headers["webhook-id"], Webhook(secret).verify(body, dict(headers))))
            return (statuses.pop(0) if statuses else 204), b""

    (service.folder / "secret").write_text(secret)
    with serving(Hook()) as hook:
        raise_alerts(service, alert("7", model="pd"))
        options = ["--to-webhook", hook.url, "--secret-file", service.folder / "secret"]
        service.start("deliver", "--name", "hook", *options)
        eventually(lambda: "1 delivered" in control(service, "status"))
    assert verified == [verified[0]] * 3
    assert verified[0][1]["data"]["text"] == alert("7", model="pd").text


def test_hapi_accepts_what_is_sent(tmp_path):
    here, jars = Path(__file__).parent / "hapi", tmp_path / "jars"
    fetch = ["-q", "-B", "-f", here / "pom.xml", "dependency:copy-dependencies"]
    subprocess.run([program("mvn"), *fetch, f"-DoutputDirectory={jars}"], check=True)
    awkward, samples = "a|b^c~d\\e&f\x1c\rOBX|", {}
    for each in [*(alert("7", state) for state in LATER), alert("7", model="pd", test=True)]:
        notice = Notice(each, awkward, "HOSP", f"{each.text} {awkward} é", NOW)
        samples[oru(notice, Parties("Main", "EHR", "Main"))] = "valid a|b^c~d\\e&f  OBX| 4"
        with_pdf = replace(notice, pdf=b"%PDF-1.4" + bytes(range(256)) * 700)
        samples[oru(with_pdf, Parties("Main", "EHR", "Main"))] = "valid a|b^c~d\\e&f  OBX| 2"
        for resource in (
            fhir_resources.document(with_pdf, "Patient/1", ["Observation/1"]),
            fhir_resources.observation(notice, "Patient/1"),
            fhir_resources.risk_assessment(notice, "Patient/1", "Observation/1"),
        ):
            samples[json.dumps(resource).encode()] = "valid"
    samples[_acknowledgement(header_of(messages.oru()), ACCEPTED)] = "valid AA"
    # So that each check is seen to be able to fail.
    samples[json.dumps(resource | {"status": "open"}).encode()] = "invalid"
    samples[oru(notice, Parties()).replace(b"|0.900|", b"|high|")] = "invalid"
    names = [f"{n}.{'json' if data.startswith(b'{') else 'hl7'}" for n, data in enumerate(samples)]
    for name, data in zip(names, samples, strict=True):
        (tmp_path / name).write_bytes(data)
    check = [
        program("java"),
        "-XX:TieredStopAtLevel=1",
        "-cp",
        f"{jars}/*",
        here / "Check.java",
        *names,
    ]
    verdicts = subprocess.check_output(check, cwd=tmp_path, text=True).splitlines()
    for verdict, expected in zip(verdicts, samples.values(), strict=True):
        assert (verdict.split()[0] if expected == "invalid" else verdict) == expected


def test_a_refused_revision_is_overtaken_and_an_older_one_never_follows():
    account = Account()
    account.apply(Entry(action="refused", destination="x", alert=alert("7", "confirmed")))
    assert [account.wants(alert("7", state)) for state in LATER] == [False, False, True]
    account.apply(Entry(action="delivered", destination="x", alert=alert("7", "retracted")))
    account.apply(Entry(action="resend", destination="x", alert=alert("7", "confirmed")))
    assert (account.undelivered, any(account.wants(alert("7", s)) for s in LATER)) == ({}, False)


def test_an_id_is_never_sent_under_another_authoritys_name():
    southern = alert("0042", patient_key="42 AT b")
    assert Addressing({"": "HOSP", "b": "SOUTH"}, digits=6).of(southern) == ("000042", "SOUTH")
    with pytest.raises(RefusedError, match="--issuer b="):
        Addressing({"": "HOSP"}).of(southern)


def track_record(alert, states, models):
    return asyncio.run(TrackRecord(models).of(alert, states))


@pytest.mark.servers
def test_alerts_do_not_wait_for_a_models_folder_that_hangs(service, tmp_path):
    (tmp_path / "models/ht-v1").mkdir(parents=True)
    os.mkfifo(tmp_path / "models/ht-v1/card.json")
    with serving(MllpReceiver()) as ehr:
        to_ehr = ["--name", "ehr", "--to-mllp", ehr.url, "--models", tmp_path / "models"]
        service.start("deliver", *to_ehr)
        raise_alerts(service, *map(alert, "abc"))
        eventually(lambda: sorted(ehr.states()) == [(who, "open") for who in "abc"])


def test_how_often_an_alert_is_right(tmp_path):
    name = add_own(tmp_path, models := tmp_path / "models", {"demo": False})
    version, account = name.removeprefix("ht-"), Account()
    new, states = alert("7", model_version=version), account.states
    for number in range(20):
        assert track_record(new, states, models) == ""
        answer = {"state": "confirmed" if number < 6 else "refuted", "revision": 2}
        for changes in {}, answer:
            sent = new.model_copy(update={"alert_id": str(number)} | changes)
            account.apply(Entry(action="delivered", destination="x", alert=sent))
    stored = json.loads(
        (Path(__file__).parents[1] / "training/stored_v1/bundle/evaluation.json").read_text()
    )
    for simulated, expected in (True, False), (False, True):
        evaluation = stored | {
            "model_name": name,
            "threshold": 0,
            "ppv": 0.4,
            "simulated": simulated,
        }
        (models / name / "evaluation.json").write_text(json.dumps(evaluation))
        assert ("40 in 100" in track_record(new, Counter(), models)) == expected
    assert "6 of 20" in track_record(new, states, models)
    assert track_record(alert("7", "confirmed"), states, models) == ""


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--to-mllp", "mllp://ehr.invalid:2575"], "in the clear"),
        (["--to-fhir", "https://ehr.invalid"], "needs --issuer"),
        (["--to-webhook", "https://ehr.invalid"], "needs --secret-file"),
        (["--to-webhook", "https://user:password@ehr.invalid"], "without a password"),
        ([], "Give one of"),
        (["status"], "after the command"),
    ],
)
def test_an_unsafe_destination_is_refused(options, cause):
    assert cause in cli("deliver", "--name", "ehr", *options, status=2)


STEPS = st.tuples(
    st.sampled_from(["deferred", "deferred", "delivered", "refused", "resend"]),
    st.builds(
        alert, st.sampled_from("123"), st.sampled_from([*LATER]), patient_key=st.sampled_from("ab")
    ),
)


@given(st.lists(STEPS, max_size=15))
def test_only_a_patients_oldest_deferred_alert_may_go(steps):
    account = Account()
    for action, each in steps:
        account.apply(Entry(action=action, destination="x", alert=each))
        for _, asked in steps:
            ahead = [
                a for a in account.with_action("deferred") if a.patient_key == asked.patient_key
            ]
            assert account.is_behind_another(asked) == bool(ahead and ahead[0].id != asked.id)


@pytest.mark.servers
def test_a_ledger_misses_nothing_that_another_wrote_before_its_own_entry(service):
    async def write_in_turn(broker):
        ours, theirs = Ledger(broker), Ledger(broker)
        one, two = (Entry(action="delivered", destination="x", alert=alert(who)) for who in "12")
        assert await ours.write(one)
        await theirs.write(Entry(action="paused", destination="x"))
        assert not await ours.write(two)
        await ours.catch_up()
        return ours.account("x")

    account = service.with_broker(write_in_turn)
    assert (account.paused, account.delivered) == (True, {"alert-1": 1, "alert-2": 1})
