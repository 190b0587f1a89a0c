"""Each destination against a real receiver."""

import json
import re
import time
from contextlib import closing
from threading import Event

import pytest
import standardwebhooks
from hypothesis import given
from hypothesis import strategies as st

from socioscope.connectors import wording
from socioscope.connectors.access import KafkaSettings
from socioscope.connectors.destination import Message, Notice, Refused
from socioscope.connectors.kafka_clients import Topic
from socioscope.connectors.kafka_reader import TopicReader
from socioscope.connectors.to_alertmanager import Alertmanager
from socioscope.connectors.to_apprise import AppriseService
from socioscope.connectors.to_kafka import KafkaTopic
from socioscope.connectors.to_lines import JsonLines
from socioscope.connectors.to_webhook import Webhook
from socioscope.models.windows import parse_time
from tests.receivers import SECRET, Hook, alertmanager, incident, mail_server
from tests.support import free_port

RUDE = "@everyone <!channel> <b>*now*</b> [see](https://example.org/x) example.org\r\nBcc: me@example.org"


def message(step="opened", examples=(), simulated=False, **changes):
    it = incident(**changes)
    notice = Notice(step, it, {"id": it.id}, "http://127.0.0.1:8750/#/incident/a", list(examples))
    return Message(f"a-{step}", "alert", [notice], simulated)


def test_a_webhook_verifies_with_the_old_secret_and_the_new():
    newer = "whsec_" + "bmV3ZXIh" * 5
    with Hook() as hook, closing(Webhook(hook.url, f"{SECRET} {newer}", "bearer")) as webhook:
        webhook.send(message(examples=["fièvre 🤒"]))
    [(headers, body)] = hook.requests
    for secret in (SECRET, newer):
        event = standardwebhooks.Webhook(secret).verify(body, headers)
    with pytest.raises(standardwebhooks.WebhookVerificationError):
        standardwebhooks.Webhook(SECRET).verify(body.replace(b"opened", b"closed"), headers)
    assert headers["Content-Type"] == "application/cloudevents+json"
    assert headers["Authorization"] == "Bearer bearer"
    assert (event["specversion"], event["type"]) == ("1.0", "socioscope.alert.opened")
    assert event["id"] == headers["webhook-id"]


@pytest.mark.parametrize(
    ("status", "headers", "refused", "wait"),
    [
        (500, {}, False, 0),
        (401, {}, False, 0),
        (429, {"Retry-After": "120"}, False, 120),
        (503, {"Retry-After": "soon"}, False, 0),
        (410, {}, False, 86400),
        (307, {"Location": "/elsewhere"}, False, 0),
        (422, {}, True, 0),
    ],
)
def test_only_2xx_is_success(status, headers, refused, wait):
    with Hook() as hook, closing(Webhook(hook.url)) as webhook:
        hook.answer = lambda _: (status, headers)
        failure = webhook.attempt(message())
    assert (isinstance(failure, Refused), failure.wait, len(hook.requests)) == (refused, wait, 1)
    assert str(status) in str(failure)
    assert "hidden" not in str(failure)


def test_alertmanager_holds_one_alert_through_an_incident(tmp_path):
    port = free_port()
    destination = Alertmanager(f"alertmanager://127.0.0.1:{port}", {"team": "epi"})
    with alertmanager(tmp_path, port) as firing, closing(destination):
        destination.send(message())
        destination.send(message("escalated", severity="critical", regions=["US-TX", "US-LA"]))
        [alert] = firing()
        assert alert["labels"].items() >= {"alertname": "SocioscopeSurge", "team": "epi"}.items()
        assert alert["annotations"]["severity"] == "critical"
        assert parse_time(alert["endsAt"]) > time.time() + 3 * destination.remind_every
        destination.send(message("resolved"))
        assert firing() == []
        destination.send(message(id="ahead of the clock", at=int(time.time()) + 86400))
        assert len(firing()) == 1


def test_kafka_gets_the_event_and_refuses_one_that_is_too_large(broker):
    url = broker.url(broker.create_topic(max_message_bytes=2000))
    settings = KafkaSettings(compression="none")
    with closing(KafkaTopic(url, settings)) as topic:
        assert isinstance(topic.attempt(message(examples=["long" * 2000])), Refused)
        topic.send(message())
    with closing(TopicReader(Topic.parse(url), settings).deliveries(None, Event())) as deliveries:
        assert next(it.messages for it in deliveries if it.messages) == [message().cloud_event()]


def test_json_lines_outlast_a_torn_line_and_a_rotation(tmp_path):
    path = tmp_path / "alerts.jsonl"
    path.write_text('{"half":')
    lines = JsonLines(f"file://{path}")
    lines.send(message(examples=["two\nlines"]))
    assert json.loads(path.read_text().splitlines()[1])["id"] == "a-opened"
    path.rename(tmp_path / "old")
    lines.send(message("resolved"))
    assert json.loads(path.read_text())["id"] == "a-resolved"


@pytest.mark.parametrize("form", ["html", "text"])
def test_mail_says_what_happened_and_strangers_stay_text(form):
    with mail_server() as (url, mails):
        service = AppriseService(f"{url}&format={form}")
        service.send(message(examples=[RUDE], words=[RUDE], signal="a\r\nBcc: b", simulated=True))
    [mail] = mails
    assert "simulated" in mail["Subject"]
    assert mail["Bcc"] is None
    assert "Smoke rose in Texas." in mail.get_body(("plain",)).get_content()
    for part in mail.walk():
        if not part.is_multipart():
            assert not re.search(r"@|<b>|<!channel|example\.org", part.get_content())
    assert url not in str(service.attempt(message()) or url)


@given(st.lists(st.text() | st.sampled_from([RUDE, "_a_", "＠all", "\u202e", "&lt;"])).map("".join))
def test_no_text_can_mention_format_or_link(text):
    assert not re.search(
        r"[@＠<>&*~`|\[\]\\\r\n\u202e]|\b_|_\b|https?://\S|\w\.[a-z]{2}", wording.quoted(text)
    )
