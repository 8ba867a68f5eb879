import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

NO_PUBLIC_DATA = "NETEMU_DATA does not name a folder of public data"


def failed_if_skipped(report):
    """With NETEMU_NO_SKIPS=1 every test must run, but for those on public data where there is none."""
    if os.environ.get("NETEMU_NO_SKIPS") == "1" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if reason != NO_PUBLIC_DATA or "NETEMU_DATA" in os.environ:
            report.outcome, report.longrepr = "failed", f"NETEMU_NO_SKIPS=1 forbids this skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return failed_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return failed_if_skipped((yield))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def shared_ray():
    """One embedded Ray for a module's tests."""
    from netemu.engines.ray.session import ray_session

    with ray_session(None):
        yield


@pytest.fixture
def public_data():
    if "NETEMU_DATA" not in os.environ:
        pytest.skip(NO_PUBLIC_DATA)
    return Path(os.environ["NETEMU_DATA"])
