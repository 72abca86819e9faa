"""What an API server cannot judge: where state goes, and which secrets must be given."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
SHARED = {
    "CLASSMARK_REQUIRE_SHARED": "true",
    "CLASSMARK_DATABASE": "postgresql://classmark:hidden@db/classmark",
    "CLASSMARK_REGISTRY": "s3://bucket/models",
    "CLASSMARK_PREDICT_KEYS": "key",
}
SECRETS = [
    "POSTGRES_PASSWORD",
    "GRAFANA_PASSWORD",
    "CLASSMARK_PREDICT_KEYS",
    "CLASSMARK_FEEDBACK_KEYS",
]


def run(*command, **variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def program(name):
    if not os.environ.get("CLASSMARK_TEST_STRICT") and not shutil.which(name):
        pytest.skip(f"{name} is not installed")
    return name


@pytest.fixture
def launch(tmp_path):
    """Runs the image's launcher, in front of a command that prints its arguments."""
    for folder in ("bin", "venv/bin", "cache/numba", "tmp"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "cache/numba/kernel").write_text("built")
    (tmp_path / "venv/bin/classmark").symlink_to(shutil.which("echo"))
    launcher = shutil.copy(ROOT / "k8s/image/classmark", tmp_path / "bin")
    return lambda *words, **variables: run(launcher, *words, TMPDIR=tmp_path / "tmp", **variables)


@pytest.fixture(scope="module")
def manifests():
    built = run(program("kubectl"), "kustomize", ROOT / "k8s")
    assert built.returncode == 0, built.stderr
    return {document["kind"]: document for document in yaml.safe_load_all(built.stdout)}


@pytest.fixture
def pods(manifests):
    job = manifests["CronJob"]["spec"]["jobTemplate"]
    return [owner["spec"]["template"] for owner in (manifests["Deployment"], job)]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CLASSMARK_DATABASE", ""),
        ("CLASSMARK_DATABASE", "sqlite:///hidden.db"),
        ("CLASSMARK_REGISTRY", ""),
        ("CLASSMARK_REGISTRY", "s3://"),
        ("CLASSMARK_REGISTRY", "/var/lib/classmark/registry"),
        ("CLASSMARK_REGISTRY", "file:///tmp/registry"),
        ("CLASSMARK_PREDICT_KEYS", ""),
    ],
)
def test_a_pod_refuses_to_start_with_local_state_or_no_key(launch, name, value):
    result = launch("serve", **SHARED | {name: value})
    assert (result.returncode, result.stdout) == (2, "")
    assert name in result.stderr
    assert "hidden" not in result.stderr


def test_what_may_start(launch):
    assert launch("serve", **SHARED).stdout == "serve\n"
    assert launch("retrain", **SHARED | {"CLASSMARK_PREDICT_KEYS": ""}).stdout == "retrain\n"
    assert launch("serve").stdout == "serve\n"


def test_the_cache_is_copied_once(launch, tmp_path):
    copy = tmp_path / "tmp/cache/numba/kernel"
    launch("serve")
    assert copy.read_text() == "built"
    copy.write_text("compiled later")
    launch("serve")
    assert copy.read_text() == "compiled later"


def test_every_pod_needs_shared_state_and_has_a_read_only_root(pods):
    for pod in pods:
        (container,) = pod["spec"]["containers"]
        variables = {variable["name"]: variable for variable in container["env"]}
        assert variables["CLASSMARK_REQUIRE_SHARED"]["value"] == "true"
        for name in ("CLASSMARK_DATABASE", "CLASSMARK_REGISTRY"):
            assert not variables[name]["valueFrom"]["secretKeyRef"].get("optional")
        assert container["securityContext"]["readOnlyRootFilesystem"]
        folders = {mount["mountPath"] for mount in container["volumeMounts"]}
        assert folders == {"/tmp", "/var/lib/classmark"}


def test_the_service_runs_the_serving_image_and_the_job_the_full_one(pods):
    service, job = (pod["spec"]["containers"][0]["image"].split(":") for pod in pods)
    assert (service[0], job[0]) == ("classmark-serving", "classmark")
    assert service[1] == job[1]


def test_the_job_gets_no_traffic_but_is_under_the_network_policy(manifests, pods):
    def chosen(selector):
        return [selector.items() <= pod["metadata"]["labels"].items() for pod in pods]

    spec = {kind: document.get("spec") for kind, document in manifests.items()}
    assert chosen(spec["Service"]["selector"]) == [True, False]
    assert chosen(spec["PodDisruptionBudget"]["selector"]["matchLabels"]) == [True, False]
    assert chosen(spec["NetworkPolicy"]["podSelector"]["matchLabels"]) == [True, True]


@pytest.mark.parametrize(("retrain", "models"), [(0, 0), (1, 0), (0, 1)])
def test_the_job_always_prunes_and_fails_if_either_step_does(pods, tmp_path, retrain, models):
    command = tmp_path / "classmark"
    command.write_text('#!/bin/sh\necho "$1 $2"\nexit "$(printenv "$1")"\n')
    command.chmod(0o755)
    result = run(
        *pods[1]["spec"]["containers"][0]["command"],
        PATH=f"{tmp_path}:{os.environ['PATH']}",
        retrain=str(retrain),
        models=str(models),
    )
    assert (result.stdout, result.returncode) == ("retrain --all\nmodels prune\n", retrain | models)


def compose(secrets):
    options = "--file", ROOT / "compose.yaml", "--env-file", os.devnull
    variables = dict.fromkeys(secrets, "secret")
    return run(program("docker-compose"), *options, "config", "--format", "json", **variables)


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_secret(missing):
    result = compose(set(SECRETS) - {missing})
    assert result.returncode != 0
    assert missing in result.stderr


def test_compose_listens_on_loopback_and_mounts_files_that_exist():
    services = json.loads(compose(SECRETS).stdout)["services"].values()
    addresses = {port.get("host_ip") for service in services for port in service.get("ports", ())}
    assert addresses == {"127.0.0.1"}
    mounts = [volume for service in services for volume in service["volumes"]]
    sources = [Path(mount["source"]) for mount in mounts if mount["type"] == "bind"]
    assert sources
    assert [source for source in sources if not source.exists()] == []
