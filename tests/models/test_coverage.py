import numpy as np
import pytest

from socioscope.models.coverage import SourceHistory
from socioscope.models.exposure import Contribution, Denominator
from socioscope.models.windows import DAY, HOUR

NONE = np.empty(0, np.uint64)


def observe(times, windows, length=HOUR):
    history, times = SourceHistory(), np.asarray(times)
    inside = [times[times // length == n] for n in range(windows)]
    return [
        history.observe(
            n * length, (n + 1) * length, np.unique(part // 60).astype(np.uint64), NONE, len(part), False
        )
        for n, part in enumerate(inside)
    ]


@pytest.mark.parametrize("per_hour", [0.5, 5, 50, 2000])
def test_a_steady_stream_with_quiet_nights_is_whole(per_hour):
    rng = np.random.default_rng(3)
    times = rng.uniform(0, 20 * DAY, int(per_hour * 480))
    times = times[rng.random(len(times)) < 0.6 + 0.4 * np.cos(2 * np.pi * times / DAY)]
    seen = observe(times, 480)[48:]
    assert min(part.fraction for part in seen) == 1
    assert not any(part.trouble for part in seen)


def test_a_gap_is_missing_time_and_an_outage():
    times = np.arange(0, 10 * HOUR, 5)
    seen = observe(times[(times < 4.5 * HOUR) | (times >= 7.25 * HOUR)], 10)
    assert [part.fraction for part in seen[3:9]] == [1, 0.5, 0, 0, 0.75, 1]
    assert [bool(part.trouble) for part in seen[3:9]] == [False, True, True, True, True, False]


def test_a_silence_that_comes_every_night_stops_being_an_outage():
    times = np.arange(0, 6 * DAY, 20)
    seen = observe(times[times % DAY < 10 * HOUR], 6 * 24)
    assert any(part.trouble for part in seen[:24])
    assert not any(part.trouble for part in seen[3 * 24 :])


def test_times_that_are_only_dates_leave_no_gaps():
    assert {part.fraction for part in observe(np.repeat(np.arange(10) * DAY, 500), 10, DAY)} == {1}


def test_a_collapse_is_an_outage_until_it_has_lasted():
    seen = observe(np.append(np.arange(0, 10 * HOUR, 2), np.arange(10 * HOUR, 70 * HOUR, 40)), 70)
    assert (seen[10].trouble, seen[10].fraction) == ("its posts collapsed", 0.05)
    assert (seen[-1].trouble, seen[-1].fraction) == ("", 1)


@pytest.mark.parametrize("by_population", [False, True])
def test_a_source_that_drops_out_leaves_the_level_where_it_was(by_population):
    def part(count, total):
        return Contribution(np.full(4, count), np.full(4, total), float(total > 0), False, 1000, 10)

    denominator = Denominator()
    for _ in range(50):
        denominator.observe({"calm": part(10, 1000), "sickly": part(90, 1000)})
    alone = {"calm": part(10, 1000), "sickly": part(0, 0)}
    assert not denominator.observe(alone)
    scale = denominator.scale(alone, by_population)[0]
    level, usual = (10 / scale, 100) if by_population else (10 / (1000 * scale), 0.05)
    assert level == pytest.approx(usual, rel=0.01)
