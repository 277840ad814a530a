import pytest

from ecgscreen_serving.bundle import bundles_to_run
from ecgscreen_stream.stack.servers import Ports, Stack
from tests.support.programs import needing_servers
from tests.support.run import demo_models
from tests.support.service import Service, free_ports


@pytest.fixture(scope="session")
def bundles():
    return bundles_to_run(None, demo=True)


@pytest.fixture(scope="session")
def stack(tmp_path_factory, bundles):
    servers = Stack(tmp_path_factory.mktemp("stack"), Ports(*free_ports(4)))
    try:
        with needing_servers():
            servers.up(bundles)
        yield servers
    finally:
        for daemon in servers.daemons:
            daemon.stop(abruptly=daemon is servers.kafka)


@pytest.fixture
def service(stack, bundles, tmp_path):
    """Every ECG is HT positive here, so that each one's alert can be followed."""
    installation = Service(stack, demo_models(tmp_path / "models", ht={"threshold": 0}), tmp_path)
    yield installation
    installation.close()
    stack.up(bundles)  # Whatever the test stopped.
