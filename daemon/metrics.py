"""Prometheus metrics. Most are read from the store at each scrape, so they survive a restart."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from importlib.metadata import version
from itertools import chain, product
from typing import TypeAlias, get_args

import numpy as np
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.identity import read_identity
from socioscope.daemon.incidents import read_incidents
from socioscope.daemon.intake import read_frontier, read_sources
from socioscope.daemon.metric_catalogue import CATALOGUE
from socioscope.daemon.mixes import forecast_score
from socioscope.daemon.results import Counts, Distances, Expectation, Intensity, Mix
from socioscope.daemon.stage import Context
from socioscope.daemon.store import FILE_NAME, FOREVER
from socioscope.daemon.surges import alerting_from
from socioscope.models.alerts import Kind, Severity
from socioscope.models.tally import OUTCOMES

Readings: TypeAlias = Iterable[tuple[str, Sequence[str], float]]  # a name, its labels' values, a value
# Series by region are capped on both sides, or counties times signals would swamp Prometheus.
REGIONS_SHOWN, SIGNALS_BY_REGION = 60, 30


def registry(*gauges: Callable[[], Readings]) -> CollectorRegistry:
    collected = CollectorRegistry()
    ProcessCollector(registry=collected)
    collected.register(_Catalogued(gauges))
    return collected


class _Catalogued(Collector):
    def __init__(self, gauges: Sequence[Callable[[], Readings]]) -> None:
        self._gauges = gauges

    def collect(self) -> Iterable[Metric]:
        families = {
            name: (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                f"socioscope_{name}", text, labels=labels.split()
            )
            for name, (labels, text) in CATALOGUE.items()
        }
        for name, labels, value in chain.from_iterable(read() for read in self._gauges):
            families[name].add_metric(labels, float(value))
        return [family for family in families.values() if family.samples]


def stored_readings(context: Context) -> Readings:
    identity = read_identity(context.store)
    regions = "custom" if identity.geojson else identity.regions
    yield "info", (version("socioscope"), regions, str(identity.simulated).lower()), 1
    yield "window_seconds", (), identity.window
    yield "store_bytes", (), sum(file.stat().st_size for file in context.store.folder.glob(f"{FILE_NAME}*"))
    yield "disk_free_bytes", (), shutil.disk_usage(context.store.folder).free
    for readings in (_sources, _windows, _expectations, _regions, _maps, _mixes, _incidents):
        yield from readings(context)


def _sources(context: Context) -> Readings:
    store, now = context.store, time.time()
    statuses, in_use = read_sources(store), read_frontier(store).sources
    records = Counter(dict.fromkeys(product(in_use, OUTCOMES), 0))
    for source, outcome, reason, count in store.db.execute("SELECT * FROM ledger"):
        if source in in_use:
            records[source, outcome] += count
            if reason:
                yield "rejects_total", (source, reason), count
    yield from (("records_total", labels, count) for labels, count in records.items())
    for name in in_use:
        status = statuses[name]
        yield "posts_total", (name,), status.posts
        yield "located_posts_total", (name,), status.located
        yield "source_up", (name,), not status.down
        if status.heard:
            yield "source_last_record_timestamp_seconds", (name,), status.heard
        if times := [mark.time for mark in status.marks.values() if mark.time is not None]:
            yield "source_lag_seconds", (name,), max(now - min(times), 0)


def _windows(context: Context) -> Readings:
    store = context.store
    frontier, cursor = read_frontier(store), read_cursor(store)
    yield "windows_total", (), cursor.windows
    waiting = "SELECT count(DISTINCT window) FROM sets WHERE window >= ? AND window < ?"
    yield "windows_waiting", (), store.db.execute(waiting, (cursor.analysed, frontier.closed)).fetchone()[0]
    if frontier.watermark is not None:
        yield "watermark_timestamp_seconds", (), frontier.watermark
    newest = FOREVER if frontier.watermark is None else context.grid.end(frontier.watermark)
    for signal in store.signals(Counts):
        if (found := store.latest(Counts, signal, newest)) and found[0] >= cursor.analysed:
            yield "open_window_authors", (signal,), found[1].count.sum()
    for signal, start in alerting_from(store).items():
        yield "warming_up", (signal,), start > cursor.analysed


def _expectations(context: Context) -> Readings:
    store, everywhere = context.store, context.regions.bins.all
    last = read_cursor(store).analysed - context.grid.seconds
    for signal in store.signals(Expectation):
        for _, record in store.results(Expectation, signal, last):
            if not np.isnan(record.expected[everywhere]):
                yield "observed_authors", (signal,), record.observed[everywhere]
                yield "expected_authors", (signal,), record.expected[everywhere]


def _populous(context: Context) -> list[int]:
    return [int(at) for at in np.argsort(-context.regions.population, kind="stable")[:REGIONS_SHOWN]]


def _regions(context: Context) -> Readings:
    regions = context.regions
    for at in _populous(context):
        longitude, latitude = (f"{degrees:.3f}" for degrees in regions.centroids[at])
        yield "region_info", (regions.codes[at], regions.names[at], latitude, longitude), 1


def _maps(context: Context) -> Readings:
    store, codes, everywhere = context.store, context.regions.area_codes, context.regions.bins.all
    latest = {
        signal: found for signal in store.signals(Intensity) if (found := store.latest(Intensity, signal))
    }
    newest = max((start for start, _ in latest.values()), default=0)
    oldest = newest - context.settings.horizon * context.grid.seconds
    recent = [signal for signal, (start, _) in latest.items() if start > oldest]
    recent.sort(key=lambda signal: (signal != context.settings.ailment_signal, ":" in signal))
    populous = _populous(context)
    for rank, signal in enumerate(recent):
        record = latest[signal][1]
        for area in (everywhere, *(populous if rank < SIGNALS_BY_REGION else ())):
            yield "intensity", (signal, codes[area]), record.estimate[area]
        yield "intensity_bound", (signal, "low"), record.low[everywhere]
        yield "intensity_bound", (signal, "high"), record.high[everywhere]


def _mixes(context: Context) -> Readings:
    store, codes = context.store, context.regions.area_codes
    shown = {*_populous(context), context.regions.bins.all}
    signal = context.settings.ailment_signal
    if found := store.latest(Mix, signal):
        mix = found[1]
        for shares in mix.shares[mix.areas == context.regions.bins.all]:
            yield from (
                ("ailment_share", (name,), share) for name, share in zip(mix.ailments, shares, strict=True)
            )
    if tested := store.latest(Distances, signal):
        record = tested[1]
        for row, area in enumerate(record.areas.tolist()):
            if area in shown:
                yield "mix_distance", (codes[area],), record.distance[row]
                yield "mix_change_ratio", (codes[area],), record.score[row] / record.threshold[row]
    if (score := forecast_score(store)).windows:
        yield "forecast_skill", (), score.skill


def _incidents(context: Context) -> Readings:
    db = context.store.db
    ongoing = Counter((it.kind, it.severity) for it in read_incidents(context.store, only_open=True))
    stored = dict(db.execute("SELECT kind, count(*) FROM incidents GROUP BY kind"))
    for kind in get_args(Kind):
        yield "incidents_stored", (kind,), stored.get(kind, 0)
        yield from (("incidents_open", (kind, level), ongoing[kind, level]) for level in get_args(Severity))
    (steps,) = db.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'outbox'").fetchone()
    yield "alerts_total", (), steps
