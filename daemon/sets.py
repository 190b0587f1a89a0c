"""One window's stored sets of authors: reading their union, and writing it back as one row a source."""

from socioscope.daemon.store import Store
from socioscope.models import sketch
from socioscope.models.arrays import Floats, Ints
from socioscope.models.codec import pack
from socioscope.models.tally import Layers, editions_in, union_layers

_UNITED_AT_ONCE = 32  # rows, which bounds the memory that a long backlog takes


class WindowSets:
    def __init__(self, store: Store, start: int, bins: int) -> None:
        self.start, self._store, self._bins = start, store, bins
        self._rows: list[int] = []
        parts: dict[str, list[Layers]] = {}
        rows = store.db.execute("SELECT rowid, source, layers FROM sets WHERE window = ?", (start,))
        for row, source, layers in rows:
            self._rows.append(row)
            parts.setdefault(source, []).append(store.decode(layers, Layers))
            if len(parts[source]) == _UNITED_AT_ONCE:
                parts[source] = [union_layers(parts[source])]
        self.sources = {source: union_layers(layers) for source, layers in parts.items()}
        self._everything = union_layers(list(self.sources.values()))
        self._editions = editions_in(self._everything)
        self._sizes: dict[tuple[int, str], Floats] = {}

    def _layers(self, source: str | None) -> Layers:
        return self._everything if source is None else self.sources.get(source, _NOTHING)

    def layer(self, name: str, source: str | None = None) -> Ints:
        return self._layers(source).get(name, sketch.EMPTY)

    def sizes(self, name: str, source: str | None = None) -> Floats:
        """Authors by bin, of one source or of all."""
        key = id(self._layers(source)), name
        if key not in self._sizes:
            self._sizes[key] = sketch.sizes(self.layer(name, source), self._bins)
        return self._sizes[key]

    def version(self, signal: str) -> str | None:
        """What a signal was counted by, or None where some of the posts were counted without it."""
        versions = {edition.get(signal, "") for edition in self._editions}
        return None if "" in versions else "+".join(sorted(versions))

    @property
    def bytes(self) -> int:
        return sum(keys.nbytes for keys in self._everything.values())

    def replace(self, settled: bool) -> None:
        """Swap the rows that were read for their union, or for nothing once only the numbers are needed."""
        db = self._store.db
        db.executemany("DELETE FROM sets WHERE rowid = ?", zip(self._rows))
        if not settled:
            rows = [(self.start, source, pack(layers)) for source, layers in self.sources.items()]
            db.executemany("INSERT INTO sets VALUES (?, ?, 0, ?)", rows)


_NOTHING: Layers = {}
