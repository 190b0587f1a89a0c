"""The limits on a record, the reasons to reject one, and the masked sample that is kept of it."""

import re
from itertools import islice
from typing import Any

from socioscope.models.records import Batch, Post, Reject

MAX_RECORD_BYTES = 16 << 20  # a twarc2 page of 500 posts with their expansions is about 3 MB
MAX_TEXT_CHARS = 100_000  # X allows 25,000
MAX_FIELD_CHARS = 1_000  # of a location or a place; the rest is dropped

NOT_JSON = "not JSON"
TOO_LARGE = "too large"
TOO_DEEP = "nested too deeply"
NO_TEXT = "no text field"
NO_TIME = "no readable time"
AMBIGUOUS_DATE = "day and month unclear"
NO_COUNT = "no readable count"
BROKEN_ROW = "cells do not fit the header"
CUT_SHORT = "file cut short or corrupt"

# A key can be a handle, so only keys made of words that schemas use are shown.
_SCHEMA_WORDS = re.compile(
    r"(?:account|at|author|body|by|code|commit|content|coordinates|count|country|created|data|date|event|"
    r"full|geo|handle|id|includes|item|key|kind|lang|language|lat|location|lon|message|meta|ms|msg|name|"
    r"payload|place|post|posted|record|region|screen|sent|signal|source|status|str|text|time|timestamp|"
    r"title|total|ts|tweet|type|user|value|version|when|where|who|window|[_.$ ]){1,6}",
    re.IGNORECASE,
)


def reject(reason: str, record: Any) -> Reject:
    return Reject(reason, _shape(record, depth=3)[:200])


def add_post(batch: Batch, post: Post) -> None:
    if len(post.text) > MAX_TEXT_CHARS:
        batch.rejects.append(Reject(TOO_LARGE, f"a text of {len(post.text):,} characters"))
        return
    if len(post.profile) > MAX_FIELD_CHARS or len(post.place) > MAX_FIELD_CHARS:
        post.profile, post.place = post.profile[:MAX_FIELD_CHARS], post.place[:MAX_FIELD_CHARS]
    batch.posts.append(post)


def _shape(value: Any, depth: int) -> str:
    if isinstance(value, dict):
        fields = islice(value.items(), 12 if depth else 0)
        return "{" + ", ".join(f"{_key(key)}: {_shape(item, depth - 1)}" for key, item in fields) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(_shape(item, depth - 1) for item in value[: 8 if depth else 0]) + "]"
    if isinstance(value, bytes):
        return _mask(value[:200].decode(errors="replace").strip())
    if isinstance(value, str):
        return f'"{_mask(value[:30])}"'
    return "null" if value is None else _mask(str(value)[:30])


def _key(key: str) -> str:
    return key if len(key) <= 30 and _SCHEMA_WORDS.fullmatch(key) else _mask(key[:30])


def _mask(text: str) -> str:
    """Each digit becomes 9, and each run of anything else but JSON's and dates' punctuation an a."""
    return re.sub(r"""[^9 {}\[\]":,./+-]+""", "a", re.sub(r"\d", "9", text))
