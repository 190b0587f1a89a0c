"""The filtered stream's rules that fetch what the signals' keywords ask for."""

import re
from collections.abc import Sequence

import structlog

from socioscope.models.errors import UserError
from socioscope.models.signals import Signal

log = structlog.get_logger()

MOST_RULES = 1_000
LONGEST_RULE = 1_024
# X matches whole words only, so a prefix is sent with English endings. Those that make no word cost nothing.
_ENDINGS = (
    "", "s", "e", "es", "d", "ed", "ing", "in", "y", "ies", "er", "ers", "ly", "ness", "ish", "ion", "ions",
    "ate", "ated", "ating", "ation", "ations", "a", "ia", "ea", "oea", "al", "ic", "ics", "tic", "is", "itis",
    "citis", "litis", "ous", "sy", "zed", "sed", "zer", "ser", "zation", "sation",
)  # fmt: skip


def derive_rules(signals: Sequence[Signal], tag: str, restrict: str) -> dict[str, str]:
    """Each rule's value and tag. Exclusions and classifiers are applied here, not by X."""
    rules: dict[str, str] = {}
    for signal in signals:
        terms = sorted({term for keyword in signal.keywords for term in _terms(keyword)})
        if not terms:
            raise UserError(f"X matches whole words, and the signal {signal.name!r} has none to ask for")
        if starred := [keyword for keyword in signal.keywords if "*" in keyword]:
            log.warning(
                "X has no wildcards: a prefix gets common English endings, and other stars are left out",
                signal=signal.name,
                keywords=len(starred),
            )
        conditions = ["-is:retweet"]
        if signal.languages:
            conditions.append(_any([f"lang:{lang}" for lang in (*sorted(signal.languages), "und")]))
        if restrict:
            conditions.append(f"({restrict})" if " OR " in restrict else restrict)
        rules |= dict.fromkeys(_pack(terms, " ".join(conditions)), f"{tag}:{signal.name}")
    if len(rules) > MOST_RULES:
        raise UserError(f"the signals need {len(rules)} rules, and X allows {MOST_RULES}")
    return rules


def _terms(keyword: str) -> list[str]:
    """Quoted, so that no keyword is read as an operator."""
    text = " ".join(re.sub(r'["“”\\]', " ", keyword).lower().split())
    stem = text.rstrip("*")
    if "*" in stem or not stem:
        return []
    spellings = [stem + ending for ending in _ENDINGS] if stem != text else [text]
    return [word if re.fullmatch(r"#\w+", word) else f'"{word}"' for word in spellings]


def _any(terms: Sequence[str]) -> str:
    return f"({' OR '.join(terms)})"


def _pack(terms: Sequence[str], conditions: str) -> list[str]:
    def fits(group: list[str]) -> bool:
        # An emoji counts as two characters.
        return len(f"{_any(group)} {conditions}".encode("utf-16-le")) <= 2 * LONGEST_RULE

    groups: list[list[str]] = [[]]
    for term in terms:
        if not fits([term]):
            raise UserError(f"x.restrict leaves no room for keywords in a rule of {LONGEST_RULE} characters")
        if not fits([*groups[-1], term]):
            groups.append([])
        groups[-1].append(term)
    return [f"{_any(group)} {conditions}" for group in groups]
