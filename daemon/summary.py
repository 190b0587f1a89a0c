"""What a replay tells a newcomer: what was read, what was found, and what to try next."""

import shlex
from collections.abc import Iterator

from socioscope.daemon.advice import advice
from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.archive_counting import ARCHIVE
from socioscope.daemon.identity import read_identity
from socioscope.daemon.incidents import read_incidents
from socioscope.daemon.intake import SourceStatus, read_sources
from socioscope.daemon.results import Counts, Coverage
from socioscope.daemon.stage import Context
from socioscope.daemon.surges import alerting_from
from socioscope.daemon.tables import read_ledger
from socioscope.models.windows import DAY, format_duration, format_time

_ALERTS_SHOWN = 20


def summary(context: Context, unusable: list[str]) -> Iterator[str]:
    status = read_sources(context.store).get(ARCHIVE, SourceStatus())
    yield from _alerts(context)
    yield ""
    facts = [*_reading(context, status), *_windows(context), *_signals(context)]
    notes = [*(f"Skipped: {why}" for why in unusable), *advice(context)]
    for label, text in [*facts, *(("Note", note) for note in notes)]:
        yield f"{label:<9}{text}"
    state = shlex.quote(str(context.store.folder))
    yield f"\nThe results are in {state}. Next:"
    yield f"  socioscope serve --state {state}"
    yield f"  socioscope export intensity --state {state}"


def _when(context: Context, time: int) -> str:
    return format_time(time)[:10] if context.grid.seconds >= DAY else format_time(time)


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
    yield f"{len(incidents)} alert{'s' * (len(incidents) > 1)}{more}:"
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
    yield "Read", f"{sum(ledger.values()):,} records: {outcomes}"
    for name in status.formats[:3]:
        yield "Format", name
    for reason, records, sample in context.store.db.execute(
        "SELECT reason, max(records), max(sample) FROM ledger LEFT JOIN rejects USING (source, reason)"
        " WHERE outcome = 'rejected' GROUP BY source, reason ORDER BY 2 DESC"
    ):
        yield "Rejected", f"{records:,} {reason}" + (f", such as {sample}" if sample else "")
    if ledger["late"]:
        yield "Late", "These fall in windows that this state had already closed. Replay all into a fresh one."
    if status.posts:
        yield "Located", f"{status.located:,} of {status.posts:,} posts ({status.located / status.posts:.0%})"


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
    for name in store.signals(Counts):
        count, total, latest = 0.0, 0.0, None
        for _, latest in store.results(Counts, name):
            count, total = count + float(latest.count.sum()), total + float(latest.total.sum())
        assert latest
        if latest.complete and ":" in name:
            ailments[name.partition(":")[2]] = count
            continue
        text = f"{name}: {count:,.0f} in all"
        if latest.complete:
            text = f"{name}: matched {count:,.0f} of {total:,.0f} {unit}, summed over the windows"
        if latest.exposure == "population":
            by_keyword = latest.complete and context.settings.exposure == "auto"
            text += (
                "; measured against population" + ", as the posts were collected by its words" * by_keyword
            )
        yield "Signal", text
    if commonest := sorted((name for name in ailments if ailments[name]), key=lambda name: -ailments[name])[
        :8
    ]:
        yield "Ailments", ", ".join(f"{name} {ailments[name]:,.0f}" for name in commonest)
