"""What deploy/ holds."""

import configparser

import yaml

from tests.support.paths import ROOT

DEPLOY = ROOT / "deploy"
KUBERNETES = DEPLOY / "kubernetes"
INI_TEXT = (KUBERNETES / "eddypool.ini").read_text()
INI = configparser.ConfigParser()
INI.read_string(INI_TEXT)

OBJECTS = [item
           for name in yaml.safe_load((KUBERNETES / "kustomization.yaml").read_text())["resources"]
           for item in yaml.safe_load_all((KUBERNETES / name).read_text())]
SPECS = {(item["kind"], item["metadata"]["name"]): item["spec"] for item in OBJECTS}
WORKLOADS = {"eddypool": SPECS["StatefulSet", "eddypool"],
             "taskflow": SPECS["Deployment", "taskflow"]}
PODS = {name: workload["template"]["spec"] for name, workload in WORKLOADS.items()}
CONTAINERS = {name: pod["containers"][0] for name, pod in PODS.items()}
TASKFLOW_ENV = {item["name"]: item["value"] for item in CONTAINERS["taskflow"]["env"]}
