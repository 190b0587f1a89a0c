"""Fit ATAM to texts, with the named ailments held in place and free slots for what nobody named."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from socioscope.models.ailment_lexicon import ANCHOR, FREE_SLOTS, GENERAL, OTHER, Lexicon, stem
from socioscope.models.ailment_model import NEW_NAME, AilmentModel, Learned
from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.atam import Atam, Chain, Corpus

LEAST_AUTHORS = 3  # of a word in the vocabulary, and of a word within an ailment
MAX_WORDS = 20_000
_CUE_AUTHORS = 10  # of a word that may point to an ailment by itself
_COUNTS_PER_WEIGHT = 3.0  # pseudo-counts of the prior


@dataclass(frozen=True)
class Trained:
    model: AilmentModel
    atam: Atam

    def encode(self, texts: Sequence[str]) -> Corpus:
        return Corpus.encode(self.model.lexicon.read(texts), self.atam.index)

    def token_shares(self, texts: Sequence[str]) -> Floats:
        """Texts by `atam.components`, each row summing to one."""
        posts = self.model.lexicon.read(texts)
        return self.atam.token_shares(Corpus.encode(posts, self.atam.index), self.model.choose(posts))


def train_ailments(
    texts: Sequence[str],
    lexicon: Lexicon,
    authors: Sequence[Hashable] | None = None,
    *,
    previous: Learned | None = None,
    seed: int = 0,
    sweeps: int = 50,
    topics: int = 20,
) -> Trained:
    """Train on texts, oldest first. Free slots that `previous` filled keep their places."""
    posts = lexicon.read(texts)
    usage = _Usage(posts, range(len(posts)) if authors is None else authors)
    cues = _fill_slots(usage, AilmentModel(lexicon), posts, previous or Learned())
    seeded = AilmentModel(lexicon, Learned(cues=cues))
    weights, scores = seeded.weigh(posts)
    allowed = seeded.candidates(weights)
    start = np.where(allowed, scores, -np.inf).argmax(axis=1)
    allowed |= allowed[:, :1] & (weights > 0)
    prior = _COUNTS_PER_WEIGHT * seeded.weigh([[word] for word in usage.vocabulary])[0]
    aspects = np.array([lexicon.aspects.get(word, GENERAL) for word in usage.vocabulary])
    corpus = Corpus.encode(posts, usage.index)
    chain = Chain(corpus, aspects, prior, allowed=allowed, start=start, topics=topics, seed=seed)
    atam = chain.fit(usage.vocabulary, seeded.columns, sweeps)

    within = usage.authors(chain.ailments, len(seeded.columns))
    evidence = np.where((within >= LEAST_AUTHORS) | (prior > 0), atam.evidence, 0)
    _add_cues(cues, usage, start, seeded)
    learned = Learned(seeded.columns, usage.vocabulary, evidence, atam.ailment_shares, cues)
    return Trained(AilmentModel(lexicon, learned), atam)


class _Usage:
    """The vocabulary, and who used each word where."""

    def __init__(self, posts: list[list[str]], authors: Sequence[Hashable]) -> None:
        numbers: dict[Hashable, int] = {}
        self._author = np.array([numbers.setdefault(author, len(numbers)) for author in authors], int)
        uses = {(term, author) for post, author in zip(posts, authors, strict=True) for term in post}
        counts = Counter(term for term, _ in uses)
        common = sorted((-count, term) for term, count in counts.items() if count >= LEAST_AUTHORS)
        # A model needs a word, even where the posts share none.
        self.vocabulary = [term for _, term in common[:MAX_WORDS]] or ["sick"]
        self.index = {term: position for position, term in enumerate(self.vocabulary)}
        self.corpus = Corpus.encode(map(dict.fromkeys, posts), self.index)

    def authors(self, groups: Ints | Bools, count: int = 2) -> Ints:
        """Words by groups of posts: the distinct authors."""
        posts, people = self.corpus.post_of, len(self._author)
        cells = (
            np.unique((self.corpus.tokens * count + groups[posts]) * people + self._author[posts]) // people
        )
        return np.bincount(cells, minlength=len(self.vocabulary) * count).reshape(-1, count)

    def posts_with(self, word: int) -> Ints:
        return self.corpus.post_of.compress(self.corpus.tokens == word)


@cache
def _ordinary_stems() -> frozenset[str]:
    return frozenset(
        files(__package__).joinpath("data", "ordinary_words.txt").read_text("utf-8").splitlines()
    )


def _eligible(word: str, lexicon: Lexicon) -> bool:
    """Whether a word is free to stand for something new."""
    known = word in lexicon.generic or word in lexicon.aspects
    return word in lexicon.weights[OTHER] or not (known or word.isdecimal())


def _unusual(word: str) -> bool:
    return stem(word) not in _ordinary_stems()


def _fill_slots(
    usage: _Usage, untrained: AilmentModel, posts: list[list[str]], previous: Learned
) -> dict[str, dict[str, float]]:
    """Give each free slot the word that best gathers posts which the named ailments do not explain.

    A name may also take posts that share a symptom with a named ailment. It is a known disease, or an
    unusual word that has just appeared and often stands with no symptom beside it.
    """
    lexicon = untrained.lexicon
    weights = untrained.weigh(posts)[0]
    anchored = weights[:, 1:].max(axis=1) >= ANCHOR
    unexplained = untrained.candidates(weights)[:, 0]
    early, _, late = usage.authors(np.arange(len(posts)) * 3 // max(1, len(posts)), 3).T
    held = {previous.subject(name): name for name in FREE_SLOTS if previous.subject(name)}

    offers = []
    by_anchor, by_explanation = usage.authors(~anchored), usage.authors(unexplained)
    alone = 2 * by_explanation[:, 1] >= by_explanation[:, 0]
    for word, term in enumerate(usage.vocabulary):
        least = LEAST_AUTHORS if term in held else _CUE_AUTHORS
        if by_anchor[word, 1] < least or not _eligible(term, lexicon):
            continue
        weight = previous.cues[held[term]][term] if term in held else 1.0
        if term in lexicon.weights[OTHER]:
            weight = ANCHOR
        elif late[word] >= 5 * (early[word] + 1) and alone[word] and _unusual(term):
            weight = NEW_NAME
        outside, inside = (by_anchor if weight > 1 else by_explanation)[word]
        if inside >= max(least, (1 if term in held else 4) * outside):
            # Names come before ordinary words, and a slot changes hands only for a far larger group.
            rank = weight > 1, inside * (3 if term in held else 1) * (2 if _unusual(term) else 1)
            offers.append((rank, term, weight))

    chosen: dict[str, float] = {}
    taken = np.zeros(len(posts), bool)
    for _, term, weight in sorted(offers, reverse=True):
        gathered = usage.posts_with(usage.index[term])
        if len(chosen) < len(FREE_SLOTS) and taken[gathered].mean() < 0.5:
            chosen[term], taken[gathered] = weight, True
    vacant = (name for name in FREE_SLOTS if previous.subject(name) not in chosen)
    return {held.get(term) or next(vacant): {term: weight} for term, weight in chosen.items()}


def _add_cues(cues: dict[str, dict[str, float]], usage: _Usage, ailments: Ints, seeded: AilmentModel) -> None:
    """Add the words that nearly only one ailment's posts use: a slot's label, or a new drug's name."""
    within = usage.authors(ailments, len(seeded.columns))
    shares = np.bincount(ailments, minlength=len(seeded.columns)) / max(1, len(ailments))
    everyone = within.sum(axis=1, keepdims=True)
    # Where one ailment fills the stream, every word is mostly its own: only the rest could tell.
    telling = (within >= _CUE_AUTHORS) & (within >= 0.8 * everyone) & (shares < 0.4)
    for word, column in np.argwhere(telling[:, 1:]):
        name, term = seeded.names[column], usage.vocabulary[word]
        if _eligible(term, seeded.lexicon) and (name in FREE_SLOTS or _unusual(term)):
            cues.setdefault(name, {}).setdefault(term, 0.5)
