"""What the chart renders, and what it refuses."""

import json
from functools import cache
from urllib.parse import urlsplit

import click
import pytest
import yaml

from ecgscreen_cli.main import main
from ecgscreen_stream.lifecycle import STOP_GRACE_S
from tests.deploy.chart import (
    CHART,
    RELEASE,
    VALUE_SETS,
    by_name,
    containers,
    helm,
    pods,
    render,
    selects,
)
from tests.deploy.kubelet import command_of, stop_seconds
from tests.deploy.tools import run, tool
from tests.support.programs import program

AWKWARD = 'a "b": {{ .c }} $(HOME) $$ \\ # é\n- d'
every_value_set = pytest.mark.parametrize("values", VALUE_SETS)


@cache
def rendered(values):
    return render(*VALUE_SETS[values])


def command_in(objects, name):
    return command_of(pods(objects)[name]["spec"]["containers"][0])


def cli_command(words):
    command = main
    while isinstance(command, click.Group) and words and words[0] in command.commands:
        command, words = command.commands[words[0]], words[1:]
    return command, words


def every_variable(command=main):
    below = getattr(command, "commands", {}).values()
    return {each.envvar for each in command.params}.union(*map(every_variable, below))


@every_value_set
def test_helm_lints_it(values):
    example, changes = VALUE_SETS[values]
    report = helm("lint", "--strict", CHART, example=example, changes=changes)
    assert "1 chart(s) linted, 0 chart(s) failed" in report


@every_value_set
def test_every_flag_and_variable_is_an_option_that_takes_its_value(values, monkeypatch):
    """A variable that no option reads would be ignored in silence."""
    monkeypatch.setattr(click.Path, "convert", lambda _, value, *__: value)
    known = every_variable()
    for pod in pods(rendered(values)).values():
        for (executable, *words), variables in map(command_of, containers(pod)):
            ours = {name for name in variables if name.startswith("ECGSCREEN_")}
            assert ours <= known
            if executable != "ecgscreen" or words == ["--version"]:
                continue
            command, arguments = cli_command(words)
            assert command is not main
            with monkeypatch.context() as patch:
                for name in ours:
                    patch.setenv(name, variables[name])
                command.make_context(command.name, arguments)


@every_value_set
def test_pods_are_confined_and_have_time_to_stop(values):
    assert not by_name(rendered(values), "Secret")
    for name, pod in pods(rendered(values)).items():
        spec = pod["spec"]
        assert spec["enableServiceLinks"] is spec["automountServiceAccountToken"] is False
        for container in containers(pod):
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert container["resources"]["limits"]["memory"]
            assert container["resources"]["requests"].keys() == {"cpu", "memory"}
            for mount in container["volumeMounts"]:
                assert mount["name"] != "models" or mount["readOnly"] == (name != "console")
            if "livenessProbe" in container:
                assert stop_seconds(spec) > STOP_GRACE_S


@every_value_set
def test_each_selector_finds_its_own_pods_alone(values):
    objects = rendered(values)
    for kind, selector_of in {
        "Deployment": lambda spec: spec["selector"],
        "PodDisruptionBudget": lambda spec: spec["selector"],
        "NetworkPolicy": lambda spec: spec["podSelector"],
        "Service": lambda spec: {"matchLabels": spec["selector"]},
    }.items():
        for name, each in by_name(objects, kind).items():
            selector = selector_of(each["spec"])
            assert [n for n, pod in pods(objects).items() if selects(selector, pod)] == [name]
    assert by_name(objects, "NetworkPolicy").keys() == pods(objects).keys()


def test_what_must_run_alone_does_and_the_rest_keep_their_number():
    objects = rendered("hospital")
    deployments = {name: each["spec"] for name, each in by_name(objects, "Deployment").items()}
    replicated = {"score", "decide", "triton", "gateway-carts", "gateway-engine"}
    assert by_name(objects, "PodDisruptionBudget").keys() == replicated
    for name, spec in deployments.items():
        if name in replicated:
            assert spec["strategy"]["rollingUpdate"] == {"maxSurge": 1, "maxUnavailable": 0}
        else:
            assert (spec["replicas"], spec["strategy"]) == (1, {"type": "Recreate"})
    assert by_name(objects, "StatefulSet")["archive"]["spec"]["replicas"] == 1
    assert by_name(objects, "Service")["triton"]["spec"]["clusterIP"] == "None"
    assert by_name(objects, "Service")["gateway-carts"]["spec"]["externalTrafficPolicy"] == "Local"


