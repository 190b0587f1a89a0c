import numpy as np
import pytest

from benchmarks.mix_streams import counts
from socioscope.daemon.identity import create_context
from socioscope.daemon.mixes import MixStage, forecast_score
from socioscope.daemon.results import Distances, Forecast, Mix, Periods
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import AilmentWindow, ClosedWindow, SignalWindow
from socioscope.models.mixes import cosine
from socioscope.models.windows import DAY, HOUR

START = 1_704_067_200
NAMES = ["flu", "cold", "allergies", "stomach", "headache"]


class Run:
    """Feeds a stage windows of posts by place and ailment, and saves as the analysis loop does."""

    def __init__(self, folder, window=DAY, **settings):
        self.context = create_context(Settings(state=folder, **settings), window)
        self.store, self.bins, self.window = self.context.store, self.context.regions.bins, window
        self.stage = MixStage(self.context)
        self.time, self.findings = START, []

    def feed(self, stream, *, names=NAMES, relabelling=None, redefined=False, last=False, first_place=0):
        for index, posts in enumerate(stream):
            window = ClosedWindow(self.time, self.time + self.window, {})
            if posts is not None:
                by_bin = np.zeros((len(names), self.bins.size))
                by_bin[:, first_place : first_place + len(posts)] = posts.T
                window.signals["health"] = SignalWindow(None, None, [], redefined and not index)
                window.ailments = AilmentWindow(names, by_bin, None if index else relabelling)
            window.last = last and index == len(stream) - 1
            self.stage.step(window)
            self.store.put_results(window.results)
            self.findings += [(window.end, finding) for finding in window.findings]
            self.time += self.window
        self.stage.save()
        return self

    def restart(self):
        self.stage = MixStage(self.context)
        return self

    def read(self, kind):
        return dict(self.store.results(kind, "health"))

    def stored(self):
        return self.store.db.execute("SELECT * FROM results ORDER BY 1, 2, 3").fetchall()


def steady(days, size=100, seed=0, **more):
    return counts(np.random.default_rng(seed), days, [size] * 4, 5, **more)[:, :4]


def outbreak(days, start, end, factor=3):
    factors = np.ones((days, 4, 5))
    factors[start:end, 2, 3] = factor
    return steady(days, factors=factors)


def test_a_change_names_its_area_ailment_and_onset_and_cuts_the_period(tmp_path):
    run = Run(tmp_path).feed(outbreak(40, 20, 40))
    raised, finding = next(pair for pair in run.findings if pair[1].areas == (2,))
    assert raised <= START + 22 * DAY and finding.onset == START + 20 * DAY
    assert [shift.ailment for shift in finding.shifts] == ["stomach"]
    assert finding.observed / finding.expected == pytest.approx(3, rel=0.3)
    assert {found.areas for _, found in run.findings} == {(2,)}
    steps = {start: m.windows for start, p in run.read(Periods).items() for m in p.matrices if m.area == 2}
    assert steps == {START: 19, finding.onset: 19}


@pytest.mark.parametrize(("places", "everywhere"), [([2], False), ([0, 1, 2, 3], True)])
def test_a_change_is_the_whole_areas_only_if_the_other_regions_share_it(tmp_path, places, everywhere):
    factors = np.ones((30, 4, 5))
    factors[25:, places, 3] = 1.8
    factors[25:, 2, 3] = 1.8 if everywhere else 8
    run = Run(tmp_path).feed(steady(30, 400, factors=factors))
    assert any(found.areas == (run.bins.all,) for _, found in run.findings) == everywhere
    assert run.findings


def test_the_end_of_an_outbreak_starts_a_period_but_is_no_new_alert(tmp_path):
    run = Run(tmp_path).feed(outbreak(45, 20, 30))
    assert max(raised for raised, _ in run.findings) < START + 30 * DAY
    assert START + 30 * DAY in run.read(Periods)


