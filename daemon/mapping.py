"""Keeps every signal's intensity map up to date with the closed windows."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import structlog
from msgspec import Struct

from socioscope.daemon.map_inputs import build_model, spread
from socioscope.daemon.results import Counts, Coverage, Exposure, Intensity, Result
from socioscope.daemon.stage import Context
from socioscope.daemon.store import FOREVER
from socioscope.models.arrays import Floats
from socioscope.models.socioscope import Fit, Mislocation, Observations, Socioscope, Weights
from socioscope.models.windows import DAY

KEY = "maps"
TUNING_DELAY = 2  # windows from the start of a live tuning until it takes effect

_TUNINGS_AT_ONCE = 4  # each holds a whole horizon of counts while it waits
_FEWEST_TO_TUNE = 50
_ONE_FOLD_COUNTS, _ONE_FOLD_CELLS = 20_000, 50_000  # past these, more folds add little or cost too much
_MISLOCATION_HALF_LIFE = 90 * DAY
_MISFIT = 3.3  # standard errors
_MOVED = 0.05  # of an interval's width

log = structlog.get_logger()


@dataclass
class FitStats:
    """A signal's latest refit, and how many have failed since the process started."""

    seconds: float = 0.0
    iterations: int = 0
    converged: bool = True
    failures: int = 0


class Tuned(Struct):
    weights: Weights
    window: int  # an index
    counts: float  # how many the weights were chosen on


class MapState(Struct):
    mislocation: Mislocation
    closed_until: int = -FOREVER
    tuned: dict[str, Tuned] = {}


