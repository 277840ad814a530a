"""The alert rules and the dashboard's queries, run by promtool on made-up sites."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from prometheus_client.metrics import MetricWrapperBase

from ecgscreen_stream import metrics
from tests.monitoring.series import (
    HEALTHY,
    HOUR,
    NAME,
    NOISE,
    RECORDINGS,
    SCORING,
    SENDING,
    begins,
    changes,
    constant,
    counter,
    decide,
    deliver,
    ends,
    gauge,
    now,
    of,
    over,
    rate_changes,
    score,
    stops,
    switch,
)
from tests.support.programs import program

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy/helm/ecgscreen/files/rules.yaml"
DASHBOARD = RULES.with_name("dashboard.json")
ALERTS = re.findall(r"alert: Ecgscreen(\w+)", RULES.read_text())
WEEK = 168
LOG_TIME = [decide("log_timestamp_seconds", f'partition="{n}"') for n in (0, 1)]


def gone(component, at):
    mark = f'component="{component}"'
    return {name: ends(at, series) for name, series in HEALTHY.items() if mark in name}


def cart_stops(cart, at):
    mark = f'cart="{cart}"'
    return {name: stops(at, series) for name, series in HEALTHY.items() if mark in name}


# The alerts that must fire, the hour by which they must, and the fault. Nothing else may fire.
# A fault starts at hour 1, or in the third week if the rule needs a history.
FAULTS = {
    "every scorer gone": ("NoWorker", 1.3, gone("score", 1)),
    "the gateway gone": ("NoWorker", 1.3, gone("gateway", 1)),
    "one of two deliverers gone": (
        "NoWorker",
        1.3,
        {deliver("lag_seconds", 'app="deliver-other"'): ends(1, constant(0))},
    ),
    "a crash loop": (
        "Restarting",
        2,
        {of("score", "process_start_time_seconds"): switch(1, constant(0), now)},
    ),
    "a short outage": ("", 1.05, {score("outage", 'service="triton"'): gauge(1, 0, 1)}),
    "an outage, which explains a standstill": (
        "Outage",
        1.3,
        {
            score("outage", 'service="triton"'): gauge(1, 0, 1),
            score("stuck_seconds", SCORING): gauge(1, 0, 700),
        },
    ),
    "a standstill": ("PartitionStuck", 1.1, {score("stuck_seconds", SCORING): gauge(1, 0, 700)}),
    "a backlog": ("Lagging", 1.3, {score("lag_seconds", SCORING): gauge(1, 0, 1000)}),
    "an old backlog": (
        "Lagging LagNearRetention",
        1.3,
        {score("lag_seconds", SCORING): gauge(1, 0, 23 * 24 * HOUR)},
    ),
    "expiry, seen by a worker that is gone": (
        "RecordsExpired",
        2,
        {score("expired_timestamp_seconds", RECORDINGS): begins(1, ends(1.1, now))},
    ),
    "one partition's time stands": ("TickStuck", 1.5, {LOG_TIME[1]: stops(1, now)}),
    "no time at all": ("TickStuck", 1.5, dict.fromkeys(LOG_TIME, ends(1, now))),
    "a partition moves to another worker": (
        "",
        2,
        {
            LOG_TIME[1]: stops(1, now),
            decide("log_timestamp_seconds", 'partition="1", pod="new"'): begins(1, now),
        },
    ),
    "a shared id": ("CrowdedId", 1.1, {decide("crowded_decisions_total"): gauge(1, 0, 1)}),
    "a clock years behind": (
        "CartClock",
        1.1,
        {score("suspect_clock_total", 'cart="spare", dated="backfill"'): begins(1, constant(2))},
    ),
    "a new cause of rejects": (
        "RejectsRising",
        1.3,
        {decide("rejects_total", 'cart="unknown", reason="unknown_unit"'): begins(1, constant(9))},
    ),
    "a gateway refuses": (
        "GatewayRefusing",
        1.5,
        {
            of("gateway", "ecgscreen_received_total", 'via="mllp", answer="refused"'): begins(
                1, counter(20)
            )
        },
    ),
    "the EHR away": ("EhrAway", 1.3, {deliver("outage", 'service="ehr"'): gauge(1, 0, 1)}),
    "alerts wait": (
        "AlertsWaiting Lagging",
        1.3,
        {deliver("lag_seconds", SENDING): gauge(1, 0, 2000)},
    ),
    "an alert refused": (
        "AlertsRefused",
        1.6,
        {deliver("undelivered", 'destination="ehr"'): gauge(1, 0, 1)},
    ),
    "a forgotten pause": (
        "DeliveryPaused",
        5.5,
        {deliver("paused", 'destination="ehr"'): gauge(1, 0, 1)},
    ),
    "a damaged models folder": ("ModelsStale", 1.3, {score("models_stale"): gauge(1, 0, 1)}),
    "the archiver hangs": (
        "ArchiveBehind",
        27,
        {of("archive", "ecgscreen_archived_timestamp_seconds"): stops(1, now)},
    ),
    "a lab feed that never starts": (
        "FeedQuiet",
        25,
        {decide("records_total", 'topic="lab.results"'): constant(0)},
    ),
    "the lab changes its code for TSH": (
        "NoTsh",
        76,
        {decide("results_total", 'analyte="tsh"'): stops(1, counter(10))},
    ),
    "a busy cart stops": ("CartQuiet", 2 * WEEK + 26, cart_stops("ward", 2 * WEEK)),
    "a spare cart stops": ("CartQuiet", 3 * WEEK, cart_stops("spare", 2 * WEEK - 10)),
    "a cable wears out": ("RejectsRising", 2 * WEEK + 6, {NOISE: rate_changes(2 * WEEK, 0.6, 4)}),
    "a cart that always had 4 rejects an hour": ("", 2 * WEEK, {NOISE: counter(4)}),
    "a cart that was always broken": ("RejectsRising", 2 * WEEK, {NOISE: counter(25)}),
    "low scores shift": (
        "ScoreDrift",
        3 * WEEK,
        {over("sensitivity=90%"): rate_changes(2 * WEEK, 26, 35)},
    ),
    "nothing is flagged": (
        "ScoreDrift",
        3 * WEEK + 9,
        {over("threshold"): rate_changes(2 * WEEK, 2.4, 0)},
    ),
    "everybody is ineligible": (
        "AlertRateDrift",
        3 * WEEK,
        {
            changes("raised"): rate_changes(2 * WEEK, 1.5, 0),
            changes("unanswered"): constant(0),
        },
    ),
    "a flood of alerts": (
        "AlertRateDrift",
        3 * WEEK,
        {changes("raised"): rate_changes(2 * WEEK, 1.5, 6)},
    ),
    "a shadow model raises none": (
        "",
        3 * WEEK,
        {
            score("model", f'{NAME}, status="live"'): constant(None),
            changes("raised"): constant(None),
        },
    ),
    "nor does a live mortality model": (
        "",
        WEEK,
        {
            name.replace("ht-1", "mortality-1"): series
            for name, series in HEALTHY.items()
            if NAME in name and "alert_changes" not in name
        },
    ),
    "few confirmed": ("FewConfirmed", 2 * WEEK, {changes("confirmed"): counter(0.02)}),
    "nobody orders a TSH": (
        "ManyUnanswered",
        3 * WEEK,
        {changes("unanswered"): rate_changes(2 * WEEK, 0, 1.4)},
    ),
}


@pytest.fixture(scope="module")
def promtool(tmp_path_factory):
    tool, file = program("promtool"), tmp_path_factory.mktemp("p") / "t"

    def run(faults, hours, *checks):
        """Each check is an expression, the hour, and the one value that it must have."""
        step_min = 1 if hours < 6 else 30
        steps = [n * step_min / 60 for n in range(int(hours * 60 / step_min) + 2)]
        series = [
            {"series": name, "values": " ".join(_samples(map(value_at, steps)))}
            for name, value_at in (HEALTHY | faults).items()
        ]
        expected = [
            {"expr": expr, "eval_time": f"{round(at * 60)}m", "exp_samples": [{"value": value}]}
            for expr, at, value in checks
        ]
        case = {"interval": f"{step_min}m", "input_series": series, "promql_expr_test": expected}
        setup = {"rule_files": [str(RULES)], "evaluation_interval": f"{step_min}m"}
        file.write_text(json.dumps(setup | {"tests": [case]}))
        done = subprocess.run([tool, "test", "rules", file], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def _samples(values):
    last = None
    for value in values:
        yield f"{value:f}" if value is not None else "_" if last is None else "stale"
        last = value


def count(expr):
    return f"count({expr}) or vector(0)"


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fires_its_alerts_and_no_others(promtool, fault):
    alerts, hour, series = FAULTS[fault]
    names = [f"Ecgscreen{name}" for name in alerts.split()]
    promtool(
        series,
        hour,
        *(
            (f'count(ALERTS{{alertstate="firing", alertname="{n}"}}) > bool 0', hour, 1)
            for n in names
        ),
        (count(f'ALERTS{{alertstate="firing", alertname!~"{"|".join(names)}"}}'), hour, 0),
    )


@pytest.mark.parametrize("hours", [5, 3 * WEEK])
def test_a_healthy_site_never_fires(promtool, hours):
    promtool(
        {}, hours, (count(f'count_over_time(ALERTS{{alertstate="firing"}}[{hours}h])'), hours, 0)
    )


def test_each_alert_is_tested_and_has_its_runbook_entry():
    assert {name for alerts, *_ in FAULTS.values() for name in alerts.split()} == set(ALERTS)
    assert (
        re.findall(r"^### Ecgscreen(\w+)", (ROOT / "docs/runbook.md").read_text(), re.M) == ALERTS
    )


def test_every_panel_of_the_dashboard_has_data(promtool):
    panels = json.loads(DASHBOARD.read_text())["panels"]
    queries = [
        target["expr"].replace("$namespace", "site").replace("$__rate_interval", "2h")
        for panel in panels
        for target in panel.get("targets", ())
    ]
    assert len(queries) > 20
    promtool({}, 2 * WEEK, *((f"count({query}) > bool 0", 2 * WEEK, 1) for query in queries))


def test_the_made_up_metrics_are_the_real_ones():
    real = {
        f"{each._name}{suffix}": {*each._labelnames, *(["le"] if suffix == "_bucket" else [])}
        for each in vars(metrics).values()
        if isinstance(each, MetricWrapperBase)
        for suffix in {"counter": ["_total"], "histogram": ["_bucket", "_count"]}.get(
            each._type, [""]
        )
    }
    assert set(re.findall(r"ecgscreen_\w+", RULES.read_text() + DASHBOARD.read_text())) <= set(real)
    for series in HEALTHY:
        name, _, labels = series.partition("{")
        if name.startswith("ecgscreen_"):
            own = set(re.findall(r'(\w+)="', labels)) - {"job", "namespace", "component"}
            assert own == real[name], series


def test_labels_from_the_input_are_bounded():
    label = metrics.Bounded(3)
    assert {label(f"cart {n}") for n in range(1000)} == {"cart 0", "cart 1", "cart 2", "other"}
    assert (label("cart 1"), label(None)) == ("cart 1", "unknown")
