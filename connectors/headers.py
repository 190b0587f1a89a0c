"""Which header of a table, or key of a JSON record, holds which part of a post or a count."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from socioscope.connectors.source import Field

# Each field's usual names, best first. Case, spaces and punctuation are ignored.
_SHARED_TIMES = (
    "created_at tweet_created_at post_created_at created_utc created_time created timestamp timestamp_ms "
    "datetime datetime_utc date_utc time_utc timestamp_utc utc_time posted_at posted_time published_at "
    "published posted sent_at event_time tweet_time tweet_date post_time post_date created_date "
    "date_created date_posted tweet_created tweet_at date time ts epoch day when"
)
_POST_NAMES = {
    "first_id": "edit_history_tweet_ids edit_history_post_ids first_id",
    "id": "id_str tweet_id status_id post_id twitter_id message_id id uri",
    "time": _SHARED_TIMES,
    "clock": "time time_utc clock time_of_day hour",
    "author": "user_id_str author_id user_id from_user_id account_id author_did did uid",
    "handle": "user_screen_name screen_name author_username user_username username author_handle "
    "user_handle handle from_user account_acct author user account author_name",
    "long_text": "extended_tweet_full_text note_tweet_text note_post_text full_text long_text",
    "text": "text tweet_text post_text tweet raw_content content body message post status_text "
    "original_tweet tweet_content selftext comment msg",
    "location": "user_location author_location profile_location account_location location loc",
    "lat": "lat latitude geo_lat location_lat location_latitude coordinates_lat coordinates_latitude",
    "lon": "lon lng long longitude geo_lon geo_lng location_lon location_lng location_longitude "
    "coordinates_lon coordinates_lng coordinates_longitude",
    "lon_lat": "coordinates_coordinates geo_coordinates_coordinates coords_coords coordinates lon_lat",
    "lat_lon": "lat_lon lat_lng lat_long geo_coords geo_coordinates",
    "place": "place_full_name geo_full_name place_name place",
    "city": "city",
    "county": "county county_name",
    "state": "state state_name state_code province region",
    "zip": "zip zip_code",
    "country": "place_country_code geo_country_code country_code place_country country",
    "box": "place_bounding_box_coordinates geo_geo_bbox bbox_coords place_bbox bbox box",
    "lang": "lang language tweet_language tweet_lang langs",
    "repost": "is_retweet is_repost referenced_tweets_retweeted_id retweeted_status_id_str "
    "retweeted_status_id retweeted_status retweet_status_id retweet_id retweeted_id reblog_id repost",
    "post_type": "tweet_type post_type referenced_tweet_type referenced_tweets referenced_posts type",
}
_COUNT_NAMES = {
    "time": f"window window_start start week_start week_beginning {_SHARED_TIMES} report_date week_ending "
    "week_ending_date week_end period hour mmwr_week epi_week iso_week week",
    "clock": _POST_NAMES["clock"],
    "year": "mmwr_year epi_year iso_year year season",
    "month": "month",
    "count": "count counts value tweet_count post_count n new_cases case_count cases",
    "total": "total denominator",
    "signal": "signal series disease pathogen syndrome",
    "region": "region state fips area location jurisdiction province county country",
    "kind": "kind",
    "exposure": "exposure",
}
POST_FIELDS, COUNT_FIELDS = tuple(_POST_NAMES), tuple(_COUNT_NAMES)
LOCATION_FIELDS = frozenset({"location", "lat", "lon_lat", "lat_lon", "place", "city", "state", "zip", "box"})
# What would otherwise be read in preference to a column that the user names.
_RIVALS = {"id": ["first_id"], "text": ["long_text"], "lat": ["lon_lat", "lat_lon"]}
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d|\w{3} \w{3} \d\d \d\d:")


@lru_cache(maxsize=4096)
def header_key(header: str) -> str:
    """What is left of a header to compare: `User Location`, `user.location` and `userLocation` agree."""
    return re.sub(r"[\W_]+", "", header.casefold())


def _keys(names: Mapping[str, str]) -> dict[str, list[str]]:
    return {field: [header_key(name) for name in text.split()] for field, text in names.items()}


_POST_KEYS, _COUNT_KEYS = _keys(_POST_NAMES), _keys(_COUNT_NAMES)
KNOWN_HEADERS = frozenset(key for keys in (*_POST_KEYS.values(), *_COUNT_KEYS.values()) for key in keys)


def find_fields(header: Sequence[str], named: Mapping[Field, str]) -> dict[str, int]:
    """Each field's column. A table of counts has `count`; one of posts never does."""
    keys = [header_key(name) for name in header]
    chosen: dict[str, int] = {
        field: header.index(name) if name in header else keys.index(header_key(name))
        for field, name in named.items()
        if header_key(name) in keys
    }
    free = {key: index for index, key in reversed(list(enumerate(keys))) if index not in chosen.values()}
    fields = _match(_POST_KEYS, free, chosen)
    if "coordscoords" in free and "lat" not in chosen:
        # rtweet fills these with the centre of the place, which is nobody's position.
        fields = {field: index for field, index in fields.items() if field not in ("lat", "lon")}
    if "text" not in fields and "long_text" not in fields:
        counts = _match(_COUNT_KEYS, free, chosen)
        fields = counts if "count" in counts else fields
    if "clock" in fields and ("time" not in fields or not keys[fields["time"]].startswith(("date", "day"))):
        del fields["clock"]
    if "month" in fields and not ("year" in fields and "time" in fields and keys[fields["time"]] == "day"):
        del fields["month"]
    return fields


def is_usable(fields: Mapping[str, int]) -> bool:
    return "time" in fields and not fields.keys().isdisjoint(("text", "long_text", "count"))


def explain_missing(header: Sequence[str], named: Mapping[Field, str]) -> str:
    """What keeps a table from being read, and the option that mends it. Empty if nothing does."""
    fields = find_fields(header, named)
    keys = {header_key(name) for name in header}
    if not is_usable(fields) and keys.isdisjoint(KNOWN_HEADERS) and any(map(_DATE.match, header)):
        return "has dates in its first row: it needs a header row, such as time,text,location or date,count"
    # The first row may be a post and no header at all.
    shown = [name if len(name) <= 40 and not re.search(r"@|\d{5}", name) else "…" for name in header if name]
    found = f"Its headers are: {', '.join(shown[:100])}"
    if absent := [f"{field}={name}" for field, name in named.items() if header_key(name) not in keys]:
        return f"has no column for --column {absent[0]}. {found}"
    if is_usable(fields):
        return ""
    lacking = ["time"] * ("time" not in fields) + ["text"] * (not is_usable({**fields, "time": 0}))
    options = " ".join(f"--column {field}=HEADER" for field in lacking)
    return (
        f"has no {' or '.join(lacking)} column that is recognised. {found}. Posts need a time and a text: "
        f"name the column with {options}. Ready-made counts need a time and a count: name it with "
        "--column count=HEADER"
    )


def _match(
    names: Mapping[str, list[str]], free: Mapping[str, int], chosen: Mapping[str, int]
) -> dict[str, int]:
    fields = {field: index for field, index in chosen.items() if field in names}
    skipped = {*fields, *(rival for field in fields for rival in _RIVALS.get(field, ()))}
    for field, keys in names.items():
        columns = [free[key] for key in keys if key in free and free[key] not in fields.values()]
        if columns and field not in skipped:
            fields[field] = columns[0]
    return fields
