"""Twitter's v1.1 tweets and stream messages."""

import re

from msgspec import Raw, Struct, json

from socioscope.connectors.rejects import add_post
from socioscope.connectors.times import parse_time, snowflake_ms
from socioscope.connectors.values import Skipped, box, language, point, unescape
from socioscope.models.records import Batch, Post

NAME = "Twitter v1.1"
NOTICES = frozenset(
    {"limit", "scrub_geo", "user_withheld", "disconnect", "warning", "friends", "info", "error"}
)


class _User(Struct, gc=False):
    id_str: str = ""
    id: int | str | None = None
    screen_name: str = ""
    location: str | None = None


class _Point(Struct, gc=False):
    coordinates: list[float] | None = None


class _Outline(Struct, gc=False):
    coordinates: list[list[tuple[float, float]]] | None = None


class _Place(Struct, gc=False):
    full_name: str | None = None
    country_code: str | None = None
    bounding_box: _Outline | None = None


class _Extended(Struct, gc=False):
    full_text: str = ""


class _Edits(Struct, gc=False):
    initial_tweet_id: str = ""


class _Removed(Struct, gc=False):
    id_str: str = ""
    id: int | str = ""


class _Delete(Struct, gc=False):
    status: _Removed | None = None


class _Message(Struct, gc=False):
    created_at: str = ""
    id_str: str = ""
    text: str | None = None
    user: _User | None = None
    geo: _Point | None = None
    coordinates: _Point | None = None
    place: _Place | None = None
    retweeted_status: Skipped | None = None
    extended_tweet: _Extended | None = None
    lang: str | None = None
    full_text: str | None = None
    edit_history: _Edits | None = None
    delete: _Delete | None = None
    status_withheld: _Removed | None = None


_TAIL_BYTES = len(b'"1704067200000"}\r\n')
_decode = json.Decoder(_Message).decode
_decode_keys = json.Decoder(dict[str, Raw]).decode
_opens_a_repost = re.compile(
    rb'\{"created_at": ?+"(?s:.{30})", ?+"id": ?+([0-9]{1,19}+), ?+"id_str": ?+"[0-9]++", ?+"text": ?+"RT @'
).match


def read(message: bytes, batch: Batch) -> bool:
    # Reposts are most of a stream's bytes. One that ends with its own id's time is whole: skip it.
    head = _opens_a_repost(message)
    if head and message.find(b'"%d"}' % snowflake_ms(int(head[1])), -_TAIL_BYTES) > 0:
        batch.reposts += 1
        return True
    tweet = _decode(message)
    user = tweet.user
    text = tweet.extended_tweet.full_text if tweet.extended_tweet else tweet.full_text or tweet.text
    if user is None or text is None or not tweet.id_str:
        return _read_notice(tweet, message, batch)
    if tweet.retweeted_status is not None or text.startswith("RT @"):
        batch.reposts += 1
        return True
    post = Post(
        (tweet.edit_history and tweet.edit_history.initial_tweet_id) or tweet.id_str,
        parse_time(tweet.created_at),
        user.id_str or str(user.id or user.screen_name.lower()),
        unescape(text),
        language(tweet.lang),
        user.location or "",
    )
    if tweet.coordinates:
        post.point = point(tweet.coordinates.coordinates)
    elif tweet.geo and tweet.geo.coordinates:
        post.point = point(tweet.geo.coordinates[::-1])
    if place := tweet.place:
        post.place, post.place_country = place.full_name or "", place.country_code or ""
        if place.bounding_box and (rings := place.bounding_box.coordinates) and rings[0]:
            post.place_box = box(*zip(*rings[0], strict=True))
    add_post(batch, post)
    return True


def _read_notice(notice: _Message, message: bytes, batch: Batch) -> bool:
    if removed := (notice.delete and notice.delete.status) or notice.status_withheld:
        batch.deleted += filter(None, [removed.id_str or str(removed.id)])
    elif not notice.delete:
        keys = _decode_keys(message).keys() - {"timestamp_ms"}
        if not (keys and keys <= NOTICES):
            return False
    batch.notices += 1
    return True
