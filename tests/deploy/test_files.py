"""What can be checked of deploy/ without running anything but its own validators."""

import configparser
import itertools
import re
import subprocess

import pytest
import yaml

from socioscope.daemon.cli import EXIT_NEEDS_A_PERSON, main
from socioscope.daemon.configuration import Configuration
from socioscope.daemon.metric_catalogue import CATALOGUE
from socioscope.daemon.settings import Settings
from tests.deploy.files import DEPLOY, ROOT, dashboard, read, rules
from tests.support import program

MANUAL = ROOT / "docs/monitoring.md"


def parse_command(name, *arguments):
    main.get_command(None, name).make_context(name, list(arguments))


def table_rows(start):
    lines = [line for line in MANUAL.read_text().splitlines() if line.startswith(f"| `{start}")]
    return [tuple(cell.strip() for cell in line.strip("|").split("|")) for line in lines]


@pytest.mark.parametrize(
    "command",
    [
        "promtool check config prometheus.yml",
        "promtool test rules rules_test.yml",
        "amtool check-config alertmanager.yml",
    ],
)
def test_the_real_tools_pass_the_monitoring_files(command):
    name, *arguments = command.split()
    done = subprocess.run(
        [program(name), *arguments], cwd=DEPLOY / "prometheus", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_rule_has_a_unit_test_and_reads_only_metrics_that_exist():
    tested = set(re.findall(r'alertname="(\w+)"', (DEPLOY / "prometheus/rules_test.yml").read_text()))
    assert tested == {rule["alert"] for rule in rules()}
    assert {name for rule in rules() for name in re.findall(r"socioscope_(\w+)", rule["expr"])} <= set(
        CATALOGUE
    )


def test_the_manual_lists_each_metric_and_rule_once():
    assert table_rows("socioscope_") == [
        (f"`socioscope_{name}`", ", ".join(labels.split()), text)
        for name, (labels, text) in CATALOGUE.items()
    ]
    assert [(name, severity, action) for name, severity, _, action in table_rows("Socioscope")] == [
        (f"`{rule['alert']}`", rule["labels"]["severity"], rule["annotations"]["action"]) for rule in rules()
    ]


@pytest.mark.parametrize("name", ["operations", "surveillance"])
def test_a_dashboards_panels_fit_the_grid_and_do_not_overlap(name):
    panels = dashboard(name)["panels"]
    cells = [
        cell
        for at in (panel["gridPos"] for panel in panels)
        for cell in itertools.product(range(at["x"], at["x"] + at["w"]), range(at["y"], at["y"] + at["h"]))
    ]
    assert len(set(cells)) == len(cells)
    assert max(cells)[0] == 23
    assert len({panel["id"] for panel in panels}) == len(panels)
    assert {panel["datasource"]["uid"] for panel in panels} == {"${datasource}"}


@pytest.mark.parametrize("path", ["compose/config/socioscope.toml", "kubernetes/socioscope.toml"])
def test_a_shipped_configuration_loads(path):
    assert Configuration(DEPLOY / path, {}).load().window == 3600


def test_every_variable_that_is_set_is_a_setting():
    paths = "Dockerfile", "compose/compose.yaml", "systemd/socioscope.service", "kubernetes/pod.yaml"
    text = re.sub(r"#.*", "", "".join((DEPLOY / path).read_text() for path in paths))
    names = {name.lower() for name in re.findall(r"SOCIOSCOPE_(\w+)", text)}
    assert {"config", "listen"} <= names <= {"config", *Settings.model_fields}


def test_compose_publishes_on_loopback_and_has_no_default_secret():
    services = read("compose/compose.yaml")["services"]
    assert {port.split(":")[0] for it in services.values() for port in it.get("ports", [])} == {"127.0.0.1"}
    variables = [pair for it in services.values() for pair in it.get("environment", {}).items()]
    secrets = [value for name, value in variables if name.endswith(("TOKEN", "PASSWORD"))]
    assert len(secrets) == 2
    assert all(re.fullmatch(r"\$\{\w+:\?.+\}", value) for value in secrets)


def test_compose_mounts_what_exists_and_runs_real_commands():
    services = read("compose/compose.yaml")["services"]
    mounts = [mount.split(":")[0] for it in services.values() for mount in it.get("volumes", [])]
    assert {(DEPLOY / "compose" / mount).is_dir() for mount in mounts if mount.startswith(".")} == {True}
    for service in (
        services["socioscope"],
        services["relay"],
        read("compose/demo.yaml")["services"]["socioscope"],
    ):
        parse_command(*service["command"])


@pytest.mark.parametrize("role", ["count", "analyze"])
def test_a_kubernetes_role_runs_a_real_command_without_service_links(role):
    deployment = next(yaml.safe_load_all((DEPLOY / f"kubernetes/{role}.yaml").read_text()))
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    parse_command(*container["args"])
    shared = read("kubernetes/pod.yaml")["spec"]["template"]["spec"]
    assert (container["args"][-1], container["name"]) == (role, shared["containers"][0]["name"])
    assert shared["enableServiceLinks"] is False


def test_systemd_does_not_restart_what_needs_a_person():
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(DEPLOY / "systemd/socioscope.service")
    assert unit.getint("Service", "RestartPreventExitStatus") == EXIT_NEEDS_A_PERSON
