"""Tables of posts and counts as people type them."""

import pytest

from socioscope.connectors import rejects
from socioscope.models.windows import WEEK, format_time
from tests.post_files import read


@pytest.fixture
def post(tmp_path):
    def post(header, row):
        (found,) = read(tmp_path / "a.csv", f"date,text,{header}\n2024-03-14,flu,{row}\n").posts
        return found

    return post


@pytest.mark.parametrize("date", ["2024-03-14", "3/14/2024", "2024-03-14 00:00:00", "14 March 2024", "45365"])
@pytest.mark.parametrize("clock", ["14:00", "2 PM", "2.00 p.m.", "1400", "14h00", "14", "0.583333333"])
def test_a_time_of_day_in_its_own_column(tmp_path, date, clock):
    (found,) = read(tmp_path / "a.csv", f"Date,Time,Text\n{date},{clock},flu\n").posts
    assert format_time(found.time) == "2024-03-14T14:00:00Z"


def test_an_impossible_time_of_day_is_not_midnight(tmp_path):
    batch = read(tmp_path / "a.csv", "Date,Time,Text\n2024-03-14,2775,flu\n")
    assert [reject.reason for reject in batch.rejects] == [rejects.NO_TIME]


def test_a_comma_and_a_space_need_no_quotes(tmp_path):
    rows = "time,text,location\n2024-03-14,fever, chills,Austin, TX\n2024-03-14,fever,chills,Ohio\n"
    batch = read(tmp_path / "a.csv", rows)
    assert [(found.text, found.profile) for found in batch.posts] == [("fever, chills", "Austin, TX")]
    assert [reject.reason for reject in batch.rejects] == [rejects.BROKEN_ROW]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("lat,lon", "40.7 N,74.0° W"),
        ("lat,lon", "40.7°,-74°"),
        ("lat,lon", "-74,40.7"),
        ("coordinates", '"40.7, -74"'),
        ("coordinates", '"-74, 40.7"'),
    ],
)
def test_a_position(post, header, row):
    assert post(header, row).point == (-74, 40.7)


@pytest.mark.parametrize(
    ("header", "row", "place"),
    [
        ("state", "LA", "Louisiana"),
        ("state", "us-or", "OR"),
        ("county,state", "Houston,TX", "Houston County, TX"),
        ("country", "France", "France"),
    ],
)
def test_an_address(post, header, row, place):
    assert post(header, row).place == place


def test_a_zip_code_that_lost_its_zero(post):
    assert post("zip", "2139").profile == "02139"


def test_anonymous_is_no_author(post):
    assert post("user", "Anonymous").author == ""


def test_a_language_by_its_name(post):
    assert post("language", "Spanish").lang == "es"


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("year,month,day", ["2021,12,27", "2022,1,3"]),
        ("season,iso_week", ["2021/22,52", "2021/22,1"]),
        ("year,iso_week", ["2021-2022,52", "2021-2022,1"]),
    ],
)
def test_counts_across_new_year(tmp_path, header, rows):
    counts = read(tmp_path / "a.csv", f"{header},cases\n{rows[0]},5\n{rows[1]},7\n").counts
    assert [format_time(count.time)[:10] for count in counts] == ["2021-12-27", "2022-01-03"]


def test_weeks_with_no_year_keep_their_order_across_new_year(tmp_path):
    counts = read(tmp_path / "a.csv", "week,count\n51,1\n52,1\n1,1\n2,1\n").counts
    assert [(count.time - counts[0].time) / WEEK for count in counts] == [0, 1, 2, 3]
