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
# Records a second, and for how many seconds. A pipe has no other way to show that nothing is waiting.
_TRICKLE, _TRICKLE_OF_A_PIPE = (100, 10.0), (2_000, 0.4)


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
        self._held_since = self._last_stored = 0.0
        self._paces: dict[str, _Pace] = {}

    def advance(self, steady: float) -> bool:
        """Look at the outbox again, and say whether `release` has moved."""
        in_time = set()
        patience = self._context.grid.seconds + self._context.settings.lateness
        for seq, stored, body in self._store.db.execute(
            "SELECT seq, stored, body FROM outbox WHERE seq > ? ORDER BY seq", (self._seen,)
        ).fetchall():
            incident, self._seen, self._last_stored = unpack(body, Event).incident, seq, stored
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
        """Whether the source has had nothing more since the last step was raised, or gives only a trickle."""
        marks = [mark for mark in status.marks.values() or [Mark()] if mark.state not in ("away", "ended")]
        if all(mark.drained >= self._last_stored for mark in marks):
            return True
        if status.down or not (made := min(mark.made for mark in marks)):
            return False
        query = "SELECT total(records) FROM ledger WHERE source = ?"
        (records,) = self._store.db.execute(query, (name,)).fetchone()
        rate, seconds = _TRICKLE_OF_A_PIPE if name == "stdin" else _TRICKLE
        before = self._paces.setdefault(name, _Pace(made, records, False))
        if made - before.made >= seconds:
            self._paces[name] = _Pace(made, records, records - before.records < rate * (made - before.made))
        return self._paces[name].slow
