import numpy as np
import pytest

from benchmarks.mix_streams import counts
from socioscope.models.mixes import bhattacharyya, borrow, cosine, shares_of
from socioscope.models.periods import PeriodTracker
from socioscope.models.transitions import TransitionSums, step_weight

ONLY = np.array([0])


def walk(rng, matrix, steps, areas=1, posts=400):
    """Windows of posts whose mix takes noisy steps through `matrix`."""
    mix, windows = np.full((areas, len(matrix)), 1 / len(matrix)), []
    for _ in range(steps):
        mix = shares_of(rng.gamma(80 * mix @ matrix))
        windows.append(rng.multinomial(posts, mix).astype(float))
    return np.array(windows)


def follow(stream, cuts=None):
    tracker = PeriodTracker.empty(*stream.shape[1:])
    for time, posts in enumerate(stream):
        shares = borrow(posts, posts.sum(axis=0))
        tracker.step(time, posts, shares, follows=True, cuts=(cuts or {}).get(time, {}))
    return tracker


def planted(ailments=6):
    """Ailment 0 is stable, 1 leads to 2, and the rest spreads evenly."""
    matrix = np.full((ailments, ailments), 1 / ailments)
    matrix[:2] = 0.2 / ailments + 0.8 * np.eye(ailments)[[0, 2]]
    return matrix


def test_distances_have_their_textbook_values_and_stay_finite():
    first, second = np.array([0.5, 0.5, 0]), np.array([0, 0.5, 0.5])
    assert bhattacharyya(first, second) == pytest.approx(np.log(2))
    assert cosine(first, second) == pytest.approx(0.5)
    assert bhattacharyya(first, first) == pytest.approx(0) == cosine(first, first)
    assert np.isfinite(
        [bhattacharyya(*np.eye(2)), bhattacharyya(first, 0 * first), cosine(first, 0 * first)]
    ).all()


@pytest.mark.parametrize("equal_windows", [True, False])
def test_the_incremental_matrix_equals_batch_least_squares(equal_windows):
    rng = np.random.default_rng(0)
    stream = walk(rng, planted(), 40) * (1 if equal_windows else rng.uniform(0.02, 1, (40, 1, 1)))
    sums, shares = follow(stream).sums, shares_of(stream[:, 0])
    root = 1 if equal_windows else np.sqrt(step_weight(stream[:-1], stream[1:]))
    batch = np.linalg.lstsq(root * shares[:-1], root * shares[1:])[0]
    assert sums.matrices(ONLY, shares[-1:], prior_steps=1e-7)[0] == pytest.approx(batch, abs=1e-5)


def test_a_change_found_late_leaves_each_period_exactly_its_own_steps():
    stream = walk(np.random.default_rng(1), planted(), 30)
    tracker = follow(stream, cuts={24: {0: 5}})
    assert tracker.sums.cross == pytest.approx(follow(stream[20:]).sums.cross)
    (ended,), (alone,) = tracker.take_finished(), follow(stream[:20]).current()
    assert (ended.start, ended.steps, ended.posts) == (0, 19, alone.posts)
    assert ended.matrix == pytest.approx(alone.matrix, abs=0.02)
    assert tracker.current()[0].start == 20


def test_planted_transitions_are_found_and_foresee_the_next_window():
    tracker = follow(walk(np.random.default_rng(2), planted(), 120, areas=5))
    for period in tracker.current():
        assert period.notable.tolist() == [[0, 0], [1, 2]]
        assert period.matrix.sum(axis=1) == pytest.approx(1)
    assert tracker.score.forecast < min(tracker.score.no_change, 0.95 * tracker.score.period_mean)


def test_an_area_does_not_report_the_transitions_that_it_only_borrows():
    rng = np.random.default_rng(3)
    stream = np.hstack([walk(rng, planted(), 40, areas=10), walk(rng, np.full((6, 6), 1 / 6), 40)])
    assert not len(follow(stream).current()[-1].notable)


@pytest.mark.parametrize(("days", "ailments"), [(8, 5), (30, 20), (150, 5)])
def test_next_to_none_is_reported_where_there_is_none(days, ailments):
    stream = counts(np.random.default_rng(4), days, np.geomspace(1, 3000, 100), ailments, spread=0.2)
    assert sum(len(period.notable) > 0 for period in follow(stream).current()) <= 2


def test_fewer_windows_than_ailments_and_empty_areas_give_proper_forecasts():
    tracker = follow(counts(np.random.default_rng(5), 3, [0, 1, 50], 25))
    areas, shares = tracker.forecast()
    assert 0 not in areas and shares.min() >= 0
    assert shares.sum(axis=1) == pytest.approx(1)
    assert all(np.isfinite(period.matrix).all() for period in tracker.current())


def test_relabelled_sums_equal_those_of_relabelled_windows():
    rng = np.random.default_rng(6)
    stream, spread = walk(rng, planted(), 10), shares_of(np.eye(6, 7) + 0.1 * rng.random((6, 7)))
    sums: TransitionSums = follow(stream).sums
    sums.relabel(spread)
    assert sums.cross == pytest.approx(follow(stream @ spread).sums.cross, rel=1e-5)
