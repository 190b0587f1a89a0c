"""What a post is about: the health model, `train` and the speed of matching.

Each labelled set is cut in five by a hash of a text's words. Part 0 is the test set, and the model's features
and settings were chosen by cross-validation on the other four. Three earlier versions were scored on part 0
too; the first led the SVM by only 0.011. The health trainer runs here without part 0 and is scored behind its
gate. The peer is the TM-ATAM paper's linear SVM on word 1-3-grams (scikit-learn's LinearSVC), trained on the
same rows. The paper gives no weighting, so it is run on counts, on tf-idf and on tf-idf with balanced
classes, and the best on the test set is shown. The rows that are not public cost it F1, so it is also run
without them. Everyday wording and ordinary tweets are scored with the shipped weights. The wording is
model-written and model-labelled, and was kept out of training; a few keywords and more COVID examples were
added after earlier scorings of it.
`train` gets five draws of 200 rows from each CrisisLex set. Speeds are CPU time in batches of 2,000.
"""

import gzip
import html
import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.common import DATA, Row, cpu_seconds
from scripts.health_data import (
    CRISES,
    EXAMPLES,
    Example,
    fold,
    read_public,
    read_written,
    without_health_words,
)
from scripts.train_health import PUBLIC, examples, train_health
from socioscope.models.arrays import Bools
from socioscope.models.health import health_signal
from socioscope.models.signals import Matcher, Signal
from socioscope.models.text import words_of
from socioscope.models.training import score, train

HEALTH = health_signal("health")
BATCH = 2_000


def _texts(rows: Sequence[Example]) -> list[str]:
    return [row.text for row in rows]


def _labels(rows: Sequence[Example]) -> Bools:
    return np.array([row.label for row in rows])


def _matches(signal: Signal, texts: Sequence[str]) -> Bools:
    return np.isin(np.arange(len(texts)), Matcher([signal]).match(texts, [""] * len(texts))[0][1])


def _svms(rows: Sequence[Example]) -> dict[str, Pipeline]:
    kinds = {
        "counts": (CountVectorizer, {"C": 0.1}),
        "tf-idf": (TfidfVectorizer, {}),
        "balanced tf-idf": (TfidfVectorizer, {"class_weight": "balanced"}),
    }
    return {
        name: make_pipeline(vectorizer(ngram_range=(1, 3)), LinearSVC(random_state=0, **options)).fit(
            _texts(rows), _labels(rows)
        )
        for name, (vectorizer, options) in kinds.items()
    }


def _health(ordinary: Sequence[str]) -> Iterator[Row]:
    tests = [[row for row in read_public(DATA, name) if not fold(row.text)] for name in PUBLIC]
    given = examples(DATA, held_out={0})
    signal, svms = replace(HEALTH, classifier=train_health(given)), _svms(given)
    ours = [score(_labels(test), _matches(signal, _texts(test))).f1 for test in tests]
    theirs = {
        name: [score(_labels(test), svm.predict(_texts(test))).f1 for test in tests]
        for name, svm in svms.items()
    }
    best = max(theirs, key=lambda name: sum(theirs[name]))
    for name, test, our, their in zip(PUBLIC, tests, ours, theirs[best], strict=True):
        yield Row(f"health F1, {name} ({len(test):,} rows)", f"{our:.3f}", f"SVM {their:.3f}")
    our, their = np.mean(ours), np.mean(theirs[best])
    yield Row(
        "health F1, mean", f"{our:.3f}", f"SVM on {best} {their:.3f}", "SVM + 0.02", our >= their + 0.02
    )
    rest = ", ".join(f"{name} {np.mean(f1):.3f}" for name, f1 in theirs.items() if name != best)
    yield Row("health F1, mean, beside the other SVMs", f"{our:.3f}", rest)
    alone = _svms([row for row in given if row.source in PUBLIC]).values()
    their = max(
        np.mean([score(_labels(test), svm.predict(_texts(test))).f1 for test in tests]) for svm in alone
    )
    yield Row("health F1, mean, beside the best SVM on the public rows alone", f"{our:.3f}", f"{their:.3f}")
    flagged, peer = _matches(HEALTH, ordinary).mean(), svms[best].predict(ordinary).mean()
    yield Row(
        "ordinary tweets flagged", f"{flagged:.2%}", f"SVM, no gate {peer:.2%}", "≤ 0.5%", flagged <= 0.005
    )
    held_out = read_written(EXAMPLES / "held_out")
    for source in sorted({row.source for row in held_out}):
        texts = [row.text for row in held_out if row.source == source]
        kind, topic = source.split("_")
        measure = f"recall, everyday wording: {topic}" if kind == "ill" else f"wrongly flagged: {topic}"
        counts = _matches(HEALTH, texts).sum(), svms[best].predict(texts).sum()
        yield Row(measure, f"{counts[0]} of {len(texts)}", f"SVM {counts[1]}")
    yield from _amid_chatter(held_out, ordinary)


