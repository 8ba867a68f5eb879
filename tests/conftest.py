import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def shared_ray():
    """One embedded Ray for a module's tests."""
    from netemu.runtime.session import ray_session

    with ray_session(None):
        yield


@pytest.fixture
def public_data():
    if "NETEMU_DATA" not in os.environ:
        pytest.skip("NETEMU_DATA does not name a folder of public data")
    return Path(os.environ["NETEMU_DATA"])
