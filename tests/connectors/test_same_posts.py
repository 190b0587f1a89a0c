"""The same posts, written in every format and variant, are read back the same."""

import bz2
import csv
import gzip
import json
import lzma
from datetime import UTC, datetime
from threading import Event

import openpyxl
import pyarrow as pa
import pytest
import zstandard
from pyarrow import parquet

from socioscope.connectors.archive import find_pieces
from socioscope.connectors.decoder import Decoder
from socioscope.connectors.source import ReadOptions
from tests import post_files as files
from tests.post_files import csv_text, json_lines, plain_row, read, records_in, written

POSTS = files.invented_posts()
ROWS = [plain_row(post) for post in POSTS]
CLEAN = csv_text(ROWS)
TWEETS = [files.twitter_v1(post) for post in POSTS]


def with_times(form):
    return csv_text(plain_row(post) | {"time": form(post)} for post in POSTS)


def with_cells(change, **dialect):
    return csv_text(({key: change(cell) for key, cell in row.items()} for row in ROWS), **dialect)


def rtweet_row(post):
    west, south, east, north = post.place_box or ["NA"] * 4
    return {
        **{"user_id": f"x{post.author}", "status_id": f"x{post.id}", "text": post.text, "lang": "en"},
        **{"created_at": written(post, "%Y-%m-%d %H:%M:%S"), "is_retweet": "FALSE", "location": post.profile},
        **{"place_name": post.place[:6], "place_full_name": post.place, "country_code": post.place_country},
        "coords_coords": "{} {}".format(*post.point or ["NA"] * 2),
        "bbox_coords": f"{west} {east} {east} {west} {south} {south} {north} {north}",
        **{"lat": 30.3 if post.place else "", "lng": -97.75 if post.place else ""},
    }


def twarc2_row(post):
    return {
        **{"id": post.id, "referenced_tweets.retweeted.id": "", "author_id": post.author, "lang": "en"},
        **{"created_at": written(post), "text": post.text.replace("\n", "\\n")},
        **{"author.created_at": "2009-01-01T00:00:00Z", "author.location": post.profile},
        **{"geo.coordinates.coordinates": post.point and list(post.point), "geo.full_name": post.place},
        **{"geo.country_code": post.place_country, "geo.geo.bbox": post.place_box and list(post.place_box)},
    }


def without(row, *keys):
    return {key: cell for key, cell in row.items() if key not in keys}


