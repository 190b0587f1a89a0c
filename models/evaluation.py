"""The TM-ATAM paper's experiment: how well each model foresees the words of a region's next window."""

from dataclasses import dataclass

import numpy as np

from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.atam import Corpus
from socioscope.models.changes import ChangeDetector
from socioscope.models.mixes import TINY, bhattacharyya, borrow, shares_of
from socioscope.models.periods import PeriodTracker
from socioscope.models.transitions import TransitionSums, forecast

FEWEST_POSTS = 10  # in a window, for its distance from the next to be more than noise
_WORD_PRIOR = 0.01


@dataclass(frozen=True)
class Layout:
    """Where each post falls. The last area is the whole: it holds every post, besides their own areas."""

    windows: Ints  # by post
    areas: Ints
    starts: Ints  # by window
    area_count: int

    def total(self, values: Floats) -> Floats:
        """Sum one row a post into windows by areas."""
        sums = np.zeros((len(self.starts), self.area_count, values.shape[1]))
        np.add.at(sums, (self.windows, self.areas), values)
        sums[:, -1] = sums.sum(axis=1)
        return sums


def assign_words(corpus: Corpus, shares: Floats, words: Floats, training: Bools) -> tuple[Floats, Floats]:
    """Share each token among the topics of a model that has these `shares` by post and `words` by topic.

    Gives each post's topics, in units of a mean post's length, and the paper's P(w|z) = n(z, w) / n(z)
    over the `training` posts. Both models are read this way, so neither gains by its priors.
    """
    topics, counts = np.zeros_like(shares), np.full(words.T.shape, _WORD_PRIOR)
    for posts, block in corpus.blocks():
        assigned = shares_of(shares[posts][block.post_of] * words.T[block.tokens])
        np.add.at(topics[posts], block.post_of, assigned)
        known = training[posts][block.post_of]
        np.add.at(counts, block.tokens[known], assigned[known])
    return topics * len(corpus) / max(len(corpus.tokens), 1), shares_of(counts.T)


def find_cuts(posts: Floats, starts: Ints, step: int, false_alarms: float) -> list[dict[int, int]]:
    """For each window of ailment counts, the areas found to have changed and how many windows ago."""
    detector = ChangeDetector.empty(posts.shape[1], posts.shape[2], step)
    return [
        {change.area: change.span for change in detector.step(start, window, false_alarms)[2]}
        for start, window in zip(starts.tolist(), posts, strict=True)
    ]


def expect(topics: Floats, cuts: list[dict[int, int]] | None = None) -> tuple[Floats, Floats]:
    """Each window's mix as expected from the earlier ones alone: by transitions, and as "no change"."""
    tracker = PeriodTracker.empty(*topics.shape[1:])
    expected = np.empty((2, *topics.shape))
    whole, follows = np.ones(topics.shape[2]), False
    for index, posts in enumerate(topics):
        expected[:, index] = np.where(tracker.seen[:, None], tracker.expected[:2], whole / whole.sum())
        if posts.any():
            whole = posts[-1]
            tracker.step(
                index, posts, borrow(posts, whole), follows=follows, cuts=cuts[index] if cuts else {}
            )
        follows = bool(posts.any())
    return expected[0], expected[1]


def expect_ailments(topics: Floats, ailments: int, cuts: list[dict[int, int]]) -> tuple[Floats, Floats]:
    """`expect` for ATAM, whose first components are ailments and whose others are general topics.

    Ailments pass into each other and into general talk as a whole. How that talk divides is foreseen
    apart, so that its many small shares do not blur the transitions between ailments.
    """
    own, general = topics[..., :ailments], topics[..., ailments:]
    shares = expect(np.concatenate([own, general.sum(axis=2, keepdims=True)], axis=2), cuts)[0]
    within = expect(general)[0]
    return np.concatenate([shares[..., :-1], shares[..., -1:] * within], axis=2), expect(topics)[1]


def expect_plainly(topics: Floats, latest: Floats, first: int) -> Floats:
    """TM-LDA as published, for the windows from `first` on: one least-squares matrix for each area."""
    shares, expected = shares_of(topics), latest.copy()
    sums = TransitionSums.empty(*topics.shape[1:])
    for index in range(2, len(topics)):
        sums.add(np.arange(topics.shape[1]), *(shares[index - 2 : index] * 1e9))  # every step counts in full
        if index >= first:
            mixes = forecast(latest[index], np.linalg.pinv(sums.gram, 1e-10, hermitian=True) @ sums.cross)
            # A topic clipped to zero would make its words all but impossible.
            expected[index] = shares_of(mixes + 0.01 * latest[index])
    return expected


def perplexities(layout: Layout, corpus: Corpus, mixes: Floats, words: Floats, first: int) -> Floats:
    """By area, over the windows from `first` on. It is NaN for an area with no words in them.

    `mixes` is windows by areas by topics, and `words` is topics by the vocabulary.
    """
    windows, areas = layout.windows[corpus.post_of], layout.areas[corpus.post_of]
    nats, tokens = np.zeros((2, layout.area_count))
    for window in range(first, len(mixes)):
        within = windows == window
        said = np.zeros((layout.area_count, words.shape[1]))
        np.add.at(said, (areas[within], corpus.tokens[within]), 1)
        said[-1] = said.sum(axis=0)
        nats -= (said * np.log(mixes[window] @ words + TINY)).sum(axis=1)
        tokens += said.sum(axis=1)
    return np.exp(nats / np.where(tokens, tokens, np.nan))


def sharpest_changes(topics: Floats, count: int = 2) -> list[list[tuple[int, float]]]:
    """By area, the windows furthest from the one before, with their Bhattacharyya distances."""
    shares = borrow(topics, topics[:, -1:])
    filled = topics.sum(axis=2) > FEWEST_POSTS - 0.5
    distances = bhattacharyya(shares[:-1], shares[1:]) * (filled[:-1] & filled[1:])
    return [
        [(int(index) + 1, float(area[index])) for index in np.argsort(-area)[:count] if area[index]]
        for area in distances.T
    ]
