"""`socioscope check`, and the subscribers' settings."""

import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from socioscope.daemon.cli import main
from socioscope.daemon.configuration import Configuration
from socioscope.daemon.subscribers import Subscriber
from tests import services
from tests.receivers import Hook, mail_server
from tests.streams import WATCH, hours, lines
from tests.support import free_port, socioscope


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("socioscope.daemon.logs.configure_logs", lambda _: None)

    def run(*arguments, config=""):
        (tmp_path / "config.toml").write_text(config)
        done = CliRunner().invoke(
            main, ["check", "--config", "config.toml", *arguments], catch_exceptions=False
        )
        assert not (tmp_path / "socioscope-state").exists()
        return done.exit_code, done.output

    return run


@pytest.mark.parametrize(
    ("url", "kind"),
    [
        ("https://example.org/hook", "webhook"),
        ("http://alertmanager:9093", "alertmanager"),
        ("https://example.org/am/api/v2/alerts", "alertmanager"),
        ("https://hooks.slack.com/services/T/B/x", "apprise"),
        ("https://hooks.slack.com.example.org/x", "webhook"),
        ("mailtos://user:pass@example.org", "apprise"),
        ("kafka://broker:9092/alerts.json", "kafka"),
        ("logs/alerts.jsonl", "jsonl"),
        ("-", "jsonl"),
    ],
)
def test_the_url_tells_the_type(url, kind):
    assert Subscriber(url=url).destination_type == kind


def test_made_up_names_do_not_depend_on_the_order():
    def names(urls):
        return [it.name for it in Configuration(None, {"subscribers": urls}).load().subscribers]

    assert names(["a.jsonl", "b.jsonl"]) == names(["b.jsonl", "a.jsonl"])[::-1]
    assert len(set(names(["a.jsonl", "a.jsonl"]))) == 2


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('url = "example.org/hidden"', "the url should be"),
        ('url = "hidden@example.org"', "mailtos://"),
        ('url = "nosuch://hidden"', "Apprise cannot use"),
        ('url = "http://hidden:port/"', "HOST[:PORT]"),
        ('url = "kafka://me:hidden@127.0.0.1/a"', "kafka table"),
        ('url = "${NOT_SET}"', "NOT_SET is not set"),
        ('url = "hidden/a.jsonl"', "folder that exists"),
        ('url = "http://127.0.0.1/"\nsecret = "hidden!"', "whsec_"),
        ('url = "a.jsonl"\nsecret = "hidden"', "is for the type webhook"),
        ('url = "a.jsonl"\nregions = ["Texs"]', "'Texs' is not a region"),
        ('url = "a.jsonl"\nregion = "US-TX"', "did you mean regions"),
        ('url = "alertmanager://127.0.0.1"\ndigest = "1d"', "no digest"),
        ('url = "a.jsonl"\nname = "a"\n[[subscribers]]\nurl = "b.jsonl"\nname = "a"', "two are named"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is(check, keys, words):
    code, output = check(config=f"[[subscribers]]\n{keys}")
    assert code == 78
    assert words in output
    assert "hidden" not in output


def test_test_alerts_go_only_when_asked_and_a_dead_subscriber_fails_the_check(check, monkeypatch):
    with Hook() as hook, mail_server() as (mail, mails):
        monkeypatch.setenv("HOOK", hook.url)
        config = f'subscribers = ["http://127.0.0.1:{free_port()}/hidden", "${{HOOK}}", "{mail}"]'
        assert check(config=config)[0] == 0
        assert not hook.requests
        code, output = check("--notify", config=config)
    assert (code, output.count("delivered"), output.count("did not reach")) == (78, 2, 1)
    assert "hidden" not in output
    assert [event["type"] for event in hook.events] == ["socioscope.test"]
    assert [it["Subject"] for it in mails] == ["socioscope: test alert"]


def test_a_file_is_previewed(check, tmp_path):
    (tmp_path / "posts.jsonl").write_text(lines(hours(0, 2)) + "not json\n")
    code, output = check("posts.jsonl", *WATCH)
    assert code == 0
    for words in ("401 records: 400 usable, 1 rejected", "320 of 400 posts", "smoke: 20 of 400", "80 US-TX"):
        assert words in output
    (tmp_path / "posts.jsonl").write_text(lines(hours(0, 50)))
    assert "1,000 records" in check("posts.jsonl")[1]
    (tmp_path / "posts.jsonl").write_text(lines([{"time": "never", "text": "flu"}] * 5))
    assert check("posts.jsonl")[0] == 78


def test_a_topic_is_previewed_and_no_offset_is_committed(tmp_path, broker):
    broker.produce(
        topic := broker.create_topic(partitions=2), [json.dumps(it).encode() for it in hours(0, 2)]
    )
    (tmp_path / "config.toml").write_text(f'[kafka]\ngroup = "{topic}"')
    done = socioscope("check", broker.url(topic), "--config", "config.toml", cwd=tmp_path)
    assert "400 usable" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["config.toml"]
    with closing(broker.admin()) as admin:
        assert topic not in str(admin.list_groups())


@pytest.mark.parametrize("rules", [[], [{"id": "1", "value": "old", "tag": "socioscope:flu"}]])
def test_no_rule_of_x_changes(check, rules):
    world = services.World([(1200, "idle")])
    with services.X(world, rules) as server:
        world.settled.wait = lambda _: True
        code, output = check(
            "x:filtered", config=f'[x]\nurl = "http://{server.host}"\ntoken = "{services.TOKEN}"'
        )
    assert (server.rules, server.changes) == (rules, 0)
    assert (code, "1,000 usable" in output) == (0, True) if rules else "holds no rules" in output
