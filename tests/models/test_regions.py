import csv
import json
import pickle
import subprocess
import sys
from zoneinfo import ZoneInfo

import numpy as np
import pytest
import shapely

from socioscope.models.bundled import DATA
from socioscope.models.errors import UserError
from socioscope.models.regions import load_regions
from tests.models.shapes import collection, rectangle, regions_of
from tests.support import public_data


def neighbours(regions):
    return {(regions.codes[a], regions.codes[b]) for a, b in regions.edges}


def test_the_states_border_each_other_as_the_census_says():
    with public_data("geo/us_state_adjacency.csv").open() as file:
        borders = {(f"US-{r['a']}", f"US-{r['b']}") for r in csv.DictReader(file) if r["kind"] == "border"}
    assert neighbours(load_regions("us-states")) == borders


@pytest.mark.parametrize(
    ("spec", "size", "code", "zone", "millions"),
    [
        ("us-states", 52, "US-TX", "America/Chicago", 29),
        ("us-counties", 3220, "06037", "America/Los_Angeles", 10),
        ("countries", 244, "FR", "Europe/Paris", 67),
        ("admin1:GB", 4, "GB-SCT", "Europe/London", 5),
        ("admin1:fr", 13, "FR-BRE", "Europe/Paris", 3.3),
        ("admin1:Italy", 20, "IT-25", "Europe/Rome", 10),
        ("admin1:AU", 8, "AU-WA", "Australia/Perth", 2.7),
    ],
)
def test_bundled_regions_are_complete(spec, size, code, zone, millions):
    regions = load_regions(spec)
    region = regions.codes.index(code)
    assert len(set(regions.codes)) == len(regions.names) == len(regions.time_zones) == size
    assert regions.time_zones[region] == zone
    assert regions.population[region] == pytest.approx(millions * 1e6, rel=0.1)
    assert regions.population.min() > 0
    assert (regions.edges[:, 0] < regions.edges[:, 1]).all()
    assert shapely.intersects_xy(regions.shapes[region], *regions.centroids[region])
    assert all(map(ZoneInfo, set(regions.time_zones)))
    features = json.loads(json.dumps(regions.geojson()))["features"]
    assert [feature["id"] for feature in features] == regions.codes
    drawn = shapely.geometry.shape(features[region]["geometry"])
    assert drawn.area == pytest.approx(regions.shapes[region].area, rel=0.1)


def test_every_country_with_subdivisions_loads():
    loaded = 0
    for country in load_regions("countries").codes:
        try:
            regions = load_regions(f"admin1:{country}")
        except UserError:
            continue
        assert all(code.startswith(f"{country}-") and " " not in code for code in regions.codes)
        assert regions.population.min() > 0
        loaded += 1
    assert loaded > 190


@pytest.mark.parametrize(
    ("spec", "code", "spellings"),
    [
        ("us-states", "US-TX", ["TX", "tx", " Texas ", "TEXAS", "us-tx", "US_TX", "48", "0400000US48"]),
        ("us-states", "US-CA", ["6", "06", "6.0"]),
        ("us-states", "US-DC", ["Washington, D.C.", "District Of Columbia"]),
        ("us-states", "all", ["all", "All"]),
        ("us-states", "elsewhere", ["Elsewhere"]),
        ("us-counties", "01001", ["1001", "1001.0", "0500000US01001", "Autauga County, Alabama", "Autauga"]),
        ("us-counties", "35013", ["Dona Ana, NM"]),
        ("countries", "GB", ["UK", "GBR", "United Kingdom"]),
        ("countries", "DE", ["Deutschland", "deu"]),
        ("admin1:DE", "DE-BY", ["BY", "Bavaria", "Bayern"]),
    ],
)
def test_regions_are_found_as_people_write_them(spec, code, spellings):
    regions = load_regions(spec)
    assert {regions.area_codes[regions.find(spelling)] for spelling in spellings} == {code}


def test_an_unknown_or_shared_name_finds_nothing():
    counties = load_regions("us-counties")
    assert [counties.find(name) for name in ("", "-", "Washington County", "Texas, USA", "99999")] == [
        None
    ] * 5


@pytest.mark.parametrize("spec", ["us-state", "admin1:XX", "admin1:", "admin1:VA", "missing.geojson", "."])
def test_an_unknown_set_is_named(spec):
    with pytest.raises(UserError, match=f"regions: '{spec}'"):
        load_regions(spec)


def test_loading_regions_loads_no_shapes():
    script = "import sys, socioscope.models.regions as r; r.load_regions('us-states'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"shapely", "socioscope.models.gazetteer"} & set(modules.stdout.split())


def test_the_bundled_geography_is_compact():
    assert 0 < sum(path.stat().st_size for path in DATA.glob("*.v1.msgpack")) < 15e6


