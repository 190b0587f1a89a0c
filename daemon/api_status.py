"""What the store holds, how its sources are doing, and its tables as downloads."""

import tempfile
import threading
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import IO, Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from socioscope.connectors.writers import Format, write_table
from socioscope.daemon.advice import advice
from socioscope.daemon.ailments import ailment_labels
from socioscope.daemon.alert_schema import Time
from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.api_alerts import TO_REVIEW
from socioscope.daemon.api_common import Caller, Opened, ThisSite, Until, epoch, extent, written
from socioscope.daemon.identity import read_identity
from socioscope.daemon.intake import SourceStatus, read_frontier, read_sources
from socioscope.daemon.results import Counts, Exposure, Intensity
from socioscope.daemon.sealing import read_redefinitions
from socioscope.daemon.store import FOREVER
from socioscope.daemon.surges import alerting_from
from socioscope.daemon.tables import TABLES, Selection, read_ledger, select
from socioscope.daemon.web_access import Standing
from socioscope.models.windows import format_time

router = APIRouter(tags=["store"])

MAX_ROWS = 1_000_000
_MEDIA = {
    "csv": "text/csv",
    "jsonl": "application/jsonl",
    "parquet": "application/vnd.apache.parquet",
    "geojson": "application/geo+json",
}
_downloading = threading.Semaphore(2)


class SignalStatus(BaseModel):
    name: str
    exposure: Exposure
    warming_until: Time | None = Field(description="Set while it has too little history to alert.")
    mapped_until: Time | None = Field(description="The start of its last mapped window.")
    redefined: list[Time] = Field(description="Windows at which its definition or sources changed.")


class Status(BaseModel):
    simulated: bool
    live: bool = Field(description="False under `socioscope serve`.")
    access: Standing = Field(description="Whether this caller may read posts and write.")
    regions: str
    unit: str = Field(description="`authors`, `posts`, or `counts` if all came ready-made.")
    window_seconds: int
    mix_window_seconds: int
    first_window: Time | None
    last_window: Time | None
    records: int
    incidents: int
    to_review: int
    sources_down: list[str]
    signals: list[SignalStatus]
    ailments: dict[str, str] = Field(description="What to call each.")
    notes: list[str]


class Source(BaseModel):
    name: str
    state: Literal["reading", "down", "ended", "unused"] = Field(description="As last stored.")
    cause: str
    heard: Time | None = Field(description="When its last record was read.")
    reached: Time | None = Field(description="The time of its posts, in its slowest partition.")
    posts: int
    located: int
    formats: list[str]
    languages: dict[str, int]


class Reject(BaseModel):
    source: str
    reason: str
    records: int
    sample: str | None = Field(description="Only for a caller who may read posts.")


class Sources(BaseModel):
    sources: list[Source]
    ledger: dict[str, int]
    rejects: list[Reject]


@router.get("/status")
def read_status(site: ThisSite, context: Opened, access: Caller) -> Status:
    store = context.store
    identity, cursor, span = read_identity(store), read_cursor(store), extent(store)
    ready, redefinitions, sources = alerting_from(store), read_redefinitions(store), read_sources(store)
    signals, ready_made = [], []
    for name in sorted(store.signals(Counts), key=lambda name: ":" in name):
        latest, mapped = store.latest(Counts, name), extent(store, Intensity, name)
        ready_made.append(latest is not None and not latest[1].complete)
        signals.append(
            SignalStatus(
                name=name,
                exposure=latest[1].exposure if latest else "authors",
                warming_until=written(ready[name]) if ready.get(name, -FOREVER) > cursor.analysed else None,
                mapped_until=written(mapped and mapped[1]),
                redefined=list(map(format_time, redefinitions.get(name.partition(":")[0], []))),
            )
        )
    incidents, to_review = store.db.execute(f"SELECT count(*), total({TO_REVIEW}) FROM incidents").fetchone()
    age = cursor.windows.bit_length(), cursor.windows // 100
    return Status(
        simulated=identity.simulated,
        live=site.live,
        access=access,
        regions="custom" if identity.geojson else context.regions.spec,
        unit="counts" if signals and all(ready_made) else identity.unit,
        window_seconds=identity.window,
        mix_window_seconds=identity.mix_window,
        first_window=written(span and span[0]),
        last_window=written(span and span[1]),
        records=sum(read_ledger(store).values()),
        incidents=incidents,
        to_review=to_review,
        sources_down=[
            name for name in read_frontier(store).sources if name in sources and sources[name].down
        ],
        signals=signals,
        ailments=ailment_labels(store),
        notes=site.notes.answer(None, age, site.aside(advice)) or [],
    )


def _source(name: str, status: SourceStatus, in_use: bool) -> Source:
    marks = status.marks.values()
    ended = bool(marks) and all(mark.state == "ended" for mark in marks)
    return Source(
        name=name,
        state="unused" if not in_use else "down" if status.down else "ended" if ended else "reading",
        cause=status.down,
        heard=written(status.heard or None),
        reached=written(min((mark.time for mark in marks if mark.time is not None), default=None)),
        posts=status.posts,
        located=status.located,
        formats=status.formats,
        languages=status.languages,
    )


@router.get("/sources")
def list_sources(context: Opened, access: Caller) -> Sources:
    """Each source's health, and the ledger of what became of every record."""
    store, in_use = context.store, read_frontier(context.store).sources
    rejects = {
        (source, reason): Reject(
            source=source, reason=reason, records=records, sample=sample if access == "granted" else None
        )
        for source, reason, records, sample in TABLES["rejects"].rows(context, Selection())
    }
    sources = [_source(name, status, name in in_use) for name, status in read_sources(store).items()]
    return Sources(sources=sources, ledger=read_ledger(store), rejects=list(rejects.values()))


@router.get("/tables/{name}", response_class=StreamingResponse)
def download_table(
    context: Opened,
    # Rejects describe posts, so only /sources has them, for trusted callers.
    name: Annotated[str, Path(pattern=f"^({'|'.join(name for name in TABLES if name != 'rejects')})$")],
    format: Format = "csv",
    signal: Annotated[tuple[str, ...], Query()] = (),
    region: Annotated[tuple[str, ...], Query()] = (),
    since: Annotated[datetime | None, Query(description="From the window that holds this time.")] = None,
    until: Until = None,
) -> StreamingResponse:
    """A table of `socioscope export`."""
    chosen = select(
        context, signal, region, context.grid.floor(epoch(since)) if since else -FOREVER, epoch(until)
    )
    features = context.regions.geojson()["features"] if format == "geojson" else []
    if not _downloading.acquire(blocking=False):
        raise HTTPException(503, "other downloads are being prepared: try again", {"Retry-After": "5"})
    # Written out first, so that a slow reader holds no snapshot of the store.
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        context.store.db.execute("BEGIN")
        rows, shapes = TABLES[name].rows(context, chosen), {it["id"]: it["geometry"] for it in features}
        most = MAX_ROWS // 50 if shapes else MAX_ROWS  # each feature repeats its outline
        write_table(TABLES[name].columns, islice(rows, most), format, file, shapes)
        if next(rows, None):
            raise HTTPException(
                400,
                f"this is over {most:,} rows: choose a signal, a region or times, or use `socioscope export`",
            )
    except BaseException:
        file.close()
        raise
    finally:
        _downloading.release()
    headers = {
        "Content-Disposition": f'attachment; filename="socioscope-{name}.{format}"',
        "Content-Length": str(file.tell()),
    }
    return StreamingResponse(_chunks(file), media_type=_MEDIA[format], headers=headers)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(1 << 18), b"")
