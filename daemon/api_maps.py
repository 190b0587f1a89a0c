"""A signal in space and time: outlines, one window's map, a region's series and its daily rhythm."""

import gzip
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import numpy as np
from fastapi import APIRouter, Header, Query, Response
from pydantic import BaseModel, Field

from socioscope.daemon.alert_schema import Time
from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.api_common import (
    Numbers,
    Opened,
    Paged,
    Region,
    ThisSite,
    Until,
    along,
    area_of,
    epoch,
    extent,
    numbers,
    page,
    written,
)
from socioscope.daemon.results import Counts, Expectation, Exposure, Intensity
from socioscope.daemon.rhythm import rhythm_rows
from socioscope.daemon.stage import Context
from socioscope.models.arrays import Floats
from socioscope.models.bins import Bins
from socioscope.models.regions import Regions
from socioscope.models.windows import DAY, format_time

router = APIRouter(tags=["maps"])

_CELLS_A_PAGE = 400_000  # windows times areas: a record holds every area, so counties get shorter pages
_OUTLINE_WINDOWS = 240
_FEW_SEEN = 5


class Figures(BaseModel):
    intensity: Numbers = Field(description="A share of authors, or authors per head of population.")
    low: Numbers
    high: Numbers
    count: Numbers
    total: Numbers


class Map(Figures):
    window: Time | None
    exposure: Exposure | None
    regions: list[str]
    thin: list[bool] = Field(description="Under 5 were seen, or the interval is wider than the estimate.")


class Series(Paged, Figures):
    observed: Numbers = Field(description="What the surge test saw, with copies of a text counted once.")
    expected: Numbers


class Outline(BaseModel):
    """A signal's whole history in a sample of its windows."""

    windows: list[Time]
    intensity: Numbers = Field(description="Of `all`.")
    scale: tuple[float, float] | None = Field(description="A range for colours that suits every window.")


class Rhythm(BaseModel):
    hours: list[tuple[int, float, float, float]] | None = Field(
        description="Local hour, intensity, low and high. Null, with status 202, until they are ready."
    )


@lru_cache(maxsize=2)
def shapes_of(regions: Regions) -> tuple[bytes, bytes]:
    """GeoJSON, plain and compressed."""
    plain = msgspec.json.encode(regions.geojson())
    return plain, gzip.compress(plain, 4)


@router.get("/regions", response_class=Response, responses={200: {"content": {"application/geo+json": {}}}})
def read_regions(
    context: Opened, accept_encoding: Annotated[str, Header(include_in_schema=False)] = ""
) -> Response:
    """The regions as a GeoJSON FeatureCollection, simplified for display. A feature's id is its code."""
    packed = "gzip" in accept_encoding
    headers = {"Content-Encoding": "gzip"} if packed else {}
    return Response(shapes_of(context.regions)[packed], media_type="application/geo+json", headers=headers)


def _counted(counts: Counts, bins: Bins) -> Floats:
    """Counts and totals by area. Among ready-made counts an area without a row is missing."""
    present = np.ones(len(counts.bins))
    table = bins.by_area(np.stack([counts.dense(it, bins) for it in (counts.count, counts.total, present)]))
    return table[:2] if counts.complete else np.where(table[2] > 0, table[:2], np.nan)


def _figures(table: Floats) -> dict[str, Any]:
    return dict(zip(Figures.model_fields, map(numbers, table.tolist()), strict=True))


