import csv
import io
from concurrent.futures import wait

import numpy as np
import pytest

from benchmarks.map_scenes import paper_scene, write_counts
from socioscope.daemon.identity import create_context
from socioscope.daemon.mapping import KEY, TUNING_DELAY, Mapper, MapState, Tuned
from socioscope.daemon.results import Counts, Coverage, Intensity
from socioscope.daemon.rhythm import rhythm_rows
from socioscope.daemon.settings import Settings
from socioscope.models.bins import GPS, PROFILE
from socioscope.models.errors import UserError
from socioscope.models.regions import load_regions
from socioscope.models.socioscope import Mislocation, Socioscope, Weights
from socioscope.models.windows import DAY, HOUR
from tests.support import socioscope

STATES = load_regions("us-states")
TEXAS, CALIFORNIA, NEW_YORK = map(STATES.find, ("TX", "CA", "NY"))
ALL, ELSEWHERE = STATES.bins.all, STATES.bins.elsewhere
NO_PAIRS = np.zeros((0, 3), int)


def opened(folder, window=HOUR, **settings):
    return create_context(Settings(state=folder, **settings), window)


def put(context, hour, counts, pairs=NO_PAIRS):
    context.store.put_results([("", hour * HOUR, Coverage(1.0, pairs)), ("flu", hour * HOUR, counts)])


def fill(context, hours, rate=lambda hour: 0.1, authors=100):
    """Texas, California, New York and elsewhere, by position."""
    bins = np.array([TEXAS, CALIFORNIA, NEW_YORK, ELSEWHERE])
    with context.store.transaction():
        for hour in hours:
            count = np.random.default_rng(hour).binomial(authors, rate(hour), 4).astype(float)
            put(context, hour, Counts(bins, count, np.full(4, float(authors)), "authors"))


