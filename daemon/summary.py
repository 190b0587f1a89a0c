"""What a replay tells a newcomer: what was read, what was found, and what to try next."""

import math
import shlex
from collections.abc import Iterator

from socioscope.connectors.decoder import EXPECTED
from socioscope.daemon.advice import advice
from socioscope.daemon.advice_counts import advice_on_counts
from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.archive_counting import ARCHIVE
from socioscope.daemon.identity import read_identity
from socioscope.daemon.incidents import read_incidents
from socioscope.daemon.intake import SourceStatus, read_sources
from socioscope.daemon.results import Counts, Coverage
from socioscope.daemon.stage import Context
from socioscope.daemon.strays import read_strays
from socioscope.daemon.surges import alerting_from
from socioscope.daemon.tables import read_ledger
from socioscope.models.counter import UNKNOWN_REGION
from socioscope.models.windows import DAY, format_duration, format_time

_ALERTS_SHOWN, _FILES_SHOWN, _AILMENTS_SHOWN = 20, 10, 8


def summary(context: Context, unusable: list[str]) -> Iterator[str]:
    status = read_sources(context.store).get(ARCHIVE, SourceStatus())
    yield from _alerts(context)
    yield ""
    facts = [*_reading(context, status), *_windows(context), *_signals(context)]
    notes = [*_on_strays(context), *advice_on_counts(context), *advice(context, None)]
    if context.settings.watch and not status.posts:
        notes.append("--watch matches the texts of posts, and there were none.")
    for label, text in [*facts, *_skipped(unusable), *(("Note", note) for note in notes)]:
        yield f"{label:<9}{text}"
    state = shlex.quote(str(context.store.folder))
    yield f"\nThe results are in {state}. Next:"
    yield f"  socioscope serve --state {state}"
    yield f"  socioscope export intensity --state {state}"


def _when(context: Context, time: int) -> str:
    return format_time(time)[:10] if context.grid.seconds >= DAY else format_time(time)


def _several(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'s' * (number != 1)}"


def _skipped(unusable: list[str]) -> Iterator[tuple[str, str]]:
    for why in unusable[:_FILES_SHOWN]:
        yield "Skipped", why.removesuffix(f" {EXPECTED}.")
    if rest := unusable[_FILES_SHOWN:]:
        yield "Skipped", _several(len(rest), "more file")


def _on_strays(context: Context) -> Iterator[str]:
    if dates := list(dict.fromkeys(format_time(start)[:10] for start in read_strays(context.store))):
        yield (
            f"A few records are dated far from the rest ({', '.join(dates[:5])}{', …' * (len(dates) > 5)}). "
            "They are in the counts, but in no map or alert."
        )


def _alerts(context: Context) -> Iterator[str]:
    incidents = read_incidents(context.store)
    if not incidents:
        yield _why_none(context)
        return
    shown = sorted(incidents, key=lambda incident: -incident.score)[:_ALERTS_SHOWN]
    more = (
        f"; these are the {len(shown)} strongest, and `export alerts` has all"
        if incidents[len(shown) :]
        else ""
    )
    yield f"{_several(len(incidents), 'alert')}{more}:"
    for incident in sorted(shown, key=lambda incident: incident.raised):
        yield f"  {_when(context, incident.raised)}  {incident.kind:<6}  {incident.summary}"


def _why_none(context: Context) -> str:
    cursor, ready = read_cursor(context.store), alerting_from(context.store).values()
    if not ready:
        return "No alerts: there was no post or count to analyse."
    if min(ready) < cursor.analysed:
        return "No alerts: nothing rose beyond what its own past leads one to expect."
    return (
        "No alerts: this is too little history to alert on. The detectors are still warming up, and "
        f"would alert from {_when(context, min(ready))}."
    )


def _reading(context: Context, status: SourceStatus) -> Iterator[tuple[str, str]]:
    ledger = read_ledger(context.store)
    outcomes = ", ".join(f"{records:,} {outcome}" for outcome, records in ledger.items() if records)
    yield "Read", f"{_several(sum(ledger.values()), 'record')}: {outcomes}"
    for name in status.formats:
        yield "Format", name
    db = context.store.db
    for reason, records in db.execute(
        "SELECT reason, sum(records) FROM ledger WHERE outcome = 'rejected' GROUP BY 1 ORDER BY 2 DESC"
    ).fetchall():
        query = "SELECT DISTINCT sample FROM rejects WHERE reason = ? ORDER BY 1"
        samples = [sample for (sample,) in db.execute(query, (reason,))]
        example = f", such as {samples[0]}" if samples else ""
        if reason == UNKNOWN_REGION and samples:
            example = f", not in {context.regions.spec} (see --regions): {', '.join(samples[:8])}"
            example += ", …" * (len(samples) > 8)
        yield "Rejected", f"{records:,} {reason}{example}"
    if ledger["late"]:
        yield "Late", "These fall in windows that this state had already closed. Replay all into a fresh one."
    if status.posts:
        located = f"{status.located:,} of {_several(status.posts, 'post')}"
        yield "Located", f"{located} ({status.located / status.posts:.0%}), in the regions or elsewhere"


def _windows(context: Context) -> Iterator[tuple[str, str]]:
    seen = dict(context.store.results(Coverage, ""))
    if not seen:
        return
    grid, first, last = context.grid, min(seen), max(seen)
    span = grid.index(last) - grid.index(first) + 1
    text = f"{format_duration(grid.seconds)}: {span:,} from {_when(context, first)} to {_when(context, last)}"
    text += f", {span - len(seen):,} missing" if span > len(seen) else ""
    yield "Window", text + ("" if context.settings.window else " (chosen from the data; --window overrules)")


def _signals(context: Context) -> Iterator[tuple[str, str]]:
    store, unit = context.store, read_identity(context.store).unit
    ailments: dict[str, float] = {}
    names, strays = store.signals(Counts), read_strays(store)
    for name in names:
        records = dict(store.results(Counts, name))
        count, total = (
            sum(float(getattr(r, part).sum()) for r in records.values()) for part in ("count", "total")
        )
        latest = records[max(records.keys() - strays or records)]
        parent, _, ailment = name.partition(":")
        if ailment and parent in names:
            ailments[ailment] = count
            continue
        text = f"{name}: {count:,.0f} in all"
        if latest.complete:
            text = f"{name}: matched {count:,.0f} of {total:,.0f} {unit}, summed over the windows"
        elif latest.exposure == "authors" and math.isfinite(total):
            text += f", of a total of {total:,.0f}"
        if latest.exposure == "population":
            by_keyword = latest.complete and context.settings.exposure == "auto"
            text += (
                "; measured against population" + ", as the posts were collected by its words" * by_keyword
            )
        yield "Signal", text
    if commonest := sorted(filter(ailments.get, ailments), key=lambda name: -ailments[name]):
        yield "Ailments", ", ".join(f"{name} {ailments[name]:,.0f}" for name in commonest[:_AILMENTS_SHOWN])
