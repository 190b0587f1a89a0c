"""The surge stage: every signal against its exposure, on its share of the false-alarm budget."""

from typing import TYPE_CHECKING

from msgspec import Struct

from socioscope.daemon.results import Expectation
from socioscope.daemon.stage import ClosedWindow, Context, SignalWindow
from socioscope.daemon.store import Store
from socioscope.models.alerts import Finding
from socioscope.models.clusters import Layout
from socioscope.models.windows import HOUR, WEEK, Grid

if TYPE_CHECKING:
    from socioscope.models.surge_detector import SurgeDetector

_KEY = "surges"
_SHARE_BESIDE_CHANGES = 2 / 3
_AILMENT_CLAIM = 1 / 3  # an ailment's surge is usually its parent signal's too
_WEEKS = Grid(WEEK)


class _Overview(Struct):
    alerting_from: dict[str, int] = {}
    had_ailments: bool = False


def alerting_from(store: Store) -> dict[str, int]:
    """For each signal, the start of the first window that can raise a surge, if none is missed before it."""
    return (store.get(_KEY, _Overview) or _Overview()).alerting_from


class SurgeStage:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._layout = Layout(context.regions.bins.regions, context.regions.edges)
        self._overview = context.store.get(_KEY, _Overview) or _Overview()
        self._detectors: dict[str, SurgeDetector] = {}
        self._changed: set[str] = set()

    def step(self, window: ClosedWindow) -> None:
        self._overview.had_ailments |= window.ailments is not None
        budget = self._context.grid.seconds / self._context.settings.false_alarm_every
        budget *= _SHARE_BESIDE_CHANGES if self._overview.had_ailments else 1
        claims = {
            name: self._detector(name).activity * (_AILMENT_CLAIM if signal.parent else 1)
            for name, signal in sorted(window.signals.items())
        }
        whole = sum(claims.values())
        for name, claim in claims.items():
            self._test(window, name, window.signals[name], budget * claim / whole)

    def save(self) -> None:
        self._context.store.put(_KEY, self._overview)
        for name in sorted(self._changed):
            self._context.store.put(f"{_KEY}:{name}", self._detectors[name].state())
        self._changed.clear()

    def _detector(self, name: str) -> "SurgeDetector":
        if name not in self._detectors:
            # Imported here so that readers of `alerting_from` do not load numba.
            from socioscope.models.surge_detector import SurgeDetector, SurgeState

            state = self._context.store.get(f"{_KEY}:{name}", SurgeState)
            self._detectors[name] = SurgeDetector(self._layout, self._context.grid.seconds, state)
        return self._detectors[name]

    def _test(self, window: ClosedWindow, name: str, signal: SignalWindow, budget: float) -> None:
        detector, counts, seconds = self._detectors[name], signal.counts, self._context.grid.seconds
        self._changed.add(name)
        if signal.redefined:
            detector.relearn()
        if signal.rescaled != 1:
            detector.rescale(signal.rescaled)
        was_warming = detector.warming
        middle = window.start + seconds / 2
        alarms = detector.step(
            self._context.grid.index(window.start),
            (middle - _WEEKS.floor(middle)) / HOUR,
            budget,
            voices=signal.voices,
            bins=counts.bins,
            totals=counts.total if counts.exposure == "authors" else None,
            scales=counts.scale,
            complete=counts.complete,
        )
        if was_warming or detector.warming:
            self._overview.alerting_from[name] = window.end + detector.warming * seconds
        window.results.append((name, window.start, Expectation(*detector.by_area())))
        for alarm in alarms:
            onset = window.end - alarm.windows * seconds
            window.findings.append(
                Finding("surge", name, alarm.areas, onset, alarm.observed, alarm.expected, alarm.score)
            )
