"""Simulated posts as a Twitter v1.1 stream would send them, with reposts and delete notices between."""

import html
import random
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from socioscope.connectors.scenario import Scenario
from socioscope.connectors.simulator import Draft, post_id
from socioscope.models.records import Post

_CLASSIC_LENGTH = 140
_ENTITIES: dict[str, list[str]] = {"hashtags": [], "urls": [], "user_mentions": [], "symbols": []}
_IMAGES = "://images.example/profile_images/1000000000000000000/simulated"
# The fields that nobody reads still have to be parsed, so they are here at their real size.
_USER: dict[str, object] = {
    "url": None,
    "description": "A simulated account. Coffee first, then opinions, most of them about food and sport.",
    "translator_type": "none",
    **dict.fromkeys(("protected", "verified", "contributors_enabled", "is_translator"), False),
    **dict.fromkeys(("followers_count", "friends_count", "listed_count", "favourites_count"), 312),
    "statuses_count": 10457,
    "created_at": "Tue Mar 06 18:21:40 +0000 2012",
    **dict.fromkeys(("utc_offset", "time_zone", "lang", "following", "follow_request_sent"), None),
    "geo_enabled": True,
    "profile_background_image_url": f"http{_IMAGES}_background.png",
    "profile_background_image_url_https": f"https{_IMAGES}_background.png",
    "profile_image_url": f"http{_IMAGES}_normal.jpg",
    "profile_image_url_https": f"https{_IMAGES}_normal.jpg",
    "profile_banner_url": f"https{_IMAGES}_banner",
    **{
        f"profile_{part}_color": "C0DEED"
        for part in ("background", "link", "sidebar_border", "sidebar_fill", "text")
    },
    **dict.fromkeys(("profile_background_tile", "default_profile", "default_profile_image"), False),
    "profile_use_background_image": True,
    "notifications": None,
    "withheld_in_countries": [],
}
_TWEET = {
    "source": '<a href="https://simulator.example/download" rel="nofollow">socioscope simulate</a>',
    **{f"in_reply_to_{part}{form}": None for part in ("status_id", "user_id") for form in ("", "_str")},
    **dict.fromkeys(("in_reply_to_screen_name", "geo", "coordinates", "place", "contributors"), None),
    **dict.fromkeys(("truncated", "is_quote_status", "favorited", "retweeted"), False),
    **dict.fromkeys(("quote_count", "reply_count", "retweet_count", "favorite_count"), 0),
    "entities": _ENTITIES,
    "filter_level": "low",
}


@lru_cache(maxsize=4096)
def _created_at(second: float) -> str:
    return time.strftime("%a %b %d %H:%M:%S +0000 %Y", time.gmtime(second))


def _tweet(post: Post) -> dict[str, Any]:
    text, author = html.escape(post.text, quote=False), post.author
    names = {"name": f"Simulated {author}", "screen_name": f"s{author}"}
    tweet = {
        "created_at": _created_at(post.time),
        "id": int(post.id),
        "id_str": post.id,
        "text": text,
        "user": {"id": int(author), "id_str": author, **names, "location": post.profile or None, **_USER},
        **_TWEET,
        "lang": post.lang,
    }
    if len(text) > _CLASSIC_LENGTH:
        whole = {"full_text": text, "display_text_range": [0, len(text)], "entities": _ENTITIES}
        tweet |= {"text": f"{text[: _CLASSIC_LENGTH - 1]}…", "truncated": True, "extended_tweet": whole}
    if post.place_box:
        west, south, east, north = post.place_box
        corners = [[west, south], [west, north], [east, north], [east, south]]
        tweet["place"] = {
            "place_type": "city",
            "name": post.place.partition(",")[0],
            "full_name": post.place,
            "country_code": post.place_country,
            "bounding_box": {"type": "Polygon", "coordinates": [corners]},
            "attributes": {},
        }
    if post.point:
        tweet["coordinates"] = {"type": "Point", "coordinates": post.point}
        tweet["geo"] = {"type": "Point", "coordinates": post.point[::-1]}
    return tweet


def _streamed(post: Post, **more: Any) -> dict[str, Any]:
    return _tweet(post) | more | {"timestamp_ms": str(int(post.time * 1000))}


def _repost(original: Post, by: Post, serial: int) -> dict[str, Any]:
    text = f"RT @s{original.author}: {original.text}"[:_CLASSIC_LENGTH]
    repost = Post(str(post_id(by.time, serial)), by.time, by.author, text, by.lang, by.profile)
    return _streamed(repost, retweeted_status=_tweet(original))


def _delete(post: Post, now: float) -> dict[str, Any]:
    status = {"id": int(post.id), "id_str": post.id, "user_id": int(post.author), "user_id_str": post.author}
    return {"delete": {"status": status, "timestamp_ms": str(int(now * 1000))}}


def tweet_lines(scenario: Scenario, hour: int, drafts: Sequence[Draft]) -> Iterator[tuple[str, bytes]]:
    """One hour's records in time order, each after the ledger outcome that it should get."""
    chance = random.Random(f"{scenario.seed} {hour}").random
    encode = msgspec.json.Encoder().encode
    serial = len(drafts)
    for index, draft in enumerate(drafts):
        post = draft.post
        yield "counted", encode(_streamed(post))
        while (kind := chance()) < scenario.reposts + scenario.deletes:
            earlier = drafts[int(chance() * (index + 1))].post
            serial += 1
            if kind < scenario.reposts:
                yield "repost", encode(_repost(earlier, post, serial))
                continue
            # As in a real stream, most notices are about posts from before it began.
            if chance() < 0.9:
                earlier = Post(str(post_id(scenario.start - 1 - index, serial)), 0, earlier.author, "")
            yield "notice", encode(_delete(earlier, post.time))
