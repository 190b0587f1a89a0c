"""The stage that gives each post an ailment and makes each ailment a signal."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from socioscope.daemon.retraining import Retrainer, recent_posts
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import AilmentWindow, ClosedWindow, Context, SignalWindow
from socioscope.daemon.store import Store
from socioscope.models.ailment_lexicon import OTHER, Ailment, Definition, Lexicon, define
from socioscope.models.ailment_model import AilmentModel, Learned
from socioscope.models.arrays import Floats, Ints
from socioscope.models.records import Sample

# The keys carry the format's version.
_MODEL, _SIGNALS = "ailments.model.1", "ailments.signals.1"
_MOST_RESCALED = 1.5  # a swap that moves a signal further has changed its meaning


class _Model(Struct):
    signal: str
    definition: Definition
    learned: Learned
    labels: dict[str, str]


class _Signals(Struct):
    rows: list[str]  # of AilmentWindow, only ever added to
    active: list[str] = []  # the ailments that have had a post


def lexicon_of(settings: Settings) -> Lexicon:
    own = [Ailment(name, **words.model_dump()) for name, words in settings.ailments.items()]
    return Lexicon(define(own))


def ailment_model(settings: Settings, store: Store | None) -> AilmentModel:
    """The ailments of the settings, with what the store has learned.

    Where the settings name no ailments of their own, those that the store was made with are used.
    """
    stored = store.get(_MODEL, _Model) if store else None
    if stored is None:
        return AilmentModel(lexicon_of(settings))
    return AilmentModel(
        lexicon_of(settings) if settings.ailments else Lexicon(stored.definition), stored.learned
    )


def ailment_labels(store: Store) -> dict[str, str]:
    """What to call each ailment. A free slot is called by its words."""
    stored = store.get(_MODEL, _Model)
    return stored.labels if stored else {}


class AilmentStage:
    def __init__(self, context: Context) -> None:
        self._store, self._bins = context.store, context.regions.bins
        self._parent = context.settings.ailment_signal
        self._lexicon = lexicon_of(context.settings)
        stored = self._store.get(_MODEL, _Model)
        self._signals = self._store.get(_SIGNALS, _Signals) or _Signals([OTHER])
        if stored and stored.signal != self._parent:
            stored, self._signals.active = None, []
        # Changed settings take effect at the next window, as a swap from the stored model.
        changed = stored is not None and stored.definition != self._lexicon.definition
        lexicon = Lexicon(stored.definition) if stored and changed else self._lexicon
        self._use(AilmentModel(lexicon, stored.learned if stored else None))
        self._model_saved = stored is not None
        self._retrainer = Retrainer(context, self._lexicon, self.model.learned)

    def step(self, window: ClosedWindow) -> None:
        parent = window.signals.get(self._parent)
        if parent is None or not parent.counts.complete:
            return
        learned = self._retrainer.collect(window.start)
        relabelling = None
        scales: dict[str, float | None] = {}
        if learned or self.model.lexicon is not self._lexicon:
            successor = AilmentModel(self._lexicon, learned or self.model.learned)
            relabelling, scales = self._swap(successor, window.start)
        self._retrainer.observe(window.start, len(parent.samples), self.model.learned)

        names = self._signals.rows
        posts = np.zeros((len(names), self._bins.size), np.float32)
        samples: dict[int, list[Sample]] = {}
        if parent.samples:
            rows = self._rows[self.model.infer([sample.text for sample in parent.samples]) + 1]
            for row, sample in zip(rows.tolist(), parent.samples, strict=True):
                posts[row, sample.bin] += sample.weight
                samples.setdefault(row, []).append(sample)
        window.ailments = AilmentWindow(names, posts, relabelling)

        active = self._signals.active
        active += [names[row] for row in sorted(samples) if row and names[row] not in active]
        counted = posts[:, parent.counts.bins]
        for name in active:
            row, signal, scale = names.index(name), f"{self._parent}:{name}", scales.get(name, 1.0)
            counts = replace(parent.counts, count=counted[row])
            window.results.append((signal, window.start, counts))
            window.signals[signal] = SignalWindow(
                counts,
                posts[row],
                samples.get(row, []),
                redefined=parent.redefined or scale is None,
                rescaled=parent.rescaled * (scale or 1.0),
                parent=self._parent,
            )

    def save(self) -> None:
        if not self._model_saved:
            model = self.model
            labels = dict(zip(model.names, model.labels, strict=True))
            self._store.put(_MODEL, _Model(self._parent, model.lexicon.definition, model.learned, labels))
            self._model_saved = True
        self._store.put(_SIGNALS, self._signals)
        self._retrainer.save()

    def close(self) -> None:
        self._retrainer.close()

    def _use(self, model: AilmentModel) -> None:
        rows = list(dict.fromkeys([*self._signals.rows, *model.columns]))
        self._signals = _Signals(rows, [name for name in self._signals.active if name in model.names])
        self._rows: Ints = np.array([rows.index(name) for name in model.columns])
        self.model, self._model_saved = model, False

    def _swap(self, successor: AilmentModel, start: int) -> tuple[Floats, dict[str, float | None]]:
        """Change models, and measure on recent posts how that moves posts between ailments.

        Returns the relabelling and each ailment's scale, which is None where its level must be relearned.
        """
        old, old_rows = self.model, len(self._signals.rows)
        texts = [post.text for post in recent_posts(self._store, self._parent, start)]
        posts = old.lexicon.read(texts)
        before = self._rows[old.choose(posts)]
        self._use(successor)
        if successor.lexicon is not old.lexicon:
            posts = successor.lexicon.read(texts)
        moves = np.zeros((old_rows, len(self._signals.rows)))
        np.add.at(moves, (before, self._rows[successor.choose(posts)]), 1)

        scales: dict[str, float | None] = {}
        for row, name in enumerate(self._signals.rows[:old_rows]):
            scale = float((moves[:, row].sum() + 1) / (moves[row].sum() + 1))
            same = old.learned.subject(name) == successor.learned.subject(name)
            scales[name] = scale if same and 1 / _MOST_RESCALED < scale < _MOST_RESCALED else None
        moves += np.eye(*moves.shape) * (moves.sum(axis=1, keepdims=True) == 0)
        return moves / moves.sum(axis=1, keepdims=True), scales
