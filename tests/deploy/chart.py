"""Renders the chart with the real Helm."""

import json

import yaml

from tests.deploy.tools import ROOT, run, tool

CHART = ROOT / "deploy/helm/ecgscreen"
EXAMPLES = ROOT / "deploy/helm/examples"
RELEASE, NAMESPACE = "ecg", "screening"

# What neither example has: each of the other choices, on top of the hospital's.
OTHER_CHOICES = {
    "images": {"pullSecrets": ["registry"]},
    "prefix": "north.",
    "site": "north",
    "console": {"backupClaim": "ecg-backups"},
    "topics": {"create": False, "partitions": 12},
    "kafka": {
        "tls": {"identity": {"secret": "kafka-user", "cert": "user.crt", "key": "user.key"}},
        "egress": [{"to": [{"ipBlock": {"cidr": "10.1.0.0/24"}}]}],
    },
    "redis": {"user": "ecg", "database": 2, "tls": {"identity": {"secret": "worker-tls"}}},
    "triton": {
        "device": "tensorrt",
        "surge": False,
        "tls": {"ca": {"secret": "hospital-ca"}, "clientIdentity": {"secret": "worker-tls"}},
        "autoscaling": {"prometheus": {"authentication": "prometheus", "authModes": "bearer"}},
        "pod": {
            "runtimeClassName": "nvidia",
            "nodeSelector": {"gpu": "true"},
            "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
        },
    },
    "gateways": {
        "clinic": {
            "folder": {
                "subPath": "ecgs",
                "deleteSent": True,
                "settleSeconds": 0.5,
                "patienceSeconds": 1_000_000,
            }
        },
        "lab": {"poll": {"seconds": 30, "days": 0, "oauth": {"scope": "system/*.read openid"}}},
        "upload": {
            "listen": {
                "http": 443,
                "tls": {"identity": {"secret": "gateway-tls"}},
                "token": {"secret": "uploads"},
                "replicas": 1,
                "maxConnections": 8,
                "idleSeconds": 60,
                "from": [{"namespaceSelector": {"matchLabels": {"team": "cardiology"}}}],
                "service": {"type": "NodePort", "nodePorts": {"http": 30443}},
            }
        },
    },
    "destinations": {
        "ehr": {"idDigits": 0, "since": "2026-03-01", "quotePpv": True, "retrySeconds": 60},
        "portal": {"riskAssessment": True, "attachPdf": True},
        "old": {
            "mllp": "mllp://old.example:2575",
            "allowPlainText": True,
            "facility": "MAIN",
            "attachPdf": True,
            "pdfTo": "mllp://old.example:2576",
        },
    },
    "archive": {
        "claim": "",
        "s3": {
            "url": "s3://ecg/archive",
            "endpoint": "https://s3.hospital.example:9000",
            "region": "eu-west-2",
            "ca": {"secret": "hospital-ca"},
            "credentialsSecret": "s3-login",
        },
    },
    "pod": {
        "runAsUser": None,
        "runAsGroup": None,
        "fsGroup": None,
        "labels": {"team": "cardiology"},
        "annotations": {"note": "a: b"},
        "env": [{"name": "TZ", "value": "UTC"}],
    },
}
VALUE_SETS = {
    "trial": ("trial", {}),
    "hospital": ("hospital", {}),
    "other choices": ("hospital", OTHER_CHOICES),
}


def helm(*arguments, example, changes=None, fails=False):
    values = ["--values", EXAMPLES / f"{example}.yaml", "--values", "-"]
    given = json.dumps(changes or {})
    return run(tool("helm"), *arguments, "-n", NAMESPACE, *values, input=given, fails=fails)


def render(example, changes=None):
    text = helm("template", RELEASE, CHART, example=example, changes=changes)
    return [each for each in yaml.safe_load_all(text) if each]


def by_name(objects, *kinds):
    """Without the release's name."""
    chosen = (each for each in objects if each["kind"] in kinds)
    return {each["metadata"]["name"].removeprefix(f"{RELEASE}-"): each for each in chosen}


def pods(objects):
    """Every pod that these objects would make, as its metadata and spec."""
    makers = by_name(objects, "Deployment", "StatefulSet", "Job")
    templates = {name: each["spec"]["template"] for name, each in makers.items()}
    return templates | by_name(objects, "Pod")


def containers(pod):
    return [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]


def selects(selector, pod):
    labels = pod["metadata"]["labels"]
    return selector["matchLabels"].items() <= labels.items() and all(
        rule["operator"] == "In" and labels.get(rule["key"]) in rule["values"]
        for rule in selector.get("matchExpressions", ())
    )
