"""One signal's surge test over all its streams, and the regions that its alarms are laid to."""

from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.clusters import Layout
from socioscope.models.surge import advance
from socioscope.models.surge_budget import activity, share_out
from socioscope.models.surge_gather import by_place, by_stream
from socioscope.models.surge_state import STREAM, SUMS, WARM_UP, Pace, new_streams

_RECENT = 12  # windows kept for telling which regions made a wider stream rise


class SurgeState(Struct):
    streams: bytes
    usual: Floats
    pooled: Floats
    recent: Floats  # a ring of windows, by (count, expected, variance), by stream up to the clusters
    index: int  # of the last window taken in
    of_authors: bool


@dataclass(frozen=True)
class Alarm:
    areas: tuple[int, ...]
    windows: int  # since the onset, this one included
    observed: float
    expected: float
    score: float


class SurgeDetector:
    def __init__(self, layout: Layout, seconds: int, state: SurgeState | None = None) -> None:
        self._layout, self._pace = layout, Pace.of(seconds)
        self._state = state or SurgeState(
            new_streams(layout.streams).tobytes(),
            np.zeros((layout.bins.size, 2), np.float32),
            np.zeros(SUMS),
            np.zeros((_RECENT, 3, layout.bins.places), np.float32),
            0,
            False,
        )
        self._streams = np.frombuffer(self._state.streams, STREAM).copy()
        self._state.streams = b""
        # Count, expected and variance. The spare column stays NaN, for `elsewhere`.
        self._now = np.full((3, layout.streams + 1), np.nan)
        self._exposures, self._allowances = np.zeros((2, layout.streams))
        self._tested = np.zeros(layout.streams, bool)

    def state(self) -> SurgeState:
        now = self._state
        return SurgeState(
            self._streams.tobytes(), now.usual, now.pooled, now.recent, now.index, now.of_authors
        )

    @property
    def activity(self) -> float:
        return activity(self._streams[0])

    @property
    def warming(self) -> int:
        """The windows still to pass before one is tested."""
        return max(0, WARM_UP - int(self._streams[0]["known"]))

    def relearn(self) -> None:
        """Forget the levels and alarms. Rhythm and noise are more likely than not to carry over."""
        for name in ("known", "counts", "exposure", "windows", "last", "drift", "evidence", "age", "lasted"):
            self._streams[name] = 0
        self._state.usual[:] = 0

    def rescale(self, factor: float) -> None:
        """Expect `factor` times as much, and be wary until the new level has shown itself."""
        for name in ("counts", "rate", "level_before", "rate_before", "plateau_counts"):
            self._streams[name] *= factor
        self._streams["missed"] = self._pace.settle * (self._streams["lasted"] == 0)

    def step(
        self,
        index: int,
        hour: float,
        budget: float,
        *,
        voices: Floats,
        bins: Ints,
        totals: Floats | None,
        scales: tuple[float, ...],
        complete: bool,
    ) -> list[Alarm]:
        """Take in window number `index`, whose middle is `hour` hours after Monday began.

        `totals` go with `bins`, and are None where the exposure is the population.
        """
        layout, state, streams = self._layout, self._state, self._streams
        of_authors = totals is not None
        if of_authors != state.of_authors:
            self.relearn()
        if index > state.index + 1:
            streams["missed"] += index - state.index - 1
            state.recent[np.arange(max(state.index + 1, index - _RECENT), index) % _RECENT] = 0
        state.index, state.of_authors = index, of_authors
        voices = np.ascontiguousarray(voices, np.float64)
        places = by_place(
            voices,
            np.ascontiguousarray(bins, np.int64),
            voices if totals is None else np.ascontiguousarray(totals, np.float64),
            np.array(scales, np.float64),
            complete,
            of_authors,
            layout.bins.kind,
            layout.bins.area,
            state.usual,
        )
        counts, expected, variance = self._now
        by_stream(
            places, layout.starts, layout.members, of_authors, streams, counts, self._exposures, self._tested
        )
        share_out(streams, layout.group, self._tested, budget, self._allowances)
        alarms = advance(
            streams,
            state.pooled,
            self._pace,
            hour,
            counts,
            self._exposures,
            self._allowances,
            of_authors,
            expected,
            variance,
        )
        state.recent[index % _RECENT] = self._now[:, : layout.bins.places]
        return self._alarms() if alarms else []

    def by_area(self) -> tuple[Floats, Floats]:
        """The last window's observed and expected counts. NaN where there were none."""
        observed, expected = self._now[:2].take(self._layout.of_area, axis=1).astype(np.float32)
        return observed, expected

    def _alarms(self) -> list[Alarm]:
        """Narrowest first. A wider alarm is left out where narrower ones account for it."""
        raised = np.flatnonzero(self._streams["lasted"]).tolist()
        raised.sort(key=lambda stream: (stream == 0, len(self._layout.regions_in(stream))))
        claimed = np.zeros(self._layout.bins.regions, bool)
        alarms = []
        for stream in raised:
            record = self._streams[stream]
            windows = int(record["lasted"])
            if areas := self._areas(stream, windows, claimed):
                totals = (float(record[name]) for name in ("shown", "shown_expected", "score"))
                alarms.append(Alarm(areas, windows, *totals))
                claimed[[area for area in areas if area < len(claimed)]] = True
        return alarms

    def _areas(self, stream: int, windows: int, claimed: Bools) -> tuple[int, ...]:
        regions = self._layout.regions_in(stream)
        if self._layout.group[stream] == 1:
            return (int(regions[0]),)
        recent = self._state.recent[(self._state.index - np.arange(min(windows, _RECENT))) % _RECENT]
        excesses = np.nansum(recent[:, 0] - recent[:, 1], axis=0)
        variances = np.nansum(recent[:, 2], axis=0)
        excess, variance, taken = excesses[regions + 1], variances[regions + 1], claimed[regions]
        scores = excess / np.sqrt(variance + 1)
        whole, spread = (excesses[0], variances[0]) if stream == 0 else (excess.sum(), variance.sum())
        everywhere = (self._layout.bins.all,)
        if stream == 0 and taken.sum() > max(2, (variance > 0).sum() / 3):
            return everywhere

        def explains(part: Bools, limit: float) -> bool:
            rest = whole - excess[part].sum()
            return bool(rest < max(whole / 3, limit * np.sqrt(max(spread - variance[part].sum(), 0) + 1)))

        if taken.any():
            if explains(taken, 3):
                return ()
        elif scores.max() > 3 and explains(top := scores == scores.max(), 1.5):
            return tuple(regions[top].tolist())
        if stream == 0:
            return everywhere
        return tuple(regions[scores >= min(1, scores.max())].tolist())
