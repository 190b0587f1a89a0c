"""Tables of counts as epidemiologists keep them, and archives with stray dates, through the commands."""

import pytest
from click.testing import CliRunner

from socioscope.daemon.cli import main
from socioscope.models.windows import DAY, HOUR, WEEK, format_time
from tests.streams import MONDAY, WATCH, hours, lines, post, table


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in this process, in a folder of its own, and gives all that it said."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("socioscope.daemon.logs.configure_logs", lambda _: None)
    monkeypatch.setattr("socioscope.daemon.cli.collect_seldom", lambda: None)

    def command(*arguments, status=0):
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return command


@pytest.fixture
def replay(run, tmp_path):
    def command(rows, *options, state="state", status=0):
        (tmp_path / f"{state}.txt").write_text(rows if isinstance(rows, str) else "\n".join(rows))
        return run("replay", f"{state}.txt", "--state", state, *options, status=status)

    return command


def day(number):
    return format_time(MONDAY + number * DAY)[:10]


def test_a_post_ten_years_off_is_counted_but_changes_no_map_or_alert(replay, tmp_path):
    posts = hours(0, 12) + hours(12, 14, smoky=80)
    replay(lines(posts), *WATCH, state="clean")
    summary = replay(lines([*posts, post(MONDAY - 3650 * DAY, 1), post(MONDAY + 400 * DAY, 1)]), *WATCH)
    assert "far from the rest (2014-01-03, 2025-02-04)" in summary
    assert "1h: 14 from" in summary
    for name in ("alerts", "intensity"):
        assert table(tmp_path / "state", name) == table(tmp_path / "clean", name) != []
    assert table(tmp_path / "state", "counts", window=format_time(MONDAY - 3650 * DAY))


def test_placeholder_dates_among_counts_are_strays_and_yearly_counts_are_not(replay):
    daily = [f"{day(n)},20" for n in range(20)]
    assert "1d: 20 from" in replay(["date,count", *daily, "1970-01-01,3", "2099-01-01,4"])
    yearly = replay(["date,count", *(f"{2000 + n}-01-01,20" for n in range(12))], state="yearly")
    assert "far from the rest" not in yearly
    assert "1y apart" in yearly


@pytest.mark.parametrize("whole", ["United States", "USA", "Total"])
def test_a_national_row_is_the_whole_and_unknown_regions_are_named(replay, tmp_path, whole):
    cells = [f"{whole},10", "New York State,3", *["Narnia,1"] * 30, "Oz,1", "Texas,"]
    summary = replay(["date,state,count", *(f"{day(0)},{row}" for row in cells)])
    assert {row["region"]: row["count"] for row in table(tmp_path / "state", "counts")} == {"US-NY": 3, "": 7}
    assert "'Narnia', 'Oz'" in summary
    assert "no readable count, such as" in summary


def test_a_blank_total_is_missing_and_changes_no_denominator(replay, tmp_path):
    summary = replay(["date,count,total", *(f"{day(n)},5,{'' if n == 3 else 30}" for n in range(6))])
    assert [row["exposure"] for row in table(tmp_path / "state", "counts")] == ["authors"] * 5
    assert "taken as missing: 1" in summary


def test_a_week_53_shows_that_weeks_are_mmwr(replay, tmp_path):
    assert "MMWR weeks" in replay(["year,week,count", "2015,1,3", "2014,52,1", "2014,53,2"])
    found = {row["window"][:10]: row["count"] for row in table(tmp_path / "state", "counts")}
    assert found == {"2014-12-22": 1, "2014-12-29": 2, "2015-01-05": 3}


@pytest.mark.parametrize(("header", "weekday"), [("week", 6), ("week", 5), ("week_ending", 6), ("date", 0)])
def test_weekly_counts_do_not_lead_themselves(replay, run, header, weekday):
    replay([f"{header},count", *(f"{day(7 * n + weekday)},{50 + n * n % 17}" for n in range(20))])
    assert "highest in the same week" in run("compare", "--state", "state", "--reference", "state.txt")


def test_running_totals_and_rates_are_pointed_out(replay):
    assert "running totals" in replay(["date,count", *(f"{day(n)},{n * n}" for n in range(40))])
    assert "fractional" in replay(["date,count", *(f"{day(n)},0.25" for n in range(4))], state="rates")


def test_exported_counts_keep_their_denominator(replay, run, tmp_path):
    replay(lines(hours(0, 4, smoky=200)), *WATCH, state="posts")
    exported = run("export", "counts", "--state", "posts", "--signal", "smoke", "--region", "all")
    replay(exported)
    found = table(tmp_path / "state", "counts", window=format_time(MONDAY + HOUR))
    assert {(row["region"], row["total"], row["exposure"]) for row in found} == {
        (region, 40, "population") for region in ("US-TX", "US-IL", "US-FL", "")
    }


def test_a_refused_replay_can_be_put_right_in_the_same_folder(replay):
    dates = ["date,text", *(f"{day(n)},hello" for n in range(5))]
    assert "all dates" in replay(dates, "--window", "1h", status=78)
    assert "multiple of the window" in replay(dates, "--mix-window", "36h", status=78)
    assert "1d: 5 from" in replay(dates, "--window", "1d")


def test_the_chosen_window_fits_the_mix_window(replay):
    sparse = lines(post(MONDAY + n * WEEK // 20, n) for n in range(12))
    assert "Window   1h" in replay(sparse, "--mix-window", "6h")


def test_export_writes_no_file_that_its_name_belies_and_spares_the_store(replay, run, tmp_path):
    replay(["date,count", f"{day(0)},1"])
    export = ("export", "counts", "--state", "state", "-o")
    for name, cause in (
        ("a.xlsx", "not written"),
        ("a.shp", "not written"),
        ("state/socioscope.db", "would overwrite"),
    ):
        assert cause in run(*export, name, status=78)
    assert "cannot write" in run(*export, "absent/a.csv", status=1)
    run(*export, "a.JSON")
    assert (tmp_path / "a.JSON").read_text().startswith('{"window"')


def test_a_row_for_each_case_is_refused_rather_than_counted_once(replay):
    rows = ["date,state,count", *(f"{day(number // 3)},TX,1" for number in range(9))]
    assert "a row for each case" in replay(rows, status=78)