def test_a_users_regions_have_neighbours_people_and_clocks(tmp_path):
    path = tmp_path / "texas.geojson"
    features = [
        rectangle("west", -107, 29, -100, 32, NAME="West"),
        rectangle("east", -99.999, 29, -94, 32),  # a sliver apart
        rectangle("north east", -100, 32, -94, 35),  # meets the west at a corner
    ]
    path.write_bytes(b"\xef\xbb\xbf" + collection(*features))
    regions = load_regions(str(path))
    assert regions.codes == ["west", "east", "north_east"]
    assert regions.names == ["West", "east", "north_east"]
    assert neighbours(regions) == {("west", "east"), ("east", "north_east")}
    assert regions.population[1] > 2 * regions.population[0] > 1e6
    assert regions.time_zones[1] == "America/Chicago"
    assert regions.find("North East") == 2

    path.unlink()
    assert load_regions(str(path), regions.document).fingerprint == regions.fingerprint
    assert pickle.loads(pickle.dumps(regions)).codes == regions.codes
    assert regions_of(rectangle("west", -108, 29, -100, 32), *features[1:]).fingerprint != regions.fingerprint


def test_properties_give_codes_populations_and_time_zones():
    regions = regions_of(
        rectangle("0", 0, 1, 1, 2, GEOID20="01", POP2020="1,200", timezone="Asia/Tokyo"),
        rectangle("1", 1, 1, 2, 2, GEOID20="02", POP2020=35.0),
    )
    assert regions.codes == ["01", "02"]
    assert regions.population.tolist() == [1200, 35]
    assert regions.time_zones[0] == "Asia/Tokyo"


def with_geometry(kind, coordinates):
    return collection({"type": "Feature", "id": "a", "geometry": {"type": kind, "coordinates": coordinates}})


def test_an_outline_that_only_touches_itself_is_accepted():
    spike = [[1, 1], [2, 1], [2, 2], [3, 2], [2, 2], [1, 2], [1, 1]]
    assert load_regions("mine", with_geometry("Polygon", [spike])).shapes[0].area == 1


SQUARE = rectangle("a", 1, 1, 2, 2)


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (b"", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        ('{"name": "Montréal"}'.encode("cp1252"), "not UTF-8"),
        (b"[]", "not a GeoJSON FeatureCollection"),
        (b'{"type": "Topology"}', "TopoJSON"),
        (collection(), "no list of features"),
        (collection(*[{}] * 20_001), "the limit is 20,000"),
        (collection(SQUARE, SQUARE), "'a' is repeated in 2 features"),
        (collection(SQUARE, rectangle(None, 3, 3, 4, 4)), "feature 2 has no id"),
        (collection(rectangle("All", 1, 1, 2, 2)), "'All' is reserved"),
        (collection({"id": "a", "geometry": None}), "'a' has no geometry"),
        (collection({"id": "a", "geometry": "POLYGON"}), "invalid geometry"),
        (with_geometry("Point", [1, 2]), "is a Point"),
        (with_geometry("Polygon", []), "is empty"),
        (with_geometry("Polygon", [[[1, 1], [2, 2]]]), "invalid geometry"),
        (with_geometry("Polygon", [[[1, 1], [2, "x"], [3, 1], [1, 1]]]), "invalid geometry"),
        (with_geometry("Polygon", [[[1, 1], [2, 2], [2, 1], [1, 2], [1, 1]]]), "Self-intersection"),
        (with_geometry("Polygon", [[[1, 1], [2, 2], [3, 3], [1, 1]]]), "invalid shape"),
        (collection(rectangle("a", 530_000, 180_000, 531_000, 181_000)), "projected coordinates"),
        (collection(SQUARE, crs={"properties": {"name": "urn:ogc:def:crs:EPSG::27700"}}), "EPSG:27700"),
        (collection(rectangle("a", 30, -98, 31, -97)), "latitude first"),
        (collection(rectangle("a", 1, 1, 2, 2, population=-3)), "population of feature 'a' is '-3'"),
        (collection(SQUARE, rectangle("b", 3, 3, 4, 4, population=5)), "'a' is 'missing'"),
        (collection(rectangle("a", 1, 1, 2, 2, tz="Central")), "time zone of feature 'a' is 'Central'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_geojson_is_refused_with_its_cause(document, cause):
    with pytest.raises(UserError, match=f"^mine.geojson: .*{cause}"):
        load_regions("mine.geojson", document)


def test_a_grid_of_many_cells_has_its_rook_neighbours():
    cells = [rectangle(f"{x}-{y}", x / 10, y / 10, (x + 1) / 10, (y + 1) / 10) for x, y in np.ndindex(20, 20)]
    assert len(regions_of(*cells).edges) == 2 * 20 * 19
