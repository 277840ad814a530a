"""The chart on a real Kubernetes API server, in a namespace that enforces "restricted"."""

import copy

import pytest

from tests.deploy.api_server import ApiServer, plural
from tests.deploy.chart import CHART, NAMESPACE, RELEASE, VALUE_SETS, helm, pods, render
from tests.support.service import eventually

pytestmark = pytest.mark.servers

OPERATORS = {
    "keda.sh/v1alpha1": ("ScaledObject", "TriggerAuthentication"),
    "monitoring.coreos.com/v1": ("PodMonitor", "PrometheusRule"),
}


def named(api_version, kind, name, **fields):
    metadata = {"name": name, "labels": fields.pop("labels", {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def any_spec_definition(api_version, kind):
    """The operators' own definitions are not packaged, so only metadata is checked of these."""
    group, version = api_version.split("/")
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {"name": version, "served": True, "storage": True}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural(kind)},
        "versions": [served | {"schema": {"openAPIV3Schema": schema}}],
    }
    name = f"{plural(kind)}.{group}"
    return named("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    restricted = {
        f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
    }
    with ApiServer(tmp_path_factory.mktemp("kubernetes")) as server:
        server.open()
        for item in (
            *(any_spec_definition(api, kind) for api, kinds in OPERATORS.items() for kind in kinds),
            named("v1", "Namespace", NAMESPACE, labels=restricted),
            named("node.k8s.io/v1", "RuntimeClass", "nvidia", handler="nvidia"),
        ):
            assert server.objections(item, keep=True) == []
        assert server.objections(named("v1", "ServiceAccount", "default"), NAMESPACE, True) == []
        for api, kinds in OPERATORS.items():
            eventually(
                lambda api=api, kinds=kinds: (
                    len(server.get(f"/apis/{api}")["resources"]) == len(kinds)
                )
            )
        yield server


def as_pod(template):
    """The API server enforces Pod Security on pods, and only warns of their templates."""
    metadata = template["metadata"] | {"name": "a-pod"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}


@pytest.mark.parametrize("values", VALUE_SETS)
def test_every_object_and_pod_is_accepted_without_a_warning(server, values):
    objects = render(*VALUE_SETS[values])
    for item in (*objects, *map(as_pod, pods(objects).values())):
        assert server.objections(item, NAMESPACE) == []


def test_the_server_refuses_an_unknown_field_and_a_privileged_pod(server):
    sound = as_pod(pods(render("trial"))["score"])
    for change, cause in (
        ({"readinesProbe": {}}, "unknown field"),
        ({"securityContext": {}}, "violates PodSecurity"),
    ):
        pod = copy.deepcopy(sound)
        pod["spec"]["containers"][0] |= change
        assert cause in server.objections(pod, NAMESPACE)[0]


def test_helm_installs_and_upgrades(server):
    release = (RELEASE, CHART, "--kubeconfig", server.kubeconfig)

    def upgrade(*flags, **how):
        return helm("upgrade", *release, *flags, example="hospital", **how)

    def policy_in(name):
        found = server.get(f"/api/v1/namespaces/{NAMESPACE}/configmaps/{RELEASE}-{name}")
        return found["data"]["policy.toml"]

    # Without hooks, since nothing here would run their job.
    notes = helm("install", *release, "--no-hooks", example="trial")
    assert "patient data goes to Redis without TLS" in notes
    assert "WARNING" not in upgrade("--no-hooks")

    score = f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/{RELEASE}-score"
    assert server.ask("PATCH", f"{score}/scale", {"spec": {"replicas": 7}})[0] == 200
    upgrade("--no-hooks", changes={"policy": "# Second."})
    assert server.get(score)["spec"]["replicas"] == 7

    fixed = {"policy": "# Second.", "score": {"autoscaling": {"enabled": False}}}
    upgrade("--no-hooks", changes=fixed)
    assert server.get(score)["spec"]["replicas"] == 2

    upgrade("--timeout=2s", changes={"policy": "# Third."}, fails=True)
    assert server.get(f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs/{RELEASE}-prepare")
    assert policy_in("policy") == "# Second."
