"""The analysis loop: each closed window, in order, through every stage and into the store."""

import time
from collections.abc import Callable

from msgspec import Struct

from socioscope.daemon.ailments import AilmentStage
from socioscope.daemon.incidents import IncidentStage
from socioscope.daemon.intake import Frontier, read_frontier
from socioscope.daemon.mapping import Mapper
from socioscope.daemon.mixes import MixStage
from socioscope.daemon.outages import OutageStage
from socioscope.daemon.results import Result
from socioscope.daemon.samples import trim_samples
from socioscope.daemon.sealing import Sealer
from socioscope.daemon.sets import WindowSets
from socioscope.daemon.stage import Context, Stage
from socioscope.daemon.store import FOREVER, Store
from socioscope.daemon.surges import SurgeStage

EMPTY_WINDOWS = 168  # in a row; a longer stretch is skipped
_SECONDS_A_COMMIT, _BYTES_A_COMMIT = 1.0, 32 << 20


class Cursor(Struct):
    analysed: int = -FOREVER  # every window before this is done
    last_filled: int = -FOREVER
    windows: int = 0


def read_cursor(store: Store) -> Cursor:
    return store.get("cursor", Cursor) or Cursor()


class Analysis:
    """After an error its state is ahead of the store's: close it and build another."""

    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self.cursor = read_cursor(self._store)
        self._sealer = Sealer(context)
        self._ailments = AilmentStage(context)
        self._stages: list[Stage] = [
            self._ailments,
            MixStage(context),
            SurgeStage(context),
            OutageStage(context),
            IncidentStage(context),
        ]
        self.mapper = Mapper(context)

    def close(self) -> None:
        self._ailments.close()
        self.mapper.close()

    def catch_up(self, go_on: Callable[[], bool]) -> None:
        """Analyse the closed windows, asking between commits whether to go on."""
        while go_on() and self._analyse_some(read_frontier(self._store)):
            pass

    def recount(self) -> None:
        """Bring the counts of open and amended windows up to date, and drop the sets that are settled."""
        frontier, analysed = read_frontier(self._store), self.cursor.analysed
        self._sealer.refresh()
        fresh = self._store.db.execute("SELECT DISTINCT window FROM sets WHERE fresh").fetchall()
        for (start,) in fresh:
            if start < analysed or start >= frontier.closed:
                sets = self._read(start)
                results = self._sealer.recount(sets, closed=start < analysed)
                with self._store.transaction():
                    self._store.put_results(results)
                    sets.replace(settled=False)
        self._store.db.execute("DELETE FROM sets WHERE window < ?", (min(frontier.settled, analysed),))

    def _read(self, start: int) -> WindowSets:
        # Before any stage reads them, or what it sees would depend on where the commits fall.
        trim_samples(self._store, start)
        return WindowSets(self._store, start, self._context.regions.bins.size)

    def _next(self, frontier: Frontier) -> int | None:
        start = self.cursor.analysed
        if start == -FOREVER or start - self.cursor.last_filled > EMPTY_WINDOWS * self._context.grid.seconds:
            (start,) = self._store.db.execute(
                "SELECT min(window) FROM sets WHERE window >= ?", (start,)
            ).fetchone()
        return start if start is not None and start < frontier.closed else None

    def _analyse_some(self, frontier: Frontier) -> bool:
        if self._next(frontier) is None:
            return False
        self._sealer.refresh()
        deadline, held = time.monotonic() + _SECONDS_A_COMMIT, 0
        done: list[WindowSets] = []
        results: list[tuple[str, int, Result]] = []
        while (start := self._next(frontier)) is not None:
            sets = self._read(start)
            end = self._context.grid.end(start)
            window = self._sealer.close(sets, last=end == frontier.ended)
            for stage in self._stages:
                stage.step(window)
            done.append(sets)
            results += window.results
            self.cursor = Cursor(
                end, start if sets.sources else self.cursor.last_filled, self.cursor.windows + 1
            )
            held += sets.bytes
            if time.monotonic() > deadline or held > _BYTES_A_COMMIT:
                break
        with self._store.transaction():
            self._store.put_results(results)
            for sets in done:
                sets.replace(settled=sets.start < frontier.settled)
            self._sealer.save()
            for stage in self._stages:
                stage.save()
            self._store.put("cursor", self.cursor)
        return True