def test_network_policies_open_what_each_pod_calls_and_no_more():
    objects = rendered("hospital")
    policies = {name: each["spec"] for name, each in by_name(objects, "NetworkPolicy").items()}
    (grpc,) = (rule for rule in policies["triton"]["ingress"] if rule["ports"][0]["port"] == 8001)
    for name, pod in pods(objects).items():
        words, variables = command_in(objects, name)
        called = [word.removeprefix("--poll=") for word in words if word.startswith("--poll=")]
        called += [value for value in variables.values() if "://" in value]
        servers = ("ECGSCREEN_KAFKA", "ECGSCREEN_TRITON")
        called += [f"//{variables[each]}" for each in servers if each in variables]
        opened = {port["port"] for rule in policies[name]["egress"] for port in rule["ports"]}
        assert opened == {53, *(urlsplit(url).port or 443 for url in called)}
        assert selects(grpc["from"][0]["podSelector"], pod) == ("ECGSCREEN_TRITON" in variables)
        listening = {port["containerPort"] for port in containers(pod)[-1].get("ports", ())}
        assert {rule["ports"][0]["port"] for rule in policies[name].get("ingress", ())} == listening

    narrowed = by_name(rendered("other choices"), "NetworkPolicy")["archive"]["spec"]["egress"]
    assert narrowed[1:] == [
        {"to": [{"ipBlock": {"cidr": "10.1.0.0/24"}}]},
        {"ports": [{"port": 9000, "protocol": "TCP"}]},
    ]


def test_tls_is_on_unless_it_is_switched_off():
    unsaid = {"kafka": {"tls": {"ca": None}}, "redis": {"tls": {"ca": None}}}
    for objects, on in (render("hospital", unsaid), True), (rendered("trial"), False):
        _, variables = command_in(objects, "score")
        assert ("ECGSCREEN_KAFKA_TLS" in variables) == ("ECGSCREEN_TRITON_TLS" in variables) == on
        assert variables["ECGSCREEN_REDIS"].startswith("rediss://") == on
        words, _ = command_in(objects, "triton")
        assert ("--grpc-use-ssl-mutual=true" in words) == on
        assert "--http-address=127.0.0.1" in words
    one_way = {"triton": {"tls": {"enabled": True, "identity": {"secret": "triton-tls"}}}}
    words, _ = command_in(render("trial", one_way), "triton")
    assert "--grpc-use-ssl=true" in words


def test_text_stays_text_and_numbers_stay_numbers():
    destination = {"facility": AWKWARD, "issuers": [AWKWARD, "north=N H"]}
    changes = {"site": AWKWARD, "policy": AWKWARD, "destinations": {"ehr": destination}}
    objects = render("hospital", changes)
    words, variables = command_in(objects, "deliver-ehr")
    assert words[2:] == [f"--issuer={AWKWARD}", "--issuer=north=N H"]
    assert variables["ECGSCREEN_FACILITY"] == AWKWARD
    assert command_in(objects, "score")[1]["ECGSCREEN_SITE"] == AWKWARD
    assert by_name(objects, "ConfigMap")["policy"]["data"] == {"policy.toml": AWKWARD}

    objects = rendered("other choices")
    assert command_in(objects, "deliver-ehr")[1]["ECGSCREEN_ID_DIGITS"] == "0"
    assert command_in(objects, "gateway-clinic")[1]["ECGSCREEN_PATIENCE_SECONDS"] == "1000000"
    url = command_in(objects, "decide")[1]["ECGSCREEN_REDIS"]
    assert url == "rediss://ecg@redis.hospital.example:6379/2"


def test_a_new_policy_replaces_the_pods_that_read_it():
    before, after = pods(rendered("hospital")), pods(render("hospital", {"policy": "# Another."}))
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"score", "decide", "archive", "console"}


def test_stopping_leaves_only_the_gateways_triton_and_the_console():
    objects = render("hospital", {"stopped": True, "decide": {"autoscaling": {"enabled": False}}})
    workloads = by_name(objects, "Deployment", "StatefulSet")
    stopped = {name for name, each in workloads.items() if each["spec"].get("replicas") == 0}
    assert stopped == {"decide", "archive", "deliver-ehr", "deliver-portal", "deliver-registry"}
    scaled = by_name(objects, "ScaledObject")
    assert {name: each["metadata"].get("annotations") for name, each in scaled.items()} == {
        "score": {"autoscaling.keda.sh/paused-replicas": "0"},
        "triton": None,
    }
    assert "topics" not in command_in(objects, "prepare")[0]
    assert "ECGSCREEN_KEY_FILE" not in command_in(rendered("hospital"), "console")[1]


