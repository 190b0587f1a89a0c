"""The stage that gathers ailments into mix windows and follows them: changes, transitions and forecasts."""

from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct, structs

from socioscope.daemon.results import Distances, Forecast, Mix, Periods, Transitions
from socioscope.daemon.stage import AilmentWindow, ClosedWindow, Context
from socioscope.daemon.store import Store
from socioscope.models.alerts import Finding, Shift
from socioscope.models.arrays import Floats
from socioscope.models.changes import LONGEST_SPAN, Change, ChangeDetector
from socioscope.models.episodes import Episodes
from socioscope.models.mixes import DISTANCES, borrow
from socioscope.models.periods import ForecastScore, Period, PeriodTracker

_GATHERING, _HISTORY, _SCORE = "mixes.gathering", "mixes.history", "mixes.score"
SHARE_OF_BUDGET = 1 / 3


class _Gathering(Struct):
    """The mix window under way."""

    signal: str
    names: list[str]
    posts: Floats  # ailments by bins
    index: int | None = None
    seconds: int = 0  # of windows that were not missing
    mixed: bool = False  # its posts were chosen in two different ways


@dataclass
class _History:
    detector: ChangeDetector
    periods: PeriodTracker
    episodes: Episodes = field(default_factory=Episodes)
    index: int | None = None  # of the last mix window with posts


def forecast_score(store: Store) -> ForecastScore:
    """How the forecasts have done lately, beside "no change" and the period's mean."""
    return store.get(_SCORE, ForecastScore) or ForecastScore()


