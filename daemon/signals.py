"""The signals that the settings ask for."""

import re
from collections.abc import Iterable
from pathlib import Path

from socioscope.daemon.settings import DEFAULT_SIGNAL, Settings, SignalSettings
from socioscope.models.classifier import LARGEST_FILE, Classifier, load_classifier
from socioscope.models.errors import UserError
from socioscope.models.health import health_signal
from socioscope.models.keywords import spellings
from socioscope.models.signals import Signal

# The ways in which people list alternatives. A comma within a number, or the semicolon of ;) is none.
_EITHER = re.compile(r" OR |[|，、]|;(?![-)(])|,(?!\d)")


def define_signals(settings: Settings) -> list[Signal]:
    """Health first, the user's own if they redefine it, and then the rest as they were given."""
    watched = {name: SignalSettings(keywords=keywords) for name, keywords in settings.watch.items()}
    signals = {}
    for name, table in (settings.signals | watched).items():
        try:
            signals[name] = _define(name, table)
        except UserError as error:
            raise UserError(f"signal {name}: {error}") from None
    health = signals.pop(DEFAULT_SIGNAL) if DEFAULT_SIGNAL in signals else health_signal(DEFAULT_SIGNAL)
    return [health, *signals.values()]


def _define(name: str, table: SignalSettings) -> Signal:
    keywords, languages = _keywords(table.keywords), tuple(map(_language, table.languages))
    classifier = _read_model(table.model) if table.model else None
    if not keywords and not classifier:
        if name != DEFAULT_SIGNAL:
            raise UserError("give it keywords, a model or both")
        built_in = health_signal(name)
        keywords, classifier = built_in.keywords, built_in.classifier
        languages = languages if "languages" in table.model_fields_set else built_in.languages
    return Signal(name, keywords, _keywords(table.exclude), languages, classifier)


def _keywords(entries: Iterable[str]) -> tuple[str, ...]:
    keywords = tuple(filter(None, (part.strip() for entry in entries for part in _EITHER.split(entry))))
    for keyword in keywords:
        if " AND " in keyword:
            raise UserError(
                f"{keyword!r}: keywords cannot be joined by AND. Give a phrase, or train a classifier"
            )
        spellings(keyword)
    return keywords


def _language(tag: str) -> str:
    """The primary part of a tag such as pt-BR, which is all that posts keep."""
    if match := re.fullmatch(r"([a-z]{2,3})([-_]\w+)*", tag.strip().lower()):
        return match[1]
    raise UserError(f"{tag!r} is not a language code such as en, es or pt-BR")


def _read_model(path: Path) -> Classifier:
    try:
        with path.open("rb") as file:
            return load_classifier(file.read(LARGEST_FILE))
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
