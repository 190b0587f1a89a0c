import numpy as np
import pytest

from benchmarks.streams import MONDAY, analyse, closed_windows, incidents_of, signal_window, simulate
from socioscope.daemon.identity import create_context
from socioscope.daemon.incidents import read_incidents
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import ClosedWindow
from socioscope.models.alerts import Event, Finding, Shift
from socioscope.models.codec import unpack
from socioscope.models.regions import load_regions
from socioscope.models.rising import rising_words
from socioscope.models.windows import DAY

STATES = load_regions("us-states")
TEXAS = STATES.find("US-TX")


def open_context(folder):
    return create_context(Settings(state=folder, false_alarm_every="100y"), DAY)


@pytest.fixture
def context(tmp_path):
    context = open_context(tmp_path)
    with context.store:
        yield context


def outbreak(*rises, seed=0):
    """Seventy days of every state's counts. A rise is a region, its first and last day, and a factor."""
    means = np.full((70, STATES.bins.regions), 40.0)
    for code, first, last, factor in rises:
        means[first : last + 1, STATES.find(code)] *= factor
    return simulate(np.random.default_rng(seed), means, 100)


def day(number, signals=None, findings=()):
    return ClosedWindow(
        MONDAY + number * DAY, MONDAY + (number + 1) * DAY, signals or {}, findings=[*findings]
    )


def events(store):
    return [unpack(body, Event) for (body,) in store.db.execute("SELECT body FROM outbox ORDER BY seq")]


def test_a_spreading_surge_opens_escalates_and_resolves_once(context):
    counts = outbreak(("US-TX", 40, 47, 3), ("US-OK", 42, 48, 3), ("US-KS", 44, 49, 5))
    (incident,) = analyse(context, closed_windows(STATES.bins, DAY, counts))
    assert sorted(incident.regions) == ["US-KS", "US-OK", "US-TX"]
    assert (incident.onset, incident.raised) == (MONDAY + 40 * DAY, MONDAY + 41 * DAY)
    first, *middle, last = events(context.store)
    assert (first.step, {event.step for event in middle}, last.step) == ("opened", {"escalated"}, "resolved")
    assert first.incident.summary.startswith(f"Surge in count in Texas: {counts[40, TEXAS]:.0f} since ")
    assert last.incident == incident


def test_far_apart_surges_are_ranked_apart(context):
    counts = outbreak(("US-WA", 40, 44, 3), ("US-FL", 41, 44, 9))
    analyse(context, closed_windows(STATES.bins, DAY, counts))
    assert [it.regions for it in read_incidents(context.store)] == [["US-WA"], ["US-FL"]]
    assert [it.regions for it in read_incidents(context.store, ranked=True, limit=1)] == [["US-FL"]]
    assert read_incidents(context.store, only_open=True) == read_incidents(context.store, kind="outage") == []


@pytest.mark.parametrize("reporting", [STATES.codes, ["US-WA", "US-FL", "US-ME"]])
def test_a_surge_everywhere_is_one_incident(reporting):
    counts = outbreak(*((code, 40, 45, 3) for code in reporting))
    counts[:, [code not in reporting for code in STATES.codes]] = 0
    (incident,) = incidents_of(counts, DAY, false_alarm_every="100y")
    assert incident.regions[0] == "all"
    assert incident.observed == counts[40:46].sum()


@pytest.mark.parametrize("seed", range(3))
def test_a_regional_surge_stays_regional_when_half_its_posts_are_unlocated(seed):
    means = np.full((70, STATES.bins.size), np.nan)
    means[:, : STATES.bins.regions] = 10
    means[40:47, TEXAS] = 200
    means[:, STATES.bins.unlocated] = np.nansum(means, axis=1)
    counts = np.random.default_rng(seed).poisson(np.nan_to_num(means)) + 0 * means
    (incident,) = incidents_of(counts, DAY, false_alarm_every="100y")
    assert incident.regions == ["US-TX"]
    assert incident.observed == pytest.approx(counts[40:47, TEXAS].sum(), rel=0.05)


def test_the_whole_area_gives_way_to_the_region_behind_it(context):
    whole = Finding("surge", "count", (STATES.bins.all,), MONDAY, 130, 100, 1)
    texas = Finding("surge", "count", (TEXAS,), MONDAY, 80, 20, 2)
    (incident,) = analyse(context, [day(0, findings=[whole]), day(1, findings=[texas])])
    assert (incident.regions, incident.observed) == (["US-TX"], 80)


def test_a_sentence_gives_figures_for_the_place_that_it_names(context):
    flu = Finding("surge", "health:flu", (TEXAS,), MONDAY, 80, 20, 2)
    health = Finding("surge", "health", (STATES.bins.all,), MONDAY, 900, 600, 2)
    (incident,) = analyse(context, [day(0, findings=[flu]), day(1, findings=[flu, health])])
    assert incident.summary.startswith("Surge in flu in Texas: 80 since ")
    assert incident.summary.endswith("; health rose across the whole area too.")


def test_mainly_is_said_of_the_ailment_with_most_of_the_excess(context):
    flu, rare = 10 * outbreak(("US-TX", 40, 45, 6)), outbreak(("US-TX", 40, 45, 15), seed=1) // 10
    signals = {"health": flu + rare, "health:flu": flu, "health:rare": rare}
    windows = [
        day(at, {name: signal_window(STATES.bins, counts[at]) for name, counts in signals.items()})
        for at in range(50)
    ]
    (incident,) = analyse(context, windows)
    assert incident.summary.startswith("Surge in health (mainly flu) in Texas")


