"""The Ailment Topic Aspect Model (Paul and Dredze, 2011), on posts that are already lists of terms.

A post has one ailment. Each of its tokens comes from the background, from a general topic, or from the
ailment's distribution for the word's aspect (general, symptom or treatment), which is observed.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise
from typing import Self

import numpy as np

from socioscope.models.arrays import Bools, Floats, Ints

ASPECTS = 3
_BLOCK = 512  # posts at a time, so that tables of tokens by ailments stay in the cache


@dataclass(frozen=True)
class Corpus:
    """Post i is `tokens[offsets[i]:offsets[i + 1]]`, as positions in a vocabulary."""

    tokens: Ints
    offsets: Ints

    @classmethod
    def encode(cls, posts: Iterable[Iterable[str]], index: Mapping[str, int]) -> Self:
        """Terms outside the vocabulary are dropped."""
        known = [[index[term] for term in post if term in index] for post in posts]
        return cls(np.fromiter(chain.from_iterable(known), np.int64), np.cumsum([0, *map(len, known)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def post_of(self) -> Ints:
        """Each token's post."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    def documents(self) -> list[list[int]]:
        return [self.tokens[first:last].tolist() for first, last in pairwise(self.offsets)]

    def blocks(self) -> Iterator[tuple[slice, "Corpus"]]:
        for first in range(0, len(self), _BLOCK):
            offsets = self.offsets[first : first + _BLOCK + 1]
            block = Corpus(self.tokens[offsets[0] : offsets[-1]], offsets - offsets[0])
            yield slice(first, first + _BLOCK), block

    def total(self, table: Floats) -> Floats:
        """For each post, the sum of its words' rows of `table`, whatever other posts there are."""
        sums = np.zeros((len(self), table.shape[1]), table.dtype)
        for posts, block in self.blocks():
            # Longest first, so that the posts that have an nth token are always a leading slice.
            lengths = np.diff(block.offsets)
            order = np.argsort(-lengths)
            starts, partial = block.offsets[order], sums[posts].copy()
            for nth, longer in enumerate(len(block) - np.bincount(lengths).cumsum()[:-1]):
                partial[:longer] += table.take(block.tokens[starts[:longer] + nth], axis=0)
            sums[posts][order] = partial
        return sums


@dataclass(frozen=True)
class Priors:
    foreground: float = 0.8  # λ; at the authors' 0.2 the background swallows short posts
    switch: float = 1.0  # γ
    topic_mix: float = 0.1  # α
    word: float = 0.01  # β
    ailment_mix: float = 100.0  # σ


