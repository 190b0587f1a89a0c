"""Where tallies enter the store, and where it is decided that a window has closed."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from socioscope.daemon.samples import add_samples, erase_posts, trim_samples
from socioscope.daemon.stage import Context
from socioscope.daemon.store import FOREVER, Store
from socioscope.models.codec import pack
from socioscope.models.tally import REJECTS_KEPT, Mark, Tally, add_up
from socioscope.models.watermark import Proposal, oldest_awaited, watermark

_TRIM_EVERY = 50_000  # samples added to one window
_LANGUAGES, _FORMATS = 30, 12


class Frontier(Struct):
    """How far counting has come. Analysis follows it."""

    closed: int = -FOREVER  # windows before this are complete
    settled: int = -FOREVER  # and before this, past amending
    ended: int = -FOREVER  # where an input last ran out
    watermark: float | None = None
    sources: list[str] = []  # those now in use
    proposal: Proposal | None = None


class SourceStatus(Struct):
    marks: dict[str, Mark] = {}
    down: str = ""
    heard: float = 0.0  # the wall time of its last record
    keyword_filtered: bool = False
    formats: list[str] = []
    timed: bool = False
    posts: int = 0
    located: int = 0
    languages: dict[str, int] = {}
    read: dict[str, int] = {}
    gated: dict[str, int] = {}


def read_frontier(store: Store) -> Frontier:
    return store.get("frontier", Frontier) or Frontier()


def read_sources(store: Store) -> dict[str, SourceStatus]:
    return store.get("sources", dict[str, SourceStatus]) or {}


def read_position(store: Store, name: str) -> Any:
    return store.get(f"position:{name}", Any)


class Intake:
    """Keeps nothing of its own, so a checkpoint that fails can simply be tried again."""

    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._untrimmed: Counter[int] = Counter()

    def begin(self, names: Sequence[str]) -> None:
        """Name the sources now in use. Each holds the open window until it has spoken."""
        with self._store.transaction():
            frontier, sources = read_frontier(self._store), read_sources(self._store)
            frontier.sources, frontier.proposal = list(names), None
            for name in names:
                status = sources.setdefault(name, SourceStatus())
                status.marks = {lane: Mark(m.time, current=m.current) for lane, m in status.marks.items()}
            self._store.put("frontier", frontier)
            self._store.put("sources", sources)

    def checkpoint(self, tallies: Sequence[Tally]) -> Frontier:
        """Store tallies with the positions behind them, and close the windows that they complete."""
        now = time.time()
        with self._store.transaction():
            frontier, sources = read_frontier(self._store), read_sources(self._store)
            for tally in tallies:
                self._add(tally, frontier.settled, now)
                _note(sources.setdefault(tally.source, SourceStatus()), tally, now)
            self._follow(frontier, [m for name in frontier.sources for m in _marks(sources[name])])
            self._store.put("frontier", frontier)
            self._store.put("sources", sources)
        return frontier

    def end(self) -> Frontier:
        """Close every window, since the input has run out."""
        grid = self._context.grid
        with self._store.transaction():
            frontier = read_frontier(self._store)
            (last,) = self._store.db.execute("SELECT max(window) FROM sets").fetchone()
            if last is not None:
                frontier.closed = frontier.ended = max(frontier.closed, grid.end(last))
                frontier.settled = max(frontier.settled, grid.floor(last - self._context.settings.grace))
                self._store.put("frontier", frontier)
        return frontier

    def _follow(self, frontier: Frontier, marks: list[Mark]) -> None:
        settings, grid = self._context.settings, self._context.grid
        reached, frontier.proposal = watermark(marks, frontier.proposal)
        if reached is None:
            return
        frontier.watermark = reached = max(reached, frontier.watermark or reached)
        frontier.closed = max(frontier.closed, grid.floor(reached - settings.lateness))
        amendable = oldest_awaited(marks, reached) - settings.lateness - settings.grace
        frontier.settled = max(frontier.settled, grid.floor(amendable))

    def _add(self, tally: Tally, settled: int, now: float) -> None:
        store, db = self._store, self._store.db
        db.executemany(
            "INSERT INTO sets VALUES (?, ?, 1, ?)",
            (
                (window, tally.source, pack(tally.sets.get(window, {})))
                for window in sorted(tally.sets.keys() | tally.records.keys())
                if window >= settled
            ),
        )
        erase_posts(store, tally.deleted, now)
        matches = [match for match in tally.matches if match.window >= settled]
        add_samples(store, matches, now)
        self._untrimmed.update(match.window for match in matches)
        for window, added in list(self._untrimmed.items()):
            if added >= _TRIM_EVERY:
                trim_samples(store, window)
            if added >= _TRIM_EVERY or window < settled:
                del self._untrimmed[window]
        db.executemany(
            """INSERT INTO given VALUES (?, ?, ?, ?, ?, ?, 0) ON CONFLICT DO UPDATE SET conflict = 1,
            count = max(count, excluded.count), total = max(total, excluded.total)
            WHERE count != excluded.count OR total != excluded.total""",
            (astuple(row) for row in tally.given if row.time >= settled),
        )
        self._account(tally, settled, now)
        for name, position in tally.positions.items():
            store.put(f"position:{name}", position)

    def _account(self, tally: Tally, settled: int, now: float) -> None:
        late = sum(records for window, records in tally.records.items() if window < settled)
        outcomes = {**tally.outcomes, "late": late, "counted": sum(tally.records.values()) - late}
        entries = [(outcome, "", records) for outcome, records in outcomes.items() if records]
        entries += [("rejected", reason, records) for reason, records in tally.rejected.items()]
        db = self._store.db
        db.executemany(
            "INSERT INTO ledger VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET records = records + "
            "excluded.records",
            ((tally.source, *entry) for entry in entries),
        )
        if tally.rejects:
            rows = [(tally.source, reject.reason, reject.sample, now) for reject in tally.rejects]
            db.executemany("INSERT INTO rejects VALUES (?, ?, ?, ?)", rows)
            db.execute(
                """DELETE FROM rejects WHERE rowid IN (SELECT rowid FROM (SELECT rowid, row_number()
                OVER (PARTITION BY source, reason ORDER BY rowid DESC) AS age FROM rejects) WHERE age > ?)""",
                (REJECTS_KEPT,),
            )


def _marks(status: SourceStatus) -> list[Mark]:
    return list(status.marks.values()) or [Mark()]


def _note(status: SourceStatus, tally: Tally, now: float) -> None:
    known = dict(status.marks)
    for lane, mark in tally.marks.items():
        # A worker that has just been dealt a lane does not know how far it had come.
        known[lane] = replace(mark, time=known[lane].time) if mark.time is None and lane in known else mark
    status.marks = {lane: known.get(lane, Mark()) for lane in tally.lanes or known}
    status.down, status.keyword_filtered = tally.down, tally.keyword_filtered
    if tally.records or tally.rejected or any(tally.outcomes.values()):
        status.heard = now
    status.formats = sorted({*status.formats, *tally.formats})[:_FORMATS]
    status.timed |= tally.timed
    status.posts += tally.posts
    status.located += tally.located
    status.languages = dict(Counter(add_up([status.languages, tally.languages])).most_common(_LANGUAGES))
    status.read, status.gated = add_up([status.read, tally.read]), add_up([status.gated, tally.gated])
