import csv
from functools import cache

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from socioscope.models import locator as locator_module
from socioscope.models.bins import KINDS
from socioscope.models.locator import Locator
from socioscope.models.records import Post
from socioscope.models.regions import load_regions
from tests.models.shapes import rectangle, regions_of
from tests.support import public_data

AUSTIN, PARIS = (-97.74, 30.27), (2.35, 48.86)
AUSTIN_BOX, TEXAS_BOX = (-97.93, 30.13, -97.58, 30.52), (-106.65, 25.84, -93.51, 36.5)
USA_BOX = (-179.23, 13.18, 179.86, 71.43)


@cache
def locator(regions):
    return Locator(load_regions(regions) if isinstance(regions, str) else regions)


def locate(regions="us-states", text_places="auto", text="", **fields):
    """The kind and the region, as in "gps US-TX"."""
    finder = locator(regions)
    (found,), _ = finder.locate([Post("1", 0, "a", text, **fields)], text_places)
    bins, codes = finder.regions.bins, finder.regions.area_codes
    return None if found == bins.unlocated else f"{KINDS[bins.kind[found]]} {codes[bins.area[found]]}"


def profile(text, regions="us-states"):
    found = locate(regions, profile=text)
    return found and found.removeprefix("profile ")


PROFILES = {
    "US-TX": ["Austin, TX", "austin tx", "AUSTIN,TEXAS", "Texas, USA", "Paris, TX", "Texas, Paris", "ATX"],
    "US-NY": [
        "NYC",
        "Brooklyn & Queens",
        "ニューヨーク",
        "Нью-Йорк",
        "𝓝𝓮𝔀 𝓨𝓸𝓻𝓴",
        "40.71° N, 74.0° W",
        "10027",
    ],
    "US-CA": ["SoCal ☀️", "L.A.", "Venice, Los Angeles", "somewhere in california", "Califoria", "the 415"],
    "US-IN": ["Avon, IN", "Gary, IN 46402", "Indy"],
    "US-LA": ["Tinytown, LA", "new orleans la", "NOLA"],
    "US-CT": ["#NewHavenCT", "Berlin, CT"],
    "US-MA": ["Cambridge, MA and Brewster, MA"],
    "US-OH": ["Kent / Cuyahoga Falls", "Mo Village, OH"],
    "US-PA": ["Bethlehem, PA", "philly", "media pa"],
    "US-MO": ["Saint Louis", "St.Louis, MO"],
    "US-ID": ["Oakwood, Idaho", "Boise via Ohio", "Ohio born, living in Boise"],
    "US-PR": ["San Juan, Puerto Rico", "Puerto Rico, USA", "🇵🇷"],
    "elsewhere": [
        "Toronto",
        "Waterloo, ON",
        "東京都渋谷区",
        "Москва",
        "القاهرة",
        "🇬🇧",
        "Cambridge 🇬🇧",
        "Paris | Rome",
    ],
    None: [
        *("", " ", "Earth", "worldwide", "she/her", "my bed", "love me", "Reading", "no longer in Ohio"),
        *("USA", "🇺🇸", "Midwest", "New England", "Springfield"),
        *("NYC / LA", "Boston, Chicago", "Dallas, TX & Tulsa, OK", "London - New York", "NY NJ"),
        *("https://austin.example.com", "@houston", "0.0, 0.0", "95.0, 200.0"),
    ],
}


@pytest.mark.parametrize(("code", "texts"), PROFILES.items(), ids=map(str, PROFILES))
def test_profile_strings(code, texts):
    assert {text: profile(text) for text in texts} == dict.fromkeys(texts, code)


def test_the_hard_strings():
    with public_data("geo/hard_strings.csv").open() as file:
        expected = {row["string"]: row["expected_state"] for row in csv.DictReader(file)}
    found = {text: profile(text) or "" for text in expected}
    assert {text: code[3:] if code.startswith("US-") else "" for text, code in found.items()} == expected