def test_elsewhere_has_a_mix_and_never_alerts(tmp_path):
    run = Run(tmp_path)
    run.feed(outbreak(30, 20, 30, 10)[:, 2:3], first_place=run.bins.elsewhere)
    assert not run.findings
    assert run.read(Mix)[START].areas.tolist() == [run.bins.elsewhere]


def test_restarts_and_an_input_that_ends_midday_change_nothing(tmp_path):
    halves = np.repeat(outbreak(30, 20, 25), 2, axis=0) // 2
    whole = Run(tmp_path / "whole", 12 * HOUR).feed(halves)
    pieces = Run(tmp_path / "pieces", 12 * HOUR)
    for piece in np.split(halves, [1, 9, 30, 43]):
        pieces.feed(piece, last=True).restart()
    assert whole.findings and pieces.stored() == whole.stored()
    assert forecast_score(pieces.store) == forecast_score(whole.store)


def test_a_model_swap_that_adds_an_ailment_is_no_change_and_hides_none(tmp_path):
    spread = np.eye(5, 6)
    spread[0] = 0.5, 0.2, 0, 0, 0, 0.3
    stream = outbreak(40, 30, 40) * 1.0
    run = Run(tmp_path).feed(stream[:20])
    names = [*NAMES, "covid"]
    run.feed(np.round(stream[20:30] @ spread), names=names, relabelling=spread)
    assert not run.findings and list(run.read(Periods)) == [START]
    run.feed(np.round(stream[30:] @ spread), names=names)
    assert run.findings[0][1].shifts[0].ailment == "stomach"


@pytest.mark.parametrize("cause", ["redefined", "names", "gap"])
def test_a_new_level_is_learned_silently_where_the_past_no_longer_compares(tmp_path, cause):
    run = Run(tmp_path).feed(steady(20))
    run.time += 60 * DAY * (cause == "gap")
    start, names = run.time, NAMES[::-1] if cause == "names" else NAMES
    run.feed(
        steady(10, seed=1, factors=np.array([1, 1, 4, 1, 1])), redefined=cause == "redefined", names=names
    )
    assert not run.findings and list(run.read(Periods)) == [START, start]


def test_missing_windows_are_no_steps(tmp_path):
    run = Run(tmp_path).feed([*steady(5), None, None, *steady(5, seed=1)])
    assert len(run.read(Mix)) == 10
    assert {matrix.windows for matrix in run.read(Periods)[START].matrices} == {8}


def test_two_posts_fill_every_result_with_finite_values(tmp_path):
    run = Run(tmp_path, HOUR).feed([np.eye(1, 5) + np.eye(1, 5, 3)], last=True)
    assert run.read(Mix)[START].shares.sum(axis=1) == pytest.approx(1)
    assert run.read(Forecast)[START + DAY].shares == pytest.approx(run.read(Mix)[START].shares)
    distances = run.read(Distances)[START]
    assert np.isfinite([distances.distance, distances.score, distances.threshold]).all()
    assert run.read(Periods)[START].matrices[0].weights == pytest.approx(np.eye(2), abs=1e-5)
    assert run.read(Periods)[START].ailments == run.read(Mix)[START].ailments == ["flu", "stomach"]


def test_a_sparse_area_borrows_and_the_distance_is_the_chosen_one(tmp_path):
    stream = steady(2, 1000)
    stream[:, 0] = np.eye(2, 5)
    run = Run(tmp_path, distance="cosine").feed(stream)
    first, second = (mix.shares for mix in run.read(Mix).values())
    assert first[0] == pytest.approx(first[-1], abs=0.07)
    assert run.read(Distances)[START + DAY].distance == pytest.approx(cosine(first, second), abs=1e-6)


def test_the_forecast_beats_no_change_on_a_noisy_steady_stream(tmp_path):
    score = forecast_score(Run(tmp_path).feed(steady(60)).store)
    assert score.windows == 59 and score.skill > 0.35
    assert score.forecast < 1.1 * score.period_mean
