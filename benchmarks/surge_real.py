"""Surge incidents on real series, on default settings. The design was developed with these data in view.

NAB: five tweet-count series summed into hours, each a deployment of its own; an incident raised outside
the labelled windows is false. RKI: the weekly series whose outbreak leaves a baseline of nine weeks; an
outbreak is caught by an incident raised in one of its weeks. EARS runs at its usual level of 0.001, and its
false alarms are given as weeks and as runs of weeks. GeoCOV19: `socioscope replay` in weekly windows, where
an event is caught by an incident of its signal raised for a week close to the event's first.
"""

import csv
import gzip
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, Row
from benchmarks.streams import MONDAY, incidents_of
from benchmarks.surge_peers import ears
from socioscope.daemon.incidents import read_incidents
from socioscope.daemon.store import Store
from socioscope.models.alerts import Incident
from socioscope.models.windows import DAY, HOUR, WEEK

EARS_LEVEL = 3.09
SIGNALS = {
    "storm": "snow*,freez*,blizzard",
    "vaccine": "vaccin*,vaxx*,pfizer,moderna",
    "mask": "mask*",
    "booster": "booster*",
    "omicron": "omicron*",
    "testing": "test,tests,tested,testing",
    "monkeypox": "monkeypox",
}
EVENTS = (  # signal, first week, region, weeks allowed after it
    ("storm", "2021-02-15", "US-TX", 1),
    ("vaccine", "2021-02-22", "", 4),
    ("mask", "2021-03-01", "US-TX", 1),
    ("mask", "2021-07-26", "", 1),
    ("booster", "2021-08-16", "", 1),
    ("omicron", "2021-11-22", "", 1),
    ("testing", "2021-12-20", "", 1),
    ("monkeypox", "2022-05-23", "", 1),
)


def _time(text: str) -> float:
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


def _rows(name: str) -> list[dict[str, str]]:
    with (gzip.open if name.endswith(".gz") else open)(DATA / "series" / name, "rt") as lines:
        return list(csv.DictReader(lines))


def _nab() -> Iterator[Row]:
    labelled = defaultdict(list)
    for row in _rows("nab_tweets/labelled_windows.csv"):
        labelled[row["series"]].append((_time(row["start"]), _time(row["end"]) + HOUR))
    false, caught, budget = np.zeros(2), np.zeros(2), 0.0
    for series, spans in labelled.items():
        rows = _rows(f"nab_tweets/{series}.csv.gz")
        hours = np.array([_time(row["timestamp"]) // HOUR for row in rows], int)
        counts, start = (
            np.bincount(hours - hours[0], [float(row["value"]) for row in rows]),
            int(hours[0]) * HOUR,
        )
        ours = np.array([incident.raised for incident in incidents_of(counts, HOUR, start=start)])
        theirs = start + HOUR * (1 + np.flatnonzero(np.diff(ears(counts) > EARS_LEVEL, prepend=0) > 0))
        for who, raised in enumerate((ours, theirs)):
            inside = np.array([(first <= raised) & (raised <= last) for first, last in spans])
            false[who] += (~inside.any(axis=0)).sum()
            caught[who] += inside.any(axis=1).sum()
        budget += (len(counts) * HOUR - sum(last - first for first, last in spans)) / (30 * DAY)
    ratios, windows = false / budget, sum(map(len, labelled.values()))
    yield Row(
        "NAB: false incidents over the budget",
        f"{ratios[0]:.2f} ({false[0]:.0f})",
        f"EARS C2 {ratios[1]:.1f}",
        "at most 2",
        bool(ratios[0] <= 2),
    )
    yield Row(
        f"NAB: labelled windows caught, of {windows}",
        f"{caught[0]:.0f}",
        f"EARS C2 {caught[1]:.0f}",
        "60%",
        bool(caught[0] >= 0.6 * windows),
    )


def _rki() -> Iterator[Row]:
    series = defaultdict(list)
    for row in _rows("rki_outbreaks.csv"):
        series[row["series"]].append((float(row["count"]), float(row["outbreak"])))
    usable = [
        (counts, flags > 0)
        for counts, flags in (np.array(weeks).T for weeks in series.values())
        if not flags[:9].any()
    ]
    caught = covered = false = ears_caught = ears_weeks = ears_runs = 0
    for counts, outbreak in usable:
        spans = [
            slice((it.raised - MONDAY) // WEEK - 1, it.resolved and (it.resolved - MONDAY) // WEEK - 1)
            for it in incidents_of(counts, WEEK)
        ]
        raised = outbreak[[span.start for span in spans]]
        covered += any(outbreak[span].any() for span in spans)
        caught, false = caught + int(raised.any()), false + int((~raised).sum())
        alarms = ears(counts) > EARS_LEVEL
        ears_caught += int((alarms & outbreak).any())
        ears_weeks += int((alarms & ~outbreak).sum())
        ears_runs += int((np.diff(alarms & ~outbreak, prepend=0) > 0).sum())
    yield Row(
        f"RKI: outbreaks caught, of {len(usable)}",
        str(caught),
        f"EARS C2 {ears_caught}",
        "as many",
        caught >= ears_caught,
    )
    yield Row("RKI: the same, counting an incident that opened earlier and is still open", str(covered))
    yield Row(
        "RKI: false alarms",
        str(false),
        f"EARS C2 {ears_weeks} weeks in {ears_runs} runs",
        "half as many",
        2 * false <= ears_runs,
    )


def geocov_incidents() -> list[Incident]:
    """Those of every kind, with `health` and its ailments on beside the seven signals."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "socioscope.daemon", "replay", str(DATA / "posts" / "geocov19")]
        watches = [f"--watch={name}={words}" for name, words in SIGNALS.items()]
        subprocess.run(
            [*command, "--window=7d", f"--state={folder}", *watches], check=True, capture_output=True
        )
        with Store(Path(folder)) as store:
            return read_incidents(store)


def geocov_rows(found: list[Incident]) -> Iterator[Row]:
    incidents = [it for it in found if it.kind == "surge" and it.signal in SIGNALS]

    def raised(signal: str, week: str, region: str, early: int, late: int) -> int:
        return sum(
            signal in ("", it.signal)
            and region in ("", *it.regions)
            and -early <= (it.raised - _time(week)) / WEEK - 1 <= late
            for it in incidents
        )

    missed = [
        f"{signal} {week}"
        for signal, week, region, late in EVENTS
        if not raised(signal, week, region, 1, late)
    ]
    shown = f"{len(EVENTS) - len(missed)}" + (f" (missed: {', '.join(missed)})" if missed else "")
    yield Row(f"GeoCOV19: events raised in time, of {len(EVENTS)}", shown, target="7", met=len(missed) <= 1)
    yield Row("GeoCOV19: surge incidents", str(len(incidents)), target="at most 40", met=len(incidents) <= 40)
    fooled = raised("vaccine", "2021-05-03", "", 0, 0) + raised("", "2021-12-27", "US-DC", 0, 0)
    yield Row("GeoCOV19: incidents for the bot or the campaign", str(fooled), target="0", met=not fooled)


def run() -> Iterator[Row]:
    yield from _nab()
    yield from _rki()
    yield from geocov_rows(geocov_incidents())
