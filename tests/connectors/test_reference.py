from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from socioscope.connectors.reference import ReferenceOptions, read_reference
from socioscope.models.errors import UserError
from socioscope.models.regions import load_regions
from socioscope.models.windows import DAY, MONTH, WEEK

STATES = load_regions("us-states")


@pytest.fixture
def read(tmp_path):
    def read(text, region="all", **options):
        (tmp_path / "cases.csv").write_text(text)
        return read_reference(
            tmp_path / "cases.csv", STATES, STATES.find(region), ReferenceOptions(**options)
        )

    return read


@pytest.mark.parametrize(
    ("header", "times", "first", "seconds"),
    [
        ("date", ["2021-01-04", "2021-01-05"], "2021-01-04", DAY),
        ("date", ["1/12/2021", "1/13/2021"], "2021-01-12", DAY),
        ("date", ["20210104", "20210111"], "2021-01-04", WEEK),
        ("date", ["2021-01-09", "2021-01-16"], "2021-01-03", WEEK),
        ("Week Ending", ["2021-01-10", "2021-01-17"], "2021-01-04", WEEK),
        ("week", ["2021-W01", "2021-W02"], "2021-01-04", WEEK),
        ("week", ["W1 2021", "W2 2021"], "2021-01-04", WEEK),
        ("epiweek", ["202101", "202102"], "2021-01-03", WEEK),
        ("year,week", ["2021,1", "2021,2"], "2021-01-03", WEEK),
        ("year,week", ["2015,53", "2016,1"], "2015-12-28", WEEK),
        ("year,week", ["2014,53", "2015,1"], "2014-12-28", WEEK),
        ("iso_year,iso_week", ["2021,1", "2021,2"], "2021-01-04", WEEK),
        ("month", ["2021-01", "2021-02"], "2021-01-01", MONTH),
        ("month", ["Jan-21", "Feb-21"], "2021-01-01", MONTH),
        ("month", ["January 2021", "February 2021"], "2021-01-01", MONTH),
        ("year,month", ["2021,January", "2021,February"], "2021-01-01", MONTH),
        ("season,week", ["2021-22,52", "2021-22,1"], "2021-12-26", WEEK),
        ("year,month,day", ["2021,1,4", "2021,1,5"], "2021-01-04", DAY),
    ],
)
def test_periods(read, header, times, first, seconds):
    found = read(f"{header},cases\n{times[0]},5\n{times[1]},3\n")
    assert (str(datetime.fromtimestamp(found.starts[0], UTC).date()), found.seconds) == (first, seconds)
    assert found.values.tolist() == [5, 3]


def daily(values, row="{day},{value}", header="date,cases"):
    days = (date(2021, 1, 1) + timedelta(at) for at in range(len(values)))
    return "\n".join(
        [header, *(row.format(day=day, value=value) for day, value in zip(days, values, strict=True))]
    )


def test_running_totals_are_differenced_unless_the_user_says_not(read):
    new = [3, 9, 4, 0, 7, 12, 5, 6, 8, 2, 4]
    text = daily(np.cumsum(new))
    np.testing.assert_equal(read(text).values, [np.nan, *new[1:]])
    np.testing.assert_equal(read(text, cumulative=False).values, np.cumsum(new))
    np.testing.assert_equal(read(daily(new)).values, new)


def test_a_season_restarts_its_total(read):
    found = read(daily([100, 150, 145, 4, 10], header="date,cumulative cases"))
    np.testing.assert_equal(found.values, [np.nan, 50, -5, 4, 6])


@pytest.mark.parametrize(
    ("row", "cells", "values"),
    [
        ('{day},"{value}"', ["1,234", "999", "<5"], [1234, 999, np.nan]),
        ("{day};{value}", ["1.234", "999", "2.000,5"], [1234, 999, 2000.5]),
        ("{day};{value}", ["1,234", "0,5", "X"], [1.234, 0.5, np.nan]),
        ("{day},{value}", ["1.234", "2%", ""], [1.234, 2, np.nan]),
    ],
)
def test_numbers(read, row, cells, values):
    np.testing.assert_equal(read(daily(cells, row, f"date{row[5]}cases")).values, values)


REGIONAL = """date,state,cases,visits
2021-01-01,Texas,30,100
2021-01-01,US-OK,10,100
2021-01-01,Atlantis,500,500
2021-01-02,48,60,100
"""


def test_regions_are_added_and_an_absent_one_is_not_zero(read):
    found = read(REGIONAL)
    assert found.values[0] == 40
    assert found.values[1] > 70
    assert "Atlantis" in found.notes[1]
    assert read(REGIONAL, "TX").values.tolist() == [30, 60]
    assert read(REGIONAL, per="visits").values.tolist() == [0.2, 0.6]
    assert read(REGIONAL + "2021-01-01,United States,45,1\n").values.tolist() == [45]


def test_columns_that_name_no_region_are_passed_over(read):
    assert read("date,area,name,cases\n2021-01-01,,Influenza A,4\n").values.tolist() == [4]


def test_rates_are_averaged_by_population(read):
    found = read("date,state,rate\n2021-01-01,CA,10\n2021-01-01,WY,100\n")
    assert 10 < found.values[0] < 12


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("date,cases\n", {}, "rows under its header"),
        ("state,cases\nTX,1\n", {}, "column named date or week"),
        ("week,cases\n1,5\n2,6\n", {}, "not a date"),
        ("date,cases\n01/02/2021,1\n02/03/2021,2\n", {}, "--date-order"),
        ("date,a,b\n2021-01-01,1,2\n", {}, "--value.*a, b"),
        ("date\n2021-01-01\n", {}, "--value"),
        (REGIONAL, {"value": "deaths"}, "'deaths'"),
        (REGIONAL, {"region": "Ohio"}, "no rows for Ohio"),
    ],
)
def test_refusals_name_the_cause(read, text, options, message):
    with pytest.raises(UserError, match=message):
        read(text, **options)


def test_a_subtotal_stands_for_its_groups(read):
    rows = "date,age,cases\n2021-01-04,0-17,2\n2021-01-04,18+,3\n2021-01-04,All ages,6*\n"
    found = read(rows + "2021-01-05,0-17,4\n2021-01-05,18+,5\n")
    assert found.values.tolist() == [6, 9]
    assert "rows of one period and region added, over age" in found.notes


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("date,sex,rate\n2021-01-04,f,2.5\n2021-01-04,m,3.5\n", "several rates .* by sex"),
        ("date,state,count\n2021-01-04,TX,1\n2021-01-04,TX,1\n", "a row for each case"),
        ("case_id,date\n1,2021-01-04\n2,2021-01-04\n", "needs --value"),
    ],
)
def test_what_would_add_up_wrongly_is_refused(read, text, fault):
    with pytest.raises(UserError, match=fault):
        read(text)


def test_a_county_named_like_a_state_is_not_taken_for_it(read):
    found = read("date,county,state,cases\n2021-01-04,Washington,TX,2\n2021-01-04,Travis,TX,30\n")
    assert found.values.tolist() == [32]
    assert "only Texas" in found.notes


def test_a_table_without_regions_is_of_the_region_asked_for(read):
    found = read("date,Ohio,Texas\n2021-01-04,1,2\n2021-01-05,3,4\n", "Texas", value="Texas")
    assert found.values.tolist() == [2, 4]