VARIANTS = {
    "v1.1": json_lines(TWEETS),
    "v1.1 with keep-alives": json_lines(TWEETS).replace(b"\n", b"\r\n\r\n"),
    "v1.1 with CR": json_lines(TWEETS).replace(b"\n", b"\r"),
    "v1.1 with a BOM and no last line end": b"\xef\xbb\xbf" + json_lines(TWEETS).rstrip(),
    "v1.1 in UTF-16": json_lines(TWEETS).decode().encode("utf-16"),
    "v1.1 without id_str": json_lines(without(tweet, "id_str") for tweet in TWEETS),
    "array": json.dumps(TWEETS),
    "indented array": json.dumps(TWEETS, indent=2, ensure_ascii=False),
    "indented objects": "\n".join(json.dumps(tweet, indent=1) for tweet in TWEETS),
    "objects end to end": "".join(map(json.dumps, TWEETS)),
    "search response": json.dumps({"statuses": TWEETS, "search_metadata": {}}),
    "a wrapper with a record a line": '{"tweets": [\n' + ",\n".join(map(json.dumps, TWEETS)) + "\n]}",
    "house with a list of its own": json_lines(row | {"items": [{"kind": "photo"}]} for row in ROWS),
    "v2 stream": json_lines(map(files.x_stream, POSTS)),
    "v2 pages": json_lines([files.x_page(POSTS[:25]), files.x_page(POSTS[25:])]),
    "v2 indented page": json.dumps(files.x_page(POSTS), indent=2),
    "v2 flattened": json_lines(map(files.x_flattened, POSTS)),
    "mixed": json_lines(
        [files.twitter_v1, files.x_stream, plain_row, files.x_flattened][n % 4](post)
        for n, post in enumerate(POSTS)
    ),
    "house": json_lines(ROWS),
    "house without empty keys": json_lines({k: v for k, v in row.items() if v} for row in ROWS),
    "house in an envelope": json_lines({"topic": "posts", "payload": row} for row in ROWS),
    "csv": CLEAN,
    "rtweet": csv_text(map(rtweet_row, POSTS)),
    "twarc2": csv_text(map(twarc2_row, POSTS)),
    "tsv": csv_text(ROWS, delimiter="\t"),
    "all quoted": csv_text(ROWS, quoting=csv.QUOTE_ALL),
    "decimal commas": with_cells(
        lambda c: str(c).replace(".", ",") if str(c)[:3] in ("-97", "30.") else c, delimiter=";"
    ),
    "sep line": "sep=;\n" + csv_text(ROWS, delimiter=";"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "UTF-16": csv_text(ROWS, delimiter="\t").encode("utf-16"),
    "UTF-16 without a BOM": CLEAN.encode("utf-16-le"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "upper-case headers": csv_text({f" {key.upper()} ": cell for key, cell in row.items()} for row in ROWS),
    "empty rows": "\n" + CLEAN.replace("\n1234", "\n\n,,,,,,,,,,\n1234") + "\n\n",
    "title": "Flu posts, spring; by day\nDate:,2020-04-01,,\n\n" + CLEAN,
    "joined files": csv_text(ROWS[:30]) + "\ufeff" + csv_text(ROWS[30:]),
    "NA": with_cells(lambda cell: cell or "NA"),
    "none": with_cells(lambda cell: cell or "none"),
    "epoch seconds": with_times(lambda post: int(post.time)),
    "epoch milliseconds": with_times(lambda post: int(post.time * 1000)),
    "spreadsheet serials": with_times(lambda post: post.time / 86400 + 25569),
    "day first": with_times(lambda post: written(post, "%d-%m-%Y %H:%M")),
    "dots": with_times(lambda post: written(post, "%d.%m.%Y %H:%M:%S")),
    "month first": with_times(lambda post: written(post, "%m/%d/%y %I:%M %p")),
    "in words": with_times(lambda post: written(post, "%B %d, %Y at %I:%M%p")),
    "date and time apart": csv_text(
        plain_row(post) | {"date": written(post, "%d/%m/%Y"), "time": written(post, "%H:%M")}
        for post in POSTS
    ),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip in members": gzip.compress(CLEAN.encode()[:999]) + gzip.compress(CLEAN.encode()[999:]) + b"\0" * 9,
    "zstd": zstandard.compress(json_lines(TWEETS[:9])) + zstandard.compress(json_lines(TWEETS[9:])),
    "bzip2": bz2.compress(json_lines(TWEETS)),
    "xz": lzma.compress(json.dumps(TWEETS).encode()),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_same_posts(tmp_path, variant):
    batch = read(tmp_path / "no-suffix", VARIANTS[variant])
    assert batch.posts == POSTS
    assert records_in(batch) == len(POSTS)
    assert not batch.dates_only


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_relayed_variant_gives_the_same_posts(tmp_path, variant):
    read(path := tmp_path / "posts", VARIANTS[variant])
    (piece,) = find_pieces([path], ReadOptions())
    messages = [message for block, _ in piece.messages(None, Event()) for message in block]
    assert Decoder(ReadOptions()).decode(messages).posts == POSTS


@pytest.mark.parametrize(
    "write", [files.jetstream_v1, files.jetstream_v2, files.mastodon, files.mastodon_event]
)
def test_a_format_without_locations_gives_the_rest(tmp_path, write):
    posts = read(tmp_path / "posts", json_lines(map(write, POSTS))).posts
    assert [(p.id[-19:], p.time, p.author, p.text, p.lang, p.has_location_fields) for p in posts] == [
        (p.id, p.time, p.author, p.text, p.lang, False) for p in POSTS
    ]


def test_communalytic(tmp_path):
    rows = (
        {
            "tweet_id": p.id,
            "date": written(p),
            "text": p.text,
            "username": "x",
            "userid": p.author,
            "language": "en",
        }
        for p in POSTS
    )
    posts = read(tmp_path / "posts.csv", csv_text(rows)).posts
    assert [(p.id, p.time, p.author, p.text) for p in posts] == [
        (p.id, p.time, p.author, p.text) for p in POSTS
    ]


def typed_rows(zone):
    for post, row in zip(POSTS, ROWS, strict=True):
        time = datetime.fromtimestamp(post.time, UTC).replace(tzinfo=zone)
        yield {key: cell or None for key, cell in row.items()} | {"time": time}


@pytest.mark.parametrize("nested", [False, True])
def test_parquet(tmp_path, nested):
    rows = TWEETS if nested else [row | {"id": int(row["id"])} for row in typed_rows(UTC)]
    parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "posts", row_group_size=25)
    assert read(tmp_path / "posts").posts == POSTS
    assert read(tmp_path / "packed", gzip.compress((tmp_path / "posts").read_bytes())).posts == POSTS


def test_a_workbook_with_a_cover_a_title_and_two_sheets_of_posts(tmp_path):
    book, rows = openpyxl.Workbook(), list(typed_rows(None))
    book.active.append(["About this export"])
    for part in (rows[:40], rows[40:]):
        sheet = book.create_sheet()
        for row in [["Flu posts"], [], list(part[0]), *(list(row.values()) for row in part)]:
            sheet.append(row)
    book.save(tmp_path / "posts.xlsx")
    assert read(tmp_path / "posts.xlsx").posts == POSTS


@pytest.mark.parametrize(
    "mangled", ["1.23457E+18", "1,23457E+18", "1.2345678901234568e+18", "1234570000000000000"]
)
def test_mangled_ids_merge_nothing(tmp_path, mangled):
    rows = [row | {"id": mangled, "author": mangled} for row in ROWS]
    assert {(post.id, post.author) for post in read(tmp_path / "a", csv_text(rows)).posts} == {("", "")}
    with_handles = (row | {"screen_name": f"@User{n % 2}"} for n, row in enumerate(rows))
    renamed = ({key.replace("author", "user_id"): cell for key, cell in row.items()} for row in with_handles)
    assert {post.author for post in read(tmp_path / "b", csv_text(renamed)).posts} == {"user0", "user1"}
