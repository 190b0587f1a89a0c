"""Outages. A source that reports trouble raises one at once; silence and collapse show at a close."""

import time
from hashlib import blake2s

from socioscope.daemon.intake import read_frontier, read_sources
from socioscope.daemon.outbox import write_incidents
from socioscope.daemon.stage import ClosedWindow, Context
from socioscope.models.alerts import Event, Incident
from socioscope.models.bins import ALL
from socioscope.models.codec import pack

_KEY = "reported outages"
_SCORE = 10.0


class ReportedOutages:
    """Follows what sources say of themselves, by the wall clock, since their windows may be held open."""

    def __init__(self, context: Context) -> None:
        self._store, self._down_after = context.store, context.settings.down_after
        self._since: dict[str, float] = {}

    def check(self, at_once: bool = False) -> None:
        sources, steady, now = read_sources(self._store), time.monotonic(), int(time.time())
        down = {name: sources[name].down for name in read_frontier(self._store).sources if sources[name].down}
        self._since = {name: self._since.get(name, steady) for name in down}
        latest = self._store.get(_KEY, dict[str, Incident]) or {}
        events = []
        for name, incident in latest.items():
            if incident.resolved is None and name not in down:
                incident.resolved = incident.updated = now
                events.append(Event(f"{incident.id}-2", "resolved", incident))
        for name, cause in down.items():
            lasted = steady - self._since[name]
            if (at_once or lasted >= self._down_after) and (name not in latest or latest[name].resolved):
                latest[name] = incident = _incident(name, cause, now - round(lasted), now)
                events.append(Event(f"{incident.id}-1", "opened", incident))
        if events:
            with self._store.transaction():
                self._store.put(_KEY, latest)
                packed = [(event.id, event.incident.id, pack(event)) for event in events]
                write_incidents(self._store, [event.incident for event in events], packed)


def _incident(source: str, cause: str, onset: int, now: int) -> Incident:
    name = blake2s(f"outage {source} {now}".encode(), digest_size=8).hexdigest()
    summary = f"The source {source} is down: {cause.rstrip('.')}."
    return Incident(name, "outage", source, [ALL], onset, now, now, None, 0, 0, _SCORE, "critical", summary)


class OutageStage:
    """Drops a window's finding of silence where the source has already reported that outage itself."""

    def __init__(self, context: Context) -> None:
        self._store = context.store

    def step(self, window: ClosedWindow) -> None:
        if not any(finding.kind == "outage" for finding in window.findings):
            return
        reported = {
            name
            for name, incident in (self._store.get(_KEY, dict[str, Incident]) or {}).items()
            if incident.onset < window.end and (incident.resolved or window.end) > window.start
        }
        window.findings = [f for f in window.findings if f.kind != "outage" or f.signal not in reported]

    def save(self) -> None:
        """It has no state."""
