"""The stored matching posts: one for each author, bounded per bin, and erasable for good."""

import json
from collections.abc import Iterable, Sequence

from msgspec.structs import astuple

from socioscope.daemon.store import FOREVER, Store
from socioscope.models.records import Sample
from socioscope.models.tally import Match

PER_BIN = 2000

# The smallest post hash wins, for an author and for a place under the cap, so order cannot matter.
_KEEP = """INTO samples {rows} ON CONFLICT DO UPDATE
    SET id = excluded.id, time = excluded.time, text = excluded.text WHERE excluded.id < id"""


def add_samples(store: Store, matches: Iterable[Match], now: float) -> None:
    values = f"""VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7,
        iif(EXISTS (SELECT 1 FROM tombstones WHERE hash = ?5 OR hash = ?6), '', ?8), {now})"""
    store.db.executemany(f"INSERT {_KEEP.format(rows=values)}", map(astuple, matches))


def erase_posts(store: Store, ids: Sequence[int], until: float) -> int:
    """Blank these posts' texts, and any that arrive with the same ids. Returns how many were stored."""
    return _erase(store, "id", ids, until)


def erase_authors(store: Store, authors: Sequence[int]) -> int:
    return _erase(store, "author", authors, FOREVER)


def _erase(store: Store, column: str, hashes: Sequence[int], until: float) -> int:
    listed = json.dumps(sorted(hashes))
    store.db.execute(
        "INSERT INTO tombstones SELECT value, ? FROM json_each(?) WHERE true"
        " ON CONFLICT DO UPDATE SET stored = max(stored, excluded.stored)",
        (until, listed),
    )
    return store.db.execute(
        f"UPDATE samples SET text = '' WHERE {column} IN (SELECT value FROM json_each(?)) AND text != ''",
        (listed,),
    ).rowcount


def trim_samples(store: Store, window: int) -> None:
    crowded = store.db.execute(
        "SELECT signal, bin FROM samples WHERE window = ? GROUP BY 1, 2 HAVING count(*) > ?",
        (window, PER_BIN),
    )
    store.db.executemany(
        """DELETE FROM samples WHERE rowid IN (SELECT rowid FROM samples
        WHERE window = ? AND signal = ? AND bin = ? ORDER BY id LIMIT -1 OFFSET ?)""",
        [(window, signal, bin, PER_BIN) for signal, bin in crowded],
    )


def regroup_samples(store: Store) -> None:
    """Move samples to the windows that the SQL function `floor_window` gives."""
    moved = "FROM samples WHERE window != floor_window(window)"
    rows = f"SELECT floor_window(window), signal, bin, unit, author, id, time, text, stored {moved}"
    store.db.execute(f"INSERT {_KEEP.format(rows=rows)}")
    store.db.execute(f"DELETE {moved}")


def window_samples(store: Store, window: int) -> dict[str, list[Sample]]:
    """By signal and then by id, erased ones included."""
    found: dict[str, list[Sample]] = {}
    held: dict[tuple[str, int], int] = {}
    for signal, id, time, bin, text in store.db.execute(
        "SELECT signal, id, time, bin, text FROM samples WHERE window = ? ORDER BY id, bin", (window,)
    ):
        held[signal, bin] = rank = held.get((signal, bin), 0) + 1
        if rank <= PER_BIN:
            found.setdefault(signal, []).append(Sample(id, time, bin, text))
    return found
