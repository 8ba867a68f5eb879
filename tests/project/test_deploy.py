"""The files in deploy/ that cannot be run here."""

import json
import os
import shutil
import subprocess

import jsonschema
import pytest
import ray
import yaml
from hosts import DEPLOY


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_the_compose_file_is_valid_builds_once_and_publishes_nothing():
    config = ["docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
    env = {"PATH": os.environ["PATH"]}
    assert subprocess.run(config, env=env, capture_output=True).returncode != 0  # with no token
    resolved = json.loads(subprocess.check_output(config, env={**env, "RAY_AUTH_TOKEN": "secret"}))
    assert [service.get("ports") for service in resolved["services"].values()] == [None, None]
    assert [name for name, service in resolved["services"].items() if "build" in service] == ["head"]
    assert resolved["services"]["worker"]["pull_policy"] == "never"


def test_the_rayjob_fits_kuberays_schema(public_data):
    def closed(schema):
        """Kubernetes would drop an unknown field in silence."""
        if not isinstance(schema, dict):
            return schema
        strict = {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
        return {**strict, **{key: closed(value) for key, value in schema.items()}}

    definition = yaml.load((public_data / "kuberay/ray.io_rayjobs.yaml").read_text(), yaml.CSafeLoader)
    (version,) = [version for version in definition["spec"]["versions"] if version["name"] == "v1"]
    _, job = yaml.safe_load_all((DEPLOY / "rayjob.yaml").read_text())
    validator = jsonschema.Draft4Validator(closed(version["schema"]["openAPIV3Schema"]))
    validator.validate(job)
    assert job["spec"]["rayClusterSpec"]["rayVersion"] == ray.__version__
    assert not validator.is_valid({**job, "spec": {**job["spec"], "entrypiont": "x"}})


def test_the_rayjob_grows_from_no_workers_and_ends_with_the_job():
    job = list(yaml.safe_load_all((DEPLOY / "rayjob.yaml").read_text()))[1]["spec"]
    (workers,) = job["rayClusterSpec"]["workerGroupSpecs"]
    assert job["rayClusterSpec"]["enableInTreeAutoscaling"]
    assert workers["replicas"] == workers["minReplicas"] == 0 < workers["maxReplicas"]
    assert job["shutdownAfterJobFinishes"] and "ttlSecondsAfterFinished" not in job
    assert int(yaml.safe_load(job["runtimeEnvYAML"])["env_vars"]["RAY_JOB_STOP_WAIT_TIME_S"]) > 3