@pytest.mark.parametrize(
    ("regions", "text", "code"),
    [
        ("us-counties", "Austin, TX", "48453"),
        ("us-counties", "Brooklyn, New York", "36047"),
        ("us-counties", "Orange County, CA", "06059"),
        ("us-counties", "District of Columbia", "11001"),
        ("us-counties", "Texas", None),
        ("us-counties", "Nowhereville, TX", None),
        ("us-counties", "New York, NY", None),
        ("us-counties", "Toronto", "elsewhere"),
        ("countries", "Austin, TX", "US"),
        ("countries", "NYC / LA", "US"),
        ("countries", "Deutschland", "DE"),
        ("countries", "🇧🇷", "BR"),
        ("countries", "Tbilisi, Georgia", "GE"),
        ("countries", "Europe", None),
        ("admin1:GB", "Glasgow", "GB-SCT"),
        ("admin1:GB", "Kent", "GB-ENG"),
        ("admin1:GB", "UK", None),
        ("admin1:GB", "Boston, MA", "elsewhere"),
        ("admin1:CA", "London, ON", "CA-ON"),
        ("admin1:CA", "BC", "CA-BC"),
        ("admin1:DE", "München", "DE-BY"),
        ("admin1:BR", "Belém, PA", "BR-PA"),
        ("admin1:JP", "大阪", "JP-27"),
        ("admin1:IN", "Noida, India", "IN-UP"),
    ],
)
def test_profiles_in_other_regions(regions, text, code):
    assert profile(text, regions) == code


@pytest.mark.parametrize(
    ("point", "found"),
    [
        (AUSTIN, "gps US-TX"),
        (PARIS, "gps elsewhere"),
        ((-106.45, 31.72), "gps elsewhere"),  # Ciudad Juárez
        ((-83.03, 42.31), "gps elsewhere"),  # Windsor, across the river from Detroit
        ((-118.52, 34.0), "gps US-CA"),  # a boat off Santa Monica
        ((-130, 30), "gps elsewhere"),
        ((173.2, 52.9), "gps US-AK"),  # Attu, past the antimeridian
        ((0, 0), None),
        ((30.27, -97.74), None),
        ((float("nan"), 1), None),
    ],
)
def test_points(point, found):
    assert locate(point=point) == found


def test_points_agree_with_a_plain_search():
    regions = load_regions("us-counties")
    points = np.random.default_rng(1).uniform((-104, 33), (-84, 41), (3000, 2))
    expected = shapely.STRtree(shapely.points(points)).query(regions.shapes, predicate="contains")
    found, _ = locator("us-counties").locate([Post("", 0, "", "", point=tuple(row)) for row in points])
    assert expected.shape[1] > 2990
    assert (found[expected[1]] == expected[0]).all()


def test_evidence_is_taken_in_order():
    evidence = {"point": AUSTIN, "place": "Tulsa, OK", "profile": "Denver", "text": "sick in Boston"}
    for field, found in zip(
        list(evidence), ["gps US-TX", "gps US-OK", "profile US-CO", "text US-MA"], strict=True
    ):
        assert locate(text_places="on", **evidence) == found
        del evidence[field]


def test_a_geotagged_post_also_gives_its_profiles_place():
    regions = load_regions("us-states")
    posts = [
        Post("", 0, "", "", point=AUSTIN, profile="Ohio"),
        Post("", 0, "", "", place="Austin, TX", profile="London"),
        Post("", 0, "", "", point=AUSTIN, profile="Earth"),
        Post("", 0, "", "", profile="Ohio"),
    ]
    _, homes = locator("us-states").locate(posts)
    assert homes.tolist() == [regions.find("OH"), regions.bins.elsewhere, -1, -1]
    assert [len(part) for part in locator("us-states").locate([])] == [0, 0]


@pytest.mark.parametrize(
    ("regions", "name", "country", "box", "found"),
    [
        ("us-states", "Texas, USA", "US", TEXAS_BOX, "gps US-TX"),
        ("us-states", "", "", AUSTIN_BOX, "gps US-TX"),
        ("us-states", "Hawaii, USA", "US", (-178.44, 18.87, -154.76, 28.52), "gps US-HI"),
        ("us-states", "Alaska, USA", "US", (172.4, 51.2, -129.9, 71.4), "gps US-AK"),
        ("us-states", "Manhattan, NY", "US", (-74.03, 40.68, -73.91, 40.88), "gps US-NY"),
        ("us-states", "California Pizza Kitchen", "US", (*AUSTIN, *AUSTIN), "gps US-TX"),
        ("us-states", "Texas Roadhouse", "", None, "profile US-OH"),
        ("us-states", "Chelmsford, East", "", None, "profile US-OH"),
        ("us-states", "Paris", "US", None, "profile US-OH"),
        ("us-states", "United States", "US", USA_BOX, "profile US-OH"),
        ("us-states", "Georgia", "GE", None, "gps elsewhere"),
        ("us-states", "", "", (2.2, 48.8, 2.5, 48.9), "gps elsewhere"),
        ("us-states", "Austin, TX", "", (0, 0, 0, 0), "gps US-TX"),
        ("us-counties", "Austin, TX", "US", AUSTIN_BOX, "gps 48453"),
        ("us-counties", "Texas, USA", "US", TEXAS_BOX, "profile 39049"),
        ("us-counties", "Delaware, USA", "US", (-75.79, 38.45, -74.98, 39.84), "profile 39049"),
        ("countries", "", "fr", None, "gps FR"),
    ],
)
def test_a_tagged_place_counts_unless_it_is_coarser_than_the_regions(regions, name, country, box, found):
    assert locate(regions, place=name, place_country=country, place_box=box, profile="Columbus, OH") == found


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Half my office in Denver has the flu", "text US-CO"),
        ("stuck here in chicago with a fever", "text US-IL"),
        ("In downtown St. Louis, and coughing", "text US-MO"),
        ("Clinic lines are long. Waco, TX is sick", "text US-TX"),
        ("📍Phoenix", "text US-AZ"),
        ("tengo gripe en Madrid", "text elsewhere"),
        ("Best day. Most people love Boston cream pie", None),
        ("I read it in Washington Post in March", None),
        ("believe in me, OK", None),
        ("in reading and in mobile games", None),
        ("Cases rose in Texas and in Ohio", None),
        ("everyone in America is sick", None),
    ],
)
def test_places_in_the_text(text, found):
    assert locate(text=text, has_location_fields=False) == found


