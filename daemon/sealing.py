"""From a window's stored sets and samples to the ClosedWindow that the stages take."""

import numpy as np
from msgspec import Struct

from socioscope.daemon.editions import read_schedule
from socioscope.daemon.given import given_counts
from socioscope.daemon.intake import SourceStatus, read_frontier, read_sources
from socioscope.daemon.results import Counts, Coverage, Exposure, Result
from socioscope.daemon.samples import window_samples
from socioscope.daemon.sets import WindowSets
from socioscope.daemon.stage import ClosedWindow, Context, SignalWindow
from socioscope.daemon.store import Store
from socioscope.models import sketch, tally
from socioscope.models.alerts import Finding
from socioscope.models.arrays import Floats, Ints
from socioscope.models.bins import KINDS
from socioscope.models.coverage import Seen, SourceHistory
from socioscope.models.exposure import Contribution, Denominator
from socioscope.models.records import Sample
from socioscope.models.signals import Signal
from socioscope.models.text import copy_keys

_REDEFINITIONS_KEPT = 200


class _State(Struct):
    histories: dict[str, SourceHistory] = {}
    denominators: dict[str, Denominator] = {}
    versions: dict[str, str] = {}
    exposures: dict[str, Exposure] = {}
    redefinitions: dict[str, list[int]] = {}


def read_redefinitions(store: Store) -> dict[str, list[int]]:
    """For each signal, the windows at which its definition, sources or denominator changed."""
    return (store.get("sealer", _State) or _State()).redefinitions


