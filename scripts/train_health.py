"""Rebuild the health signal's weights: python -m scripts.train_health [DATA]

DATA is the folder that holds labelled/. The result is the same on every run.
"""

import sys
from collections.abc import Container, Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, ROOT
from scripts.health_data import Example, fold, read_chatter, read_everyday, read_public, read_written
from scripts.health_templates import generate, pad, reword
from socioscope.models.classifier import Classifier, dump_classifier
from socioscope.models.training import fit

PUBLIC = ("flu_infection", "illness")
BUNDLE = ROOT / "models" / "data"
_PASSES = 5
_TEXTS_A_FRAME = 30
_THRESHOLD = 0.45
_FOCUS = (
    "body symptom figurative hurts infection covid injure injury remedy care test mood awake habit vaccine "
    "breath throw"
)
# Of a negative and a positive row. The illness set is far the largest, and five in six of it are negative.
_IMPORTANCE = {
    "illness": (1.0, 3.0),
    "flu_infection": (1.5, 4.0),
    "reworded_illness": (0.5, 0.5),
    "reworded_flu_infection": (1.0, 1.0),
    "generated": (0.5, 0.5),
    "padded": (0.7, 0.7),
    "chatter": (0.3, 0.3),
}


def examples(data: Path, held_out: Container[int] = ()) -> list[Example]:
    """Every training row, with nothing of or made from the public sets' held-out folds."""
    public = [row for name in PUBLIC for row in read_public(data, name) if fold(row.text) not in held_out]
    written, generated = read_everyday(data) + read_written(), generate(_TEXTS_A_FRAME)
    chatter = read_chatter(data)
    padded = pad(5 * written + 2 * generated, chatter)
    # Chatter alone teaches that a text is not about illness until something in it says so.
    plain = [Example(text, False, "chatter") for text in chatter]
    return public + reword(public) + written + generated + padded + plain


def train_health(rows: Sequence[Example]) -> Classifier:
    lines = (Path(__file__).parent / "health_concepts.txt").read_text("utf-8").splitlines()
    pairs = (line.split(":") for line in lines if not line.startswith("#"))
    concepts = {concept: words.split() for concept, words in pairs}
    topics = [["flu"], concepts["chronic"]]
    start = Classifier(threshold=_THRESHOLD, concepts=concepts, topics=topics, focus=_FOCUS.split())
    labels, importance = np.array([row.label for row in rows]), np.array(list(map(_importance, rows)))
    return fit(start, [row.text for row in rows], labels, _PASSES, importance)


def _importance(example: Example) -> float:
    return _IMPORTANCE.get(example.source, (3.5, 3.5))[example.label]


if __name__ == "__main__":
    model = train_health(examples(Path(sys.argv[1]) if sys.argv[1:] else DATA))
    (BUNDLE / "health.model").write_bytes(dump_classifier(model))
    print(f"wrote health.model, version {model.digest}")
