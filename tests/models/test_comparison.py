import numpy as np
import pytest

from socioscope.models.comparison import correlate, earlier, nowcast


def wandering(seed, periods=100):
    return 100 * np.exp(np.random.default_rng(seed).normal(0, 0.2, periods).cumsum())


def test_a_lead_is_found_across_gaps():
    signal = wandering(0)
    official = earlier(signal, 2)
    signal[40:45] = np.nan
    assert correlate(signal, official, 2).r == pytest.approx(1)
    assert correlate(signal, official, -2).r < 0.95


def test_a_signal_that_knows_this_week_adds_and_one_that_echoes_last_week_does_not():
    official = wandering(1)
    noise = np.random.default_rng(2).lognormal(0, 0.05, 100)
    assert nowcast(official * noise, official).adds
    assert not nowcast(earlier(official, 1) * noise, official).adds


def test_unrelated_smooth_series_rarely_pass():
    pairs = [(wandering(seed), wandering(seed + 1000)) for seed in range(60)]
    assert sum(nowcast(*pair).adds for pair in pairs) <= 4
    assert sum(not (found := correlate(*pair)).low <= 0 <= found.high for pair in pairs) <= 9


def test_short_or_constant_series_give_no_answer():
    assert correlate(np.ones(50), wandering(0, 50)) is None
    assert correlate(wandering(0, 4), wandering(1, 4)) is None
    assert nowcast(wandering(0, 20), wandering(1, 20)) is None
