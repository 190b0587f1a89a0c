from collections import Counter

import numpy as np

from socioscope.daemon.identity import create_context
from socioscope.daemon.metrics import registry, stored_readings
from socioscope.daemon.results import Distances, Intensity
from socioscope.daemon.settings import Settings
from socioscope.models.windows import HOUR
from tests.streams import MONDAY


def scrape(context):
    families = registry(lambda: stored_readings(context)).collect()
    return [sample for family in families for sample in family.samples]


def put_maps(context, signals, window=MONDAY):
    values = np.arange(len(context.regions.area_codes), dtype=np.float32)
    context.store.put_results((name, window, Intensity(values, values - 1, values + 1)) for name in signals)


def test_counties_and_200_signals_give_a_bounded_number_of_series(tmp_path):
    context = create_context(Settings(state=tmp_path, regions="us-counties"), HOUR)
    put_maps(context, ["health", "health:flu", *(f"a{number}" for number in range(198))])
    areas = np.arange(len(context.regions.area_codes))
    context.store.put_results([("health", MONDAY, Distances(areas, *np.ones((3, len(areas)))))])
    samples = scrape(context)
    assert len(areas) > 3000 > len(samples)
    maps = [it for it in samples if it.name == "socioscope_intensity"]
    by_signal = Counter(it.labels["signal"] for it in maps)
    assert Counter(by_signal.values()) == {61: 30, 1: 170}
    assert (by_signal["health"], by_signal["health:flu"]) == (61, 1)
    assert all(it.value == context.regions.find(it.labels["region"]) for it in maps)
    placed = {it.labels["region"] for it in samples if it.name == "socioscope_region_info"}
    assert {it.labels["region"] for it in maps} == {"all", "06037", *placed}


def test_the_series_of_a_removed_signal_or_source_go(tmp_path):
    context = create_context(Settings(state=tmp_path), HOUR)
    put_maps(context, ["removed"])
    put_maps(context, ["health"], MONDAY + context.settings.horizon * HOUR)
    context.store.db.execute("INSERT INTO ledger VALUES ('removed', 'rejected', 'not JSON', 5)")
    labels = {value for sample in scrape(context) for value in sample.labels.values()}
    assert "health" in labels
    assert "removed" not in labels
