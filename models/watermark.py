"""How far event time has come: for each lane of a source, and over all of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from socioscope.models.arrays import Floats
from socioscope.models.records import Progress
from socioscope.models.tally import Mark
from socioscope.models.windows import DAY, MINUTE, WEEK, Grid

IDLE_AFTER = 5.0  # seconds without a post, while reporting nothing more
CONFIRMED_AFTER = 4.0  # seconds: longer than a source may go on old news of where a lane ends
CURRENT_WITHIN = 15 * MINUTE
_RECENT, _AGREEING = 64, 8


@dataclass(frozen=True)
class Now:
    wall: float  # only tells new posts from old ones, so a step in it moves no window
    steady: float


@dataclass(frozen=True)
class Patience:
    window: int
    lateness: int
    grace: int
    down_after: int


@dataclass
class _Lane:
    heard: float  # when its last post was read, by the steady clock
    time: float | None = None
    current: bool = False
    recent: Floats = field(default_factory=lambda: np.empty(0))
    doubted: float | None = None  # since when all its posts have been from the future
    drained: float = 0.0


class Proposal(Struct):
    """A time that some lane has reached, for the idle lanes to confirm."""

    time: float
    tick: float


class LaneClocks:
    """Follows one source's lanes. A few stray timestamps cannot move a lane."""

    def __init__(self, patience: Patience, can_wait: bool, stored: dict[str, Mark]) -> None:
        self._patience, self._can_wait, self._stored = patience, can_wait, stored
        self._grid, self._lateness = Grid(patience.window), patience.lateness
        self._safe_step = max(patience.grace, patience.window)
        self._lanes: dict[str, _Lane] = {}
        self._down_since: float | None = None

    def latest_plausible(self, name: str, times: Floats, now: Now) -> float:
        """A day ahead of the wall clock, unless the whole stream is ahead of it."""
        latest = now.wall + DAY
        if len(times) and times.max() > latest:
            seen = np.concatenate((self._lane(name, now).recent, times))
            if len(seen) >= _AGREEING and (own := float(np.median(seen))) > now.wall:
                return own + 365 * DAY
        return latest

    def observe(self, progress: Progress, times: Floats, now: Now) -> dict[str, Mark]:
        """Take in the times of one batch, in the order read, and give every lane's mark."""
        if len(times):
            self._advance(self._lane(progress.lane, now), times, progress.lane in progress.caught_up, now)
        if not progress.down:
            self._down_since = None
        elif self._down_since is None:
            self._down_since = now.steady
        self._lanes = {name: self._lane(name, now) for name in progress.lanes}
        return {name: self._mark(lane, name in progress.caught_up, now) for name, lane in self._lanes.items()}

    def _lane(self, name: str, now: Now) -> _Lane:
        if name not in self._lanes:
            stored = self._stored.get(name, Mark())
            self._lanes[name] = _Lane(now.steady, stored.time, stored.current)
        return self._lanes[name]

    def _advance(self, lane: _Lane, times: Floats, caught_up: bool, now: Now) -> None:
        if not len(times := _believable(lane, times, now)):
            return
        lane.recent = np.concatenate((lane.recent, times[-_RECENT:]))[-_RECENT:]
        ordered = np.sort(lane.recent).tolist()
        agreed = [] if lane.time is None else [lane.time]
        if len(ordered) >= _AGREEING:
            agreed.append(ordered[(len(ordered) - 1) // 2])
        if (run := float(lane.recent[-_AGREEING:].min())) <= now.wall:
            agreed.append(run)
        if not agreed:
            return
        # Later posts are believed in steps, each too short to make another post late for good.
        reached = anchor = max(agreed)
        for time in ordered:
            may_step = caught_up and time <= now.wall + MINUTE and time - reached <= self._safe_step
            if time > reached and (may_step or time - anchor <= self._lateness):
                reached = time
        lane.time, lane.heard = reached, now.steady
        lane.current = abs(now.wall - reached) <= CURRENT_WITHIN

    def _mark(self, lane: _Lane, caught_up: bool, now: Now) -> Mark:
        away = self._down_since is not None and now.steady - self._down_since >= self._patience.down_after
        quiet = now.steady - lane.heard
        if caught_up:
            lane.drained = now.wall
        if away and self._can_wait:
            return Mark(lane.time, "away", lane.current, now.wall, now.steady)
        if not away and (not caught_up or quiet < IDLE_AFTER):
            return Mark(lane.time, "reading", lane.current, now.wall, now.steady, lane.drained)
        time = None if lane.time is None else lane.time + quiet
        if lane.time is not None and not lane.current:
            # Old posts may come in batches, so waiting closes only the window that they reached.
            time = min(lane.time + quiet, self._grid.end(lane.time) + self._lateness)
        return Mark(time, "idle", lane.current, now.wall, now.steady, lane.drained)


def _believable(lane: _Lane, times: Floats, now: Now) -> Floats:
    """A lane may drift past the clock but not leap past it, or one burst could make all else late."""
    if lane.time is not None and lane.time <= now.wall + CURRENT_WITHIN and times.max() > now.wall:
        reached = max(now.wall, lane.time)
        ahead = np.concatenate(([reached], np.sort(times[times > reached])))
        if len(leaps := np.flatnonzero(np.diff(ahead) > CURRENT_WITHIN)):
            if len(near := times.compress(times <= ahead[leaps[0]])):
                lane.doubted = None
                return near
            lane.doubted = now.steady if lane.doubted is None else lane.doubted
            # Where nothing else comes for long, it is the clock that is wrong.
            return times if now.steady - lane.doubted > CURRENT_WITHIN else near
    lane.doubted = None
    return times


def watermark(marks: Iterable[Mark], proposal: Proposal | None) -> tuple[float | None, Proposal | None]:
    """The time that every lane worth waiting for has passed, if any, and the proposal now outstanding.

    An idle lane may have had posts since it last looked, or its worker may be dead. So it passes a time
    that another lane has reached only by being idle still, a while after that.
    """
    present = [mark for mark in marks if mark.state in ("reading", "idle")]
    own = [-np.inf if mark.time is None else mark.time for mark in present]
    passed, waiting = list(own), False
    for number, mark in enumerate(present):
        if proposal and mark.state == "idle":
            if mark.tick >= proposal.tick + CONFIRMED_AFTER:
                passed[number] = max(own[number], proposal.time)
            else:
                waiting = True
    if not waiting and (furthest := max(own, default=-np.inf)) > -np.inf:
        proposal = Proposal(furthest, max(mark.tick for mark in present))
    reached = min(passed, default=-np.inf)
    return (reached if reached > -np.inf else None), proposal


def oldest_awaited(marks: Iterable[Mark], reached: float) -> float:
    """How far back posts may still come from: a lane that is away or behind is kept a week's room."""
    behind = [mark.time for mark in marks if mark.state in ("reading", "away") and mark.time is not None]
    return max(min([reached, *behind]), reached - WEEK)
