"""Reading any table, its times, and writing one."""

import csv
import io
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from socioscope.connectors.tables import read_table
from socioscope.connectors.times import TimeReader
from socioscope.connectors.writers import write_table
from socioscope.models.errors import UserError

COLUMNS = {"region": str, "score": float, "posts": int}
ROWS = [("US-TX", -1.5, 3), ("=1+1", math.nan, -2), ("a,\rb", None, None), (" @x", math.inf, 0)]


@pytest.mark.parametrize("expected", [(), ("label",)])
@pytest.mark.parametrize(
    "text",
    [
        'Phrase,Label,Who\n"ill, again",1,\nwell,0,me\n',
        "My labels\n\nPhrase;Label;Who\nill, again;1\n;;\nwell;0;me\n",
        "Labels, 2020\t\t\nExported:\t2020-03-02\t\nPhrase\tLabel\tWho\nill, again\t1\t\nwell\t0\tme",
    ],
)
def test_a_table_is_found_under_its_title(tmp_path, text, expected):
    (tmp_path / "table").write_text(text)
    table = read_table(tmp_path / "table", expected=expected)
    assert (table.header, table.column("class", "LABEL")) == (["Phrase", "Label", "Who"], 1)
    assert list(table.rows) == [["ill, again", "1", ""], ["well", "0", "me"]]


def test_a_broken_row_is_named(tmp_path):
    (tmp_path / "table").write_text("text,label\nfine,0\nill,again,1\n")
    with pytest.raises(UserError, match="broken in row 2"):
        list(read_table(tmp_path / "table", expected=["text", "label"]).rows)


@pytest.mark.parametrize(
    "text",
    [
        *("2020-03-16T14:05:00Z", "2020-03-16 09:05-05:00", "2020-03-16 14:05:00 UTC", "2020/3/16 14:05"),
        *("Mon Mar 16 15:05:00 +0100 2020", "Mon, 16 Mar 2020 10:05:00 EDT", "16-Mar-20 2:05 pm"),
        *(
            "Mon Mar 16 2020 16:05:00 GMT+0200 (Eastern European Time)",
            "3/16/2020 2:05:00 PM",
            "16.03.20, 14:05",
        ),
        *("1584367500", "1584367500000", "1584367500000000", "1.5843675000e9", "20200316140500"),
    ],
)
def test_one_time_in_many_spellings(text):
    assert TimeReader(None).read(text) == 1584367500


@pytest.mark.parametrize(
    "text",
    ["", "14:05", "March 2020", "0", "2020", "1.58E+12", "31/02/2020", "2020-03-16 14:05 IST", "02/03/2020"],
)
def test_what_is_no_whole_time_is_not_guessed(text):
    with pytest.raises(ValueError):
        TimeReader(None).read(text)


@given(st.text("0123456789-/.:+ TZeMarchpm", max_size=32))
def test_any_text_is_a_time_or_a_value_error(text):
    try:
        time = TimeReader("dmy").read(text)
    except ValueError:
        return
    assert abs(time) < 1e10


def written(format, rows=ROWS, **more):
    write_table(COLUMNS, iter(rows), format, stream := io.BytesIO(), **more)
    return stream.getvalue()


def test_csv_has_no_formulas_and_keeps_negative_numbers():
    assert list(csv.reader(io.StringIO(written("csv").decode(), newline=""))) == [
        list(COLUMNS),
        ["US-TX", "-1.5", "3"],
        ["'=1+1", "", "-2"],
        ["a,\rb", "", ""],
        ["' @x", "", "0"],
    ]


@pytest.mark.parametrize("rows", [ROWS, []])
def test_typed_formats_hold_the_same_values(rows):
    wanted = [{"region": r, "score": s if s == -1.5 else None, "posts": p} for r, s, p in rows]
    assert [json.loads(line) for line in written("jsonl", rows).splitlines()] == wanted
    assert parquet.read_table(io.BytesIO(written("parquet", rows))).to_pylist() == wanted
    assert [feature["properties"] for feature in json.loads(written("geojson", rows))["features"]] == wanted


def test_a_feature_has_its_regions_shape():
    shape = {"type": "Point", "coordinates": [-99, 31]}
    features = json.loads(written("geojson", geometries={"US-TX": shape}))["features"]
    assert [feature["geometry"] for feature in features] == [shape, None, None, None]
