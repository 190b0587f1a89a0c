"""Bluesky's Jetstream events, in both versions."""

from msgspec import Struct, field, json

from socioscope.connectors.rejects import NO_TEXT, add_post, reject
from socioscope.connectors.times import parse_time
from socioscope.connectors.values import language
from socioscope.models.records import Batch, Post

NAME = "Bluesky Jetstream"
_POSTS, _REPOSTS = "app.bsky.feed.post", "app.bsky.feed.repost"


class _Record(Struct, gc=False):
    """Anyone may write any record, so these take every JSON scalar or list that might be there."""

    text: object = None
    langs: object = None


class _Account(Struct, gc=False):
    status: object = None


class _Commit(Struct, gc=False):
    """Version 1's `commit`, or version 2's `payload`, which also has the account and the time."""

    type: str = field(default="", name="$type")
    did: str = ""
    time: str = ""
    operation: str = ""
    collection: str = ""
    rkey: str = ""
    record: _Record | None = None
    account: _Account | None = None


class _Event(_Commit, gc=False):
    time_us: int = 0
    kind: str = ""
    commit: _Commit | None = None
    payload: _Commit | None = None


_decode = json.Decoder(_Event).decode


def read(message: bytes, batch: Batch) -> bool:
    event = _decode(message)
    if event.time_us and event.did and event.kind:
        did, commit = event.did, event.commit
    elif "#" in (body := event.payload or event).type or event.type == "error":
        did, commit = body.did, body if body.collection else None
    else:
        return False
    if commit is None:
        batch.notices += 1
        if (account := (event.payload or event).account) and account.status == "deleted":
            batch.departed.append(did)
    elif commit.collection == _REPOSTS and commit.operation == "create":
        batch.reposts += 1
    elif commit.collection != _POSTS:
        batch.filtered += 1
    elif commit.operation != "create":
        # An edit carries the time of the edit, and would count its author again in a later window.
        batch.notices += 1
        if commit.operation == "delete":
            batch.deleted.append(f"at://{did}/{_POSTS}/{commit.rkey}")
    elif commit.record is None or not isinstance(text := commit.record.text, str):
        batch.rejects.append(reject(NO_TEXT, {"commit": {"record": {"text": None}}}))
    else:
        # The record's own createdAt is whatever the client says; this is when the server saw it.
        time = parse_time(commit.time or str(event.time_us))
        langs = commit.record.langs
        lang = language(str(langs[0])) if isinstance(langs, list) and langs else ""
        post = Post(f"at://{did}/{_POSTS}/{commit.rkey}", time, did, text, lang, has_location_fields=False)
        add_post(batch, post)
    return True
