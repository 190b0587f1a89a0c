import gzip
import json
import pickle
import zlib
from threading import Event

import openpyxl
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from socioscope.connectors import archive, content, rejects, streams
from socioscope.connectors.archive import find_pieces
from socioscope.connectors.source import NotRecords, ReadOptions
from socioscope.models.errors import UserError
from socioscope.models.records import Count
from tests.post_files import (
    START,
    csv_text,
    invented_posts,
    joined,
    json_lines,
    plain_row,
    read,
    records_in,
    twitter_v1,
)
from tests.support import public_data

POSTS = invented_posts(400)
LINES = json_lines(map(twitter_v1, POSTS))
TABLE = csv_text(map(plain_row, POSTS)).encode()
ARRAY = json.dumps([twitter_v1(post) for post in POSTS], indent=1).encode()
FORMS = {"lines": LINES, "table": TABLE, "array": ARRAY, "gzip": gzip.compress(LINES)}


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 1021)
    monkeypatch.setattr(streams, "HEAD_BYTES", 4000)
    monkeypatch.setattr(content, "BATCH_BLOCKS", 7)


def reasons(batch):
    return [reject.reason for reject in batch.rejects]


@pytest.mark.parametrize("form", FORMS)
def test_a_piece_resumes_from_any_position(tmp_path, small_batches, form):
    (tmp_path / "posts").write_bytes(FORMS[form])
    (piece,) = find_pieces([tmp_path / "posts"], ReadOptions())
    batches = list(piece.read(None, Event()))
    assert len(batches) > 4
    assert sum(batch.progress.bytes_read for batch in batches) == piece.size
    for done in (1, 3, len(batches)):
        rest = piece.read(json.loads(json.dumps(batches[done - 1].progress.position)), Event())
        assert joined([*batches[:done], *rest]).posts == POSTS


def test_large_json_lines_are_cut_between_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "PIECE_BYTES", 9_000)
    assert read(tmp_path / "a.jsonl", LINES).posts == read(tmp_path / "b.csv", TABLE).posts == POSTS
    pieces = pickle.loads(pickle.dumps(find_pieces([tmp_path], ReadOptions())))
    assert len({piece.name for piece in pieces}) == len(pieces) > 10
    assert [piece.size for piece in pieces if piece.path.name == "b.csv"] == [len(TABLE)]


def test_a_name_follows_the_content(tmp_path):
    def name(data):
        (tmp_path / "posts").write_bytes(data)
        return find_pieces([tmp_path / "posts"], ReadOptions())[0].name

    assert name(LINES) == name(LINES) != name(LINES.replace(b"flu", b"cat", 1))


def test_a_folder_gives_each_data_file_once(tmp_path):
    (tmp_path / "deep/.git").mkdir(parents=True)
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    for name in ("a.jsonl", "deep/tweets.txt", "README", "LICENSE.txt", ".hidden.jsonl", "deep/.git/b.jsonl"):
        (tmp_path / name).write_bytes(LINES)
    (tmp_path / "notes.txt").write_text("Collected in March, by keyword\n")
    (tmp_path / "map.png").write_bytes(b"\x89PNG\0\0\0\r")
    pieces = find_pieces([tmp_path, tmp_path / "a.jsonl"], ReadOptions())
    assert [piece.path.name for piece in pieces] == ["a.jsonl", "tweets.txt"]


def test_no_data_is_explained(tmp_path):
    with pytest.raises(UserError, match=r"no data in .* Expected posts"):
        read(tmp_path)
    with pytest.raises(UserError, match="does not exist"):
        read(tmp_path / "absent")


def test_unknown_headers_are_named_with_the_option_that_mends_them(tmp_path):
    table = "Zeit,Nachricht,Ort\n2020-03-02 10:00,Grippe,Berlin\n"
    with pytest.raises(NotRecords, match=r"Zeit, Nachricht, Ort.*--column time=HEADER --column text=HEADER"):
        read(tmp_path / "a.csv", table)
    columns = {"time": "zeit", "text": "Nachricht"}
    assert read(tmp_path / "a.csv", columns=columns | {"location": "Ort"}).posts[0].profile == "Berlin"
    with pytest.raises(UserError, match="no column for --column location=Stadt"):
        read(tmp_path / "a.csv", columns=columns | {"location": "Stadt"})


def test_the_encoding_can_be_overruled(tmp_path):
    table = "time,text\n2020-03-02,грипп\n".encode("cp1251")
    assert read(tmp_path / "a.csv", table, encoding="windows-1251").posts[0].text == "грипп"
    with pytest.raises(UserError, match="--encoding klingon is not known"):
        read(tmp_path / "a.csv", encoding="klingon")


@pytest.mark.parametrize("form", ["lines", "table", "array"])
def test_a_cut_gzip_loses_only_its_end(tmp_path, form):
    cut = gzip.compress(FORMS[form])[:-1500]
    batch = read(tmp_path / "posts.gz", cut)
    kept = zlib.decompressobj(31).decompress(cut)
    begun = sum(post.id.encode() in kept for post in POSTS)
    assert batch.posts in (POSTS[:begun], POSTS[: begun - 1])
    assert reasons(batch) == [rejects.CUT_SHORT]


