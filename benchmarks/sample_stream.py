"""A sample stream for the speed benchmarks: simulated authors and times, with real texts and profiles."""

import csv
import gzip
import random
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from benchmarks.common import DATA
from socioscope.connectors.scenario import Scenario
from socioscope.connectors.simulated_tweets import tweet_lines
from socioscope.connectors.simulator import Draft, Simulator
from socioscope.models.records import Post
from socioscope.models.windows import DAY

# The English originals of Twitter's 1% stream, and the shares that were about illness and had a profile.
POSTS_PER_HOUR, ABOUT_ILLNESS, WITH_PROFILE = 25_000, 0.01, 0.65


@cache
def table(name: str) -> list[dict[str, str]]:
    with gzip.open(DATA / name, "rt", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def ordinary_texts() -> list[str]:
    with gzip.open(DATA / "posts/ordinary_tweets.txt.gz", "rt", encoding="utf-8") as file:
        return [line.strip() for line in file if line.strip() and not line.startswith("RT @")]


def labelled_texts() -> list[dict[str, str]]:
    return table("labelled/illness.csv.gz") + table("labelled/flu_infection.csv.gz")


def profiles() -> list[str]:
    return [row["profile_location"] for row in table("geo/profile_pairs.csv.gz")]


def _hours(scenario: Scenario) -> Iterator[tuple[int, list[Draft]]]:
    draw, ordinary, places = random.Random(0), ordinary_texts(), profiles()
    ill = [row["text"] for row in labelled_texts()]
    for hour, drafts in Simulator(scenario).hours():
        for draft in drafts:
            post = draft.post
            post.text = draw.choice(ill if draw.random() < ABOUT_ILLNESS else ordinary)
            person = int(post.author) * 2654435761 % (1 << 32) % int(len(places) / WITH_PROFILE)
            post.profile = places[person] if person < len(places) else ""
        yield hour, drafts


def posts(count: int, per_hour: int = POSTS_PER_HOUR) -> list[Post]:
    hours = _hours(Scenario(length=365 * DAY, posts_per_hour=per_hour))
    return list(islice((draft.post for _, drafts in hours for draft in drafts), count))


def tweets(count: int, per_hour: int = POSTS_PER_HOUR) -> Iterator[bytes]:
    """Full-size v1.1 records, of which 40% are reposts and 10% delete notices."""
    scenario = Scenario(length=365 * DAY, posts_per_hour=per_hour)
    lines = (line for hour, drafts in _hours(scenario) for _, line in tweet_lines(scenario, hour, drafts))
    return islice(lines, count)


def write_lines(path: Path, lines: Iterable[bytes]) -> Path:
    with path.open("wb", buffering=1 << 20) as file:
        file.writelines(line + b"\n" for line in lines)
    return path
