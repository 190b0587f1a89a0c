"""X's v2 posts: stream lines, pages, twarc2's flattened posts and compliance events.

X's guides say "tweet" where its schemas say "post", so both spellings are read.
"""

from typing import Any

from msgspec import Struct, field, json

from socioscope.connectors.rejects import NO_TEXT, NO_TIME, add_post, reject
from socioscope.connectors.times import parse_time, snowflake_time
from socioscope.connectors.values import Skipped, box, language, point, unescape
from socioscope.models.records import Batch, Post

NAME = "X v2"


class _User(Struct, gc=False):
    id: str = ""
    location: str | None = None


class _Shape(Struct, gc=False):
    coordinates: list[float] | None = None
    bbox: list[float] | None = None


class _Geo(Struct, gc=False):
    """A post's `geo`, an entry of `includes.places`, or the two merged by flattening."""

    id: str = ""
    place_id: str = ""
    coordinates: _Shape | None = None
    full_name: str = ""
    country_code: str = ""
    geo: _Shape | None = None


class _Reference(Struct, gc=False):
    type: str = ""


class _Note(Struct, gc=False):
    text: str = ""


class _Target(Struct, gc=False):
    id: str = ""


class _Compliance(Struct, gc=False):
    tweet: _Target | None = None
    post: _Target | None = None


class _Post(Struct, gc=False):
    id: str = ""
    text: str | None = None
    created_at: str | None = None
    author_id: str | None = None
    lang: str | None = None
    geo: _Geo | None = None
    author: _User | None = None
    note_tweet: _Note | None = None
    note_post: _Note | None = None
    referenced_tweets: list[_Reference] | None = None
    referenced_posts: list[_Reference] | None = None
    edit_history_tweet_ids: list[str] | None = None
    edit_history_post_ids: list[str] | None = None
    delete: _Compliance | None = None
    drop: _Compliance | None = None
    withheld: _Compliance | None = None
    undrop: Skipped | None = None
    tweet_edit: Skipped | None = None
    scrub_geo: Skipped | None = None
    user_delete: Skipped | None = None
    user_protect: Skipped | None = None
    user_suspend: Skipped | None = None


class _Includes(Struct, gc=False):
    users: list[_User] = []
    places: list[_Geo] = []


class _Meta(Struct, gc=False):
    result_count: int | None = None


class _Message(_Post, gc=False):
    data: _Post | list[_Post] | None = None
    includes: _Includes | None = None
    meta: _Meta | None = None
    errors: list[Skipped] | None = None
    twarc: Skipped | None = field(default=None, name="__twarc")
    matching_rules: list[Skipped] | None = None
    action: str = ""
    reason: str = ""
    title: str = ""
    type: str = ""


_decode = json.Decoder(_Message).decode


def read(message: bytes, batch: Batch) -> bool:
    line = _decode(message)
    if line.data:
        return _read_data(line, line.data if isinstance(line.data, list) else [line.data], batch)
    if line.text is not None:
        edits = line.edit_history_tweet_ids or line.edit_history_post_ids
        if is_flat := bool(line.twarc or edits or (line.author and line.author_id)):
            _read_post(line, line.author, line.geo, batch)
        return is_flat
    if line.action == "delete" and line.id:
        batch.deleted.append(line.id)
    elif not (line.action and line.reason) and not _is_empty_or_error(line):
        return False
    batch.notices += 1
    return True


def flattened(page: dict[str, Any], posts: list[Any]) -> list[Any]:
    """Each post with its own author and place, so that a fault in one costs the others nothing."""
    if not isinstance(includes := page.get("includes"), dict):
        return posts
    users, places = (
        {str(item.get("id")): item for item in items if type(item) is dict} if type(items) is list else {}
        for items in (includes.get("users"), includes.get("places"))
    )
    for post in posts:
        if type(post) is dict:
            post.setdefault("author", users.get(str(post.get("author_id")), {}))
            if type(geo := post.get("geo")) is dict:
                geo |= places.get(str(geo.get("place_id")), {})
    return posts


def _is_empty_or_error(line: _Message) -> bool:
    if line.meta and line.meta.result_count == 0:
        return True
    return bool(line.errors or (line.title and "/2/problems/" in line.type)) and not line.created_at


def _read_data(line: _Message, posts: list[_Post], batch: Batch) -> bool:
    first = posts[0]
    if not first.id and len(posts) == 1:
        return _read_compliance(first, batch)
    # A house format may wrap its records in `data` too, so something must be particular to X.
    marked = line.includes or line.matching_rules or line.twarc or first.author_id or len(first.id) >= 17
    if not (marked and any(post.text is not None for post in posts)):
        return False
    includes = line.includes or _Includes()
    users = {user.id: user for user in includes.users}
    places = {place.id: place for place in includes.places}
    for post in posts:
        place = post.geo and places.get(post.geo.place_id, post.geo)
        _read_post(post, post.author or users.get(post.author_id or ""), place, batch)
    return True


def _read_compliance(event: _Post, batch: Batch) -> bool:
    removal = event.delete or event.drop or event.withheld
    about_user = event.user_delete or event.user_protect or event.user_suspend
    if removal and (target := removal.tweet or removal.post):
        batch.deleted += filter(None, [target.id])
    elif not (about_user or event.undrop or event.tweet_edit or event.scrub_geo):
        return False
    batch.notices += 1
    return True


def _read_post(data: _Post, user: _User | None, place: _Geo | None, batch: Batch) -> None:
    references = data.referenced_tweets or data.referenced_posts or ()
    note = data.note_tweet or data.note_post
    text = (note and note.text) or data.text
    if text is None:
        batch.rejects.append(reject(NO_TEXT, {"id": data.id, "text": None}))
        return
    if text.startswith("RT @") or any(
        reference.type in ("retweeted", "reposted") for reference in references
    ):
        batch.reposts += 1
        return
    try:
        time = parse_time(data.created_at) if data.created_at else snowflake_time(data.id)
    except ValueError:
        batch.rejects.append(reject(NO_TIME, {"id": data.id, "created_at": data.created_at}))
        return
    edits = data.edit_history_tweet_ids or data.edit_history_post_ids
    post = Post(
        edits[0] if edits else data.id, time, data.author_id or "", unescape(text), language(data.lang)
    )
    if user:
        post.author, post.profile = post.author or user.id, user.location or ""
    if data.geo and data.geo.coordinates:
        post.point = point(data.geo.coordinates.coordinates)
    if place:
        post.place, post.place_country = place.full_name, place.country_code
        if place.geo and (edges := place.geo.bbox):
            post.place_box = box(edges[::2], edges[1::2])
    add_post(batch, post)