class Mapper:
    """Build it, call it and close it on the thread that owns the context's store."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._store, self._grid = context.store, context.grid
        self._horizon = context.settings.horizon
        # The oldest windows of a horizon were estimated better before, when they had a past.
        self._written = self._horizon - self._horizon // 8
        self._stride = self._horizon - self._horizon // 4
        self._state = self._store.get(KEY, MapState) or MapState(Mislocation(context.regions.bins.places))
        self._warm: dict[tuple[str, Exposure], tuple[int, Floats]] = {}
        self._tuning: dict[str, tuple[int, float, Future[Weights]]] = {}
        self._tuner = ThreadPoolExecutor(1, "map-tuning")
        self._closing = threading.Event()
        self.fits: dict[str, FitStats] = {}

    def refit(self, closed_until: int, *, live: bool, go_on: Callable[[], bool] = lambda: True) -> None:
        """Bring the maps up to the windows that start before `closed_until`.

        A backlog goes in strides that end at fixed window numbers and start cold, so the result does
        not depend on where the process was stopped. Live, the newest horizon is refitted even if no
        window has closed, which takes in late posts.
        """
        last = self._grid.index(closed_until - 1) + 1
        while True:
            pending = next(self._store.results(Coverage, "", self._state.closed_until, closed_until), None)
            if pending is None or last - self._grid.index(pending[0]) <= self._written:
                break
            self._fit_all((self._grid.index(pending[0]) // self._stride + 1) * self._stride, live=False)
            if not go_on():
                return
        if pending or live:
            self._fit_all(last, live=live)

    def close(self) -> None:
        self._closing.set()
        self._tuner.shutdown(cancel_futures=True)

    def _fit_all(self, end: int, *, live: bool) -> None:
        """Refit the horizon that ends before the window numbered `end`."""
        since, until = self._grid.start(end - self._horizon), self._grid.start(end)
        covered = dict(self._store.results(Coverage, "", since, until))
        self._learn_mislocation(covered, until)
        results: list[tuple[str, int, Result]] = []
        warm, self._warm = self._warm, {}
        active = set()
        for signal in self._store.signals(Counts):
            found = self._store.results(Counts, signal, since, until)
            records = {self._grid.index(start): counts for start, counts in found if start in covered}
            for exposure in sorted({counts.exposure for counts in records.values()}):
                active.add(signal)
                maps = self._fit(
                    signal, records, exposure, warm.get((signal, exposure)) if live else None, live
                )
                maps = {self._grid.start(at): new for at, new in maps.items() if at >= end - self._written}
                if live:
                    stored = dict(self._store.results(Intensity, signal, since, until))
                    maps = {start: new for start, new in maps.items() if _moved(stored.get(start), new)}
                results += [(signal, start, new) for start, new in maps.items()]
        self._state.tuned = {signal: tuned for signal, tuned in self._state.tuned.items() if signal in active}
        self._tuning = {signal: tuning for signal, tuning in self._tuning.items() if signal in active}
        with self._store.transaction():
            self._store.put_results(results)
            self._store.put(KEY, self._state)

    def _learn_mislocation(self, covered: dict[int, Coverage], until: int) -> None:
        state = self._state
        if until <= state.closed_until:
            return

        def kept(since: int) -> float:
            return float(0.5 ** ((until - since) / _MISLOCATION_HALF_LIFE))

        pairs = [
            coverage.pairs * (1, 1, kept(self._grid.end(start)))
            for start, coverage in covered.items()
            if start >= state.closed_until and len(coverage.pairs)
        ]
        state.mislocation = state.mislocation.updated(
            np.vstack([np.zeros((0, 3)), *pairs]), kept(state.closed_until)
        )
        state.closed_until = until

    def _fit(
        self,
        signal: str,
        records: dict[int, Counts],
        exposure: Exposure,
        warm: tuple[int, Floats] | None,
        live: bool,
    ) -> dict[int, Intensity]:
        """One signal's maps by window number; none if the fit fails, so that the last good ones stay."""
        began, stats = time.perf_counter(), self.fits.setdefault(signal, FitStats())
        first, last = min(records), max(records)
        rows = {at - first: counts for at, counts in records.items() if counts.exposure == exposure}
        try:
            with np.errstate(all="ignore"):
                tallies = spread(rows, last - first + 1, exposure, self._context.regions.bins)
                model, data = build_model(tallies, self._context.regions, self._state.mislocation)
                if not (data.shares or data.exposure.any()):
                    return {}  # nobody reported, and a rate has no upper limit to fall back on
                weights = self._weights(signal, model, data, last, live)
                start = None
                if warm and data.counts.any():
                    start = warm[1].take(np.arange(first, last + 1) - warm[0], axis=0, mode="clip")
                fit = model.fit(data, weights, start)
                if self._outgrown(signal, fit, data, last):
                    fit = model.fit(data, self._state.tuned[signal].weights, fit.theta)
                table = by_area(fit)
        except (ArithmeticError, ValueError, RuntimeError) as error:
            log.warning(
                "a map could not be refitted; the last good one stays", signal=signal, cause=str(error)
            )
            self.fits[signal] = FitStats(time.perf_counter() - began, 0, False, stats.failures + 1)
            return {}
        self.fits[signal] = FitStats(
            time.perf_counter() - began, fit.iterations, fit.converged, stats.failures
        )
        if live and data.counts.any():
            self._warm[signal, exposure] = first, fit.theta.astype(np.float32)
        return {first + row: Intensity(*table[row]) for row in rows}

    def _outgrown(self, signal: str, fit: Fit, data: Observations, window: int) -> bool:
        """Weights tuned on a quiet past can flatten what came since. The defaults then stand in for them."""
        tuned, soft = self._state.tuned.get(signal), Weights()
        if (
            not tuned
            or tuned.window >= window
            or tuned.weights.space <= soft.space
            or fit.misfit(data) < _MISFIT
        ):
            return False
        tuned.weights = replace(tuned.weights, space=soft.space, time=min(tuned.weights.time, soft.time))
        return True

    def _weights(
        self, signal: str, model: Socioscope, data: Observations, window: int, live: bool
    ) -> Weights:
        """The weights in force. They are tuned again when they are old, or the counts have doubled."""
        if signal in self._tuning:
            began, counts, tuning = self._tuning[signal]
            # A tuning that overruns takes effect late: it never holds up a window.
            if window >= began + TUNING_DELAY and tuning.done():
                del self._tuning[signal]
                self._state.tuned[signal] = Tuned(tuning.result(), began, counts)
        tuned = self._state.tuned.get(signal) or Tuned(Weights(), -FOREVER, 0)
        counts = float(data.counts.sum())
        lifetime = max(self._horizon // 4, 8) if live else 4 * self._horizon
        doubled = counts >= 2 * tuned.counts
        due = doubled or window - tuned.window >= lifetime
        if not due or counts < _FEWEST_TO_TUNE or signal in self._tuning:
            return tuned.weights
        large = counts > _ONE_FOLD_COUNTS or data.population.size > _ONE_FOLD_CELLS
        folds = 1 if large else 5 if live or doubled else 2

        def tune() -> Weights:
            return model.tune(data, tuned.weights, folds=folds, seed=abs(window), stop=self._closing.is_set)

        if not live:
            self._state.tuned[signal] = Tuned(tune(), window, counts)
            return self._state.tuned[signal].weights
        if len(self._tuning) < _TUNINGS_AT_ONCE:
            self._tuning[signal] = window, counts, self._tuner.submit(tune)
        return tuned.weights


def by_area(fit: Fit) -> Floats:
    """Windows by (estimate, low, high) by areas, as it is stored."""
    parts = [
        np.column_stack([getattr(fit.places, part), getattr(fit.overall, part)])
        for part in ("intensity", "low", "high")
    ]
    table = np.stack(parts, axis=1).astype(np.float32)
    if not np.isfinite(table).all():
        raise FloatingPointError("the estimate is not finite")
    return table


def _moved(old: Intensity | None, new: Intensity) -> bool:
    if old is None:
        return True
    width = old.high - old.low
    return bool(
        (abs(new.estimate - old.estimate) > _MOVED * width).any()
        or (abs(new.high - new.low - width) > 4 * _MOVED * width).any()
    )
