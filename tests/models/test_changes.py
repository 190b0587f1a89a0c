import numpy as np
import pytest

from benchmarks.mix_streams import alarm_days, counts, named_within_a_week
from socioscope.models.changes import ChangeDetector
from socioscope.models.windows import DAY, HOUR

BUDGET = 1 / 90  # a day, on the default settings


def changes(stream, step=DAY, coverage=lambda _: 1.0):
    detector = ChangeDetector.empty(*stream.shape[1:], step)
    return [
        (index, change)
        for index, posts in enumerate(stream)
        for change in detector.step(index * step, posts, BUDGET, coverage(index))[2]
    ]


@pytest.mark.parametrize("noise", [{"dirichlet": 100}, {"spread": 0.2, "memory": 0.5, "weekend": 0.3}])
def test_the_budget_holds_from_very_few_posts_to_thousands(noise):
    stream = counts(np.random.default_rng(0), 500, np.geomspace(0.1, 10_000, 16), **noise)
    assert len(alarm_days(stream, 0.05)) <= 1.5 * 0.05 * 500


@pytest.mark.parametrize(("history", "least"), [(7, 0.8), (14, 0.95)])
def test_one_of_five_ailments_doubling_in_one_of_twelve_areas_is_named_within_a_week(history, least):
    assert named_within_a_week(history, runs=20) >= least


def test_many_small_moves_are_found_together():
    rng = np.random.default_rng(1)
    factors = np.ones((68, 1, 20))
    factors[60:] = np.resize([0.8, 1.25], 20)
    (day, change), *_ = changes(counts(rng, 68, [200], factors=factors))
    assert day >= 60 and abs(change.onset / DAY - 60) <= 2


@pytest.mark.parametrize(("factors", "moved"), [([1, 0.4], [1]), ([2.5, 1], [0]), ([1, 4, 1, 2, 1], [1, 3])])
def test_the_ailments_whose_own_volume_moved_are_named_in_order(factors, moved):
    scale = np.ones((31, 1, len(factors)))
    scale[30] = factors
    stream = counts(np.random.default_rng(2), 31, [2000], len(factors), factors=scale)
    assert changes(stream)[-1][1].moved == moved


def test_more_posts_in_the_same_mix_are_no_change():
    scale = np.repeat([1, 10, 0.2], 30)[:, None, None]
    assert not changes(counts(np.random.default_rng(3), 90, [300], spread=0.1, factors=scale))


@pytest.mark.parametrize(("step", "cycle"), [(DAY, 7), (HOUR, 24)])
def test_a_learned_rhythm_raises_nothing_and_hides_nothing(step, cycle):
    scale = np.ones((8 * cycle, 1, 5))
    scale[np.arange(len(scale)) % cycle >= 0.7 * cycle, :, 0] = 1.7
    scale[7 * cycle :, :, 0] *= 1.4
    found = changes(counts(np.random.default_rng(4), len(scale), [3000], 5, factors=scale), step)
    assert found[0][0] == 7 * cycle


def test_a_mostly_missing_day_is_judged_leniently():
    scale = np.ones((31, 1, 5))
    scale[30, :, 0] = 1.6
    stream = counts(np.random.default_rng(5), 31, [3000], 5, factors=scale)
    assert changes(stream)
    assert not changes(stream, coverage=lambda day: 0.2 if day == 30 else 1)


def test_three_posts_are_no_change():
    stream = np.zeros((40, 1, 2))
    stream[:, 0, 0] = 50
    stream[-1, 0] = 2, 3
    assert not changes(stream)
