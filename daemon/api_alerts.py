"""Incidents over HTTP: the list, each one's evidence, what analysts say of it, and the event stream."""

import asyncio
from collections.abc import AsyncIterator
from datetime import datetime
from itertools import count
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from socioscope.daemon.alert_schema import Alert, AlertEvent
from socioscope.daemon.api_common import (
    Numbers,
    Opened,
    Paged,
    Site,
    ThisSite,
    along,
    area_of,
    epoch,
    extent,
    numbers,
    page,
    trusted,
)
from socioscope.daemon.results import Counts, Expectation, Mix
from socioscope.daemon.stage import Context
from socioscope.daemon.store import FOREVER, Store
from socioscope.models.alerts import Event, Incident, Kind
from socioscope.models.arrays import Floats
from socioscope.models.codec import unpack

router = APIRouter(tags=["alerts"])

TO_REVIEW = "NOT acknowledged AND NOT silenced AND verdict IS NULL"
MAX_STREAMS = 100
_STATES = {"all": "1", "open": "resolved IS NULL", "resolved": "resolved IS NOT NULL", "review": TO_REVIEW}
_ORDERS = {"rank": "resolved IS NOT NULL, score DESC", "newest": "raised DESC", "oldest": "raised"}
_REVIEWED = "SELECT body, acknowledged, silenced, verdict FROM incidents"
_WINDOWS_BEFORE, _WINDOWS_AFTER, _MOST_WINDOWS = 48, 12, 500
_EVENTS_AT_ONCE, _QUIET_POLLS, _POLL_SECONDS = 200, 30, 0.5


