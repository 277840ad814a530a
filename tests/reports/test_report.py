"""`report`, and its page in Chromium."""

import csv
import json
import shutil
from collections import Counter
from datetime import UTC, datetime
from statistics import median
from zoneinfo import ZoneInfo

import pytest

from ecgscreen.errors import InputError, Reason
from ecgscreen.events.outputs import Alert, Reject, Score
from ecgscreen_reports.programme import figures
from ecgscreen_reports.programme.calendar import Calendar
from ecgscreen_reports.programme.record import Choice, Programme
from ecgscreen_serving import screen_output
from ecgscreen_serving.screen import Screening
from tests.support import facts
from tests.support.pages import browsing, grid_of, parsed, pdf_texts, pixels_of, size_mm, text_of
from tests.support.run import cli, demo_models, inputs_of, screen

AWKWARD = [
    "</script><img src=x onerror=alert(1)>",
    "=cmd|'/c calc'!A1",
    '"quoted", and; @SUM(1)',
    "+1",
    "-1",
    "{{ 7 * 7 }}",
    "李\u202e1\n2",
]


@pytest.fixture(scope="module")
def screened(hospital, tmp_path_factory):
    folder = tmp_path_factory.mktemp("screened")
    models = demo_models(folder / "models", ht={"threshold": 0.4})
    events = screen(folder / "out", *inputs_of(hospital), "--demo", "--models", models)
    assert str(folder / "out/report.html") in cli("report", folder / "out", "--evidence", 3)
    return folder / "out/report.html", events


def patient(who, *more, hours=0, score=None, **fields):
    ids = {"patient_id": who, "patient_key": who}
    first = facts.ecg(hours, score or facts.score(), ecg_id=f"of {who}", **ids | fields)
    return facts.Patient(first, *(fact.model_copy(update=ids) for fact in more)).sent


def programme_of(*patients):
    programme = Programme("a test")
    for event in (event for sent in patients for event in reversed(sent)):
        if isinstance(event, Score):
            programme.add_score(event, event.acquired_at)
        elif isinstance(event, Alert):
            programme.add_alert(event)
    return programme


def reported(out, events):
    screening = Screening(facts.at(1000))
    for event in events:
        screening.events.record(event)
    screen_output.write(out, screening, [], None, UTC)
    cli("report", out, "--evidence", 2)
    return out / "report.html"


def column(page, name):
    return page.locator(f"#rows td.{name}").all_text_contents()


def test_the_figures_are_those_of_the_events(screened):
    file, events = screened
    page, alerts = parsed(file), [each for each in events["alerts"] if each["model"] == "ht"]
    scores = [each for each in events["scores"] if each["model"] == "ht"]
    states = Counter(each["state"] for each in alerts)
    assert len(states) == 4
    funnel = page.xpath("//table[contains(@class, 'funnel')]")[0]
    assert {row[0].text: int(row[1].text_content()) for row in funnel.iter("tr")} == {
        "Received": 120,
        "Scored": len(scores),
        "Flagged": sum(each["positive"] for each in scores),
        "Alerted": len(alerts),
        "Tested": states["confirmed"] + states["refuted"],
        "Confirmed": states["confirmed"],
    }
    times = [(each["acquired_at"], each["tsh_collected_at"]) for each in alerts if each["tsh"]]
    waits = [datetime.fromisoformat(b) - datetime.fromisoformat(a) for a, b in times if b >= a]
    text = text_of(page)
    assert f"median wait was {median(w.total_seconds() for w in waits) / 3600:.1f} h" in text
    most = max(Counter(each["acquired_at"][:10] for each in alerts).values())
    assert f"{len(alerts) / 7:.1f} a day over 7 days, and at most {most}." in text
    for cart, count in Counter(each["cart"] for each in events["rejects"]).items():
        assert f"{cart} {count} {count} flat lead (V" in text
    waiting = [each for each in events["alerts"] if each["state"] == "open"]
    newest = sorted(waiting, key=lambda each: each["acquired_at"], reverse=True)[:3]
    assert page.xpath("//details/@id") == [f"alert-{each['alert_id']}" for each in newest]
    assert text.count("the model scores it") == 3


