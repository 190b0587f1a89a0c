"""A region's ailments: the mix over time, its test for change, its transitions and its forecast."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from socioscope.daemon.alert_schema import Time
from socioscope.daemon.api_common import (
    Numbers,
    Opened,
    Paged,
    Region,
    Until,
    along,
    area_of,
    epoch,
    extent,
    numbers,
    page,
)
from socioscope.daemon.mixes import forecast_score
from socioscope.daemon.results import Distances, Forecast, Mix, Periods
from socioscope.daemon.stage import Context
from socioscope.models.windows import format_time

router = APIRouter(tags=["ailments"])

_CELLS_A_PAGE = 100_000  # mix windows times areas


class Mixes(Paged):
    shares: dict[str, Numbers] = Field(description="By ailment. Sparse regions borrow from the whole.")
    posts: Numbers
    distance: Numbers
    score: Numbers
    threshold: Numbers


class Outlook(BaseModel):
    window: Time | None
    shares: dict[str, float]
    skill: float | None = Field(description='The part of the error of "no change" that forecasts removed.')


class Period(BaseModel):
    """A stretch without a change. Ask with its start as `until` for the one before."""

    start: Time
    windows: int
    posts: float
    ailments: list[str]
    weights: list[Numbers] = Field(description="From, to.")
    notable: list[tuple[int, int]] = Field(description="Stable on the diagonal, one-way off it.")


def _signal(context: Context) -> str:
    """`serve` may not have been told which signal the ailments were modelled for."""
    modelled, configured = context.store.signals(Mix), context.settings.ailment_signal
    return modelled[0] if modelled and configured not in modelled else configured


@router.get("/mixes")
def read_mixes(
    context: Opened,
    region: Region = "all",
    until: Until = None,
    limit: Annotated[int, Query(ge=1, le=400, description="Pages are shorter with many regions.")] = 120,
) -> Mixes:
    """The ailment mix of the latest mix windows, and how far each moved."""
    store, signal, area = context.store, _signal(context), area_of(context, region)
    most = min(limit, _CELLS_A_PAGE // context.regions.bins.areas)
    starts, paged = page(context.mix_grid, extent(store, Mix, signal), epoch(until), most)
    table = np.full((4, len(starts)), np.nan)
    mixes: dict[int, dict[str, float]] = {}
    for at, mix in along(store, Mix, signal, starts):
        for row in np.flatnonzero(mix.areas == area):
            table[0, at] = mix.posts[row].sum()
            mixes[at] = dict(zip(mix.ailments, mix.shares[row].tolist(), strict=True))
    for at, tested in along(store, Distances, signal, starts):
        for row in np.flatnonzero(tested.areas == area):
            table[1:, at] = tested.distance[row], tested.score[row], tested.threshold[row]
    shares = {
        name: numbers(mixes[at].get(name, 0) if at in mixes else np.nan for at in range(len(starts)))
        for name in sorted(set().union(*mixes.values()))
    }
    posts, distance, score, threshold = map(numbers, table)
    return Mixes(**paged, shares=shares, posts=posts, distance=distance, score=score, threshold=threshold)


@router.get("/forecast")
def read_forecast(context: Opened, region: Region = "all") -> Outlook:
    """The mix expected in the next mix window."""
    area, score = area_of(context, region), forecast_score(context.store)
    outlook = Outlook(window=None, shares={}, skill=score.skill if score.windows else None)
    if found := context.store.latest(Forecast, _signal(context)):
        start, forecast = found
        for row in np.flatnonzero(forecast.areas == area):
            outlook.window = format_time(start)
            outlook.shares = dict(zip(forecast.ailments, forecast.shares[row].tolist(), strict=True))
    return outlook


@router.get("/transitions")
def read_transitions(context: Opened, region: Region = "all", until: Until = None) -> Period | None:
    """The transition matrix of the region's latest period."""
    area, signal, before = area_of(context, region), _signal(context), epoch(until)
    while found := context.store.latest(Periods, signal, before):
        before, periods = found
        for matrix in periods.matrices:
            if matrix.area == area:
                return Period(
                    start=format_time(before),
                    windows=matrix.windows,
                    posts=matrix.posts,
                    ailments=periods.ailments,
                    weights=list(map(numbers, matrix.weights.tolist())),
                    notable=matrix.notable.tolist(),
                )
    return None
