"""One signal's surge test over all its streams, and the regions that its alarms are laid to."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec import Struct, structs

from socioscope.models.arrays import Floats, Ints
from socioscope.models.clusters import Layout
from socioscope.models.surge import advance
from socioscope.models.surge_blame import behind_cluster, behind_whole, is_widespread
from socioscope.models.surge_budget import activity, share_out
from socioscope.models.surge_gather import by_place, by_stream
from socioscope.models.surge_state import ROOM_TO_SETTLE, STREAM, SUMS, WARM_UP, Pace, new_streams

_LEVEL = (
    "known",
    "counts",
    "exposure",
    "windows",
    "former",
    "high_water",
    "last",
    "drift",
    "fall",
    "evidence",
    "age",
    "lasted",
)
_REPORTED = ["lasted", "shown", "shown_expected", "score"]
_RECENT = 12  # windows kept for telling which regions made a wider stream rise


class SurgeState(Struct):
    streams: bytes
    usual: Floats
    pooled: Floats
    recent: Floats  # a ring of windows, by (count, expected, variance), by stream up to the clusters
    index: int  # of the last window taken in
    of_authors: bool
    local: bool = False  # the whole area's present alarm has been laid to a few regions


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
        return structs.replace(self._state, streams=self._streams.tobytes())

    @property
    def activity(self) -> float:
        return float(activity(self._streams[0]))

    @property
    def warming(self) -> int:
        """The windows still to pass before one is tested."""
        return max(0, WARM_UP - int(self._streams[0]["known"]))

    def relearn(self) -> None:
        """Forget the levels and alarms. Rhythm and noise are more likely than not to carry over."""
        for name in _LEVEL:
            self._streams[name] = 0
        self._state.usual[:] = 0

    def rescale(self, factor: float) -> None:
        """Expect `factor` times as much, and be wary until the new level has shown itself."""
        for name in (
            "counts",
            "former",
            "high_water",
            "rate",
            "level_before",
            "rate_before",
            "plateau_counts",
        ):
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
        state.local &= bool(streams[0]["lasted"])
        if not alarms:
            return []
        for stream in np.flatnonzero(streams["settled"]).tolist():
            self._share_level(stream)
        return self._alarms()

    def by_area(self) -> tuple[Floats, Floats]:
        """The last window's observed and expected counts. NaN where there were none."""
        observed, expected = self._now[:2].take(self._layout.of_area, axis=1).astype(np.float32)
        return observed, expected

    def _share_level(self, source: int) -> None:
        """Tell the streams that overlap a settled one, or each would find its rise again later."""
        streams, layout = self._streams, self._layout
        if layout.group[source] == 1:
            holds = np.add.reduceat(layout.members == source - 1, layout.starts[:-1]) > 0
            part = holds * np.fmin(self._now[1, source] / (self._now[1, :-1] + 1e-9), 1)
        elif source == 0:
            own = streams[1 : layout.bins.places]
            claimed = (own["lasted"] > 0) | (own["settled"] > 0)
            part = np.full(layout.streams, float(is_widespread(self._latest(_RECENT), claimed)))
        else:
            return
        ratio = float(streams["settled"][source])
        rise = part * (ratio - 1)
        # An alarm that is no more than its part of the rise is settled with it.
        alike = (streams["lasted"] == 0) | (streams["total"] < 1.5 * (1 + rise) * streams["total_expected"])
        calm = alike & (streams["settled"] == 0) & (streams["exposure"] > 0) & (rise > 0)
        others, rise = streams[calm], rise[calm]
        taken_in = np.minimum(self._pace.settle / (others["windows"] + 1), 1) * (others["lasted"] == 0)
        others["counts"] *= (1 + rise) / (1 + rise * taken_in)
        others["former"] = (
            (others["counts"] + 0.5) / others["exposure"] * (1 + part[calm] * (ROOM_TO_SETTLE - 1))
        )
        for name in ("evidence", "age", "peak", "drift", "lasted", "held"):
            others[name] = 0
        streams[calm] = others

    def _latest(self, windows: int) -> Floats:
        """Count, expected and variance, summed over the latest windows: the whole area, then each region."""
        ring = (self._state.index - np.arange(min(windows, _RECENT))) % _RECENT
        sums: Floats = np.nansum(self._state.recent[ring], axis=0, dtype=float)
        return sums

    def _alarms(self) -> list[Alarm]:
        """Narrowest first. A wider alarm is left out where narrower ones account for it."""
        layout = self._layout
        raised = np.flatnonzero(self._streams["lasted"]).tolist()
        raised.sort(key=lambda stream: (stream == 0, len(layout.regions_in(stream))))
        claimed = np.zeros(layout.bins.regions, bool)
        latest = cache(self._latest)
        alarms = []
        for stream in raised:
            windows, observed, expected, score = self._streams[stream][_REPORTED].item()
            windows, regions = int(windows), layout.regions_in(stream)
            if layout.group[stream] == 1:
                alarms.append(Alarm((stream - 1,), windows, observed, expected, score))
                claimed[regions] = True
                continue
            sums = latest(min(windows, _RECENT))
            # An ebbing alarm is not judged again: the regions behind it are calm sooner than it is.
            if stream == 0 and not self._streams[0]["calm"]:
                self._state.local = not is_widespread(sums, claimed, was_local=self._state.local)
            if stream == 0 and not self._state.local:
                alarms.append(Alarm((layout.bins.all,), windows, observed, expected, score))
                continue
            whole = sums[:, regions + 1].sum(axis=1) if stream else sums[:, 0]
            for group in behind_cluster(sums, regions, claimed) if stream else behind_whole(sums, claimed):
                share = sums[:, group + 1].sum(axis=1) / np.maximum(whole, 1e-9)
                alarms.append(
                    Alarm(
                        tuple(group.tolist()),
                        windows,
                        round(observed * float(share[0]), 0),
                        expected * float(share[1]),
                        score,
                    )
                )
                claimed[group] = True
        return alarms