def test_a_cut_zstd_says_so(tmp_path):
    batch = read(tmp_path / "posts.zst", zstandard.compress(LINES)[:-20])
    assert batch.posts == POSTS[: len(batch.posts)] != []
    assert reasons(batch) == [rejects.CUT_SHORT]


@pytest.mark.parametrize("later", ['"and, quoted"', "plain"])
def test_a_stray_quote_costs_at_most_its_row(tmp_path, later):
    rows = ['"opens, and never closes', later, '"says \\"hi\\", twice"', '"only opens', '5" of snow', later]
    batch = read(tmp_path / "a.csv", "time,text,location\n" + "".join(f"2020-03-02,{t},Ohio\n" for t in rows))
    texts = [later.strip('"'), 'says "hi", twice', '"only opens', '5" of snow', later.strip('"')]
    assert [(post.text, post.profile) for post in batch.posts] == [(text, "Ohio") for text in texts]
    assert reasons(batch) == [rejects.BROKEN_ROW]


def test_lines_that_each_reopen_a_quote_are_each_a_reject(tmp_path):
    assert len(read(tmp_path / "a.csv", "time,text,location\n" + 'a","\n' * 30_000).rejects) == 30_000


@pytest.mark.parametrize("first", [b"\xff\xfe\0", b'the end of a line"}', b"[[[", b"\0\0\1"])
def test_a_damaged_first_line_is_one_reject(tmp_path, first):
    batch = read(tmp_path / "posts", first + b"\n" + LINES)
    assert (batch.posts, reasons(batch)) == (POSTS, [rejects.NOT_JSON])


@pytest.mark.parametrize("array", [ARRAY.replace(b"\n", b"\r")[1:-1].strip(), b"// exported\n" + ARRAY])
def test_indented_json_with_old_line_ends_or_under_a_comment(tmp_path, array):
    assert read(tmp_path / "posts", array).posts == POSTS


def test_rows_quoted_inside_a_text_stay_text(tmp_path):
    text = "look:\n" + "2020-03-02,flu\n" * 200
    assert len(read(tmp_path / "a.csv", csv_text([{"time": "2020-03-02", "text": text}])).posts) == 1


@pytest.mark.parametrize("form", ["lines", "table"])
def test_an_endless_line_is_one_reject(tmp_path, form):
    first, second, rest = FORMS[form].partition(b"\n")
    batch = read(
        tmp_path / "posts", first + second + b"a" * (rejects.MAX_RECORD_BYTES + 3_000_000) + b"\n" + rest
    )
    assert (batch.posts, reasons(batch)) == (POSTS, [rejects.TOO_LARGE])


def test_a_decompression_bomb_is_refused(tmp_path):
    with pytest.raises(UserError, match="expands more than"):
        read(tmp_path / "bomb.zst", zstandard.compress(LINES) + zstandard.compress(b"a\n" * 5_000_000) * 1000)


def test_a_workbook_with_a_value_in_its_far_corner_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CAA100000"] = "text"
    book.save(tmp_path / "posts.xlsx")
    with pytest.raises(UserError, match="spans 205,500,000 cells"):
        read(tmp_path / "posts.xlsx")


def test_the_order_of_day_and_month_comes_from_the_whole_file(tmp_path, small_batches):
    unclear = "time,text\n" + "02/03/2020,flu\n" * 2000
    assert read(tmp_path / "a.csv", unclear + "16/03/2020,flu\n").posts[0].time == START
    assert read(tmp_path / "a.csv", unclear + "03/16/2020,flu\n").posts[0].time == START - 28 * 86400
    with pytest.raises(UserError, match=r"dates such as 02/03.*--date-order dmy"):
        read(tmp_path / "a.csv", unclear)
    batch = read(tmp_path / "a.csv", date_order="dmy")
    assert (batch.posts[0].time, batch.dates_only) == (START, True)


def test_exported_counts(tmp_path):
    table = (
        "window,signal,region,kind,count,total,unit\n2020-03-02T00:00:00Z,flu,US-TX,gps,3,40,authors\n"
        "2020-03-02T00:00:00Z,flu,,none,0,,authors\n2020-03-03T00:00:00Z,flu,,none,NA,,authors\n"
        "2020-03-04T00:00:00Z,flu,,none,-1,,authors\n"
    )
    batch = read(tmp_path / "counts.csv", table)
    assert batch.counts == [
        Count(START, 3, 40, "flu", "US-TX", "gps"),
        Count(START, 0, None, "flu", "", "none"),
    ]
    assert reasons(batch) == [rejects.NO_COUNT] * 2


@pytest.mark.parametrize(
    "table",
    [
        "timestamp,value\n2020-03-02 00:00:00,1234\n",
        'Date,Count\n2020-03-02,"1,234"\n',
        "window;count\n02.03.2020;1.234\n",
        "year,week,count\n2020,10,1234.0\n",
        "week,count\n2020-W10,1234\n",
        '{"data": [{"start": "2020-03-02T00:00:00.000Z", "tweet_count": 1234}], "meta": {}}',
    ],
)
def test_counts_as_others_write_them(tmp_path, table):
    assert read(tmp_path / "counts", table).counts == [Count(START, 1234)]