def test_a_critical_surge_escalates_when_it_leaps_again(context):
    counts = outbreak(("US-TX", 40, 49, 20), ("US-TX", 46, 49, 4))
    analyse(context, closed_windows(STATES.bins, DAY, counts))
    told = [(it.step, it.incident.updated, it.incident.severity) for it in events(context.store)]
    assert told[:2] == [
        ("opened", MONDAY + 41 * DAY, "critical"),
        ("escalated", MONDAY + 47 * DAY, "critical"),
    ]


def test_a_later_change_in_another_ailment_is_its_own_incident(context):
    flu = Finding("change", "health", (STATES.bins.all,), MONDAY, 90, 30, 2, (Shift("flu", 0.1, 0.3),))
    later = Finding("change", "health", (TEXAS,), MONDAY + 3 * DAY, 40, 4, 9, (Shift("stomach", 0.1, 0.5),))
    windows = [day(at, findings=[flu, later][: 1 + (at >= 3)]) for at in range(5)]
    found = [(it.regions, it.shifts[0].ailment) for it in analyse(context, windows)]
    assert found == [(["all"], "flu"), (["US-TX"], "stomach")]


def test_a_surge_in_an_ailment_and_its_parent_is_one_that_names_it(context):
    flu, other = outbreak(("US-TX", 40, 45, 6)), outbreak(seed=1)
    signals = {"health": flu + other, "health:flu": flu, "health:allergies": other}
    windows = [
        day(at, {name: signal_window(STATES.bins, counts[at], 5000) for name, counts in signals.items()})
        for at in range(70)
    ]
    (incident,) = analyse(context, windows)
    assert incident.summary.startswith("Surge in health (mainly flu) in Texas")
    assert [shift.ailment for shift in incident.shifts] == ["flu"]


def test_restarts_change_nothing_and_keep_what_analysts_said(context, tmp_path):
    counts = outbreak(("US-TX", 40, 47, 3), ("US-OK", 42, 69, 3))
    whole = analyse(context, closed_windows(STATES.bins, DAY, counts))
    again = open_context(tmp_path / "again")
    with again.store as store:
        for at, window in enumerate(closed_windows(STATES.bins, DAY, counts)):
            pieced = analyse(again, [window])
            if at == 41:
                store.db.execute("UPDATE incidents SET acknowledged = 1, silenced = 1, verdict = 0")
        assert (pieced, events(store)) == (whole, events(context.store))
        assert store.db.execute("SELECT acknowledged, silenced, verdict FROM incidents").fetchall() == [
            (1, 1, 0)
        ]


def test_outages_and_changes_have_the_same_life(context):
    quiet = {"health": signal_window(STATES.bins, 5)}
    outage = Finding("outage", "bluesky", (STATES.bins.all,), MONDAY, 0, 90, 1, cause="no posts arrived")
    moved = (Shift("flu", 0.1, 0.4),)
    change = Finding("change", "health", (TEXAS,), MONDAY, 40, 7, 2, moved, lasts_until=MONDAY + 8 * DAY)
    windows = [
        day(0, quiet, [outage, change]),
        day(1, {}, [outage]),
        *(day(at, quiet) for at in range(2, 14)),
    ]
    found = {incident.kind: incident for incident in analyse(context, windows)}
    assert found["outage"].resolved == MONDAY + 3 * DAY
    assert "bluesky" in found["outage"].summary
    assert "no posts arrived" in found["outage"].summary
    assert found["change"].resolved > MONDAY + 8 * DAY
    assert found["change"].summary.endswith(
        "in Texas since 13 Nov 2023: flu rose from 10% to 40% (40 of 100)."
    )


def test_an_incident_carries_the_words_that_rose_where_it_is(context):
    posts = [(10, TEXAS, "feeling sick in houston")] * 150 + [
        (40, TEXAS, "sick from the oysters in houston")
    ] * 20
    posts += [(40, 0, "sick of pollen")] * 20
    context.store.db.executemany(
        "INSERT INTO samples VALUES (?1, 'count', ?2, ?3, ?3, ?3, ?1, ?4, 0)",
        [(MONDAY + at * DAY, place, author, text) for author, (at, place, text) in enumerate(posts)],
    )
    (incident,) = analyse(context, closed_windows(STATES.bins, DAY, outbreak(("US-TX", 40, 44, 4))))
    assert incident.words == ["oysters"]


def test_rising_words_need_several_voices_and_are_no_handles_or_links():
    before = [(author, "so sick today") for author in range(200)]
    during = [(author, "sick with norovirus @someone https://example.org/page") for author in range(10)]
    during += [(99, "buy pills")] * 50
    copy = "one long message that many accounts have pasted word for word within the hour"
    during += [(author, copy) for author in range(100, 130)]
    assert rising_words(during, before) == ["norovirus"]


def test_a_later_surge_in_another_ailment_is_its_own_incident(context):
    flu = Finding("surge", "health:flu", (STATES.bins.all,), MONDAY, 90, 30, 2)
    stomach = Finding("surge", "health:stomach", (TEXAS,), MONDAY + 5 * DAY, 40, 4, 2)
    windows = [day(at, findings=[flu, stomach][: 1 + (at >= 5)]) for at in range(8)]
    assert [it.signal for it in analyse(context, windows)] == ["health:flu", "health:stomach"]
