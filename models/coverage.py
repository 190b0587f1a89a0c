"""How much of a window a source really collected, judged against the source's own past."""

from statistics import median

import numpy as np
from msgspec import Struct

from socioscope.models.arrays import Ints
from socioscope.models.tally import slice_seconds
from socioscope.models.windows import DAY, MINUTE

# A silence is a gap once this many authors were due: rare even on a night eight times quieter.
_DUE_IN_A_GAP = 80
_COLLAPSE = 0.25  # of the volume of the quietest tenth of windows
_DUE_IN_A_COLLAPSE = 40
_NEW_NORMAL_AFTER = 48  # collapsed windows
_VOLUMES, _SPACINGS, _GAPS = 200, 64, 64


class Seen(Struct):
    fraction: float
    trouble: str = ""  # why this is an outage
    since: float = 0.0
    expected: float = 0.0  # authors


class SourceHistory(Struct):
    last_active: int | None = None
    authors: float = 0.0  # decayed, like the slices that they were seen in
    slices: float = 0.0
    spacings: list[int] = []
    gaps: list[tuple[int, int]] = []  # the end and length of recent ones
    volumes: list[float] = []
    collapsed: list[float] = []

    def observe(self, start: int, end: int, active: Ints, lost: Ints, authors: float, last: bool) -> Seen:
        """Take in the next window: its active and lost slices, and its authors."""
        step = slice_seconds(end - start)
        times = active.astype(np.int64) * step
        before = start - step if self.last_active is None else self.last_active
        edges = np.concatenate(([before], times, [end]))
        spacings = edges[1:] - edges[:-1]
        self.spacings = [*self.spacings, *spacings[self.last_active is None : -1][-_SPACINGS:].tolist()]
        del self.spacings[:-_SPACINGS]
        if len(times):
            self.authors, self.slices = 0.9 * self.authors + authors, 0.9 * self.slices + len(times)

        collected = np.ones((end - start) // step, bool)
        if len(lost):
            collected[np.setdiff1d(lost, active).astype(np.int64) - start // step] = False
        seen = Seen(1.0)
        for gap in np.flatnonzero(spacings - step > self._shortest_gap()).tolist():
            since, until = int(edges[gap]) + step, int(edges[gap + 1])
            collected[max(since - start, 0) // step : (until - start) // step] = False
            ongoing = gap == len(times)
            if (gap == 0 and self.last_active is None) or (ongoing and last):
                continue
            if self._unusual(since, until, end - start):
                seen = Seen(1.0, "it sent no posts", since, median(self.volumes or [authors]))
            if not ongoing:
                self.gaps = [*self.gaps, (until, until - since)][-_GAPS:]
        seen.fraction = float(collected.mean())
        if len(times):
            self.last_active = int(times[-1])
            if not last:
                self._judge_volume(seen, start, authors)
        elif self.last_active is None:
            seen.fraction = 0.0
        return seen

    def _shortest_gap(self) -> float:
        if not self.spacings:
            return np.inf
        return median(self.spacings) * max(3, _DUE_IN_A_GAP * self.slices / self.authors)

    def _unusual(self, since: int, until: int, window: int) -> bool:
        """A silence that keeps coming back, such as a night's, is missing time but no outage."""
        lengths = sorted(length for end, length in self.gaps if since - end < 14 * max(DAY, window))
        habitual = 1.5 * lengths[-2] if len(lengths) > 1 else 0
        return until - since >= max(window / 2, MINUTE, habitual)

    def _judge_volume(self, seen: Seen, start: int, authors: float) -> None:
        volume = authors / seen.fraction
        quiet = sorted(self.volumes)[len(self.volumes) // 10] if len(self.volumes) >= 3 else 0.0
        if quiet * seen.fraction >= _DUE_IN_A_COLLAPSE and volume < _COLLAPSE * quiet:
            self.collapsed.append(volume)
            if len(self.collapsed) < _NEW_NORMAL_AFTER:
                seen.expected = median(self.volumes)
                seen.fraction, seen.trouble, seen.since = (
                    authors / seen.expected,
                    "its posts collapsed",
                    start,
                )
                return
            self.volumes = self.collapsed
        self.collapsed = []
        if seen.fraction > 0.5:
            self.volumes = [*self.volumes[1 - _VOLUMES :], volume]
