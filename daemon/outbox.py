"""Incidents and the log of their steps are written together, so that no alert is lost or invented."""

import time
from collections.abc import Iterable

from socioscope.daemon.store import Store
from socioscope.models.alerts import Incident
from socioscope.models.codec import pack


def write_incidents(
    store: Store, incidents: Iterable[Incident], events: Iterable[tuple[str, str, bytes]]
) -> None:
    """Each event is its id, its incident's id and its packed Event. What analysts said is left as it is."""
    store.db.executemany(
        "INSERT INTO incidents (id, kind, signal, raised, resolved, score, body)"
        " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET resolved = excluded.resolved, score = excluded.score, body = excluded.body",
        [(it.id, it.kind, it.signal, it.raised, it.resolved, it.score, pack(it)) for it in incidents],
    )
    store.db.executemany(
        "INSERT OR IGNORE INTO outbox (id, incident, body, stored) VALUES (?, ?, ?, ?)",
        [(*event, time.time()) for event in events],
    )