@router.get("/map")
def read_map(
    context: Opened,
    signal: str,
    window: Annotated[datetime | None, Query(description="A time in it. By default the last mapped.")] = None,
) -> Map:
    """One window's recovered intensity and raw counts, for every region, `elsewhere` and `all`."""
    area_of(context, "all", signal)
    store, bins = context.store, context.regions.bins
    span = extent(store, Intensity, signal) or extent(store)
    start = context.grid.floor(epoch(window)) if window else span[1] if span else None
    table, exposure, starts = np.full((5, bins.areas), np.nan), None, [] if start is None else [start]
    for _, fitted in along(store, Intensity, signal, starts):
        table[:3] = fitted.estimate, fitted.low, fitted.high
    for _, counts in along(store, Counts, signal, starts):
        table[3:], exposure = _counted(counts, bins), counts.exposure
        if np.isnan(table[3, : bins.regions]).all():  # counts of the whole area say nothing of any region
            table[:3, : bins.regions] = np.nan
    thin = (table[2] - table[1] > table[0]) | (~(table[4] >= _FEW_SEEN) & (exposure == "authors"))
    codes = context.regions.area_codes
    return Map(window=written(start), exposure=exposure, regions=codes, thin=thin.tolist(), **_figures(table))


@router.get("/outline")
def read_outline(context: Opened, signal: str) -> Outline:
    area_of(context, "all", signal)
    store, bins, grid = context.store, context.regions.bins, context.grid
    span = extent(store, Intensity, signal)
    if span is None:
        return Outline(windows=[], intensity=[], scale=None)
    most = min(_OUTLINE_WINDOWS, _CELLS_A_PAGE // bins.areas)
    first, last = map(grid.index, span)
    starts = [grid.start(at) for at in np.unique(np.linspace(first, last, most).round().astype(int))]
    table = np.full((len(starts), bins.areas), np.nan)
    for at, start in enumerate(starts):
        for _, fitted in store.results(Intensity, signal, int(start), int(start) + 1):
            table[at] = fitted.estimate
    low, middle, high = np.nanquantile(table[:, : bins.regions], (0.01, 0.5, 0.998))
    # Never so narrow that noise would fill it, nor so wide that a near-zero would.
    high = max(high, 2 * middle)
    scale = (max(min(low, middle / 1.5), high / 100), high) if high > 0 else None
    return Outline(windows=list(map(format_time, starts)), intensity=numbers(table[:, bins.all]), scale=scale)


@router.get("/series")
def read_series(
    context: Opened,
    signal: str,
    region: Region = "all",
    until: Until = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="Pages are shorter with many regions.")] = 500,
) -> Series:
    """A region's latest closed windows."""
    store, bins, area = context.store, context.regions.bins, area_of(context, region, signal)
    starts, paged = page(context.grid, extent(store), epoch(until), min(limit, _CELLS_A_PAGE // bins.areas))
    table = np.full((7, len(starts)), np.nan)
    inside = bins.area != bins.elsewhere if area == bins.all else bins.area == area
    for at, fitted in along(store, Intensity, signal, starts):
        table[:3, at] = fitted.estimate[area], fitted.low[area], fitted.high[area]
    for at, counts in along(store, Counts, signal, starts):
        held = inside[counts.bins]
        if counts.complete or held.any():
            table[3:5, at] = counts.count[held].sum(), counts.total[held].sum()
    for at, tested in along(store, Expectation, signal, starts):
        table[5:, at] = tested.observed[area], tested.expected[area]
    return Series(**paged, **_figures(table[:5]), observed=numbers(table[5]), expected=numbers(table[6]))


@router.get("/rhythm", responses={202: {"model": Rhythm}})
def read_rhythm(
    site: ThisSite, context: Opened, response: Response, signal: str, region: Region = "all"
) -> Rhythm:
    """Intensity by local hour of the day. It needs windows of 1h or less, and is refitted once a day."""
    code = context.regions.area_codes[area_of(context, region, signal)]

    def fit(own: Context) -> dict[str, list[Any]]:
        found: dict[str, list[Any]] = {}
        for name, *row in rhythm_rows(own, signal):
            found.setdefault(name, []).append(row)
        return found

    cursor = read_cursor(context.store)
    version = cursor.analysed // DAY, cursor.windows.bit_length()  # more often while the store is young
    rhythms = site.rhythms.answer(signal, version, site.aside(fit))
    response.status_code = 202 if rhythms is None else 200
    return Rhythm(hours=None if rhythms is None else rhythms.get(code, []))
