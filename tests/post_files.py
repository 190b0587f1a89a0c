"""Invented posts, and the ways that services and programs write them."""

import csv
import html
import io
import json
import random
from datetime import UTC, datetime
from threading import Event

from socioscope.connectors.archive import find_pieces
from socioscope.connectors.source import ReadOptions
from socioscope.models.records import Batch, Post

START = 1583107200  # 2020-03-02
TEXTS = [
    "I’m down with the flu, again",
    'she said "rest"; I didn\'t',
    "fever & chills\n\nday two\t<3",
    "café closed, so déjà vu",
    "nothing much",
]
AUSTIN = (-97.9, 30.1, -97.6, 30.5)


def invented_posts(count=60, step=27_000):
    draw = random.Random(1)
    posts = []
    for number in range(count):
        author = draw.randrange(12)
        post = Post(
            str(1234567890123456789 + number * 4099),
            float(START + number * step + 60 * draw.randrange(60)),
            str(987654321098765432 + author),
            draw.choice(TEXTS),
            "en",
            ["Austin, TX", "San José", ""][author % 3],
        )
        if number % 4 == 1:
            post.point = (-97.74, 30.27)
        if number % 5 == 2:
            post.place, post.place_country, post.place_box = "Austin, TX", "US", AUSTIN
        posts.append(post)
    return posts


def written(post, form="%Y-%m-%dT%H:%M:%S.000Z"):
    return datetime.fromtimestamp(post.time, UTC).strftime(form)


def twitter_v1(post):
    west, south, east, north = AUSTIN
    ring = [[west, south], [west, north], [east, north], [east, south]]
    text = html.escape(post.text, quote=False)
    return {
        "created_at": written(post, "%a %b %d %H:%M:%S +0000 %Y"),
        "id": int(post.id),
        "id_str": post.id,
        "text": text[:5] + "…",
        "extended_tweet": {"full_text": text},
        "user": {"id_str": post.author, "screen_name": "someone", "location": post.profile or None},
        "coordinates": post.point and {"type": "Point", "coordinates": post.point},
        "place": post.place_box
        and {"full_name": post.place, "country_code": "US", "bounding_box": {"coordinates": [ring]}},
        "lang": post.lang,
    }


def _x_parts(post):
    data = {"id": post.id, "author_id": post.author, "created_at": written(post), "lang": post.lang}
    data |= {"text": html.escape(post.text, quote=False), "geo": {}}
    if post.point:
        data["geo"]["coordinates"] = {"type": "Point", "coordinates": post.point}
    if post.place:
        data["geo"]["place_id"] = "p1"
    place = {"id": "p1", "full_name": "Austin, TX", "country_code": "US", "geo": {"bbox": AUSTIN}}
    return data, {"id": post.author, "username": "someone", "location": post.profile}, place


def x_page(posts):
    data, users, places = zip(*map(_x_parts, posts), strict=True)
    return {"data": data, "includes": {"users": users, "places": places[:1], "tweets": data[:1]}}


def x_stream(post):
    return x_page([post]) | {"data": _x_parts(post)[0]}


def x_flattened(post):
    data, user, place = _x_parts(post)
    return data | {"author": user, "geo": data["geo"] | (place if post.place else {})}


def jetstream_v1(post, collection="app.bsky.feed.post", operation="create"):
    record = {"text": post.text, "langs": ["en-US"], "createdAt": "2001-01-01T00:00:00Z"}
    commit = {"operation": operation, "collection": collection, "rkey": post.id, "record": record}
    return {"did": post.author, "time_us": int(post.time * 1e6), "kind": "commit", "commit": commit}


def jetstream_v2(post, **commit):
    body = {
        "$type": "network.bsky.jetstream.subscribeEvents#commit",
        "did": post.author,
        "time": written(post),
    }
    return {"$type": "message", "payload": body | jetstream_v1(post, **commit)["commit"]}


def mastodon(post):
    content = "<p>" + html.escape(post.text).replace("\n", "<br />") + "</p>"
    account = {"id": "7", "acct": "someone", "url": post.author}
    return {
        "id": post.id,
        "created_at": written(post),
        "content": content,
        "language": "en",
        "account": account,
    }


def mastodon_event(post):
    return {"stream": ["public"], "event": "update", "payload": json.dumps(mastodon(post))}


def plain_row(post):
    lon, lat = post.point or ("", "")
    return {
        **{"id": post.id, "time": written(post), "author": post.author, "text": post.text, "lang": post.lang},
        **{"location": post.profile, "lat": lat, "lon": lon, "place": post.place},
        **{"country": post.place_country, "bbox": " ".join(map(str, post.place_box or ()))},
    }


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def csv_text(rows, **dialect):
    rows, text = list(rows), io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def joined(batches):
    whole = Batch()
    for batch in batches:
        for field in ("posts", "counts", "reposts", "notices", "filtered", "rejects", "deleted"):
            setattr(whole, field, getattr(whole, field) + getattr(batch, field))
        whole.format = batch.format or whole.format
        whole.dates_only |= batch.dates_only
    return whole


def records_in(batch):
    listed = len(batch.posts) + len(batch.counts) + len(batch.rejects)
    return listed + batch.reposts + batch.notices + batch.filtered


def read(path, content=None, **options):
    """Everything in a file or folder, as one batch. Given content, it writes the file first."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    pieces = find_pieces([path], ReadOptions(**options))
    return joined(batch for piece in pieces for batch in piece.read(None, Event()))
