"""The built-in signal: someone is ill."""

from functools import cache
from importlib.resources import files

from socioscope.models.classifier import load_classifier
from socioscope.models.signals import Signal

_DATA = files("socioscope.models") / "data"


def health_keywords() -> tuple[str, ...]:
    lines = (_DATA / "health_keywords.txt").read_text("utf-8").splitlines()
    listed = ",".join(line for line in lines if not line.startswith("#"))
    return tuple(keyword.strip() for keyword in listed.split(",") if keyword.strip())


@cache
def health_signal(name: str) -> Signal:
    classifier = load_classifier((_DATA / "health.model").read_bytes())
    return Signal(name, health_keywords(), languages=("en",), classifier=classifier)
