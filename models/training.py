"""Learning from labelled texts, by logistic regression with river's loss and AdaGrad."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from socioscope.models.arrays import Bools, Floats, Ints
from socioscope.models.classifier import Classifier
from socioscope.models.errors import UserError
from socioscope.models.signals import Signal
from socioscope.models.text import words_of
from socioscope.models.tokens import tokenise

FOLDS = 5
_RATE = 0.3
_BIAS_RATE = 0.01
# Added to AdaGrad's sums of squares, so that a feature seen once does not take a full step.
_DAMPING = 0.01
# A weight's experience is stored in one byte, as this many steps to each doubling of its damped sum.
_STEPS = 10
_MOST_REPEATS = 30
# A keyword signal's first classifier starts out accepting what its keywords did.
_ACCEPTING = Classifier(bias=1.0)


class Scores(NamedTuple):
    precision: float
    recall: float
    f1: float


def score(labels: Bools, matched: Bools) -> Scores:
    right, flagged, true = (int(flags.sum()) for flags in (labels & matched, matched, labels))
    return Scores(right / max(flagged, 1), right / max(true, 1), 2 * right / max(flagged + true, 1))


def fit(
    start: Classifier,
    texts: Sequence[str],
    labels: Bools,
    passes: int,
    importance: Floats | None = None,
    bias_rate: float = _BIAS_RATE,
) -> Classifier:
    """Go on from `start` with shuffled passes over the texts. The same input gives the same weights."""
    from river import optim  # slow to import, which counting never pays

    rows = []
    for features in start.features.extract(texts):
        indices, counts = np.unique(features, return_counts=True)
        rows.append((indices, counts * len(features) ** -0.5))
    weights = start.table.astype(float)
    squares = _DAMPING * (2 ** (np.frombuffer(start.experience, np.uint8) / _STEPS) - 1)
    loss, optimizer = optim.losses.Log(), optim.AdaGrad(_RATE, eps=_DAMPING)
    bias, shuffle = start.bias, np.random.default_rng(0).permutation
    for index in np.concatenate([shuffle(len(rows)) for _ in range(passes)]).tolist():
        indices, values = rows[index]
        # river steps a text's weights as one array, which is many times faster than one by one.
        own, optimizer.g2[0] = weights.take(indices), squares.take(indices)
        slope = loss.gradient(bool(labels[index]), float(own @ values) + bias)
        slope *= 1.0 if importance is None else float(importance[index])
        weights[indices] = optimizer.step({0: own}, {0: slope * values})[0]
        squares[indices] = optimizer.g2[0]
        bias -= bias_rate * slope
    experience = np.minimum(np.rint(_STEPS * np.log2(1 + squares / _DAMPING)), 255).astype(np.uint8)
    return replace(start, weights=weights.astype("<f2").tobytes(), experience=experience.tobytes(), bias=bias)


def train(texts: Sequence[str], labels: Bools) -> tuple[Classifier, Scores]:
    """A new classifier with the threshold that cross-validates best, and its cross-validated scores."""
    folds = _folds(texts, labels)
    passes = min(10, 2 + 10_000 // len(texts))
    # Halfway to equal classes, or a rare one is learnt too slowly. The threshold undoes the tilt.
    importance = (2 * np.where(labels, labels.mean(), 1 - labels.mean())) ** -0.5
    tokens, probabilities = tokenise(texts), np.empty(len(texts))
    for fold in range(FOLDS):
        rest, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        model = fit(
            Classifier(), [texts[index] for index in rest.tolist()], labels[rest], passes, importance[rest]
        )
        probabilities[held] = model.probabilities(tokens, held)
    threshold = _best_threshold(labels, probabilities)
    classifier = fit(Classifier(threshold=threshold), texts, labels, passes, importance)
    return classifier, score(labels, probabilities >= threshold)


def learn(signal: Signal, labelled: Sequence[tuple[str, bool]]) -> Signal:
    """A new version of the signal that has taken in these labels. Of two labels for a text, the later holds.

    Texts that it still gets wrong are repeated, since whoever corrects a post expects it to stay corrected.
    """
    if not labelled:
        return signal
    latest = dict(labelled)
    texts, labels = list(latest), np.array(list(latest.values()), np.bool_)
    tokens, everything = tokenise(texts), np.arange(len(texts))
    classifier, wrong = signal.classifier or _ACCEPTING, everything
    for _ in range(_MOST_REPEATS):
        # The bias stays put: people label the mistakes, which say nothing of how common a class is.
        classifier = fit(classifier, [texts[index] for index in wrong], labels[wrong], 1, bias_rate=0)
        wrong = np.flatnonzero(
            (classifier.probabilities(tokens, everything) >= classifier.threshold) != labels
        )
        if not len(wrong):
            break
    return replace(signal, classifier=classifier)


def _folds(texts: Sequence[str], labels: Bools) -> Ints:
    """Deal each class out evenly. Copies stay together, or they would flatter the scores."""
    keys = [" ".join(words).removeprefix("rt ") for words in words_of(texts)]
    fold_of: dict[str, int] = {}
    dealt = [0, 0]
    for index in np.random.default_rng(0).permutation(len(texts)):
        if keys[index] not in fold_of:
            fold_of[keys[index]] = dealt[int(labels[index])] % FOLDS
            dealt[int(labels[index])] += 1
    if min(dealt) < FOLDS:
        raise UserError(
            f"training needs at least {FOLDS} different texts of each class, and about 100 to do well; "
            f"there are {dealt[1]} positive and {dealt[0]} negative"
        )
    return np.array([fold_of[key] for key in keys])


def _best_threshold(labels: Bools, probabilities: Floats) -> float:
    """The middle of the thresholds whose F1 is near the best, since the very best is partly luck."""
    candidates = np.arange(1, 100) / 100
    f1 = np.array([score(labels, probabilities >= candidate).f1 for candidate in candidates])
    good = candidates[f1 >= f1.max() - 0.01]
    return float(good[len(good) // 2])
