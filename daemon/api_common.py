"""What the API's routes share: the open store, access, and the naming of signals, regions and times."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar

from fastapi import Depends, HTTPException, Query, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field

from socioscope.daemon.alert_schema import Time
from socioscope.daemon.identity import open_context
from socioscope.daemon.results import Coverage, Result
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import Context
from socioscope.daemon.store import FOREVER, Store
from socioscope.daemon.tables import select
from socioscope.daemon.web_access import Access, Standing
from socioscope.daemon.web_jobs import Jobs
from socioscope.models.windows import Grid, format_time

T = TypeVar("T")
Numbers = list[float | None]
_EARLIEST = datetime(1000, 2, 1, tzinfo=UTC)


@dataclass
class Site:
    """One server's view of one store."""

    settings: Settings
    access: Access
    live: bool  # served by the daemon itself
    notes: Jobs[list[str]] = field(default_factory=Jobs)
    themes: Jobs[list[list[str]]] = field(default_factory=Jobs)
    rhythms: Jobs[dict[str, list[Any]]] = field(default_factory=Jobs)
    streams: int = 0

    def aside(self, work: Callable[[Context], T]) -> Callable[[], T]:
        """`work` with a connection of its own, to outlive the request."""

        def run() -> T:
            context = open_context(self.settings)
            with context.store:
                return work(context)

        return run


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


ThisSite = Annotated[Site, Depends(_site)]


def _opened(site: ThisSite) -> Iterator[Context]:
    """Afresh for each request, since a replay under way may still change the window."""
    context = open_context(site.settings)
    with context.store:
        yield context


async def _standing(
    site: ThisSite,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
) -> Standing:
    return site.access.standing(bearer.credentials if bearer else None)


Opened = Annotated[Context, Depends(_opened)]
Caller = Annotated[Standing, Depends(_standing)]
Region = Annotated[str, Query(description="A code or a name.")]
Until = Annotated[datetime | None, Query(description="Only windows that start before this.")]


async def trusted(standing: Caller) -> None:
    if standing == "refused":
        raise HTTPException(403, "off loopback, posts and writes need a token: set SOCIOSCOPE_TOKEN")
    if standing == "needs-token":
        raise HTTPException(401, "send the token as `Authorization: Bearer`", {"WWW-Authenticate": "Bearer"})


class Paged(BaseModel):
    """Lists that run along `windows`. Null is missing, which is not zero."""

    windows: list[Time]
    earlier: Time | None = Field(description="The `until` of the page before this one.")


def epoch(time: datetime | None, otherwise: int = FOREVER) -> int:
    """In UTC unless it says otherwise. The calendar's very start has no window that can be written."""
    if time is None:
        return otherwise
    return math.floor(max(time.replace(tzinfo=time.tzinfo or UTC), _EARLIEST).timestamp())


def written(time: float | None) -> str | None:
    return None if time is None else format_time(time)


def numbers(values: Iterable[float]) -> Numbers:
    return [float(f"{value:.6g}") if math.isfinite(value) else None for value in values]


def area_of(context: Context, region: str, *signals: str) -> int:
    """The region's area. It and any signals must exist."""
    return select(context, signals, (region,), 0, 0).areas[0]


def extent(store: Store, kind: type[Result] = Coverage, signal: str = "") -> tuple[int, int] | None:
    """The first and the last window that have such a record; by default, that closed with data."""
    where = "FROM results WHERE kind = ?1 AND signal = ?2"
    first, last = store.db.execute(
        f"SELECT (SELECT min(window) {where}), (SELECT max(window) {where})", (kind.__name__, signal)
    ).fetchone()
    return None if first is None else (first, last)


def page(
    grid: Grid, span: tuple[int, int] | None, until: int, limit: int
) -> tuple[list[int], dict[str, Any]]:
    """The starts of the last `limit` windows of a span before `until`, and the fields of Paged."""
    starts = []
    if span and until > span[0]:
        last = grid.index(min(span[1], until - 1))
        starts = [grid.start(at) for at in range(max(grid.index(span[0]), last - limit + 1), last + 1)]
    earlier = starts[0] if span and starts and starts[0] > span[0] else None
    return starts, {"windows": list(map(format_time, starts)), "earlier": written(earlier)}


R = TypeVar("R", bound=Result)


def along(store: Store, kind: type[R], signal: str, starts: list[int]) -> Iterator[tuple[int, R]]:
    """The records of these windows, each with its position among them."""
    position = {start: at for at, start in enumerate(starts)}
    for start, record in store.results(kind, signal, starts[0], starts[-1] + 1) if starts else ():
        if start in position:
            yield position[start], record
