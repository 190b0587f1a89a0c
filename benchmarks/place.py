"""Profile strings, points and texts to US states, beside carmen 2.0 and local-geocode 0.0.2.

Accuracy is on the half of `geo/profile_pairs.csv.gz` (split by a hash of each row) that the rules were
not tuned on. A user's true state is where they sent a geotagged post, so travellers count as errors for
every method. local-geocode gives coordinates, which our shapes turn into a state. Speeds are per CPU
second, in batches of 2,000, on the 137,017 posts of `posts/geocov19` in order of time; each locator has
loaded its data and seen no profile before.
"""

import csv
import gc
import gzip
import re
import subprocess
import sys
import time
import warnings
import zlib
from collections.abc import Callable, Iterator, Sequence

import carmen
import numpy as np
from geocode.geocode import Geocode

from benchmarks.common import DATA, Row, cpu_seconds
from socioscope.models.locator import Locator
from socioscope.models.records import Post
from socioscope.models.regions import load_regions

BATCH = 2000
STATES = load_regions("us-states")
READY = """
import time
import numpy
before = time.process_time()
from socioscope.models.locator import Locator
from socioscope.models.records import Post
from socioscope.models.regions import load_regions
posts = [Post("", 0, "", "", profile="Austin, TX"), Post("", 0, "", "", point=(-97.74, 30.27))]
Locator(load_regions("us-states")).locate(posts)
print(time.process_time() - before, time.process_time())
"""


def _rows(*paths: str) -> Iterator[dict[str, str]]:
    for path in sorted(file for pattern in paths for file in DATA.glob(pattern)):
        with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
            yield from csv.DictReader(file)


def _held_out(row: dict[str, str]) -> bool:
    return zlib.crc32(f"{row['profile_location']}|{row['lat']}|{row['lon']}".encode()) % 2 == 1


def _areas(locator: Locator, posts: Sequence[Post]) -> np.ndarray:
    batches = (posts[start : start + BATCH] for start in range(0, len(posts), BATCH))
    return STATES.bins.area[np.concatenate([locator.locate(batch)[0] for batch in batches])]


def _profiles(texts: Sequence[str]) -> list[Post]:
    return [Post("", 0, "", "", profile=text) for text in texts]


def _ready_locator() -> Locator:
    locator = Locator(STATES)
    locator.locate([Post("", 0, "", "", point=(-118.52, 34.0), profile="?")])
    return locator


def _carmen_areas(resolver: object, texts: Sequence[str]) -> np.ndarray:
    def area(text: str) -> int | None:
        found = resolver.resolve_tweet({"user": {"location": text}})
        if found and found[1].country in ("United States", "Puerto Rico"):
            return STATES.find(found[1].state or found[1].country)
        return None

    return np.array([STATES.bins.all if found is None else found for found in map(area, texts)])


def _local_geocode_areas(texts: Sequence[str]) -> np.ndarray:
    geocoder = Geocode()
    geocoder.load()

    def point(text: str) -> tuple[float, float] | None:
        for match in geocoder.decode(text)[:1]:
            if match["location_type"] not in ("country", "continent"):
                return match["longitude"], match["latitude"]
        return None

    return _areas(Locator(STATES), [Post("", 0, "", "", point=point(text)) for text in texts])


def _accuracy(resolver: object) -> Iterator[Row]:
    users = list(filter(_held_out, _rows("geo/profile_pairs.csv.gz")))
    texts = [user["profile_location"] for user in users]
    american = np.array([bool(user["true_state"]) for user in users])
    truth = np.array([STATES.find(user["true_state"]) for user in users])
    found = [
        _areas(Locator(STATES), _profiles(texts)),
        _carmen_areas(resolver, texts),
        _local_geocode_areas(texts),
    ]

    def row(
        measure: str, share: Callable[[np.ndarray], float], target: str = "", met: Callable | None = None
    ) -> Row:
        ours, *peers = map(share, found)
        beside = "carmen {:.1%}, local-geocode {:.1%}".format(*peers)
        return Row(measure, f"{ours:.1%}", beside, target, bool(met(ours, peers[0])) if met else None)

    def right(areas: np.ndarray) -> float:
        return (areas == truth)[american].mean()

    def placed(areas: np.ndarray) -> np.ndarray:
        return areas < STATES.bins.elsewhere

    yield row(
        f"US users in the right state (n = {american.sum():,})", right, "≥ 76%", lambda ours, _: ours >= 0.76
    )
    yield row("US users in a wrong state", lambda areas: (placed(areas) & (areas != truth))[american].mean())
    yield row(
        f"foreign users put in a state (n = {(~american).sum():,})",
        lambda areas: placed(areas)[~american].mean(),
        "≤ 4.2% and ≤ carmen",
        lambda ours, carmens: ours <= min(0.042, carmens),
    )
    firsts = [re.split(r"[/|&+;•✈➡→]| - | and ", text)[0] for text in texts]
    guessed = np.where(found[0] == STATES.bins.all, _areas(Locator(STATES), _profiles(firsts)), found[0])
    yield Row("right state if the first of two places were guessed (it is not)", f"{right(guessed):.1%}")


