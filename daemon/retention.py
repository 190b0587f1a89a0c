"""Dropping what is past its retention, so that the store stops growing."""

from socioscope.daemon.settings import Settings
from socioscope.daemon.store import Store

_ROWS_AT_ONCE = 20_000


def expire_texts(store: Store, settings: Settings, now: float, analysed: int) -> None:
    """Texts age from when they were read. One in a window not yet analysed waits for that."""
    oldest = now - settings.keep_texts
    _delete(store, "samples", "stored < ? AND window < ?", oldest, analysed)
    _delete(store, "tombstones", "stored < ?", oldest)
    _delete(store, "rejects", "stored < ?", oldest)
    _delete(store, "labels", "stored < ?", oldest)
    # Otherwise deleted texts would linger in the write-ahead log.
    store.db.execute("PRAGMA wal_checkpoint(PASSIVE)")


def expire_results(store: Store, settings: Settings, analysed: int) -> None:
    """Results age by event time, so that a wrong clock cannot wipe them."""
    oldest = analysed - settings.keep_results
    _delete(store, "results", "window < ? AND kind != 'Periods'", oldest)
    # A homogeneous period is stored under its start, and may have lasted long after it.
    _delete(store, "results", "window < ? AND kind = 'Periods'", oldest - settings.keep_results)
    with store.transaction():
        store.db.execute("DELETE FROM given WHERE time < ?", (oldest,))
        store.db.execute("DELETE FROM incidents WHERE resolved < ?", (oldest,))
        store.db.execute("DELETE FROM outbox WHERE incident NOT IN (SELECT id FROM incidents)")


def _delete(store: Store, table: str, condition: str, *values: float) -> None:
    """In short transactions, with the search outside them, so that counting never waits long."""
    search = f"SELECT rowid FROM {table} WHERE {condition} LIMIT {_ROWS_AT_ONCE}"
    while rows := store.db.execute(search, values).fetchall():
        with store.transaction():
            store.db.executemany(f"DELETE FROM {table} WHERE rowid = ?", rows)