def test_text_is_read_by_default_only_where_a_source_has_no_location():
    assert locate(text="sick in Denver") is None
    assert locate(text="sick in Denver", text_places="off", has_location_fields=False) is None


def test_a_users_large_regions_take_towns_and_the_areas_within_them():
    regions = regions_of(rectangle("south", -107, 25, -93, 31.5), rectangle("north", -107, 31.5, -93, 37.1))
    texts = ["Austin", "Dallas, TX", "Oklahoma", "Texas", "USA", "Ohio", "France"]
    assert [profile(text, regions) for text in texts] == [
        "south",
        "north",
        "north",
        None,
        None,
        *["elsewhere"] * 2,
    ]
    assert locate(regions, point=AUSTIN) == "gps south"
    assert locate(regions, place="Texas, USA", place_country="US", place_box=TEXAS_BOX) is None


def test_a_city_is_not_pinned_to_the_ward_at_its_centre():
    wards = [
        rectangle(
            f"w{x}{y}", -87.8 + x / 20, 41.7 + y / 20, -87.75 + x / 20, 41.75 + y / 20, name=f"Ward {x}{y}"
        )
        for x, y in np.ndindex(5, 6)
    ]
    regions = regions_of(*wards)
    texts = ["Chicago, IL", "Illinois", "Ward 23", "Ward 23, Chicago", "Peoria, IL"]
    assert [profile(text, regions) for text in texts] == [None, None, "w23", "w23", "elsewhere"]


def test_an_enclave_drawn_over_its_surroundings_keeps_its_points():
    regions = regions_of(rectangle("city", -98, 30, -97, 31), rectangle("land", -100, 28, -95, 33))
    assert [locate(regions, point=point) for point in (AUSTIN, (-99, 29))] == ["gps city", "gps land"]


def test_the_profile_cache_is_bounded_and_changes_no_answer(monkeypatch):
    monkeypatch.setattr(locator_module, "REMEMBERED_PROFILES", 10)
    texts = [text for group in PROFILES.values() for text in group] + ["x" * 10_000]
    forgetful = Locator(load_regions("us-states"))
    for batch in (texts, texts[::-1], texts[:7], texts[5:12]):
        assert (forgetful.profiles(batch) == Locator(forgetful.regions).profiles(batch)).all()
        assert len(forgetful._profiles) <= 10
        assert max(map(len, forgetful._profiles)) <= locator_module.LONGEST_NAME


WORDS = [
    "in",
    "IN",
    "and",
    "LA",
    "New York",
    "St.",
    "Paris",
    "USA",
    "via",
    "born",
    "🇨🇦",
    "東京",
    "1.5",
    "90210",
]
ANY_TEXT = st.lists(st.sampled_from([*WORDS, *" ,/-.#@'\n", ", ", " "]) | st.text(max_size=4)).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(ANY_TEXT, st.none() | st.tuples(*[st.floats(-200, 200)] * 4))
def test_any_text_gets_a_valid_bin(text, box):
    posts = [
        Post("", 0, "", text),
        Post("", 0, "", "", profile=text),
        Post("", 0, "", "", place=text, place_country=text[:2], place_box=box),
    ]
    found, _ = locator("us-states").locate(posts, "on")
    assert ((found >= 0) & (found < load_regions("us-states").bins.size)).all()
