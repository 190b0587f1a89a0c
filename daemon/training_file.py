"""Labelled texts from a table, with the labels as people write them."""

import html
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from socioscope.connectors.tables import read_table
from socioscope.models.arrays import Bools
from socioscope.models.errors import UserError

MOST_ROWS = 500_000
_HEADERS = {
    "text": ("text", "full_text", "tweet_text", "tweet", "post", "content", "message", "body"),
    "label": ("label", "labels", "class", "target", "category", "relevant"),
}
_UNLABELLED = ("", "na", "n/a", "#n/a", "nan", "null", "?")
# Spreadsheets write their booleans in the user's language.
_YES = re.compile(r"\+?1([.,]0+)?|y|yes|t|true|pos|positive|s[ií]|sim|oui|ja|wahr|vrai|verdadero")
_NO = re.compile(r"0([.,]0+)?|-1([.,]0+)?|n|no|f|false|neg|negative|n[aã]o|non|nein|falsch|faux|falso")
_NEGATION = re.compile(r"(no|not|non|off)[\W_].*|other|others|none|noise|ir+elevant|unrelated|offtopic")


@dataclass(frozen=True)
class Labelled:
    texts: list[str]
    labels: Bools
    positive: list[str]  # the labels that were read as positive
    skipped: int  # rows without a text or a label


def read_labelled(
    path: Path, headers: Mapping[str, str | None], positive: Collection[str] = (), encoding: str | None = None
) -> Labelled:
    """`headers` names the text and label columns, or gives None to look for the usual names."""
    names = {field: (given,) if (given := headers.get(field)) else usual for field, usual in _HEADERS.items()}
    table = read_table(path, expected=[*names["text"], *names["label"]], encoding=encoding)
    columns = []
    for field, choices in names.items():
        if (column := table.column(*choices)) is None:
            found = ", ".join(repr(name[:30]) for name in table.header[:20])
            raise UserError(
                f"{path} has no {choices[0]!r} column; its headers are {found}. "
                f"Name the column with --{field}-column"
            )
        columns.append(column)
    rows = [(row[columns[0]], _fold(row[columns[1]])) for row in islice(table.rows, MOST_ROWS + 1)]
    if len(rows) > MOST_ROWS:
        raise UserError(f"{path} has more than {MOST_ROWS:,} rows; train on a sample of them")
    usable = [(text, label) for text, label in rows if text and label not in _UNLABELLED]
    if not usable:
        raise UserError(f"{path} has no row with both a text and a label")
    chosen = _positives(path, Counter(label for _, label in usable), set(map(_fold, positive)))
    texts = [html.unescape(text) for text, _ in usable]
    labels = np.array([label in chosen for _, label in usable])
    return Labelled(texts, labels, sorted(chosen), len(rows) - len(usable))


def _fold(label: str) -> str:
    return " ".join(label.casefold().split())


def _positives(path: Path, counts: Counter[str], named: set[str]) -> set[str]:
    classes = set(counts)
    listed = ", ".join(f"{label[:30]!r} ({rows:,} rows)" for label, rows in counts.most_common(8))
    if missing := named - classes:
        raise UserError(f"{path} has no label {min(missing)!r}; its labels are {listed}")
    yes = set(filter(_YES.fullmatch, classes))
    no = {label for label in classes if _NO.fullmatch(label) or _NEGATION.fullmatch(label)}
    if named:
        chosen = named
    elif yes | no == classes or len(classes) == 1:
        chosen = yes
    elif len(classes) == 2 and len(no) == 1 and not any(map(str.isdigit, classes)):
        chosen = classes - no
    else:
        raise UserError(f"{path} has the labels {listed}: say which to match with --positive LABEL")
    if not chosen or chosen == classes:
        raise UserError(f"{path} has only one class, {listed}: add texts of the other, both wanted and not")
    return chosen