def test_a_gpu_is_asked_for_only_where_it_is_used():
    for values, gpus, device in ("hospital", None, "cpu"), ("other choices", 1, "tensorrt"):
        build, triton = containers(pods(rendered(values))["triton"])
        assert f"--device={device}" in build["args"]
        assert "nvidia.com/gpu" not in build["resources"]["limits"]
        assert triton["resources"]["limits"].get("nvidia.com/gpu") == gpus
        assert command_of(triton)[1].get("NVIDIA_TF32_OVERRIDE") == (gpus and "0")


def test_keda_keeps_within_the_partitions_and_logs_in_as_the_workers_do():
    objects = rendered("other choices")
    scaled = {name: each["spec"] for name, each in by_name(objects, "ScaledObject").items()}
    bounds = {name: (s["minReplicaCount"], s["maxReplicaCount"]) for name, s in scaled.items()}
    assert bounds == {"score": (2, 12), "decide": (2, 4), "triton": (2, 4)}
    for spec in scaled.values():
        assert all(
            isinstance(v, str) for each in spec["triggers"] for v in each["metadata"].values()
        )
    watched = [each["metadata"]["topic"] for each in scaled["decide"]["triggers"]]
    assert watched == ["north.screening.events", "north.lab.results", "north.patient.events"]

    for role in ("score", "decide"):
        for trigger in scaled[role]["triggers"]:
            assert trigger["authenticationRef"] == {"name": f"{RELEASE}-{role}"}
            settings = [trigger["metadata"][name] for name in ("tls", "sasl", "offsetResetPolicy")]
            assert settings == ["enable", "scram_sha512", "earliest"]
        login = by_name(objects, "TriggerAuthentication")[role]["spec"]
        assert {
            each["parameter"]: (each["name"], each["key"]) for each in login["secretTargetRef"]
        } == {
            "ca": ("hospital-ca", "ca.crt"),
            "cert": ("kafka-user", "user.crt"),
            "key": ("kafka-user", "user.key"),
            "password": ("kafka-login", "password"),
        }
        (user,) = login["env"]
        assert command_in(objects, user["containerName"])[1][user["name"]] == "ecgscreen"

    plain = render("trial", {"score": {"autoscaling": {"enabled": True}}})
    assert "authenticationRef" not in by_name(plain, "ScaledObject")["score"]["spec"]["triggers"][0]
    assert not by_name(plain, "TriggerAuthentication")


def test_tritons_query_gives_its_own_pods_seconds_in_queue_each_second(tmp_path):
    (trigger,) = by_name(rendered("hospital"), "ScaledObject")["triton"]["spec"]["triggers"]
    metric = "nv_inference_queue_duration_us"
    series = [
        {
            "series": f'{metric}{{job="triton",namespace="{where}",pod="{pod}"}}',
            "values": f"0+{30 * microseconds_a_second}x10",
        }
        for where, pod, microseconds_a_second in (
            ("screening", "ecg-triton-5d9c-a", 250_000),
            ("screening", "ecg-triton-5d9c-b", 500_000),
            ("screening", "other-triton-5d9c-a", 10**7),
            ("elsewhere", "ecg-triton-5d9c-a", 10**7),
        )
    ]
    expected = [{"labels": "{}", "value": 0.75}]
    query = {"expr": trigger["metadata"]["query"], "eval_time": "5m", "exp_samples": expected}
    case = {"interval": "30s", "input_series": series, "promql_expr_test": [query]}
    (tmp_path / "test.yaml").write_text(json.dumps({"tests": [case]}))
    assert "SUCCESS" in run(program("promtool"), "test", "rules", tmp_path / "test.yaml")