def _profile_speed(resolver: object, texts: list[str]) -> Iterator[Row]:
    posts, tweets = _profiles(texts), [{"user": {"location": text}} for text in texts]
    gc.freeze()
    carmens = len(texts) / cpu_seconds(lambda: [resolver.resolve_tweet(tweet) for tweet in tweets], 3)

    def seconds(seen: int) -> float:
        locator = _ready_locator()
        if seen:
            _areas(locator, posts[:seen])
        return cpu_seconds(lambda: _areas(locator, posts[seen:]))

    for measure, seen in (("from an empty cache", 0), ("the second half, after the first", len(texts) // 2)):
        rate = (len(texts) - seen) / min(seconds(seen) for _ in range(3))
        new = len(set(texts[seen:]) - set(texts[:seen])) / (len(texts) - seen)
        ours = f"{rate / 1e3:,.0f} k/s ({rate / carmens:.1f}x)"
        beside = f"carmen {carmens / 1e3:,.0f} k/s"
        yield Row(f"profiles, {measure} ({new:.0%} new)", ours, beside, "≥ 2x carmen", rate >= 2 * carmens)
    locator = _ready_locator()
    _areas(locator, posts)
    rate = len(texts) / cpu_seconds(lambda: _areas(locator, posts), 3)
    yield Row("profiles, all seen before", f"{rate / 1e3:,.0f} k/s ({rate / carmens:.0f}x)")


def run() -> Iterator[Row]:
    warnings.simplefilter("ignore", UserWarning)  # carmen reports its duplicate names
    resolver = carmen.get_resolver(order=["profile"])
    carmen_ready = cpu_seconds(resolver.load_locations)
    yield from _accuracy(resolver)

    rows = list(_rows("posts/geocov19/*/*.csv.gz"))
    rows.sort(key=lambda row: time.strptime(row["created_at"], "%a %b %d %H:%M:%S %z %Y"))
    yield from _profile_speed(resolver, [row["user_location"] for row in rows])

    rows = [row for row in rows if row["coordinates"]]
    points = [Post("", 0, "", "", point=tuple(map(float, row["coordinates"].split(",")))) for row in rows]
    locator = _ready_locator()
    truth = _areas(locator, points)
    rate = len(points) / cpu_seconds(lambda: _areas(locator, points), 3)
    yield Row("posts with a point", f"{rate / 1e6:.2f} M/s", "", "≥ 1 M/s", rate >= 1e6)

    runs = (subprocess.check_output([sys.executable, "-c", READY]).split() for _ in range(3))
    ready, whole = min(tuple(map(float, output)) for output in runs)
    yield Row(
        "loading, up to a first located profile and point",
        f"{ready:.2f} s ({whole:.2f} s with starting Python and numpy)",
        f"carmen {carmen_ready:.2f} s, imports aside",
        "< 0.5 s",
        ready < 0.5,
    )

    american = truth < STATES.bins.elsewhere
    for measure, posts in (
        ("tagged place's name", [Post("", 0, "", "", place=row["place"]) for row in rows]),
        ("text", [Post("", 0, "", row["text"], has_location_fields=False) for row in rows]),
    ):
        areas = _areas(locator, posts)
        located = american & (areas != STATES.bins.all)
        share, right = located.sum() / american.sum(), (areas == truth)[located].mean()
        shares = f"{share:.1%} located, {right:.1%} of them right"
        yield Row(f"US posts by their {measure} alone", shares)