class Review(BaseModel):
    """What an analyst says of an incident. A field that is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")
    acknowledged: StrictBool = False
    silenced: StrictBool = Field(False, description="Subscribers hear no more of it.")
    verdict: StrictBool | None = Field(None, description="Whether it was real.")


class ReviewedAlert(Alert):
    acknowledged: bool
    silenced: bool
    verdict: bool | None


class Alerts(BaseModel):
    alerts: list[ReviewedAlert]
    total: int
    next: str | None = Field(description="The path of the next page.")


class Evidence(Paged):
    """A surge's counts in its regions, a change's leading ailment's share, or an outage's volume."""

    regions: list[str] = Field(description="Those summed.")
    ailment: str | None
    observed: Numbers
    expected: Numbers


def _reviewed(incident: Incident, said: list[int | None]) -> ReviewedAlert:
    return ReviewedAlert.of(incident, **dict(zip(Review.model_fields, said, strict=True)))


def find_incident(store: Store, id: str) -> tuple[Incident, list[int | None]]:
    row = store.db.execute(f"{_REVIEWED} WHERE id = ?", (id,)).fetchone()
    if row is None:
        raise HTTPException(404, "there is no such incident; it may be past its retention")
    return unpack(row[0], Incident), list(row[1:])


def scopes_of(context: Context, incident: Incident) -> list[list[int]]:
    """The regions that it names, and then the whole area if it reached that. They overlap."""
    areas = [area for area in map(context.regions.find, incident.regions) if area is not None]
    whole = context.regions.bins.all
    return [scope for scope in ([it for it in areas if it != whole], [whole] * (whole in areas)) if scope]


@router.get("/alerts")
def list_alerts(
    request: Request,
    context: Opened,
    state: Annotated[
        Literal["all", "open", "resolved", "review"], Query(description="`review`: no analyst has marked it.")
    ] = "all",
    kind: Kind | None = None,
    signal: Annotated[str | None, Query(description="With its ailments.")] = None,
    region: str | None = None,
    since: Annotated[datetime | None, Query(description="Raised at or after this.")] = None,
    until: Annotated[datetime | None, Query(description="Raised before this.")] = None,
    order: Literal["rank", "newest", "oldest"] = "rank",
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
    offset: Annotated[int, Query(ge=0)] = 0,
) -> Alerts:
    """Incidents. By rank, the open ones come first, and then the strongest."""
    rows = context.store.db.execute(
        f"{_REVIEWED} WHERE {_STATES[state]} AND raised >= ? AND raised < ? AND kind = coalesce(?, kind)"
        f" AND (?4 IS NULL OR signal = ?4 OR instr(signal, ?4 || ':') = 1) ORDER BY {_ORDERS[order]}, id",
        (epoch(since, -FOREVER), epoch(until), kind, signal),
    ).fetchall()
    if region:
        code = context.regions.area_codes[area_of(context, region)]
        rows = [row for row in rows if code in unpack(row[0], Incident).regions]
    following = request.url.include_query_params(offset=offset + limit)
    return Alerts(
        alerts=[_reviewed(unpack(body, Incident), said) for body, *said in rows[offset : offset + limit]],
        total=len(rows),
        next=f"{following.path}?{following.query}" if offset + limit < len(rows) else None,
    )


@router.get("/alerts/{id}")
def read_alert(context: Opened, id: str) -> ReviewedAlert:
    return _reviewed(*find_incident(context.store, id))


@router.patch("/alerts/{id}", dependencies=[Depends(trusted)])
def review_alert(context: Opened, id: str, review: Review) -> ReviewedAlert:
    """Acknowledge or silence an incident, or mark it true or false."""
    with context.store.transaction():
        for column, value in review.model_dump(exclude_unset=True).items():
            context.store.db.execute(f"UPDATE incidents SET {column} = ? WHERE id = ?", (value, id))
    return read_alert(context, id)


@router.get("/alerts/{id}/evidence")
def read_evidence(context: Opened, id: str) -> Evidence:
    """Observed against expected, from before the onset until after the end."""
    incident, _ = find_incident(context.store, id)
    ailment, scopes = None, scopes_of(context, incident)
    areas = scopes[-1]
    if incident.kind == "change":
        grid, span = context.mix_grid, extent(context.store, Mix, incident.signal)
    else:
        grid, span = context.grid, extent(context.store)
    first = grid.index(incident.onset) - _WINDOWS_BEFORE
    length = min(grid.index(incident.updated) + _WINDOWS_AFTER - first, _MOST_WINDOWS)
    since = grid.start(first)
    starts, paged = page(grid, span and (max(span[0], since), span[1]), grid.start(first + length), length)
    table = np.full((2, len(starts)), np.nan)
    if incident.kind == "surge":
        areas = _surge(context, incident, scopes, starts, table)
    elif incident.kind == "change":
        ailment = _change(context, incident, areas, starts, table)
    else:
        _outage(context, starts, table)
    codes, (observed, expected) = [context.regions.area_codes[area] for area in areas], map(numbers, table)
    return Evidence(**paged, regions=codes, ailment=ailment, observed=observed, expected=expected)


def _surge(
    context: Context, incident: Incident, scopes: list[list[int]], starts: list[int], table: Floats
) -> list[int]:
    """Sums the scope in which the excess is clearest, and returns it."""
    cells = np.full((2, len(starts), context.regions.bins.areas), np.nan, np.float32)
    for at, record in along(context.store, Expectation, incident.signal, starts):
        cells[:, at] = record.observed, record.expected
    during = cells[:, [incident.onset <= start < incident.updated for start in starts]]

    def excess(areas: list[int]) -> float:
        observed, expected = np.nansum(during[..., areas], axis=(1, 2))
        return float((observed - expected) / np.sqrt(expected + 1))

    chosen = cells[..., areas := max(scopes, key=excess)]
    table[:] = np.where(np.isnan(chosen).all(axis=2), np.nan, np.nansum(chosen, axis=2))
    return areas


def _change(
    context: Context, incident: Incident, areas: list[int], starts: list[int], table: Floats
) -> str | None:
    if not incident.shifts:
        return None
    shift = max(incident.shifts, key=lambda it: it.after - it.before)
    for at, mix in along(context.store, Mix, incident.signal, starts):
        posts = mix.posts[np.isin(mix.areas, areas)]
        if posts.any() and shift.ailment in mix.ailments:
            table[:, at] = posts[:, mix.ailments.index(shift.ailment)].sum() / posts.sum(), shift.before
    return shift.ailment


def _outage(context: Context, starts: list[int], table: Floats) -> None:
    for signal in [name for name in context.store.signals(Counts) if ":" not in name]:
        for at, counts in along(context.store, Counts, signal, starts):
            table[0, at] = np.fmax(table[0, at], np.fmax(counts.total, counts.count).sum())


@router.get(
    "/events",
    response_class=StreamingResponse,
    response_model=None,
    responses={200: {"model": AlertEvent, "content": {"text/event-stream": {}}}},
)
async def stream_events(
    site: ThisSite,
    last_event_id: Annotated[int | None, Header(ge=0, lt=FOREVER)] = None,
    after: Annotated[int | None, Query(ge=0, lt=FOREVER, description="0 gives every stored event.")] = None,
) -> StreamingResponse:
    """Server-sent events named `alert`, one for each step of an incident. By default only new ones."""
    if site.streams >= MAX_STREAMS:
        raise HTTPException(503, f"{MAX_STREAMS} event streams are open already", {"Retry-After": "30"})
    newest = await asyncio.to_thread(_newest, site)
    place = next(it for it in (last_event_id, after, newest) if it is not None)
    # An id from the future is another store's, so none of these events has been seen.
    events = _events(site, place if place <= newest else 0)
    return StreamingResponse(events, media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})


def _newest(site: Site) -> int:
    with Store(site.settings.state) as store:
        return int(
            store.db.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'outbox'").fetchone()[0]
        )


def _after(site: Site, place: int) -> list[tuple[int, str]]:
    with Store(site.settings.state) as store:
        rows = store.db.execute(
            "SELECT seq, body FROM outbox WHERE seq > ? ORDER BY seq LIMIT ?", (place, _EVENTS_AT_ONCE)
        )
        return [(seq, AlertEvent.of(unpack(body, Event)).model_dump_json()) for seq, body in rows]


async def _events(site: Site, place: int) -> AsyncIterator[str]:
    site.streams += 1
    try:
        # The id alone tells a client where it stands, in case it is cut off before its first event.
        yield f"retry: 2000\nid: {place}\n\n"
        for poll in count(1):
            rows = await asyncio.to_thread(_after, site, place)
            for place, data in rows:
                yield f"id: {place}\nevent: alert\ndata: {data}\n\n"
            if poll % _QUIET_POLLS == 0:
                yield ": still here\n\n"
            await asyncio.sleep(0 if rows else _POLL_SECONDS)
    finally:
        site.streams -= 1
