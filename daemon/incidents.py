"""The incident stage: findings become rows of `incidents`, and each step of their lives a row of `outbox`."""

import math
from collections.abc import Collection

import numpy as np

from socioscope.daemon.outbox import write_incidents
from socioscope.daemon.results import Expectation
from socioscope.daemon.stage import ClosedWindow, Context
from socioscope.daemon.store import FOREVER, Store
from socioscope.models.alerts import Event, Incident, Kind, Shift
from socioscope.models.codec import pack, unpack
from socioscope.models.incidents import Case, Tracker, family
from socioscope.models.rising import rising_words

_KEY = "incidents"
_POSTS_DURING, _POSTS_BEFORE = 600, 1500  # read for the rising words
_WINDOWS_BEFORE = 500


def read_incidents(
    store: Store,
    *,
    start: int = -FOREVER,
    end: int = FOREVER,
    kind: Kind | None = None,
    signal: str | None = None,
    only_open: bool = False,
    ranked: bool = False,
    limit: int = -1,
) -> list[Incident]:
    """Those raised in [start, end), oldest first; or, `ranked`, open ones first and then by score."""
    order = "resolved IS NOT NULL, score DESC" if ranked else "raised"
    rows = store.db.execute(
        "SELECT body FROM incidents WHERE raised >= ? AND raised < ? AND kind = coalesce(?, kind)"
        f" AND signal = coalesce(?, signal) AND (NOT ? OR resolved IS NULL) ORDER BY {order}, id LIMIT ?",
        (start, end, kind, signal, only_open, limit),
    )
    return [unpack(body, Incident) for (body,) in rows]


class IncidentStage:
    def __init__(self, context: Context) -> None:
        self._context = context
        cases = context.store.get(_KEY, list[Case]) or []
        self._tracker = Tracker(context.regions, context.grid.seconds, cases)
        self._changed: dict[str, Incident] = {}
        self._events: list[tuple[str, str, bytes]] = []

    def step(self, window: ClosedWindow) -> None:
        for case, step in self._tracker.step(window.end, window.findings, window.signals):
            incident = case.incident
            if incident.kind == "surge" and step != "resolved":
                self._follow_ailments(case, window)
            if step and incident.kind != "outage":
                incident.words = self._words(case, window) or incident.words
            self._tracker.describe(case)
            self._changed[incident.id] = incident
            if step:
                case.events += 1
                event = Event(f"{incident.id}-{case.events}", step, incident)
                self._events.append((event.id, incident.id, pack(event)))

    def save(self) -> None:
        store = self._context.store
        store.put(_KEY, self._tracker.cases)
        write_incidents(store, self._changed.values(), self._events)
        self._changed.clear()
        self._events.clear()

    def _areas(self, case: Case) -> list[int]:
        everywhere = self._context.regions.bins.all
        return [everywhere] if everywhere in case.weights else sorted(case.weights)

    def _follow_ailments(self, case: Case, window: ClosedWindow) -> None:
        """Name the ailments that stand above their expectation and have gained on the others."""
        parent, areas = family("surge", case.incident.signal), self._areas(case)
        for name, _, record in window.results:
            if isinstance(record, Expectation) and family("surge", name) == parent:
                known = ~np.isnan(record.expected[areas])
                observed, expected = case.moves.get(name, (0.0, 0.0))
                observed += float(record.observed[areas][known].sum())
                case.moves[name] = (observed, expected + float(record.expected[areas][known].sum()))
        moves = {name: sums for name, sums in case.moves.items() if name != parent}
        all_observed, all_expected = (sum(it[side] for it in moves.values()) for side in (0, 1))
        shifts = [
            Shift(
                name.partition(":")[2], round(expected / all_expected, 4), round(observed / all_observed, 4)
            )
            for name, (observed, expected) in moves.items()
            if expected
            and observed * all_expected > 1.2 * expected * all_observed
            and (name in case.signals or observed > expected + 4 * math.sqrt(expected + 1))
        ]
        case.incident.shifts = sorted(shifts, key=lambda it: (it.before - it.after, it.ailment))

    def _words(self, case: Case, window: ClosedWindow) -> list[str]:
        incident, bins = case.incident, self._context.regions.bins
        signal, areas = family(incident.kind, incident.signal), self._areas(case)
        inside = bins.area != bins.elsewhere if areas == [bins.all] else np.isin(bins.area, areas)
        last = case.grown or window.end  # it stays open for a while, but those posts are not its own
        during = self._posts(signal, incident.onset, last, np.flatnonzero(inside).tolist(), _POSTS_DURING)
        if not during:
            return []
        earliest = incident.onset - _WINDOWS_BEFORE * self._context.grid.seconds
        # The area's own past comes first, so that its place names do not seem to have risen.
        before = self._posts(signal, earliest, incident.onset, np.flatnonzero(inside).tolist(), _POSTS_BEFORE)
        if len(before) < 100:
            before += self._posts(signal, earliest, incident.onset, np.flatnonzero(~inside).tolist(), 200)
        return rising_words(during, before)

    def _posts(
        self, signal: str, start: int, end: int, bins: Collection[int], most: int
    ) -> list[tuple[int, str]]:
        """The latest stored (author, text) pairs, in an order that does not depend on the secret key."""
        return self._context.store.db.execute(
            "SELECT author, text FROM samples WHERE window >= ? AND window < ? AND signal = ? AND text != ''"
            f" AND bin IN ({','.join(map(str, bins))}) ORDER BY window DESC, id LIMIT ?",
            (start, end, signal, most),
        ).fetchall()