def maps(context):
    found = context.store.results(Intensity, "flu")
    return {start // HOUR: np.array([row.estimate, row.low, row.high]) for start, row in found}


def refitted(context, hours):
    Mapper(context).refit(hours * HOUR, live=False)
    return maps(context)


def test_each_closed_window_is_mapped_and_missing_ones_are_not(tmp_path):
    context = opened(tmp_path, horizon=16)
    seen = [*range(10), *range(14, 40), *range(5000, 5003)]
    fill(context, [*seen, 5003], lambda _: [0.1, 0.1, 0.1, 0.5])
    found = refitted(context, 5003)
    assert list(found) == seen
    for estimate, low, high in found.values():
        assert ((low > 0) & (low <= estimate) & (estimate <= high) & (high <= 1)).all()
        assert estimate[[ALL, ELSEWHERE]] == pytest.approx([0.1, 0.5], rel=0.35)


def test_an_interrupted_catch_up_ends_the_same(tmp_path, monkeypatch):
    whole, broken = opened(tmp_path / "whole", horizon=16), opened(tmp_path / "broken", horizon=16)
    for context in (whole, broken):
        fill(context, range(70), lambda hour: 0.1 + 0.05 * np.sin(hour / 5))
    fit, calls = Socioscope.fit, iter(range(3))
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(Socioscope, "fit", lambda *arguments: (next(calls), fit(*arguments))[1])
        refitted(broken, 70)
    assert 0 < len(maps(broken)) < 70
    np.testing.assert_equal(refitted(broken, 70), refitted(whole, 70))


def test_live_refits_write_only_what_moved_and_take_in_late_posts(tmp_path):
    context = opened(tmp_path)
    fill(context, range(100))
    refitted(context, 99)
    mapper, writes = Mapper(context), context.store.db.total_changes
    mapper.refit(100 * HOUR, live=True)
    assert 2 <= context.store.db.total_changes - writes < 60
    fill(context, [97], lambda _: [0.7, 0.1, 0.1, 0.1])
    mapper.refit(100 * HOUR, live=True)
    mapper.close()
    assert maps(context)[97][0, TEXAS] > 0.5


def test_live_tuning_takes_effect_a_fixed_number_of_windows_later(tmp_path):
    context = opened(tmp_path)
    fill(context, range(20))
    mapper, tuned = Mapper(context), []
    for hour in range(10, 11 + TUNING_DELAY):
        mapper.refit(hour * HOUR, live=True)
        wait([tuning for *_, tuning in mapper._tuning.values()])
        tuned.append("flu" in context.store.get(KEY, MapState).tuned)
    mapper.close()
    assert tuned == [False] * TUNING_DELAY + [True]


def test_a_failed_fit_keeps_the_last_good_map(tmp_path, monkeypatch):
    context = opened(tmp_path)
    fill(context, range(11))
    good, mapper = refitted(context, 10), Mapper(context)
    with monkeypatch.context() as patch:
        patch.setattr("socioscope.models.socioscope_intervals._Z", np.nan)
        mapper.refit(11 * HOUR, live=True)
    np.testing.assert_equal(maps(context), good)
    assert (mapper.fits["flu"].failures, mapper.fits["flu"].converged) == (1, False)
    mapper.refit(11 * HOUR, live=True)
    mapper.close()
    assert 10 in maps(context)
    assert (mapper.fits["flu"].failures, mapper.fits["flu"].converged) == (1, True)


def test_learned_mislocation_moves_counts_to_where_they_came_from(tmp_path):
    """Half of the Texans declare California, where nobody is ill."""
    bins = np.array([STATES.bins.of(PROFILE, place) for place in (TEXAS, CALIFORNIA)])
    counts = Counts(bins, np.array([100.0, 100.0]), np.array([500.0, 1500.0]), "authors")
    pairs = np.array([[TEXAS, TEXAS, 50], [TEXAS, CALIFORNIA, 50], [CALIFORNIA, CALIFORNIA, 100]])
    context = opened(tmp_path)
    for hour in range(12):
        put(context, hour, counts, pairs)
    estimate = refitted(context, 12)[11][0]
    assert estimate[[TEXAS, CALIFORNIA, ALL]] == pytest.approx([0.2, 0, 0.1], abs=0.02)


@pytest.mark.parametrize("place", [None, TEXAS])
def test_counts_without_totals_are_per_head_of_those_who_report(tmp_path, place):
    context = opened(tmp_path)
    at = STATES.bins.unlocated if place is None else STATES.bins.of(GPS, place)
    series = [400.0] * 10 + [4000.0] + [400.0] * 5
    for hour, count in enumerate(series):
        put(context, hour, Counts(np.array([at]), np.array([count]), np.array([np.nan]), "population", False))
    people = STATES.population.sum() if place is None else STATES.population[place]
    found = np.array(list(refitted(context, 16).values()))
    assert found[:, 0, ALL] * people == pytest.approx(series, rel=0.1)
    assert found[0, 0, NEW_YORK] * people == pytest.approx(400, rel=0.5)  # missing, not zero
    assert found[0, 2, NEW_YORK] > 2 * found[0, 1, NEW_YORK]


def test_lost_time_scales_the_exposure(tmp_path):
    context = opened(tmp_path)
    for hour in range(9):
        part = 0.25 if hour == 4 else 1.0
        count = np.array([1000 * part])
        put(context, hour, Counts(np.array([TEXAS]), count, count, "population", scale=(part,) * 4))
    found = refitted(context, 9)
    assert found[4][0, TEXAS] * STATES.population[TEXAS] == pytest.approx(1000, rel=0.05)


def test_the_rhythm_is_in_local_time(tmp_path):
    context = opened(tmp_path)
    offsets = np.array([-6, -8, -5, 0])  # in January
    fill(context, range(24 * 7), lambda hour: np.where((hour + offsets) % 24 == 23, 0.4, 0.05))
    refitted(context, 24 * 7)
    rows = list(rhythm_rows(context, "flu"))
    assert len(rows) == 24 * (len(STATES.codes) + 1)
    for code in ("US-TX", "US-CA", "US-NY", "all"):
        _, hour, intensity, *_ = max((row for row in rows if row[0] == code), key=lambda row: row[2])
        assert (hour, intensity) == (23, pytest.approx(0.4, rel=0.15))


def test_the_rhythm_needs_hours(tmp_path):
    with pytest.raises(UserError, match="--window 1h"):
        next(rhythm_rows(opened(tmp_path, DAY), "flu"))


def test_the_papers_experiment_through_replay(tmp_path):
    scene = paper_scene()
    write_counts(tmp_path / "counts.csv", scene, 0)
    socioscope("replay", tmp_path / "counts.csv", "--window=1h", "--state", tmp_path / "state")
    exported = socioscope("export", "intensity", "--state", tmp_path / "state").stdout
    error, covered = scene.score(csv.DictReader(io.StringIO(exported)))
    assert error < 0.12
    assert covered > 0.9


def test_weights_tuned_on_a_quiet_past_do_not_flatten_a_lasting_outbreak(tmp_path):
    context = opened(tmp_path, horizon=24)
    fill(context, range(24), lambda _: [0.55, 0.3, 0.3, 0.3], authors=20)
    stale = Tuned(Weights(1000.0, 10_000.0), context.grid.index(20 * HOUR), 10_000)
    context.store.put(KEY, MapState(Mislocation(STATES.bins.places), tuned={"flu": stale}))
    estimate, low, high = refitted(context, 24)[23]
    assert low[TEXAS] < 0.55 < high[TEXAS]
    assert low[NEW_YORK] < 0.3 < high[NEW_YORK]
    assert estimate[TEXAS] > 1.5 * estimate[NEW_YORK]
