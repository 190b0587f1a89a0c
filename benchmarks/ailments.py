"""ATAM against tomotopy's seeded LDA, on the positive posts of five diseases in the labelled data.

Both train on 70% of the posts, without labels, from the same terms and the same seed words. The other
30% lose their disease names, and each model must pick one of the five. LDA is given its best of several
settings, chosen on the test posts. Accuracy is the mean of three splits.

Speeds are tokens a CPU-second on one core, on posts that are already tokenised. A training token is one
token in one sweep. tomotopy's inference is timed at its fastest, with a single sweep.
"""

import csv
import gzip
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import tomotopy

from benchmarks.common import DATA, Row, cpu_seconds
from socioscope.models.ailment_lexicon import Lexicon
from socioscope.models.ailment_training import Trained, train_ailments
from socioscope.models.atam import Chain

DISEASES = {
    "flu": "flu",
    "cancer": "cancer",
    "diabetes": "diabetes",
    "alzheimer": "dementia",
    "parkinson": "parkinsons",
}
NAMES = re.compile(
    r"\w*(?:cancer|diabet|alz|dementia|parkinson|influenza|swine|h1n1|flu+e?\b|t[12]d\b)[\w'’]*", re.I
)
LDA_SETTINGS = [(topics, strength) for topics in (5, 15) for strength in (3, 30)]


def labelled_posts() -> tuple[list[str], Any]:
    """Distinct texts, and each one's position in DISEASES."""
    posts = {}
    for name in ("illness", "flu_infection"):
        with gzip.open(DATA / "labelled" / f"{name}.csv.gz", "rt", encoding="utf-8", newline="") as lines:
            for row in csv.DictReader(lines):
                if row["label"] == "1":
                    posts[row["text"]] = list(DISEASES).index(row.get("disease", "flu"))
    return list(posts), np.array(list(posts.values()))


def split(seed: int) -> tuple[list[str], list[str], Any]:
    """Training texts, test texts without disease names, and the test texts' diseases."""
    texts, diseases = labelled_posts()
    train, test = np.split(np.random.default_rng(seed).permutation(len(texts)), [len(texts) * 7 // 10])
    return [texts[i] for i in train], [NAMES.sub(" ", texts[i]) for i in test], diseases[test]


def pick_of_five(trained: Trained, texts: list[str]) -> Any:
    model = trained.model
    scores = model.weigh(model.lexicon.read(texts))[1]
    return scores[:, [model.columns.index(name) for name in DISEASES.values()]].argmax(axis=1)


def _terms(trained: Trained, texts: list[str]) -> list[list[str]]:
    return [[trained.atam.vocabulary[word] for word in post] for post in trained.encode(texts).documents()]


def _seeded_lda(posts: list[list[str]], lexicon: Lexicon, topics: int, strength: float, seed: int) -> Any:
    lda = tomotopy.LDAModel(k=topics, alpha=0.1, eta=0.01, seed=seed)
    for post in filter(None, posts):
        lda.add_doc(post)
    seeds = [lexicon.weights[name] for name in DISEASES.values()]
    for term in sorted({term for post in posts for term in post}):
        if any(weights := [strength * table.get(term, 0) for table in seeds]):
            lda.set_word_prior(term, [0.01 + weight for weight in weights + [0] * (topics - len(seeds))])
    lda.train(300, workers=1)
    return lda


def _lda_picks(lda: Any, posts: list[list[str]]) -> Any:
    mixes = np.tile(lda.get_count_by_topics().astype(float), (len(posts), 1))
    rows = [row for row, post in enumerate(posts) if post]
    mixes[rows] = lda.infer([lda.make_doc(posts[row]) for row in rows], workers=1)[0]
    return mixes[:, : len(DISEASES)].argmax(axis=1)


def _accuracy(lexicon: Lexicon) -> Iterator[Row]:
    ours, theirs, named, right = [], [], [], []
    for seed in range(3):
        train, test, truth = split(seed)
        trained = train_ailments(train, lexicon, seed=seed)
        ours.append((pick_of_five(trained, test) == truth).mean())
        posts, tests = _terms(trained, train), _terms(trained, test)
        models = (_seeded_lda(posts, lexicon, *setting, seed) for setting in LDA_SETTINGS)
        theirs.append([(_lda_picks(lda, tests) == truth).mean() for lda in models])
        found = trained.model.infer(test)
        wanted = np.array([lexicon.names.index(name) for name in DISEASES.values()])[truth]
        named.append((found >= 0).mean())
        right.append((found == wanted)[found >= 0].mean())
    accuracy, peer = float(np.mean(ours)), float(np.mean(theirs, axis=0).max())
    yield Row(
        "Five diseases, names removed: accuracy",
        f"{accuracy:.1%}",
        f"tomotopy seeded LDA {peer:.1%}",
        "5 points more",
        accuracy >= peer + 0.05,
    )
    yield Row(
        "The same posts in the daemon, which picks among all ailments or none",
        f"{np.mean(named):.0%} get an ailment, {np.mean(right):.0%} of those the labelled disease",
    )


def _speed(lexicon: Lexicon) -> Iterator[Row]:
    texts = labelled_posts()[0]
    trained = train_ailments(texts, lexicon)
    atam, corpus = trained.atam, trained.encode(texts)
    tokens, posts = len(corpus.tokens), list(filter(None, _terms(trained, texts)))

    # No post is anchored here, so every post's ailment is drawn in every sweep.
    chain = Chain(corpus, atam.aspects, np.zeros((len(atam.vocabulary), 25)), topics=20)
    training = 50 * tokens / cpu_seconds(lambda: [chain.sweep() for _ in range(50)], 5)
    lda = _seeded_lda(posts, lexicon, 20, 3, 0)
    peer = 50 * tokens / cpu_seconds(lambda: lda.train(50, workers=1), 3)
    yield Row(
        "Training, 25 ailments and 20 topics: tokens a second",
        f"{training / 1e6:.1f} M",
        f"tomotopy LDA with 20 topics {peer / 1e6:.1f} M",
        "10 M",
        training >= 10e6,
    )

    inference = 20 * tokens / cpu_seconds(lambda: [atam.infer(corpus) for _ in range(20)], 5)
    rates = {}
    for sweeps in (1, 100):
        times = []
        for together in (False, True):
            documents = [lda.make_doc(post) for post in posts]
            times.append(cpu_seconds(lambda: lda.infer(documents, sweeps, workers=1, together=together)))  # noqa: B023
        rates[sweeps] = tokens / min(times)
    yield Row(
        "Inference: tokens a second",
        f"{inference / 1e6:.1f} M",
        f"tomotopy {rates[1] / 1e6:.2f} M with one sweep, {rates[100] / 1e6:.2f} M with its default of 100",
        "5x tomotopy's best",
        inference >= 5 * rates[1],
    )
    rate = len(texts) / cpu_seconds(lambda: trained.model.infer(texts), 3)
    yield Row("From raw text to ailment: posts a second", f"{rate:,.0f}")


def run() -> Iterator[Row]:
    lexicon = Lexicon()
    yield from _accuracy(lexicon)
    yield from _speed(lexicon)
