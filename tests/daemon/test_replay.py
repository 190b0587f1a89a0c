import gzip
import random

import pytest

from socioscope.daemon.tables import TABLES
from socioscope.models.windows import DAY, HOUR, format_time
from tests.streams import MONDAY, WATCH, exported, hours, ledger, lines, post, replay, table
from tests.support import public_data, socioscope

SURGE = hours(0, 30) + hours(30, 33, smoky=80) + hours(33, 40)


@pytest.fixture(scope="module")
def surge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("surge")
    return folder / "state", replay(folder, SURGE, *WATCH)


def test_a_surge_is_counted_raised_and_summarised(surge):
    state, summary = surge
    (alert,) = exported(state, "alerts")
    assert (alert["kind"], alert["signal"]) == ("surge", "smoke")
    assert alert["raised"] == format_time(MONDAY + 31 * HOUR)
    assert alert["summary"] in summary
    assert "8,000 records" in summary
    first = table(state, "counts", signal="smoke", window=format_time(MONDAY))
    assert {(row["region"], row["kind"], row["count"], row["total"]) for row in first} == {
        *((region, "profile", 2, 40) for region in ("US-TX", "US-IL", "US-FL", "elsewhere")),
        ("", "none", 2, 40),
    }


def test_order_repeats_strays_and_junk_change_no_count_and_no_alert(surge, tmp_path):
    rng = random.Random(1)
    messy = [
        *SURGE,
        *rng.sample(SURGE, len(SURGE) // 3),
        post(0, 1),
        post(MONDAY + 27_000 * DAY, 1),
        {"a": 1},
    ]
    rng.shuffle(messy)
    replay(tmp_path, messy, *WATCH)
    assert ledger(tmp_path / "state") == {"counted": len(messy) - 3, "rejected": 3}
    for name in ("counts", "alerts", "intensity"):
        assert table(tmp_path / "state", name) == table(surge[0], name)


def test_the_same_state_resumes_and_refuses_other_settings(surge):
    state, again = surge[0], ("replay", f"{surge[0]}.jsonl", "--state", surge[0])
    socioscope(*again, *WATCH)
    assert ledger(state) == {"counted": len(SURGE)}
    for options, cause in ((("--window", "1d", *WATCH), "window 1h, not 1d"), ((), "other signals")):
        refused = socioscope(*again, *options, check=False)
        assert (refused.returncode, cause in refused.stderr) == (78, True)


def test_exported_counts_replay_to_the_same_alert_and_are_not_rebinned(surge, tmp_path):
    socioscope("export", "counts", "--state", surge[0], "--signal", "smoke", "-o", tmp_path / "counts.csv")
    socioscope("replay", tmp_path / "counts.csv", "--state", tmp_path / "state")
    before, after = (
        exported(state, "counts", "--signal", "smoke") for state in (surge[0], tmp_path / "state")
    )
    assert [list(row.values())[:6] for row in after] == [list(row.values())[:6] for row in before]
    assert [row["raised"] for row in table(tmp_path / "state", "alerts")] == [format_time(MONDAY + 31 * HOUR)]
    refused = socioscope("replay", "counts.csv", "--window", "1d", cwd=tmp_path, check=False)
    assert "do not add up" in refused.stderr


def test_export_filters_by_signal_region_and_time(surge):
    rows = exported(
        surge[0], "intensity", "--signal", "smoke", "--region", "texas", "--since", "2024-01-02", "--until",
        "2024-01-02T02:00Z",
    )  # fmt: skip
    assert [(row["window"][11:13], row["region"]) for row in rows] == [("00", "US-TX"), ("01", "US-TX")]
    assert all(float(row["low"]) < 0.05 < float(row["high"]) for row in rows)


def test_a_bot_and_a_copied_text_raise_nothing(tmp_path):
    slogan = "the smoke must stop now and we all say so in one voice today friends"
    bot = [post(MONDAY + 25 * HOUR + n, "bot", f"smoke {n}") for n in range(500)]
    campaign = [
        post(MONDAY + 28 * HOUR + n, f"copy{n}", f"{slogan} https://a.example/{n}") for n in range(150)
    ]
    replay(tmp_path, hours(0, 32) + bot + campaign, *WATCH)
    assert table(tmp_path / "state", "alerts") == []


def test_a_keyword_stream_is_measured_against_population_and_its_gap_is_no_surge(tmp_path):
    posts = hours(0, 20, smoky=200) + hours(30, 45, smoky=200) + hours(45, 47, authors=900, smoky=900)
    assert "against population" in replay(tmp_path, posts[100:], *WATCH)
    alerts = [(row["kind"], row["raised"]) for row in table(tmp_path / "state", "alerts")]
    assert set(alerts) == {
        ("outage", format_time(MONDAY + 21 * HOUR)),
        ("surge", format_time(MONDAY + 46 * HOUR)),
    }
    assert not table(tmp_path / "state", "counts", window=format_time(MONDAY + 25 * HOUR))


def test_a_chosen_window_gives_what_naming_it_gives(tmp_path):
    sparse = [record for day in range(8) for record in hours(24 * day, 24 * day + 24, authors=20, smoky=3)]
    assert "1d" in replay(tmp_path, sparse, *WATCH)
    replay(tmp_path, sparse, *WATCH, "--window", "1d", state="named")
    assert table(tmp_path / "state", "counts") == table(tmp_path / "named", "counts")


def test_thirty_typed_posts_give_a_summary_in_a_fresh_folder(tmp_path):
    rows = [
        f'2024-03-01 {9 + n // 6}:{n % 6}0,{"I have a fever" if n % 3 else "hi"},"Austin, TX"'
        for n in range(30)
    ]
    (tmp_path / "typed.csv").write_text("\n".join(["time,text,location", *rows]))
    summary = socioscope("replay", "typed.csv", cwd=tmp_path).stdout
    for fact in (
        "too little history",
        "30 of 30 posts",
        "matched 20 of 30",
        "serve --state socioscope-replay-1",
    ):
        assert fact in summary


def test_a_file_with_no_usable_record_fails_and_leaves_nothing(tmp_path):
    (tmp_path / "junk.jsonl.gz").write_bytes(gzip.compress(lines([{"colour": "red"}] * 5).encode()))
    refused = socioscope("replay", "junk.jsonl.gz", cwd=tmp_path, check=False)
    assert (refused.returncode, "no usable record" in refused.stderr) == (78, True)
    assert [path.name for path in tmp_path.iterdir()] == ["junk.jsonl.gz"]


def test_event_counts_are_summed_and_a_total_row_is_not_added_to_its_regions(tmp_path):
    rows = [
        f"{format_time(MONDAY + step * 900)},{region},{count}"
        for step in range(8)
        for region, count in (("all", 10), ("TX", 3), ("Ohio", 4))
    ]
    (tmp_path / "counts.csv").write_text("\n".join(["window,region,count", *rows]))
    socioscope("replay", tmp_path / "counts.csv", "--state", tmp_path / "state")
    found = table(tmp_path / "state", "counts", window=format_time(MONDAY))
    assert {row["region"]: row["count"] for row in found} == {"US-TX": 12, "US-OH": 16, "": 12}


def test_real_tweets_fill_every_table_and_follow_the_vaccine_rollout(tmp_path):
    watch = "vaccine=vaccin*,vaxx*,pfizer,moderna"
    socioscope(
        "replay", public_data("posts/geocov19"), "--window", "7d", "--watch", watch, "--state", tmp_path
    )
    assert sum(ledger(tmp_path).values()) == 137_017
    assert all(table(tmp_path, name) for name in TABLES.keys() - {"rhythm", "rejects"})
    shares = {
        row["window"][:10]: row["intensity"]
        for row in table(tmp_path, "intensity", signal="vaccine", region="all")
    }
    assert shares["2021-04-05"] == pytest.approx(0.46, abs=0.04)
    assert shares["2021-06-28"] == pytest.approx(0.12, abs=0.03)