def test_monitoring_scrapes_every_service_and_carries_its_files_unchanged():
    objects = rendered("hospital")
    jobs = {}
    for monitor in by_name(objects, "PodMonitor").values():
        (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
        (job,) = (r["replacement"] for r in endpoint["relabelings"] if r["targetLabel"] == "job")
        for name, pod in pods(objects).items():
            if selects(monitor["spec"]["selector"], pod):
                assert endpoint["port"] in [port["name"] for port in containers(pod)[-1]["ports"]]
                jobs[name] = job
    services = pods(objects).keys() - {"prepare", "doctor", "console"}
    assert jobs == dict.fromkeys(services, "ecgscreen") | {"triton": "triton"}

    rules = by_name(objects, "PrometheusRule")["rules"]["spec"]
    assert rules == yaml.safe_load((CHART / "files/rules.yaml").read_text())
    dashboard = by_name(objects, "ConfigMap")["dashboard"]["data"]["ecgscreen.json"]
    assert dashboard == (CHART / "files/dashboard.json").read_text()


def test_without_values_it_lists_all_that_is_missing():
    complaint = run(tool("helm"), "template", RELEASE, CHART, fails=True)
    needed = (
        "images.ecgscreen timezone kafka.brokers redis.address models.claim triton.tls.identity"
    )
    assert [name for name in needed.split() if f"Set {name}" not in complaint] == []


def gateway(**settings):
    return {"gateways": {"new": settings}}


def destination(**settings):
    return {"destinations": {"new": settings}}


MLLPS, IDENTITY = "mllps://ehr.example:2575", {"identity": {"secret": "tls"}}
REFUSED = [
    ({"timezon": "UTC"}, "timezon"),
    ({"site": 7}, "site"),
    ({"prefix": "a b"}, "prefix"),
    ({"kafka": {"brokers": ["kafka.example"]}}, "brokers"),
    ({"kafka": {"brokers": ["kafka:9093"]}}, "KEDA runs in another namespace"),
    ({"kafka": {"sasl": {"password": "hunter2"}}}, "password"),
    ({"kafka": {"sasl": {"user": ""}}}, "mechanism, user and password together"),
    ({"kafka": {"tls": {"enabled": "false"}}}, "enabled"),
    ({"kafka": {"tls": {"enabled": None}}}, "enabled"),
    ({"kafka": {"tls": {"enabled": False}}}, "kafka.tls has certificates, but is not enabled"),
    ({"kafka": {"tls": {"enabled": False}, "sasl": {"mechanism": "PLAIN"}}}, "show the password"),
    ({"redis": {"address": "redis://:hunter2@redis:6379"}}, "address"),
    ({"decide": {"replicas": 0}}, "replicas"),
    ({"decide": {"autoscaling": {"maxReplicas": 1}}}, "maxReplicas is below decide.replicas"),
    ({"score": {"autoscaling": {"maxReplicas": 9}}}, "more pods than topics.partitions (8)"),
    ({"score": {"replicas": 9, "autoscaling": {"enabled": False}}}, "more pods than"),
    ({"triton": {"device": "cuda"}}, "device"),
    ({"triton": {"surge": False, "replicas": 1}}, "scoring would stop in every rollout"),
    ({"triton": {"autoscaling": {"prometheus": {"url": ""}}}}, "needs prometheus.url"),
    ({"pod": {"runAsUser": 0}}, "runAsUser"),
    ({"pod": {"env": [{"name": "ECGSCREEN_KAFKA", "value": "x"}]}}, "which the chart sets"),
    ({"gateways": {"Ward 1": {"folder": {"claim": "a"}}}}, "Ward 1"),
    ({"gateways": {"x" * 41: {"folder": {"claim": "a"}}}}, "over 52 characters"),
    (gateway(site="a"), "gateways.new needs exactly one of"),
    (gateway(folder={"claim": "a"}, poll={"urls": ["https://a.example"]}), "exactly one of"),
    (gateway(folder={"claim": "a", "replicas": 2}), "replicas"),
    (gateway(listen={"dicom": 104}), "would let anyone send"),
    (gateway(listen={"mllp": 2575, "tls": IDENTITY, "token": {"secret": "a"}}), "let anyone send"),
    (gateway(listen={"http": 80, "allow": ["0.0.0.0/0"]}), "allow"),
    (gateway(listen={"http": 80, "mllp": 80, "allow": ["10.0.0.1"]}), "a port of its own"),
    (gateway(listen={"http": 443, "tls": {"ca": {"secret": "a"}}}), "needs tls.identity"),
    (gateway(poll={"urls": ["http://a.example/Patient"]}), "gateways.new.poll would call"),
    (destination(mllp="mllp://ehr.example:2575"), "without TLS"),
    (destination(mllp=MLLPS, webhook="https://a.example"), "exactly one of mllp"),
    (destination(fhir="https://a.example"), "needs issuers"),
    (destination(fhir="https://user:hunter2@a.example", issuers=["a"]), "fhir"),
    (destination(webhook="https://a.example"), "needs signingKey"),
    (destination(mllp=MLLPS, forTests=True), "destinations.new would get nothing"),
    ({"models": {"demo": True, "claim": ""}}, "destinations.ehr would get nothing"),
    ({"archive": {"s3": {"url": "s3://a"}}}, "exactly one of claim and s3.url"),
    ({"archive": {"key": None}}, "key"),
]


@pytest.mark.parametrize(("changes", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_refuses_with_the_cause(changes, cause):
    assert cause in helm(
        "template", RELEASE, CHART, example="hospital", changes=changes, fails=True
    )