class Sealer:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store
        self._state = self._store.get("sealer", _State) or _State()
        self.refresh()

    def refresh(self) -> None:
        """Catch up with what counting has stored."""
        self._schedule = read_schedule(self._store)
        self._sources = read_sources(self._store)
        self._in_use = read_frontier(self._store).sources

    def save(self) -> None:
        self._store.put("sealer", self._state)

    def close(self, sets: WindowSets, last: bool) -> ClosedWindow:
        start = sets.start
        window = ClosedWindow(start, self._context.grid.end(start), {}, last=last)
        seen = self._observe_sources(window, sets)
        fraction = max((part.fraction for part in seen.values()), default=0.0)
        if fraction:
            samples = window_samples(self._store, start)
            for signal in self._counted(sets):
                window.signals[signal.name] = self._signal(signal, sets, seen, samples.get(signal.name, []))
        for name, counts in given_counts(self._context, start).items():
            redefined = self._redefined(name, start, "", counts.exposure)
            voices = counts.dense(counts.count, self._context.regions.bins)
            window.signals[name] = SignalWindow(counts, voices, [], redefined)
            fraction = max(fraction, counts.scale[0])
        if fraction:
            window.results.append(("", start, Coverage(fraction, _pairs(sets.layer(tally.PAIRS)))))
            window.results += [(name, start, signal.counts) for name, signal in window.signals.items()]
        return window

    def recount(self, sets: WindowSets, closed: bool) -> list[tuple[str, int, Result]]:
        """The counts of a window that is still open, or that late posts have amended."""
        start, found = sets.start, {}
        if sets.sizes(tally.EVERYONE).any():
            for signal in self._counted(sets):
                counts = self._counts(signal, sets, self._state.exposures.get(signal.name, "authors"))
                for _, before in self._store.results(Counts, signal.name, start, start + 1):
                    counts.exposure, counts.scale = before.exposure, _amended_scale(before, counts)
                found[signal.name] = counts
        found |= given_counts(self._context, start)
        results: list[tuple[str, int, Result]] = [(name, start, counts) for name, counts in found.items()]
        if closed and found and not list(self._store.results(Coverage, "", start, start + 1)):
            results.append(("", start, Coverage(1.0, _pairs(sets.layer(tally.PAIRS)))))
        return results

    def _counted(self, sets: WindowSets) -> list[Signal]:
        return [signal for signal in self._schedule.at(sets.start) if sets.version(signal.name) is not None]

    def _observe_sources(self, window: ClosedWindow, sets: WindowSets) -> dict[str, Seen]:
        names = sorted({*self._in_use, *sets.sources})
        histories = {name: self._state.histories.get(name) or SourceHistory() for name in names}
        self._state.histories, seen = histories, {}
        for name, history in histories.items():
            everyone = sets.sizes(tally.EVERYONE, name)
            authors = float(everyone.sum())
            active, lost = sets.layer(tally.ACTIVE, name), sets.layer(tally.LOST, name)
            seen[name] = part = history.observe(window.start, window.end, active, lost, authors, window.last)
            if part.trouble:
                onset, areas = self._context.grid.floor(part.since), (self._context.regions.bins.all,)
                window.findings.append(
                    Finding("outage", name, areas, onset, authors, part.expected, 1.0, cause=part.trouble)
                )
        return seen

    def _signal(
        self, signal: Signal, sets: WindowSets, seen: dict[str, Seen], samples: list[Sample]
    ) -> SignalWindow:
        given = {name: self._contribution(signal, sets, name, part) for name, part in seen.items()}
        denominator = self._state.denominators.setdefault(signal.name, Denominator())
        sources_changed = denominator.observe(given)
        exposure = self._context.settings.exposure
        if exposure == "auto":
            exposure = "population" if denominator.by_keyword else "authors"
        counts = self._counts(signal, sets, exposure)
        counts.scale = denominator.scale(given, exposure == "population")
        version = sets.version(signal.name) or self._state.versions.get(signal.name) or signal.version
        redefined = self._redefined(signal.name, sets.start, version, exposure, sources_changed)
        voices, distinct = _without_copies(sets.sizes(tally.matched_layer(signal.name)), samples)
        return SignalWindow(counts, voices, distinct, redefined)

    def _contribution(self, signal: Signal, sets: WindowSets, source: str, seen: Seen) -> Contribution:
        status = self._sources.get(source) or SourceStatus()
        count, total = (
            np.bincount(self._context.regions.bins.kind, sets.sizes(layer, source), len(KINDS))
            for layer in (tally.matched_layer(signal.name), tally.readers_layer(signal.languages))
        )
        read, gated = status.read.get(signal.name, 0), status.gated.get(signal.name, 0)
        return Contribution(
            count.astype(float), total.astype(float), seen.fraction, status.keyword_filtered, read, gated
        )

    @staticmethod
    def _counts(signal: Signal, sets: WindowSets, exposure: Exposure) -> Counts:
        total = sets.sizes(tally.readers_layer(signal.languages))
        bins = np.flatnonzero(total)
        count = np.minimum(sets.sizes(tally.matched_layer(signal.name)), total)  # two estimates may cross
        return Counts(
            bins.astype(np.uint16), count[bins].astype(np.float32), total[bins].astype(np.float32), exposure
        )

    def _redefined(
        self, name: str, start: int, version: str, exposure: Exposure, forced: bool = False
    ) -> bool:
        state = self._state
        before = state.versions.get(name, version), state.exposures.get(name, exposure)
        state.versions[name], state.exposures[name] = version, exposure
        if not forced and before == (version, exposure):
            return False
        state.redefinitions[name] = [*state.redefinitions.get(name, []), start][-_REDEFINITIONS_KEPT:]
        return True


def _without_copies(count: Floats, samples: list[Sample]) -> tuple[Floats, list[Sample]]:
    """Each bin's voices, where one text from many accounts is one, and the samples that remain."""
    if not samples:
        return count, []
    sampled = np.bincount([sample.bin for sample in samples], minlength=len(count))
    weights = (count / np.maximum(sampled, 1)).tolist()
    voices, distinct, texts = count.copy(), [], set()
    for sample, key in zip(samples, copy_keys([sample.text for sample in samples]), strict=True):
        sample.weight = weights[sample.bin]
        if key is not None and key in texts:
            voices[sample.bin] -= sample.weight
        elif sample.text:
            texts.add(key)
            distinct.append(sample)
    return np.maximum(voices, 0), distinct


def _pairs(keys: Ints) -> Ints:
    if not len(keys):
        return np.empty((0, 3), np.int32)
    both, authors = np.unique(sketch.bins_of(keys) << 16 | keys.astype(np.uint16), return_counts=True)
    return np.column_stack((both >> 16, both & 0xFFFF, authors)).astype(np.int32)


def _amended_scale(before: Counts, after: Counts) -> tuple[float, ...]:
    """Posts that fill in lost time undo the allowance that was made for it."""
    if before.exposure == "authors" or not before.total.sum():
        return before.scale
    growth = float(after.total.sum() / before.total.sum())
    return tuple(min(scale * growth, 1.0) for scale in before.scale)