def _amid_chatter(rows: Sequence[Example], ordinary: Sequence[str]) -> Iterator[Row]:
    tails = random.Random(0).sample(without_health_words(ordinary), len(rows))
    longer = [f"{row.text} {tail}" for row, tail in zip(rows, tails, strict=True)]
    changed = (_matches(HEALTH, _texts(rows)) != _matches(HEALTH, longer)).sum()
    yield Row("everyday wording judged otherwise with a tweet appended", f"{changed} of {len(rows)}")


def _crises() -> Iterator[Row]:
    means = []
    for name in CRISES:
        rows = read_public(DATA, f"crisislex_{name}")
        test, rest = [row for row in rows if not fold(row.text)], [row for row in rows if fold(row.text)]
        draws = []
        for seed in range(5):
            given = random.Random(seed).sample(rest, 200)
            signal = Signal(name, (), classifier=train(_texts(given), _labels(given))[0])
            flags = [
                _matches(signal, _texts(test)),
                *(s.predict(_texts(test)) for s in _svms(given).values()),
            ]
            draws.append([score(_labels(test), flagged).f1 for flagged in flags])
        our, *theirs = np.mean(draws, axis=0)
        means.append((our, max(theirs)))
        yield Row(f"`train` F1 on 200 rows, {name}", f"{our:.3f}", f"SVM {max(theirs):.3f}")
    our, their = np.mean(means, axis=0)
    yield Row("`train` F1 on 200 rows, mean", f"{our:.3f}", f"SVM {their:.3f}", "≥ 0.88", our >= 0.88)


def _microseconds(signals: Sequence[Signal], texts: Sequence[str]) -> float:
    matcher, langs = Matcher(signals), ["en"] * BATCH
    batches = [texts[at : at + BATCH] for at in range(0, len(texts), BATCH)]
    return 1e6 * cpu_seconds(lambda: [matcher.match(batch, langs) for batch in batches], 5) / len(texts)


def _speed(ordinary: Sequence[str]) -> Iterator[Row]:
    alternatives = "|".join(re.escape(keyword).replace(r"\*", r"\w*") for keyword in HEALTH.keywords)
    search = re.compile(rf"\b(?:{alternatives})\b", re.IGNORECASE).search
    regex = 1e6 * cpu_seconds(lambda: list(map(search, ordinary[:BATCH]))) / BATCH
    cost = _microseconds([HEALTH], ordinary)
    yield Row("µs a post, health, ordinary tweets", f"{cost:.2f}", f"regex {regex:.0f}", "≤ 1.5", cost <= 1.5)
    # Words of middling frequency, so that every signal has matches.
    ranked = Counter(word for words in words_of(ordinary) for word in words).most_common(4_000)[3_000:]
    many = [Signal(f"s{n}", tuple(word for word, _ in ranked[n::200])) for n in range(200)]
    yield Row(
        "µs a post, with 200 more signals of 5 words", f"{_microseconds([HEALTH, *many], ordinary):.2f}"
    )
    flu = _texts(read_public(DATA, "flu_infection")) * 10
    yield Row("µs a post, health, every post through the gate", f"{_microseconds([HEALTH], flu):.2f}")


def run() -> Iterator[Row]:
    with gzip.open(DATA / "posts" / "ordinary_tweets.txt.gz", "rt", encoding="utf-8") as file:
        ordinary = [html.unescape(line.rstrip("\n")) for line in file]
    yield from _health(ordinary)
    yield from _crises()
    yield from _speed(ordinary)
