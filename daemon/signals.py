"""The signals that the settings ask for."""

import re

from socioscope.daemon.settings import DEFAULT_SIGNAL, Settings, SignalSettings
from socioscope.models.errors import UserError
from socioscope.models.health import health_signal
from socioscope.models.keywords import spellings
from socioscope.models.signals import Signal


def define_signals(settings: Settings) -> list[Signal]:
    """Health first, the user's own if they redefine it, and then the rest as they were given."""
    tables = {**settings.signals, **{name: SignalSettings(keywords=w) for name, w in settings.watch.items()}}
    signals = {name: _define(name, table) for name, table in tables.items()}
    return [signals.pop(DEFAULT_SIGNAL, None) or health_signal(DEFAULT_SIGNAL), *signals.values()]


def _define(name: str, table: SignalSettings) -> Signal:
    try:
        for keyword in (*table.keywords, *table.exclude):
            spellings(keyword)
        languages = tuple(map(_language, table.languages))
    except UserError as error:
        raise UserError(f"signal {name}: {error}") from None
    return Signal(name, tuple(table.keywords), tuple(table.exclude), languages)


def _language(tag: str) -> str:
    """The primary part of a tag such as pt-BR, which is all that posts keep."""
    if match := re.fullmatch(r"([a-z]{2,3})([-_]\w+)*", tag.strip().lower()):
        return match[1]
    raise UserError(f"{tag!r} is not a language code such as en, es or pt-BR")
