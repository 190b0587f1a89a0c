"""Which steps in the outbox are news. That is judged once for all subscribers, whatever state they are in."""

from typing import NamedTuple

from msgspec import Struct

from socioscope.daemon.analysis import EMPTY_WINDOWS, read_cursor
from socioscope.daemon.intake import SourceStatus, read_frontier, read_sources
from socioscope.daemon.stage import Context
from socioscope.daemon.store import Store
from socioscope.models.alerts import Event
from socioscope.models.codec import unpack
from socioscope.models.tally import Mark
from socioscope.models.windows import MINUTE

_KEY = "release"
_LONGEST_HOLD = 30 * MINUTE  # a daemon that never catches up must still speak
_TRICKLE = 2_000  # records a second; a backlog is read many times faster
_PACE_SECONDS = 0.4


class _Pace(NamedTuple):
    made: float
    records: float
    slow: bool


class Release(Struct, frozen=True):
    until: int = 0  # the outbox is judged up to this step
    stale: frozenset[int] = frozenset()  # steps of a backlog that a later one had overtaken by then


def last_step(store: Store) -> int:
    seq: int = store.db.execute("SELECT coalesce(max(seq), 0) FROM outbox").fetchone()[0]
    return seq


class Gate:
    """Passes a step that was raised in time at once. One from old posts waits for the end of the backlog."""

    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self.release = self._store.get(_KEY, Release) or Release()
        self._seen = self.release.until
        self._held: list[tuple[int, str]] = []  # each step with its incident
        self._held_since = 0.0
        self._paces: dict[str, _Pace] = {}

    def advance(self, steady: float) -> bool:
        """Look at the outbox again, and say whether `release` has moved."""
        in_time = set()
        patience = self._context.grid.seconds + self._context.settings.lateness
        for seq, stored, body in self._store.db.execute(
            "SELECT seq, stored, body FROM outbox WHERE seq > ? ORDER BY seq", (self._seen,)
        ).fetchall():
            incident, self._seen = unpack(body, Event).incident, seq
            if not self._held:
                self._held_since, self._paces = steady, {}
            self._held.append((seq, incident.id))
            if stored - incident.updated < patience:
                in_time.add(seq)
        if not self._held or not (in_time or steady - self._held_since > _LONGEST_HOLD or self._caught_up()):
            return False
        if last_step(self._store) > self._seen and not in_time:
            return False  # the backlog's last steps have only just been committed
        latest = {incident: seq for seq, incident in self._held}
        overtaken = {seq for seq, incident in self._held if seq < latest[incident]} - in_time
        (first,) = self._store.db.execute("SELECT coalesce(min(seq), 0) FROM outbox").fetchone()
        self.release = Release(self._seen, frozenset(s for s in self.release.stale | overtaken if s >= first))
        self._held = []
        return True

    def save(self) -> None:
        self._store.put(_KEY, self.release)

    def _caught_up(self) -> bool:
        # The sources are read first: what they had given by then has moved the frontier already.
        sources = read_sources(self._store)
        frontier, cursor = read_frontier(self._store), read_cursor(self._store)
        drained = [self._drained(name, sources[name]) for name in frontier.sources]
        only_empty_windows_wait = (
            cursor.analysed - cursor.last_filled > EMPTY_WINDOWS * self._context.grid.seconds
            and not self._store.db.execute(
                "SELECT 1 FROM sets WHERE window >= ? AND window < ?", (cursor.analysed, frontier.closed)
            ).fetchone()
        )
        return all(drained) and (cursor.analysed >= frontier.closed or only_empty_windows_wait)

    def _drained(self, name: str, status: SourceStatus) -> bool:
        """Whether the reader waits for the source: its last read found nothing, or only a trickle."""
        marks = list(status.marks.values()) or [Mark()]
        if all(mark.state != "reading" for mark in marks):
            return True
        if status.down or not (made := min(mark.made for mark in marks if mark.state == "reading")):
            return False
        (records,) = self._store.db.execute(
            "SELECT total(records) FROM ledger WHERE source = ?", (name,)
        ).fetchone()
        before = self._paces.setdefault(name, _Pace(made, records, False))
        if made - before.made >= _PACE_SECONDS:
            slow = records - before.records < _TRICKLE * (made - before.made)
            self._paces[name] = _Pace(made, records, slow)
        return made > status.heard or self._paces[name].slow
