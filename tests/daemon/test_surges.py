import numpy as np
import pytest

from benchmarks.streams import MONDAY, analyse, closed_windows, incidents_of, rhythm, signal_window, simulate
from socioscope.daemon.identity import create_context
from socioscope.daemon.results import Expectation
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import ClosedWindow
from socioscope.daemon.surges import alerting_from
from socioscope.models.regions import load_regions
from socioscope.models.windows import DAY, HOUR, WEEK

STATES = load_regions("us-states")
RARELY = {"false_alarm_every": "100y"}


@pytest.fixture
def context(tmp_path):
    context = create_context(Settings(state=tmp_path, **RARELY), DAY)
    with context.store:
        yield context


def noisy(means, size=50, seed=0):
    return simulate(np.random.default_rng(seed), np.asarray(means, float), size)


def windows_raised(incidents, seconds):
    return [(incident.raised - MONDAY) // seconds - 1 for incident in incidents]


@pytest.mark.parametrize("seconds", [10, HOUR, DAY, WEEK])
@pytest.mark.parametrize("history", [[0] * 6, [5] * 6, [18, 25, 21, 16, 23, 19]])
def test_a_gross_surge_alerts_after_six_windows(seconds, history):
    (incident,) = incidents_of(np.array([*history, 150.0]), seconds)
    assert (incident.onset, incident.observed) == (MONDAY + 6 * seconds, 150)
    assert incident.expected == pytest.approx(np.mean(history), abs=2)


@pytest.mark.parametrize("counts", [[0] * 6 + [1], [0] * 300, [7] * 300, [1e9] * 300, [0.25] * 300])
def test_empty_and_constant_series_are_quiet(counts):
    assert incidents_of(np.array(counts, float), DAY) == []


def test_one_huge_value_does_not_blind_the_test():
    counts = noisy([20] * 200 + [60] * 10)
    counts[100] = 1e15
    first, second = windows_raised(incidents_of(counts, DAY, **RARELY), DAY)
    assert first == 100
    assert 200 <= second <= 202


def test_warm_up_says_when_it_ends(context):
    windows = list(closed_windows(STATES.bins, DAY, np.full(20, 9.0)))
    for part in (windows[:2], windows[2:]):
        analyse(context, part)
        assert alerting_from(context.store) == {"count": MONDAY + 6 * DAY}


def test_a_lasting_level_is_one_incident_and_then_the_baseline(context):
    windows = list(closed_windows(STATES.bins, DAY, noisy([100] * 60 + [250] * 90)))
    (incident,) = analyse(context, windows)
    assert incident.onset == MONDAY + 60 * DAY
    assert incident.resolved < MONDAY + 100 * DAY
    expected = [window.results[0][2].expected[STATES.bins.all] for window in windows]
    assert np.mean(expected[61:70]) == pytest.approx(100, rel=0.15)
    assert np.mean(expected[-14:]) == pytest.approx(250, rel=0.15)


@pytest.mark.parametrize(
    ("seconds", "means"),
    [
        (DAY, 300 * np.concatenate([np.ones(100), np.linspace(1, 3, 60), np.full(30, 3)])),
        (HOUR, np.repeat([0.1, 0.6], [600, 120])),
    ],
    ids=["a slow climb", "a sparse surge"],
)
def test_a_long_rise_is_seldom_split(seconds, means):
    found = [
        len(incidents_of(noisy(means, seed=seed), seconds, false_alarm_every="2y")) for seed in range(12)
    ]
    assert found.count(0) <= 6
    assert sum(count > 1 for count in found) <= 2


def test_expectations_are_stored_by_area(context):
    windows = list(closed_windows(STATES.bins, DAY, np.tile([10.0, 30.0], (9, 1))))
    analyse(context, windows)
    ((name, start, record),) = windows[-1].results
    assert (name, start, type(record)) == ("count", windows[-1].start, Expectation)
    assert record.expected[[0, 1, STATES.bins.all]] == pytest.approx([10, 30, 40], rel=0.05)
    assert np.isnan(record.expected[[2, STATES.bins.elsewhere]]).all()


def test_a_count_that_follows_its_total_is_no_surge():
    totals = np.array([1000.0] * 50 + [5000.0] * 20)
    counts = noisy(totals / 20)
    assert incidents_of(counts, DAY, totals, **RARELY) == []
    assert windows_raised(incidents_of(counts, DAY, **RARELY), DAY) == [50]


@pytest.mark.parametrize("first", [20, 200])
def test_short_gross_surges_in_a_sparse_region_do_not_blind_it(first):
    starts = first + 53 * np.arange(4)
    means = np.full((starts[-1] + 10, STATES.bins.regions), 0.7)
    means[starts[:, None] + np.arange(6), 0] *= 15
    found = 0
    for seed in range(8):
        incidents = incidents_of(noisy(means, np.inf, seed), HOUR, false_alarm_every="10y")
        found += np.isin(starts[:, None] + np.arange(6), windows_raised(incidents, HOUR)).any(axis=1).sum()
    assert found >= 0.85 * 8 * len(starts)


def test_rhythm_is_learned_so_a_rise_at_night_is_seen():
    means = 500 * rhythm(24 * 24, HOUR, daily=0.7)
    night = 22 * 24 + 17
    means[night : night + 4] *= 2.5  # still under the day's mean
    assert windows_raised(incidents_of(noisy(means, 200), HOUR, false_alarm_every="1y"), HOUR) == [night]


def test_a_spike_at_the_same_hour_each_day_stops_alerting():
    means = np.full((30, 24), 50.0)
    means[3:, 9] *= 5
    raised = windows_raised(incidents_of(noisy(means.ravel()), HOUR), HOUR)
    assert raised[0] == 3 * 24 + 9
    assert sum(window % 24 == 9 for window in raised) <= 6


@pytest.mark.parametrize("between", [[np.nan] * 2, [np.nan] * 40, [0] * 4])
def test_the_end_of_a_gap_or_a_collapse_is_no_surge(between):
    counts = np.concatenate([noisy([300] * 60), between, noisy([300] * 30, seed=1)])
    assert incidents_of(counts, DAY, **RARELY) == []


def test_after_a_long_gap_only_a_gross_rise_alerts():
    before = np.append(noisy([300] * 60), [np.nan] * 40)
    assert incidents_of(np.append(before, noisy([600] * 30)), DAY, **RARELY) == []
    assert len(incidents_of(np.append(before, [3000]), DAY, **RARELY)) == 1


def test_regions_that_come_and_go_do_not_move_the_whole_area():
    counts = noisy(np.tile([100, 100, 900], (120, 1)))
    counts[:40, 2] = counts[70:80, 2] = np.nan
    assert incidents_of(counts, DAY, **RARELY) == []


@pytest.mark.parametrize("told", ["nothing", "redefined", "rescaled", "scale"])
def test_a_change_of_measurement_is_no_surge(context, told):
    windows = list(closed_windows(STATES.bins, DAY, noisy([100] * 50 + [500] * 30)))
    changed = windows[50].signals["count"]
    changed.redefined = told == "redefined"
    changed.rescaled = 5.0 if told == "rescaled" else 1.0
    for window in windows[:50] if told == "scale" else ():
        window.signals["count"].counts.scale = (0.2,) * 4
    assert len(analyse(context, windows)) == (told == "nothing")


def test_copies_and_elsewhere_are_not_tested(context):
    windows = []
    for day in range(40):
        counts = np.full(STATES.bins.places, 10.0)
        counts[[0, STATES.bins.elsewhere]] = 900 if day > 30 else 10
        signal = signal_window(STATES.bins, counts, 1000, complete=True)
        signal.voices[0] = 10
        windows.append(ClosedWindow(MONDAY + day * DAY, MONDAY + (day + 1) * DAY, {"health": signal}))
    assert analyse(context, windows) == []


def test_a_rise_too_slight_for_one_region_is_found_in_its_cluster():
    means = np.full((104, STATES.bins.regions), 30.0)
    near = {"US-TN", "US-KY", "US-VA", "US-NC", "US-GA", "US-AL", "US-MS", "US-AR", "US-MO"}
    means[101:, [STATES.find(code) for code in near]] *= 1.45
    (incident,) = incidents_of(noisy(means, 20), DAY, false_alarm_every="10y")
    assert len(near & set(incident.regions)) >= 4


@pytest.mark.parametrize("mean", [0.1, 20, 10_000])
def test_the_budget_holds_on_quiet_streams(mean):
    random = np.random.default_rng(3)
    runs = [simulate(random, mean * rhythm(1000, DAY), 10, 0.4) for _ in range(6)]
    incidents = sum(len(incidents_of(counts, DAY, false_alarm_every="150d")) for counts in runs)
    assert 0 < incidents <= 1.5 * 40


def test_a_trickle_after_weeks_of_nothing_is_a_surge_but_after_days_may_be_chance():
    trickle = [1.0, 0, 0, 0, 0, 0] * 30
    (incident,) = incidents_of(np.array([0.0] * 500 + trickle), HOUR, **RARELY)
    assert incident.onset == MONDAY + 500 * HOUR
    assert incidents_of(np.array([0.0] * 90 + trickle), HOUR, **RARELY) == []


@pytest.mark.parametrize("seed", range(6))
def test_something_never_seen_before_alerts_within_its_first_few_cases(seed):
    cases = np.random.default_rng(seed).poisson(0.25, 60)
    raised = windows_raised(incidents_of(np.array([0.0] * 100 + list(cases)), DAY), DAY)
    assert cases[: raised[0] - 99].sum() <= 6
