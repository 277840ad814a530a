import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real data that belongs to its publishers, in a folder beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the real data is not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def vendor_files(shared):
    return shared / "data" / "vendor-files"


@pytest.fixture(scope="session")
def hospital(tmp_path_factory):
    from tests.support.run import simulate

    return simulate(tmp_path_factory.mktemp("hospital"), 120, "--end", "2026-03-09")
