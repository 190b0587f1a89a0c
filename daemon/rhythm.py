"""A signal's daily rhythm: all its windows folded into each region's local hours of the day."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from socioscope.daemon.map_inputs import Tallies, build_model, spread
from socioscope.daemon.mapping import KEY, MapState, by_area
from socioscope.daemon.results import Counts, Coverage
from socioscope.daemon.stage import Context
from socioscope.models.errors import UserError
from socioscope.models.socioscope import Mislocation
from socioscope.models.windows import HOUR, format_duration

HOURS = 24


def rhythm_rows(context: Context, signal: str) -> Iterator[tuple[str, int, float, float, float]]:
    """(region code, local hour, intensity, low, high) for each region and `all`."""
    if context.grid.seconds > HOUR:
        raise UserError(
            f"a daily rhythm needs windows of 1h or less, and these results have "
            f"{format_duration(context.grid.seconds)}: replay with --window 1h"
        )
    regions = context.regions
    tallies = _fold(context, signal)
    if tallies is None or not tallies.exposed.any():
        return
    state = context.store.get(KEY, MapState)
    mislocation = state.mislocation if state else Mislocation(regions.bins.places)
    model, data = build_model(tallies, regions, mislocation, cyclic=True)
    table = by_area(model.fit(data))
    for area, code in enumerate(regions.area_codes):
        if area != regions.bins.elsewhere:
            for hour, (intensity, low, high) in enumerate(table[:, :, area].tolist()):
                yield code, hour, intensity, low, high


def _fold(context: Context, signal: str) -> Tallies | None:
    """Posts of no known region have no clock of their own, and take the one that most people keep."""
    store, regions, bins = context.store, context.regions, context.regions.bins
    latest = store.latest(Counts, signal)
    if latest is None:
        return None
    names, zone_of = np.unique(regions.time_zones, return_inverse=True)
    commonest = np.bincount(zone_of, np.maximum(regions.population, 1)).argmax()
    zone_of_bin = np.append(zone_of, [commonest, commonest])[bins.area]
    zones = [ZoneInfo(name) for name in names]
    covered = {start for start, _ in store.results(Coverage, "")}
    folded = Tallies(latest[1].exposure, np.zeros((HOURS, bins.size)), np.zeros((HOURS, bins.size)))
    every_bin = np.arange(bins.size)
    for start, record in store.results(Counts, signal):
        if start in covered:
            middle = start + context.grid.seconds // 2
            hours = np.array([datetime.fromtimestamp(middle, zone).hour for zone in zones])[zone_of_bin]
            window = spread({0: record}, 1, folded.exposure, bins)
            folded.counts[hours, every_bin] += window.counts[0]
            folded.exposed[hours, every_bin] += window.exposed[0]
    return folded
