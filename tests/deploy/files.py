"""The files under deploy/, read."""

import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def read(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def rules():
    return [rule for group in read("prometheus/rules.yml")["groups"] for rule in group["rules"]]


def dashboard(name):
    return json.loads((DEPLOY / f"grafana/dashboards/{name}.json").read_text())
