"""Mastodon's statuses, and the stream events that carry them."""

import re

from msgspec import Struct, json

from socioscope.connectors.rejects import add_post
from socioscope.connectors.times import parse_time
from socioscope.connectors.values import Skipped, language, unescape
from socioscope.models.records import Batch, Post

NAME = "Mastodon"
_OTHER_EVENTS = ("notification", "filters_changed", "conversation", "announcement", "encrypted_message")
_BREAK = re.compile(r"<br\s*/?>|</(?:p|li|blockquote|pre|h\d)>")
_TAG = re.compile(r"<[^<>]*>")


class _Account(Struct, gc=False):
    id: str | int = ""
    acct: str = ""
    url: str | None = None


class _Status(Struct, gc=False):
    id: str | int = ""
    created_at: str = ""
    content: str | None = None
    spoiler_text: str | None = None
    language: str | None = None
    visibility: str = "public"
    reblog: Skipped | None = None
    account: _Account | None = None


class _Message(_Status, gc=False):
    event: str = ""
    payload: str | int | _Status | None = None


_decode = json.Decoder(_Message).decode


def read(message: bytes, batch: Batch) -> bool:
    line = _decode(message)
    payload = line.payload
    if line.event in ("update", "status.update"):
        status = _decode(payload) if isinstance(payload, str) else payload
        return isinstance(status, _Status) and _read_status(status, batch)
    if line.event == "delete" and isinstance(payload, str | int):
        batch.deleted.append(str(payload))
    elif not line.event.startswith(_OTHER_EVENTS):
        return _read_status(line, batch)
    batch.notices += 1
    return True


def _read_status(status: _Status, batch: Batch) -> bool:
    account = status.account
    if status.content is None or account is None or not (account.acct or account.url):
        return False
    if status.reblog is not None:
        batch.reposts += 1
    elif status.visibility in ("private", "direct"):
        batch.filtered += 1
    else:
        text = unescape(_TAG.sub("", _BREAK.sub("\n", status.content))).strip()
        post = Post(
            str(status.id),  # not the uri, since a delete names only this
            parse_time(status.created_at),
            account.url or account.acct,  # each server numbers the same account differently
            f"{status.spoiler_text}\n{text}" if status.spoiler_text else text,
            language(status.language),
            has_location_fields=False,
        )
        add_post(batch, post)
    return True
