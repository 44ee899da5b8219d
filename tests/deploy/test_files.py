"""The Dockerfile and the manifests, as far as they can be checked without running them."""

import re

import pytest

from tests.deploy.manifests import (CONTAINERS, DEPLOY, INI, OBJECTS, PODS, SPECS, TASKFLOW_ENV,
                                    WORKLOADS)
from tests.support.paths import program
from tests.support.process import run

pytestmark = pytest.mark.release

STAGES = dict(re.findall(r"^FROM \S+ AS (\w+)\n(.*?)(?=^FROM|\Z)",
                         (DEPLOY / "Dockerfile").read_text(), re.MULTILINE | re.DOTALL))
each_program = pytest.mark.parametrize("name", WORKLOADS)


def build_model(models, kind, value):
    """The API's own classes refuse a missing field, and this an unknown one or a wrong type."""
    if inner := re.fullmatch(r"list\[(.*)\]", kind):
        assert isinstance(value, list)
        return [build_model(models, inner[1], item) for item in value]
    if inner := re.fullmatch(r"dict\(str, (.*)\)", kind):
        return {key: build_model(models, inner[1], item) for key, item in value.items()}
    if not hasattr(models, kind):
        assert kind in ("object", type(value).__name__), value
        return value
    model = getattr(models, kind)
    fields = {key: field for field, key in model.attribute_map.items()}
    return model(**{fields[key]: build_model(models, model.openapi_types[fields[key]], item)
                    for key, item in value.items()})


def test_manifests_fit_the_api():
    from kubernetes.client import models  # slow, so not at every collection

    for item in OBJECTS:
        assert build_model(models, "V1" + item["kind"], item).spec


@each_program
def test_image_has_its_libraries_and_is_not_root(name):
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", program(name)).stdout)
    owners = run("dpkg-query", "--search", *(f"*/lib/*-linux-gnu/{file}" for file in needed)).stdout
    packages = set(re.findall(r"^[^:\n]+", owners, re.MULTILINE))
    assert packages == set(re.findall(r" (z?lib\S+)", STAGES["base"] + STAGES[name]))
    # Kubernetes can only enforce runAsNonRoot on a number.
    assert re.search(r"^USER [1-9]\d*:", STAGES[name], re.MULTILINE)
    assert PODS[name]["securityContext"]["runAsNonRoot"]
    version = re.search(r"eddypool ([\d.]+)", run(program("eddypool"), "--version").stdout)[1]
    assert CONTAINERS[name]["image"] == f"{name}:{version}"


@each_program
def test_names_meet(name):
    labels = WORKLOADS[name]["template"]["metadata"]["labels"]
    budget, service = SPECS["PodDisruptionBudget", name], SPECS["Service", name]
    assert labels == WORKLOADS[name]["selector"]["matchLabels"] == service["selector"]
    assert labels == budget["selector"]["matchLabels"]
    assert 0 < budget["maxUnavailable"] < WORKLOADS[name]["replicas"]

    container = CONTAINERS[name]
    used = {container[probe]["httpGet"]["port"] for probe in ("livenessProbe", "readinessProbe")}
    used |= {port["targetPort"] for port in service["ports"]}
    assert used <= {port["name"] for port in container["ports"]}
    assert ({mount["name"] for mount in container["volumeMounts"]}
            == {volume["name"] for volume in PODS[name]["volumes"]})


def test_every_pooler_is_a_peer():
    poolers = WORKLOADS["eddypool"]
    port = INI["pgbouncer"]["listen_port"]
    assert dict(INI["peers"]) == {
        str(index + 1): f"host=eddypool-{index}.{poolers['serviceName']} port={port}"
        for index in range(poolers["replicas"])}


def test_grace_periods_outlast_the_shutdowns():
    pause = int(CONTAINERS["eddypool"]["lifecycle"]["preStop"]["exec"]["command"][1])
    drain = int(INI["pgbouncer"]["shutdown_timeout"])
    assert pause + drain < PODS["eddypool"]["terminationGracePeriodSeconds"]
    delay, whole = (int(TASKFLOW_ENV[f"SHUTDOWN_{part}"].removesuffix("s"))
                    for part in ("DELAY", "TIMEOUT"))
    assert delay < whole < PODS["taskflow"]["terminationGracePeriodSeconds"]


def test_pool_sizes_add_up():
    services = WORKLOADS["taskflow"]
    # Pods that are shutting down do not count towards maxSurge.
    pods = 2 * services["replicas"] + services["strategy"]["rollingUpdate"]["maxSurge"]
    each = 2 * int(TASKFLOW_ENV["DB_POOL_MAX"]) + 2 * int(TASKFLOW_ENV["THREADS"])
    assert pods * each <= int(INI["pgbouncer"]["max_client_conn"])

    monitor, usable = 1, 100 - 3  # PostgreSQL's defaults
    servers = sum(int(re.search(r"max_db_connections=(\d+)", entry)[1]) + monitor
                  for entry in INI["databases"].values())
    assert WORKLOADS["eddypool"]["replicas"] * servers <= usable