def test_the_worklist_on_a_desktop_a_phone_and_paper(screened):
    file, events = screened
    waiting = [each for each in events["alerts"] if each["state"] in ("open", "unanswered")]
    with browsing(file) as page:
        assert page.locator("body > .demo").is_visible()
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 300)") == [
            True
        ] * len(page.locator("img").all())
        assert sorted(column(page, "patient_id")) == sorted(each["patient_id"] for each in waiting)
        assert column(page, "acquired_at") == sorted(column(page, "acquired_at"), reverse=True)
        for reverse in False, True:
            page.get_by_role("button", name="Score").click()
            expected = sorted((f"{each['score']:.3f}" for each in waiting), reverse=reverse)
            assert column(page, "score") == expected
        page.get_by_label("Search").fill("UNANSWERED tsh")
        assert column(page, "state") == ["unanswered"] * len(
            [each for each in waiting if each["state"] == "unanswered"]
        )
        page.get_by_label("Search").fill(waiting[0]["patient_id"].lstrip("0"))
        assert set(column(page, "patient_id")) == {waiting[0]["patient_id"]}
        page.get_by_label("Search").fill("")

        row = page.locator("#rows tr", has=page.locator("a")).first
        row.locator("a").click()
        assert row.locator(".patient_id").inner_text() in page.inner_text("details[open] .patient")
        for width in 1280, 800, 320:
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator("#rows").bounding_box()["width"] <= width
        page.get_by_label("Sort by").select_option(label="Patient ▲")
        assert column(page, "patient_id") == sorted(column(page, "patient_id"))

        printed = page.pdf(format="A4", prefer_css_page_size=True)
        assert all("DEMO MODEL" in each for each in pdf_texts(printed))
        listed = [each for each in pdf_texts(printed) if "Low TSH, demo open" in each]
        assert {each.count("Days waiting") for each in listed} == {1}
        last = pixels_of(printed, len(pdf_texts(printed)) - 1)
        assert size_mm(grid_of(last)) == pytest.approx((260, 110), abs=0.5)


def test_text_stays_text_in_the_page_and_the_csv_and_a_long_list_is_whole(tmp_path):
    names = [*AWKWARD, *(f"p{number}" for number in range(130))]
    score = facts.score(model_version=AWKWARD[0])
    events = [e for n, who in enumerate(names) for e in patient(who, hours=-n, score=score)]
    events += [Reject.of(who, InputError(Reason.NOISE, who), cart=who) for who in AWKWARD]
    shown = [*AWKWARD[:-1], "李\\u202e1\\n2"]
    with browsing(reported(tmp_path, events)) as page:
        assert not page.locator(".demo").count()
        assert column(page, "patient_id")[:8] == [*shown, "p0"]
        assert page.locator(".causes th[scope]").all_text_contents() == shown
        assert shown[0] in page.locator("summary").first.inner_text()
        assert page.inner_text("#shown") == "Showing 100 of 137."
        with page.expect_download() as download:
            page.get_by_role("button", name="Export CSV").click()
        with download.value.path().open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        assert "p129" in " ".join(pdf_texts(page.pdf()))
        page.get_by_role("button", name="Show more").click()
        assert len(column(page, "patient_id")) == 137
    inert = [shown[0], f"'{shown[1]}", '"quoted", and;\' @SUM(1)', "'+1", "'-1", *shown[5:]]
    assert [row["patient_id"] for row in rows] == inert + names[7:]
    assert rows[0] | {"patient_id": "", "alert_id": len(rows[0]["alert_id"])} == {
        **{"patient_id": "", "acquired_at": "2026-03-04 12:00", "days_waiting": "41.7"},
        **{"alert": "Low TSH", "state": "open", "score": "0.9", "threshold": "0.5"},
        **{"on_record": "", "alert_id": 32},
    }


