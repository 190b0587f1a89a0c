"""The peer of from_kafka.py, in an environment of its own: ADDRESS TOPIC RECORDS VOCABULARY.json."""

import json
import re
import sys
import uuid
from datetime import timedelta
from functools import lru_cache
from pathlib import Path

from quixstreams import Application
from quixstreams.dataframe.windows.aggregations import Aggregator

ADDRESS, TOPIC, RECORDS, VOCABULARY = sys.argv[1:]
KEYWORDS, STATES = json.loads(Path(VOCABULARY).read_text())
KEYWORDS, WORDS = set(KEYWORDS), re.compile(r"\w+").findall
read = 0


@lru_cache(200_000)
def locate(name: str | None) -> str:
    parts = reversed((name or "").lower().split(","))
    return next(filter(None, (STATES.get(part.strip()) for part in parts)), "")


def is_original(tweet: dict) -> bool:
    global read
    read += 1
    if read == int(RECORDS):
        app.stop()
    return "text" in tweet and "retweeted_status" not in tweet


def observe(tweet: dict) -> dict:
    text = tweet["extended_tweet"]["full_text"] if "extended_tweet" in tweet else tweet["text"]
    state = locate(tweet["place"]["full_name"] if tweet["place"] else tweet["user"]["location"])
    return {"state": state, "gated": not KEYWORDS.isdisjoint(WORDS(text.lower()))}


class ByState(Aggregator):
    """One table for each key, which spares the trip through another topic that `group_by` makes."""

    def initialize(self) -> dict:
        return {}

    def agg(self, old: dict, new: dict, timestamp: int) -> dict:
        cell = f"{new['state']}{'+' * new['gated']}"
        old[cell] = old.get(cell, 0) + 1
        return old

    def result(self, value: dict) -> dict:
        return value


app = Application(
    broker_address=ADDRESS,
    consumer_group=uuid.uuid4().hex,
    auto_offset_reset="earliest",
    loglevel="ERROR",
    state_dir=Path(VOCABULARY).parent / "quix-state",
    use_changelog_topics=False,
)
posts = app.dataframe(app.topic(TOPIC, value_deserializer="json")).filter(is_original).apply(observe)
posts.tumbling_window(timedelta(hours=1), timedelta(minutes=2)).agg(counts=ByState()).final().update(print)
app.run()