def test_public_series():
    assert len(read(public_data("series/nab_tweets/AAPL.csv.gz")).counts) == 15_902
    weekly = read(public_data("series/rki_outbreaks.csv"))
    assert len({count.signal for count in weekly.counts}) == 14
    assert weekly.counts[1].time - weekly.counts[0].time == 7 * 86400
    assert "the weeks have no dates" in weekly.format


@pytest.mark.parametrize(
    "start",
    [
        b"",
        b"time,text,lat,coordinates\n",
        b"year;week;count\n",
        b'[{"a',
        b"\xff\xfe",
        b"\x1f\x8b",
        b"PAR1",
        b"PK\3\4",
    ],
)
@given(
    parts=st.lists(st.binary(max_size=4) | st.sampled_from([b"\n", b",", b";", b'"', b"2020", b"1", b"}"]))
)
def test_any_file_is_read_or_refused(tmp_path_factory, start, parts):
    data = start + b"".join(parts)
    try:
        batch = read(tmp_path_factory.getbasetemp() / "any", data)
    except UserError as error:
        assert "any" in str(error)
    else:
        assert records_in(batch) <= len(data)


def test_two_stray_quotes_do_not_join_the_rows_between_them(tmp_path):
    texts = ['"so ill', "fine", "fever", 'snow of 5"', "well"]
    batch = read(
        tmp_path / "a.csv", "time,text,location\n" + "".join(f"2020-03-02,{t},Ohio\n" for t in texts)
    )
    assert [(post.text, post.profile) for post in batch.posts] == [(text, "Ohio") for text in texts]


def test_a_post_cannot_forge_rows_in_a_table_that_a_program_quoted(tmp_path):
    texts = ['says "hi"', "look\n2020-03-02,flu\n2020-03-02,flu"]
    batch = read(tmp_path / "a.csv", csv_text([{"time": "2020-03-02", "text": text} for text in texts]))
    assert [post.text for post in batch.posts] == texts


def test_a_table_says_when_it_is_not_plain_utf8(tmp_path):
    head, last = b"time,text\n", "2020-03-02,fièvre – 39°\n".encode("cp1252")
    early = read(tmp_path / "a.csv", head + last)
    assert early.posts[-1].text == "fièvre – 39°"
    assert early.format.startswith("CSV in cp1252")
    late = read(tmp_path / "b.csv", head + (b"2020-03-02,%s\n" % (b"a" * 999)) * 1400 + last)
    assert late.format.endswith("see --encoding")


def test_a_wrongly_typed_post_costs_its_page_no_profile_or_place(tmp_path):
    post = {"id": "1" * 19, "text": "flu", "created_at": "2022-01-03T00:00:00Z", "author_id": "7"}
    page = {
        "data": [post | {"geo": {"place_id": "p"}}, post | {"lang": 5}],
        "includes": {
            "users": [{"id": "7", "location": "Ohio"}],
            "places": [{"id": "p", "full_name": "Waco, TX"}],
        },
    }
    batch = read(tmp_path / "a.jsonl", json.dumps(page))
    assert [(post.profile, post.place) for post in batch.posts] == [("Ohio", "Waco, TX"), ("Ohio", "")]


def test_a_table_without_a_header_is_refused_without_showing_its_first_post(tmp_path):
    with pytest.raises(UserError, match="needs a header row") as refusal:
        read(tmp_path / "a.csv", "2024-03-01 10:00,alice_b,I have flu\n2024-03-01 11:00,bob,hi\n")
    assert "alice" not in str(refusal.value)


def test_dates_that_may_start_with_their_year_are_refused_until_told(tmp_path):
    table = "date,text\n" + "".join(f"24-03-{day},hello\n" * (30 - day) for day in (15, 16, 17))
    with pytest.raises(UserError, match="--date-order ymd"):
        read(tmp_path / "posts.csv", table)
    assert read(tmp_path / "posts.csv", date_order="ymd").posts[0].time == 1710460800
    assert read(tmp_path / "posts.csv", date_order="dmy").posts[0].time == 1427155200


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("Time (EST)", "2020-03-16 09:05"),
        ("Time (EST)", "3/16/2020 9:05 AM"),
        ("Time (EST)", "2020-03-16T16:05:00+02:00"),
        ("Time (EST)", "1584367500"),
        ("time UTC+5:30", "2020-03-16 19:35:00"),
        ("latest", "2020-03-16 14:05"),
    ],
)
def test_a_zone_in_the_header_is_that_of_times_without_one(tmp_path, header, cell):
    table = f"{header},text,lat,lon\n{cell},hello,40.7,(74.0)\n"
    (post,) = read(tmp_path / "posts.csv", table, columns={"time": header}).posts
    assert (post.time, post.point) == (1584367500, (-74.0, 40.7))