def test_a_funnel_counts_each_ecg_once_and_keeps_tests_and_shadows_apart():
    programme = programme_of(
        patient("low", facts.tsh(0.1, 6)),
        patient("normal", facts.tsh(2, -3)),
        patient("waiting"),
        patient("child", age_years=9),
        patient("negative", score=facts.score(0.1)),
        patient("withdrawn", facts.update(withdrawn_ecg_ids=("of withdrawn",))),
        patient("low", score=facts.score(model_version="2", status="shadow")),
        patient("low", score=facts.score(test=True)),
        patient("low", score=facts.score(model="mortality")),
    )
    for source, ecg_id in ("a", None), ("b", "of low"):
        programme.add_reject(Reject.of(source, InputError(Reason.NOISE, ""), ecg_id), is_ecg=True)
    funnels = list(figures.funnels(programme))
    assert {each.title: [stage.count for stage in each.stages] for each in funnels} == {
        "Low TSH": [7, 6, 5, 3, 2, 1],
        "Low TSH: 2 in shadow": [7, 1, 1],
        "Low TSH, demo": [7, 1, 1, 1, 0, 0],
    }
    assert dict(funnels[0].not_alerted) == {"age_out_of_range": 1, "retracted": 1}
    waits = next(figures.waits_for_tsh(programme)).counts
    assert +Counter(waits) == {"before the ECG": 1, "6 to 24 h": 1, "none yet": 1}


def test_days_are_the_sites_and_a_wrong_clock_squeezes_no_chart():
    hours = [0, 0, 4, 4, 4, 28, -50 * 365 * 24]
    programme = programme_of(*(patient(f"p{n}", hours=at) for n, at in enumerate(hours)))
    for zone, expected in (UTC, [5, 1]), (ZoneInfo("Asia/Tokyo"), [2, 3, 1]):
        calendar = Calendar(programme, zone)
        assert (next(calendar.alert_rates()).per_day.tolist(), calendar.strays) == (expected, 1)
    years = Calendar(programme_of(*(patient(f"p{n}", hours=240 * n) for n in range(100))), UTC)
    assert (years.step_days, len(next(years.score_trends()).threshold)) == (9, 111)


def test_evidence_goes_to_the_newest_open_alerts_first():
    programme = programme_of(*(patient(f"p{n}", hours=n) for n in range(60)))
    for alert in programme.waiting()[:5]:
        programme.add_alert(alert.model_copy(update={"state": "unanswered", "revision": 2}))
    for most, expected in (50, range(54, 4, -1)), (56, [*range(54, -1, -1), 59]):
        chosen = programme.chosen(Choice(None, most))
        assert [alert.patient_id for alert in chosen] == [f"p{n}" for n in expected]


def test_nothing_screened_is_still_a_report(tmp_path):
    assert "0 ECGs" in text_of(parsed(reported(tmp_path, [])))


def test_bad_input_is_named(screened, tmp_path):
    out = shutil.copytree(screened[0].parent, tmp_path / "out")
    for options, cause in [
        (["--alert", "xyz"], "No alert's id starts so"),
        (["--alert", ""], "No alert's id starts so"),
        (
            [
                "--alert",
                Counter(a["alert_id"][0] for a in screened[1]["alerts"]).most_common()[0][0],
            ],
            "more digits",
        ),
        (["--since", "2026-03-01"], "need --stream"),
    ]:
        assert cause in cli("report", out, *options, status=2)
    assert "has no scores.jsonl" in cli("report", tmp_path / "absent", status=2)
    (out / "scores.jsonl").write_text("")
    cli("report", out, "--evidence", 0)
    assert "the funnel is incomplete" in (out / "report.html").read_text()
    with (out / "alerts.jsonl").open("a") as file:
        file.write("\n" + json.dumps(screened[1]["alerts"][0] | {"schema_version": 2}))
    assert f"Line {len(screened[1]['alerts']) + 2} of" in cli("report", out, status=2)


def test_screen_does_not_take_a_report_for_an_ecg(hospital, tmp_path):
    shutil.copy(hospital / "ecgs/000000.dcm", tmp_path)
    for name in "report.html", "alert-1f.pdf", "alert-1f.html":
        (tmp_path / name).write_text("ours")
    for _ in range(2):
        assert not screen(tmp_path, tmp_path, "--demo")["rejects"]