class MixStage:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._bins, self._grid = context.regions.bins, context.mix_grid
        self._signal = context.settings.ailment_signal
        stored = context.store.get(_GATHERING, _Gathering)
        self._gathering = stored if stored and stored.signal == self._signal else None
        self._history = context.store.get(_HISTORY, _History) or self._empty_history(0)
        self._changed = False
        self._unwritten: dict[int, list[Periods]] = defaultdict(list)
        self._preview: PeriodTracker | None = None  # with the unfinished last mix window of an input

    def _empty_history(self, ailments: int) -> _History:
        areas = self._bins.areas
        detector = ChangeDetector.empty(areas, ailments, self._grid.seconds)
        return _History(detector, PeriodTracker.empty(areas, ailments))

    def step(self, window: ClosedWindow) -> None:
        if self._gathering is None:
            if window.ailments is None:
                return
            names = list(window.ailments.names)
            self._gathering = _Gathering(self._signal, names, np.zeros((len(names), self._bins.size)))
            self._history, self._changed = self._empty_history(len(names)), True
        gathering, index = self._gathering, self._grid.index(window.start)
        self._preview = None
        if gathering.index not in (None, index):
            self._close(gathering, window)
        gathering.index = index
        if signal := window.signals.get(self._signal):
            gathering.seconds += window.end - window.start
            if signal.redefined:
                self._restart(gathering)
        if window.ailments:
            self._follow_model(gathering, window.ailments)
            gathering.posts += window.ailments.posts
        if window.end >= self._grid.start(index + 1):
            self._close(gathering, window)
        elif window.last:
            # More input may complete this mix window, so it is reported from a copy of the history.
            history = deepcopy(self._history)
            self._report(gathering, index, history, window, final=False)
            self._preview = history.periods

    def _restart(self, gathering: _Gathering) -> None:
        self._history.detector.restart()
        self._history.periods.interrupt()
        self._history.episodes = Episodes()
        gathering.mixed = bool(gathering.posts.any())
        self._changed = True

    def _follow_model(self, gathering: _Gathering, ailments: AilmentWindow) -> None:
        """Restate the past in the current model's ailments. Without a relabelling it cannot be compared."""
        spread = ailments.relabelling
        if spread is None and ailments.names == gathering.names:
            return
        if spread is None or spread.shape != (len(gathering.names), len(ailments.names)):
            spread = np.equal.outer(gathering.names, ailments.names).astype(float)
            self._restart(gathering)
        self._set_aside(self._history.periods.take_finished(), gathering.names)
        gathering.names, gathering.posts = list(ailments.names), spread.T @ gathering.posts
        self._history.detector.relabel(spread)
        self._history.periods.relabel(spread)
        self._history.episodes.relabel(spread)
        self._changed = True

    def _close(self, gathering: _Gathering, window: ClosedWindow) -> None:
        assert gathering.index is not None
        self._report(gathering, gathering.index, self._history, window, final=True)
        gathering.posts[:] = 0
        gathering.index, gathering.seconds, gathering.mixed = None, 0, False

    def _report(
        self, gathering: _Gathering, index: int, history: _History, window: ClosedWindow, *, final: bool
    ) -> None:
        if not gathering.posts.any():
            return
        bins, settings, names = self._bins, self._context.settings, gathering.names
        start, end = self._grid.start(index), self._grid.start(index + 1)
        posts = bins.by_area(gathering.posts).T
        shares = borrow(posts, posts[bins.all] if posts[bins.all].any() else posts[bins.elsewhere])
        gap = 0 if history.index is None else index - history.index - 1
        if gap > LONGEST_SPAN:
            history.detector.restart()
            history.periods.interrupt()
        history.index = index

        watched = posts * (not gathering.mixed)
        watched[bins.elsewhere] = 0
        budget = SHARE_OF_BUDGET * (end - start) / settings.false_alarm_every
        coverage = min(gathering.seconds / (end - start), 1)
        scores, threshold, changes = history.detector.step(start, watched, budget, coverage)
        for change in self._news(history, index, changes):
            window.findings.append(self._finding(change, names, self._grid.start(index + 2)))

        periods = history.periods
        distance = DISTANCES[settings.distance](periods.latest, shares) * periods.seen
        periods.step(start, posts, shares, follows=gap == 0, cuts={c.area: c.span for c in changes if final})
        known, expected = periods.forecast()
        areas = np.flatnonzero(posts.any(axis=1))
        tested = areas[areas != bins.elsewhere]
        used = np.flatnonzero(periods.used)
        names, cells = [names[k] for k in used], np.ix_(areas, used)
        limits = np.full(len(tested), threshold)
        window.results += [
            (self._signal, start, Mix(names, areas, *_singles(posts[cells], shares[cells]))),
            (self._signal, start, Distances(tested, *_singles(distance[tested], scores[tested], limits))),
            (self._signal, end, Forecast(names, known, *_singles(expected[:, used]))),
        ]
        self._changed = True

    def _news(self, history: _History, index: int, changes: list[Change]) -> list[Change]:
        """The changes to report. That of the whole area is left out where regions' own account for it."""
        news = history.episodes.update(index, changes)
        whole = next((it for it in changes if it.area == self._bins.all), None)
        if whole is None:
            return news
        regional = [it for it in news if it.area != whole.area]
        behind = [it.area for it in regional if whole.moved[0] in it.moved]
        others = np.setdiff1d(np.arange(self._bins.regions), behind)
        if not behind or history.detector.is_shared(whole, others):
            return news
        history.episodes.dismiss(whole.area)
        return regional

    def _finding(self, change: Change, names: list[str], lasts_until: int) -> Finding:
        return Finding(
            "change",
            self._signal,
            (change.area,),
            change.onset,
            change.observed,
            change.expected,
            change.score,
            tuple(Shift(names[k], float(change.before[k]), float(change.after[k])) for k in change.moved),
            lasts_until=lasts_until,
        )

    def save(self) -> None:
        if self._gathering is None:
            return
        store, periods = self._context.store, self._history.periods
        store.put(_GATHERING, self._gathering)
        if not self._changed:
            return
        self._changed = False
        self._set_aside(
            [*periods.take_finished(), *(self._preview or periods).current()], self._gathering.names
        )
        for start, records in self._unwritten.items():
            # Periods that began together end apart, so those already stored are kept.
            stored = [record for _, record in store.results(Periods, self._signal, start, start + 1)]
            store.put_results([(self._signal, start, _merged(stored + records))])
        self._unwritten.clear()
        store.put(_HISTORY, self._history)
        store.put(_SCORE, periods.score)

    def _set_aside(self, periods: list[Period], names: list[str]) -> None:
        for period in periods:
            weights = period.matrix.astype(np.float32)
            matrix = Transitions(period.area, period.steps, period.posts, weights, period.notable)
            self._unwritten[period.start].append(Periods([names[k] for k in period.ailments], [matrix]))


def _merged(records: list[Periods]) -> Periods:
    """One record over the ailments of the last, with each area's last matrix."""
    names = records[-1].ailments
    matrices = {}
    for record in records:
        for matrix in record.matrices:
            matrices[matrix.area] = matrix if record.ailments == names else _restated(matrix, record, names)
    return Periods(names, [matrices[area] for area in sorted(matrices)])


def _restated(matrix: Transitions, record: Periods, names: list[str]) -> Transitions:
    """An ailment that came after the period ended is given "no change"."""
    spread = np.equal.outer(record.ailments, names).astype(np.float32)
    weights = spread.T @ matrix.weights @ spread + np.diag(1 - spread.sum(axis=0))
    kept = matrix.notable[np.isin(record.ailments, names)[matrix.notable].all(axis=1)]
    return structs.replace(matrix, weights=weights, notable=spread.argmax(axis=1)[kept])


def _singles(*arrays: Floats) -> list[Floats]:
    return [array.astype(np.float32) for array in arrays]
