"""A few records dated far from the rest of an archive. They are counted, but no detector or map sees them."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median_low

from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.sealing import Sealer
from socioscope.daemon.sets import WindowSets
from socioscope.daemon.stage import Context
from socioscope.daemon.store import Store
from socioscope.daemon.tables import read_ledger
from socioscope.models.tally import EVERYONE
from socioscope.models.windows import DAY

_KEY = "strays"
_FAR_WINDOWS, _FAR_STEPS = 30, 10  # a gap of so many windows, and of so many usual steps
_MOST_STRAYS, _FEWEST_RECORDS = 100, 10


def read_strays(store: Store) -> list[int]:
    """The windows that were set aside."""
    return store.get(_KEY, list[int]) or []


def set_strays_aside(context: Context) -> None:
    """Otherwise the years up to a mistyped date would be learned as silence, and reported as an outage."""
    store, grid = context.store, context.grid
    query = "SELECT DISTINCT window FROM sets WHERE window >= ? ORDER BY 1"
    starts = [start for (start,) in store.db.execute(query, (read_cursor(store).analysed,))]
    records = read_ledger(store)["counted"]
    if len(starts) < 2 or records < _FEWEST_RECORDS:
        return
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    long = _FAR_WINDOWS * grid.seconds
    if len(gaps) >= _FEWEST_RECORDS:
        long = max(long, _FAR_STEPS * median_low(gaps))
    far = max(long, min(sum(gap for gap in gaps if gap <= long), 365 * DAY))
    if max(gaps) <= far:
        return

    def sets(start: int) -> WindowSets:
        return WindowSets(store, start, context.regions.bins.size)

    def size(start: int) -> float:
        query = "SELECT count(*) FROM given WHERE time >= ? AND time < ?"
        (rows,) = store.db.execute(query, (start, grid.end(start))).fetchone()
        return float(rows + sets(start).sizes(EVERYONE).sum())

    most = min(max(records // 100, 2), _MOST_STRAYS)
    strays = {*_outermost(starts, far, size, most), *_outermost(starts[::-1], far, size, most)}
    if len(strays) == len(starts):
        return
    sealer = Sealer(context)
    with store.transaction():
        for window in map(sets, strays):
            store.put_results(sealer.recount(window, closed=False))
            window.replace(settled=True)
        store.put(_KEY, sorted({*read_strays(store), *strays}))


def _outermost(starts: Sequence[int], far: int, size: Callable[[int], float], most: int) -> Sequence[int]:
    """The first windows, up to the last far gap that has at most so many records before it."""
    held, cut = 0.0, 0
    for number, (start, following) in enumerate(pairwise(starts), 1):
        if (held := held + size(start)) > most:
            break
        if abs(following - start) > far:
            cut = number
    return starts[:cut]
