"""Prometheus Alertmanager's API v2."""

import re
import time
from collections.abc import Mapping
from typing import Any

import msgspec

from socioscope.connectors import wording
from socioscope.connectors.destination import Destination, Message, Notice
from socioscope.connectors.posting import Endpoint
from socioscope.models.windows import MINUTE, format_time

_PATH = "/api/v2/alerts"
# Long enough to outlast a restart of the daemon.
_FIRES_FOR, _TEST_FIRES_FOR = 15 * MINUTE, 2 * MINUTE


class Alertmanager(Destination):
    remind_every = MINUTE

    def __init__(self, url: str, labels: Mapping[str, str], token: str | None = None) -> None:
        self._labels = labels
        self._endpoint = endpoint = Endpoint(re.sub("^alertmanager", "http", url, flags=re.I), token)
        endpoint.url = endpoint.url.copy_with(path=endpoint.url.path.rstrip("/").removesuffix(_PATH) + _PATH)

    def send(self, message: Message) -> None:
        alerts = [self._alert(message, notice, int(time.time())) for notice in message.notices]
        self._endpoint.post(msgspec.json.encode(alerts), {"Content-Type": "application/json"})

    def close(self) -> None:
        self._endpoint.close()

    def _alert(self, message: Message, notice: Notice, now: int) -> dict[str, Any]:
        """The labels are the alert's identity, so all that can change is an annotation."""
        incident, test = notice.incident, message.form == "test"
        labels = {
            "alertname": f"Socioscope{'Test' if test else incident.kind.title()}",
            "incident": incident.id,
            "kind": incident.kind,
            "signal": incident.signal,
        }
        annotations = {
            "summary": wording.summary(message, notice),
            "severity": incident.severity,
            "regions": wording.inert(" ".join(incident.regions)),
            "observed": f"{incident.observed:g}",
            "expected": f"{incident.expected:g}",
            "words": ", ".join(map(wording.quoted, incident.words)),
            "examples": "\n".join(map(wording.quoted, notice.examples)),
        }
        lasts = 0 if notice.step == "resolved" else _TEST_FIRES_FOR if test else _FIRES_FOR
        return {
            "labels": {**self._labels, **labels} | ({"simulated": "true"} if message.simulated else {}),
            "annotations": {name: text for name, text in annotations.items() if text},
            "startsAt": format_time(min(incident.raised, now - 1)),
            "endsAt": format_time(now + lasts),
            "generatorURL": notice.link,
        }
