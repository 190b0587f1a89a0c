from functools import cache

import numpy as np
import pytest

from socioscope.connectors.scenario import Scenario
from socioscope.connectors.simulator import Simulator
from socioscope.daemon import retraining
from socioscope.daemon.ailments import AilmentStage, ailment_labels, ailment_model
from socioscope.daemon.identity import create_context
from socioscope.daemon.mixes import MixStage
from socioscope.daemon.results import Counts
from socioscope.daemon.samples import add_samples, erase_posts
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import ClosedWindow, SignalWindow
from socioscope.daemon.surges import SurgeStage
from socioscope.models.codec import pack
from socioscope.models.records import Sample
from socioscope.models.tally import Match
from socioscope.models.windows import DAY, HOUR

START = 1_704_067_200
BINS = np.array([3, 7, 11, 20])
VAGUE = [
    "feeling rough, duvet day",
    "so ill, cancelled the barbecue",
    "off sick, missing rehearsal",
    "home sick",
]


@cache
def everyday():
    """Simulated posts about ailments, and a quarter more that show none."""
    hours = Simulator(Scenario(ill=0.9, mentions=0, length=3 * HOUR)).hours()
    texts = [
        draft.post.text
        for _, hour in hours
        for draft in hour
        if draft.topic not in ("chatter", "bot", "campaign")
    ]
    return texts + VAGUE * (len(texts) // 16)


def steady(day, posts=200):
    random = np.random.default_rng(day)
    return [everyday()[i] for i in random.integers(len(everyday()), size=random.poisson(posts))]


def context_of(folder, **settings):
    return create_context(Settings(state=folder, **settings), DAY)


def closed(context, day, texts, weight=1.0):
    """Store a day's posts, each by a new author, and return the window as the stages get it."""
    start, random = START + day * DAY, np.random.default_rng([day, 1])
    places, ids = (
        random.choice(BINS, len(texts)).tolist(),
        sorted(random.integers(2**62, size=len(texts)).tolist()),
    )
    samples = [Sample(id, start, bin, text, weight) for id, bin, text in zip(ids, places, texts, strict=True)]
    with context.store.transaction():
        add_samples(
            context.store,
            [Match(start, "health", s.bin, s.id, s.id, s.id, start, s.text) for s in samples],
            0,
        )
    voices = weight * np.bincount(places, minlength=context.regions.bins.size)
    counts = Counts(BINS, voices[BINS], np.full(len(BINS), 20_000.0), "authors", scale=(1.0, 0.5, 1.0, 1.0))
    return ClosedWindow(start, start + DAY, {"health": SignalWindow(counts, voices, samples)})


def run(context, days, stream=steady, others=()):
    stage, windows = AilmentStage(context), []
    for day in days:
        windows.append(window := closed(context, day, stream(day)))
        for each in (stage, *others):
            each.step(window)
    stage.save()
    stage.close()
    return windows


def swaps(windows):
    return [day for day, window in enumerate(windows) if window.ailments.relabelling is not None]


def test_each_ailment_is_a_weighted_signal_from_its_first_post_on(tmp_path):
    context = context_of(tmp_path)
    stage = AilmentStage(context)
    first = closed(context, 0, ["been throwing up all night", "puking again", "home sick"], weight=2.5)
    second = closed(context, 1, [])
    second.signals["health"].redefined = True
    stage.step(first)
    stage.step(second)

    assert list(first.signals) == list(second.signals) == ["health", "health:stomach"]
    signal, parent = first.signals["health:stomach"], first.signals["health"].counts
    assert (signal.parent, len(signal.samples), signal.counts.count.sum(), signal.voices.sum()) == (
        "health",
        2,
        5,
        5,
    )
    assert signal.counts.scale == parent.scale and (signal.counts.total == parent.total).all()
    assert first.results == [("health:stomach", first.start, signal.counts)]
    by_name = dict(zip(first.ailments.names, first.ailments.posts.sum(axis=1), strict=True))
    assert {name: posts for name, posts in by_name.items() if posts} == {"other": 2.5, "stomach": 5}
    assert (
        second.signals["health:stomach"].redefined and not second.signals["health:stomach"].counts.count.any()
    )


def test_ready_made_counts_and_missing_windows_give_nothing(tmp_path):
    context = context_of(tmp_path)
    given, missing = closed(context, 0, []), ClosedWindow(START + DAY, START + 2 * DAY, {})
    given.signals["health"].counts.complete = False
    stage = AilmentStage(context)
    for window in (given, missing):
        stage.step(window)
        assert window.ailments is None and not window.results


def test_a_swap_accounts_for_the_posts_that_it_moves(tmp_path):
    windows = run(context_of(tmp_path), range(5), lambda _: steady(0))
    before, after = windows[-2:]
    assert swaps(windows) == [4]
    old, new = (window.ailments.posts.sum(axis=1) for window in (before, after))
    assert new[0] < old[0] / 2
    np.testing.assert_allclose(old @ after.ailments.relabelling, new)
    for name, signal in before.signals.items():
        assert after.signals[name].voices.sum() == pytest.approx(
            signal.voices.sum() * after.signals[name].rescaled, 0.02
        )


def test_ten_retrainings_on_a_steady_stream_raise_no_alert(tmp_path, monkeypatch):
    monkeypatch.setattr(retraining, "SAMPLE", 1500)
    context = context_of(tmp_path, false_alarm_every="1y")
    windows = run(context, range(52), others=(MixStage(context), SurgeStage(context)))
    assert len(swaps(windows)) >= 10
    assert [finding for window in windows for finding in window.findings] == []


@pytest.mark.parametrize("told", [True, False])
def test_a_new_ailment_on_an_old_store_alerts_only_if_the_swap_is_hidden(tmp_path, monkeypatch, told):
    monkeypatch.setattr(retraining, "LEAST_POSTS", 10**9)
    context = context_of(tmp_path, false_alarm_every="1y")
    detectors = MixStage(context), SurgeStage(context)
    old = run(context, range(30), others=detectors)[-1]

    class Hide:
        def step(self, window):
            if window.ailments.relabelling is not None and not told:
                window.ailments.relabelling = np.eye(*window.ailments.relabelling.shape)

    own = {"duvet": {"anchors": ["duvet day", "barbecue"]}}
    windows = run(context_of(tmp_path, ailments=own), range(30, 40), others=(Hide(), *detectors))
    assert swaps(windows) == [0] and windows[0].ailments.names == [*old.ailments.names, "duvet"]
    assert windows[0].signals["health:duvet"].voices.sum() > 10
    assert any(window.findings for window in windows) != told
    assert ailment_model(Settings(), context.store).infer(["a duvet day"]) == len(old.ailments.names) - 1

    (last,) = run(context, [40])
    assert "health:duvet" not in last.signals and last.ailments.relabelling[-1, 0] > 0.9


@pytest.mark.parametrize("finished", [False, True])
def test_a_restart_during_a_training_changes_nothing(tmp_path, finished):
    whole = run(context_of(tmp_path / "whole"), range(8))
    context = context_of(tmp_path / "cut")
    stage, cut = AilmentStage(context), []
    for day in range(3):
        cut.append(window := closed(context, day, steady(day)))
        stage.step(window)
    if finished:
        stage.close()
    stage.save()
    stage.close()
    cut += run(context, range(3, 8))
    assert swaps(cut) == [4, 7]
    assert pack(cut) == pack(whole)


def test_the_state_keeps_no_text_and_erased_posts_are_not_learned(tmp_path):
    context = context_of(tmp_path)
    erased = closed(context, 0, ["down with zorbitis"] * 50).signals["health"].samples
    erase_posts(context.store, [sample.id for sample in erased], 0)
    run(context, range(1, 8), lambda day: [*steady(day), *["flu at quuxington"] * (day == 1)])
    state = b"".join(value for (value,) in context.store.db.execute("SELECT value FROM state"))
    assert not any(text in state for text in (b"zorbitis", b"quuxington", b"cancelled the barbecue"))
    assert "unnamed: " in ailment_labels(context.store)["unnamed-1"]


def test_a_failed_training_leaves_the_model_at_work(tmp_path, monkeypatch):
    monkeypatch.setattr(retraining, "train_ailments", None)
    windows = run(context_of(tmp_path), range(6))
    assert swaps(windows) == [] and windows[-1].signals["health:flu"].samples


def test_modelling_another_signal_starts_afresh(tmp_path):
    context = context_of(tmp_path)
    assert swaps(run(context, range(5))) == [4]
    stage, window = (
        AilmentStage(context_of(tmp_path, ailment_signal="ill")),
        closed(context, 5, ["got the flu"]),
    )
    window.signals = {"ill": window.signals["health"]}
    stage.step(window)
    assert list(window.signals) == ["ill", "ill:flu"] and not stage.model.learned.vocabulary
