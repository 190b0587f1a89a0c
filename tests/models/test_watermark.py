import numpy as np
import pytest

from socioscope.models.records import Progress
from socioscope.models.tally import Mark
from socioscope.models.watermark import LaneClocks, Now, Patience, oldest_awaited, watermark
from socioscope.models.windows import DAY, HOUR

WALL = 1_800_000_000 // HOUR * HOUR
LONG_AGO = WALL - 1000 * DAY
CAUGHT_UP = Progress(caught_up=("",))


def clocks(can_wait=True):
    return LaneClocks(Patience(HOUR, 120, 6 * HOUR, 60), can_wait, {})


def after(clock, times=(), progress=CAUGHT_UP, seconds=0, wall=None):
    return clock.observe(progress, np.array(times, float), Now(wall or WALL + seconds, seconds))[""]


@pytest.mark.parametrize("start", [LONG_AGO, WALL - 100])
@pytest.mark.parametrize("stray", [30 * DAY, 7 * HOUR, 9000 * DAY])
def test_stray_times_do_not_move_a_lane(start, stray):
    clock = clocks()
    after(clock, start + np.arange(50))
    assert after(clock, [start + stray] * 3).time == start + 49


def test_a_stray_first_post_does_not_start_the_lane_in_the_future():
    clock = clocks()
    assert after(clock, [WALL + 900 * DAY]).time is None
    assert after(clock, [WALL - 5]).time == WALL - 5


def test_a_stream_that_really_jumps_is_followed():
    clock = clocks()
    after(clock, LONG_AGO + np.arange(100))
    assert after(clock, LONG_AGO + 30 * DAY + np.arange(10)).time == LONG_AGO + 30 * DAY + 9


def test_only_a_whole_stream_may_be_ahead_of_the_clock():
    now, future = Now(WALL, 0), WALL + 40.0 * DAY
    assert clocks().latest_plausible("", np.array([WALL] * 20 + [future]), now) < future
    assert clocks().latest_plausible("", np.full(20, future), now) > future


def test_an_idle_lane_of_new_posts_keeps_time_whatever_the_wall_clock_does():
    clock = clocks()
    after(clock, [WALL])
    mark = after(clock, seconds=5 * HOUR, wall=WALL + 400 * DAY)
    assert (mark.state, mark.time) == ("idle", WALL + 5 * HOUR)


def test_an_idle_lane_of_old_posts_closes_only_the_window_that_it_reached():
    clock = clocks()
    after(clock, [LONG_AGO])
    assert after(clock, seconds=DAY).time == LONG_AGO + HOUR + 120


def test_silence_holds_until_the_source_is_declared_down():
    down = Progress(down="unreachable")
    for can_wait, state in ((True, "away"), (False, "idle")):
        clock = clocks(can_wait)
        after(clock, [WALL])
        assert after(clock, progress=Progress(), seconds=HOUR).state == "reading"
        assert after(clock, progress=down, seconds=HOUR).state == "reading"
        assert after(clock, progress=down, seconds=HOUR + 61).state == state


def test_a_burst_from_the_future_does_not_move_a_lane_unless_nothing_else_comes():
    for start in (WALL - 100, LONG_AGO):
        clock = clocks()
        after(clock, start + np.arange(64))
        for leap in (8 * HOUR, 20_000 * DAY):
            assert after(clock, np.full(500, WALL + leap)).time == start + 63
        assert after(clock, [start + 64]).time == start + 64
    assert after(clock, np.full(64, WALL + 8 * HOUR)).time == start + 64
    assert after(clock, np.full(64, WALL + 8 * HOUR), seconds=HOUR).time == WALL + 8 * HOUR


def test_a_lane_may_drift_ahead_of_the_clock():
    clock = clocks()
    after(clock, [WALL])
    assert after(clock, WALL + 10 * np.arange(1000)).time > WALL + 9000


def test_the_slowest_lane_that_is_still_reading_sets_the_watermark():
    assert watermark([Mark(50), Mark(90), Mark(5, "away")], None)[0] == 50
    assert watermark([Mark(50), Mark()], None)[0] is None
    assert oldest_awaited([Mark(50), Mark(5, "away")], 50) == 5


def test_an_idle_lane_lets_the_others_pass_only_by_being_idle_after_they_were_read():
    reached, proposal = watermark([Mark(50, tick=100), Mark(10, "idle", tick=100)], None)
    assert reached == 10
    # Its worker has died, or has not looked again.
    assert watermark([Mark(90, tick=900), Mark(10, "idle", tick=101)], proposal) == (10, proposal)
    # It had posts after all.
    assert watermark([Mark(90, tick=105), Mark(20, tick=105)], proposal)[0] == 20
    reached, proposal = watermark([Mark(90, tick=105), Mark(None, "idle", tick=105)], proposal)
    assert reached == 50
    assert watermark([Mark(90, "idle", tick=110), Mark(None, "idle", tick=110)], proposal)[0] == 90


@pytest.mark.parametrize("minute", range(60))
def test_a_stream_that_outruns_the_clock_is_followed_whenever_it_passes_it(minute):
    clocks = LaneClocks(Patience(3600, 120, 6 * 3600, 60), True, {})
    for hour in range(5):
        marks = clocks.observe(
            Progress(), np.arange(hour * 3600.0, (hour + 1) * 3600, 20), Now(3600 + minute * 60, 0)
        )
    assert marks[""].time > 4.5 * 3600
