"""The daemon under the real Prometheus and Alertmanager, with the files that are shipped."""

import os
import re
import subprocess
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from socioscope.daemon.metric_catalogue import CATALOGUE
from socioscope.models.windows import DAY
from tests.deploy.files import DEPLOY, dashboard, read, rules
from tests.streams import MONDAY, hours, lines, post, running, table
from tests.support import eventually, free_port, program, socioscope

VARIABLES = {"$job": "socioscope", "$signal": "health", "$__rate_interval": "1m"}
OUTBREAK = "--length 8d --posts-per-hour 100 --ill 0.3 --regions TX,OK,NY --outbreak flu:TX:7d:1d:20"
CONFIG = """
horizon = 24
down_after = "1s"
[[subscribers]]
name = "file"
url = "{folder}/alerts.jsonl"
"""


@contextmanager
def server(folder, name, *options):
    """A program of the Prometheus family on a free port, once it is ready."""
    address, log = f"127.0.0.1:{free_port()}", folder / f"{name}.log"
    command = [program(name), f"--web.listen-address={address}", *options]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stderr=errors, cwd=folder) as process,
        httpx.Client(base_url=f"http://{address}", timeout=30, trust_env=False) as client,
    ):

        def ready():
            assert process.poll() is None, log.read_text()
            try:
                return client.get("/-/ready").is_success
            except httpx.TransportError:
                return False

        try:
            eventually(ready)
            yield client
        finally:
            process.kill()


def write_quick_config(folder, targets, alertmanager):
    """The shipped files, with this machine's addresses and without the waiting."""
    config = read("prometheus/prometheus.yml")
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "1s"}
    config["scrape_configs"][0]["static_configs"] = [{"targets": targets}]
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": [alertmanager]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    groups = [{"name": "quick", "rules": [rule | {"for": "0s"} for rule in rules()]}]
    (folder / "rules.yml").write_text(yaml.safe_dump({"groups": groups}))


@pytest.fixture(scope="module")
def stack(tmp_path_factory, broker):
    """A daemon that follows a simulated outbreak, and a counting worker, both scraped."""
    folder, workplace = tmp_path_factory.mktemp("daemon"), tmp_path_factory.mktemp("worker")
    feed, config = folder / "feed.jsonl", folder / "socioscope.toml"
    feed.write_text(socioscope("simulate", *OUTBREAK.split()).stdout + "not a post\n")
    config.write_text(CONFIG.format(folder=folder))
    broker.produce(topic := broker.create_topic(), lines(hours(0, 1)).encode().splitlines())
    keyed = os.environ | {"SOCIOSCOPE_HASH_KEY": "a key for tests alone"}
    with ExitStack() as exits:
        daemon = exits.enter_context(running(folder, "run", feed, "--config", config))
        worker = exits.enter_context(
            running(workplace, "run", broker.url(topic), "--role", "count", env=keyed)
        )
        shipped = f"--config.file={DEPLOY}/prometheus/alertmanager.yml"
        alertmanager = exits.enter_context(
            server(
                folder, "prometheus-alertmanager", shipped, "--storage.path=am", "--cluster.listen-address="
            )
        )
        targets = [it.url.removeprefix("http://") for it in (daemon, worker)]
        write_quick_config(folder, targets, alertmanager.base_url.netloc.decode())
        prometheus = exits.enter_context(
            server(folder, "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb")
        )

        def query(expression):
            for name, value in VARIABLES.items():
                expression = expression.replace(name, value)
            answer = prometheus.get("/api/v1/query", params={"query": expression}).json()
            assert answer["status"] == "success", (expression, answer)
            return [row for row in answer["data"]["result"] if row["value"][1] != "NaN"]

        eventually(lambda: query(f"socioscope_windows_total == {8 * 24 - 1}"), 300)
        # One more post, so that the ratios of rates have something to divide by.
        with feed.open("a") as file:
            file.write(lines([post(MONDAY + 8 * DAY - 1, "last")]))
        eventually(lambda: query("rate(socioscope_posts_total[5m]) > 0"))
        eventually(lambda: query("count_over_time(socioscope_worker_records_total[1m]) > 1"))
        eventually(lambda: query("count_over_time(socioscope_refit_seconds[1m]) > 1"))
        yield SimpleNamespace(
            daemon=daemon, worker=worker, feed=feed, query=query, prometheus=prometheus, alerts=alertmanager
        )


def test_promtool_passes_the_metrics_and_every_one_is_served_as_catalogued(stack):
    served = {}
    for process in (stack.daemon, stack.worker):
        text = process.get("/metrics")
        lint = subprocess.run(
            [program("promtool"), "check", "metrics"], input=text, capture_output=True, text=True
        )
        assert (lint.returncode, lint.stderr) == (0, "")
        samples = [it for family in text_string_to_metric_families(text) for it in family.samples]
        served |= {it.name: set(it.labels) for it in samples if not it.name.startswith("process_")}
    assert served == {f"socioscope_{name}": set(labels.split()) for name, (labels, _) in CATALOGUE.items()}


@pytest.mark.parametrize("name", ["operations", "surveillance"])
def test_every_dashboard_query_returns_data(stack, name):
    board = dashboard(name)
    for variable in board["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        assert VARIABLES[f"${variable['name']}"] in {row["metric"][label] for row in stack.query(selector)}
    for panel in board["panels"]:
        for target in panel["targets"]:
            rows = stack.query(target["expr"])
            assert rows, f"{panel['title']}: {target['expr']}"
            assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= rows[0]["metric"].keys()


def test_the_map_shows_the_exported_estimate_at_its_regions_place(stack):
    (panel,) = [panel for panel in dashboard("surveillance")["panels"] if panel["type"] == "geomap"]

    def texas_as_exported():
        exported = table(stack.feed.parent / "state", "intensity", signal="health", region="US-TX")[-1]
        (row,) = [row for row in stack.query(panel["targets"][0]["expr"]) if row["metric"]["name"] == "Texas"]
        return float(row["value"][1]) == pytest.approx(exported["intensity"], 1e-5) and row["metric"]

    location, texas = panel["options"]["layers"][0]["location"], eventually(texas_as_exported)
    assert 28 < float(texas[location["latitude"]]) < 34
    assert -103 < float(texas[location["longitude"]]) < -95


def test_a_stopped_source_reaches_alertmanager_hides_its_symptoms_and_resolves(stack):
    def alerts(name):
        found = stack.alerts.get("/api/v2/alerts").json()
        return [alert for alert in found if alert["labels"]["alertname"] == name]

    assert alerts("SocioscopeSourceDown") == []
    away = stack.feed.rename(stack.feed.with_suffix(".away"))
    (down,) = eventually(lambda: alerts("SocioscopeSourceDown"))
    assert down["annotations"]["summary"].endswith("feed.jsonl is down.")
    assert (down["labels"]["severity"], down["receivers"]) == ("critical", [{"name": "operators"}])
    silent = down["labels"] | {"alertname": "SocioscopeSourceSilent"}
    stack.alerts.post("/api/v2/alerts", json=[{"labels": silent}, {"labels": silent | {"source": "other"}}])
    states = {silent["source"]: "suppressed", "other": "active"}
    eventually(
        lambda: (
            {it["labels"]["source"]: it["status"]["state"] for it in alerts(silent["alertname"])} == states
        )
    )
    away.rename(stack.feed)
    eventually(lambda: not alerts("SocioscopeSourceDown"))
    groups = stack.prometheus.get("/api/v1/rules").json()["data"]["groups"]
    assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}
