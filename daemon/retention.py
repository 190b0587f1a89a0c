"""Dropping what is past its retention, so that the store stops growing."""

import time
from typing import get_args

from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.intake import read_frontier
from socioscope.daemon.results import Periods, Result
from socioscope.daemon.settings import Settings
from socioscope.daemon.store import Store
from socioscope.models.windows import DAY, HOUR

_ROWS_AT_ONCE = 5_000


def expire(store: Store, settings: Settings) -> None:
    analysed = read_cursor(store).analysed
    expire_texts(store, settings, time.time(), analysed)
    expire_results(store, settings, min(analysed, read_frontier(store).settled))


def expire_texts(store: Store, settings: Settings, now: float, analysed: int) -> None:
    """Texts age from when they were read. One in a window not yet analysed waits for that."""
    frontier, keep = read_frontier(store), settings.keep_texts
    # X wants deletions honoured within a day, and its streams announce none.
    if "keep_texts" not in settings.model_fields_set and any(s.startswith("x:") for s in frontier.sources):
        keep = DAY - HOUR
    # What was stored by a clock that ran far ahead would otherwise stay until that date.
    aged = "stored NOT BETWEEN ? AND ?", now - keep, now + keep
    _delete(store, "samples", f"{aged[0]} AND window < ?", *aged[1:], analysed)
    _delete(store, "rejects", *aged)
    _delete(store, "labels", *aged)
    # Samples have no index by author, so the texts of deleted accounts are looked for here.
    departed = "text != '' AND EXISTS (SELECT 1 FROM tombstones WHERE hash = author)"
    _delete(store, "samples", departed, action="UPDATE samples SET text = ''")
    # A post is older than its deletion, so once that time has settled the post cannot be stored again.
    _delete(store, "tombstones", "stored < ?", max(now - keep, min(frontier.settled, now) - HOUR))
    store.clear_log()


def expire_results(store: Store, settings: Settings, analysed: int) -> None:
    """Results age by event time, so that a wrong clock cannot wipe them."""
    oldest = analysed - settings.keep_results
    for kind in get_args(Result):
        # A homogeneous period is stored under its start, and may have lasted long after it.
        before = oldest - settings.keep_results if kind is Periods else oldest
        for signal in store.signals(kind):
            _delete(store, "results", "kind = ? AND signal = ? AND window < ?", kind.__name__, signal, before)
    with store.transaction():
        store.db.execute("DELETE FROM given WHERE time < ?", (oldest,))
        store.db.execute("DELETE FROM incidents WHERE resolved < ?", (oldest,))
        store.db.execute("DELETE FROM outbox WHERE incident NOT IN (SELECT id FROM incidents)")


def _delete(store: Store, table: str, condition: str, *values: float | str, action: str = "") -> None:
    """In short transactions, with the search outside them, so that counting never waits long."""
    search = (
        f"SELECT rowid FROM {table} WHERE rowid >= ? AND {condition} ORDER BY rowid LIMIT {_ROWS_AT_ONCE}"
    )
    first = -(2**63)
    while rows := store.db.execute(search, (first, *values)).fetchall():
        with store.transaction():
            # The condition again, since a new row may have taken the number of one just deleted.
            delete = f"{action or f'DELETE FROM {table}'} WHERE rowid = ? AND {condition}"
            store.db.executemany(delete, (row + values for row in rows))
        (first,) = rows[-1]