class Chain:
    """One Gibbs chain.

    `prior` (words by ailments) adds pseudo-counts to β. `allowed` (posts by ailments) holds anchored
    posts in place, and `start` gives each post's first ailment.
    """

    def __init__(
        self,
        corpus: Corpus,
        aspects: Ints,
        prior: Floats,
        *,
        allowed: Bools | None = None,
        start: Ints | None = None,
        topics: int = 20,
        priors: Priors = Priors(),
        seed: int = 0,
    ) -> None:
        from socioscope.models import atam_sampler as sampler

        self._sweep = sampler.sweep
        self.corpus, self.aspects, self.priors = corpus, aspects.astype(np.int64), priors
        self.random = random = np.random.default_rng(seed)
        words, slots = prior.shape
        self.allowed = (
            np.ones((len(corpus), slots), bool) if allowed is None else np.ascontiguousarray(allowed)
        )
        if start is None:
            start = (random.random(self.allowed.shape) + self.allowed).argmax(axis=1)
        self.ailments = start.astype(np.int64)
        tokens, of_token = corpus.tokens, self.ailments[corpus.post_of]
        # Tokens start mostly with their ailment: a topic that takes a word first does not give it back.
        own = (prior[tokens, of_token] > 0) | (random.random(len(tokens)) < 0.5)
        self.routes = np.where(own, sampler.AILMENT, random.integers(topics, size=len(tokens)))
        self.routes[~own & (random.random(len(tokens)) > priors.foreground)] = sampler.BACKGROUND

        beta, topical = priors.word, self.routes >= 0
        background = np.bincount(tokens[self.routes == sampler.BACKGROUND], minlength=words).astype(float)
        topic, ailment = np.zeros((words, topics)), prior.astype(float, order="C")
        np.add.at(topic, (tokens[topical], self.routes[topical]), 1)
        np.add.at(ailment, (tokens[own], of_token[own]), 1)
        by_aspect = np.eye(ASPECTS)[:, self.aspects]
        self._counts = (
            background + beta,
            by_aspect @ background + words * beta,
            topic + beta,
            topic.sum(axis=0) + words * beta,
            ailment + beta,
            by_aspect @ ailment + words * beta,
            np.bincount(self.ailments, minlength=slots) + float(priors.ailment_mix),
        )

    def sweep(self) -> None:
        corpus, priors = self.corpus, self.priors
        self._sweep(
            corpus.tokens,
            corpus.offsets,
            self.aspects,
            self.allowed,
            self.routes,
            self.ailments,
            self.random.random(len(corpus.tokens) + len(corpus)),
            self._counts,
            (float(priors.foreground), float(priors.switch), float(priors.topic_mix)),
        )

    def fit(self, vocabulary: list[str], names: list[str], sweeps: int = 50) -> "Atam":
        """Run on, and average the counts over the last few sweeps."""
        kept = max(1, min(10, sweeps // 2))
        for _ in range(sweeps - kept):
            self.sweep()
        sums = [np.zeros_like(counts) for counts in self._counts]
        for _ in range(kept):
            self.sweep()
            for total, counts in zip(sums, self._counts, strict=True):
                total += counts
        background, background_sum, topic, topic_sum, ailment, ailment_sum, posts = sums
        routes = np.bincount(np.minimum(self.routes, 0) + 2, minlength=3) + 1.0
        return Atam(
            vocabulary,
            names,
            self.aspects,
            background / background_sum[self.aspects],
            topic / topic_sum,
            ailment / ailment_sum[self.aspects],
            routes / routes.sum(),
            topic_sum / topic_sum.sum(),
            (ailment_sum / ailment_sum.sum(axis=0)).T,
            posts / posts.sum(),
        )


@dataclass(frozen=True)
class Atam:
    """A fitted model. New posts are read in closed form, with each post's π and θ at their means."""

    vocabulary: list[str]
    names: list[str]
    aspects: Ints  # by word
    background: Floats  # P(word | aspect)
    topics: Floats  # words by topics
    ailments: Floats  # P(word | ailment, aspect), words by ailments
    route_shares: Floats  # of all tokens: background, ailment, topic
    topic_shares: Floats
    aspect_shares: Floats  # ailments by aspects
    ailment_shares: Floats  # of posts

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.vocabulary)}

    @property
    def components(self) -> list[str]:
        return [*self.names, *(f"topic-{z + 1}" for z in range(len(self.topic_shares))), "background"]

    @cached_property
    def evidence(self) -> Floats:
        """Words by ailments: the log of how much likelier the ailment makes a word than no ailment does."""
        background, ailment, topic = self.route_shares
        otherwise = background * self.background + topic * self.topics @ self.topic_shares
        evidence: Floats = np.log1p(ailment * self.ailments / otherwise[:, None]).astype(np.float32)
        return evidence

    def log_odds(self, corpus: Corpus) -> Floats:
        """Posts by ailments: the log posterior, up to a constant for each post."""
        odds: Floats = corpus.total(self.evidence) + np.log(self.ailment_shares, dtype=np.float32)
        return odds

    def infer(self, corpus: Corpus) -> Ints:
        best: Ints = self.log_odds(corpus).argmax(axis=1)
        return best

    def word_distributions(self) -> Floats:
        """Components by words, each row summing to one."""
        ailments = self.ailments.T * self.aspect_shares[:, self.aspects]
        background = self.background * (self.ailment_shares @ self.aspect_shares)[self.aspects]
        rows: Floats = np.vstack([ailments, self.topics.T, background])
        return rows / rows.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]

    def token_shares(self, corpus: Corpus, ailments: Ints) -> Floats:
        """Posts by components: the expected share of each post's tokens (TM-ATAM's Algorithm 1).

        A post with no known word is all background.
        """
        background, ailment, topic = self.route_shares
        rest = np.column_stack([topic * self.topics * self.topic_shares, background * self.background])
        shares = np.zeros((len(corpus), len(self.components)))
        for posts, block in corpus.blocks():
            own = ailment * self.ailments[block.tokens, ailments[posts][block.post_of]]
            weights = np.column_stack([own, rest[block.tokens]])
            by_token = Corpus(np.arange(len(block.tokens)), block.offsets)
            sums = by_token.total(weights / weights.sum(axis=1, keepdims=True))
            shares[posts][np.arange(len(block)), ailments[posts]] = sums[:, 0]
            shares[posts, len(self.names) :] = sums[:, 1:]
        shares[np.diff(corpus.offsets) == 0, -1] = 1
        return shares / shares.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]
