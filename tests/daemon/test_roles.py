import json
import os
from contextlib import ExitStack
from threading import Event

import pytest

from socioscope.connectors.delivery import Delivery
from socioscope.connectors.kafka_clients import Topic
from socioscope.daemon.identity import create_context
from socioscope.daemon.intake import Intake
from socioscope.daemon.settings import Settings
from socioscope.daemon.tally_feed import TallyFeed
from socioscope.models.records import Progress
from socioscope.models.schedule import Schedule
from socioscope.models.tally import Mark, Tally
from socioscope.models.windows import HOUR
from tests.streams import MONDAY, WATCH, hours, replay, running, table
from tests.support import eventually, socioscope

SHARED = os.environ | {"SOCIOSCOPE_HASH_KEY": "a key for tests alone"}


def test_workers_and_a_rebuilt_analyser_give_what_one_process_gives(tmp_path, broker):
    posts = hours(0, 20) + hours(20, 22, smoky=90) + hours(22, 24)
    replay(tmp_path, posts, *WATCH, state="replayed")
    broker.produce(topic := broker.create_topic(partitions=4), [json.dumps(post).encode() for post in posts])

    def role(name, folder):
        (tmp_path / folder).mkdir()
        return running(tmp_path / folder, "run", broker.url(topic), "--role", name, *WATCH, env=SHARED)

    def raised(state):
        return [(row["id"], row["raised"]) for row in table(state, "alerts")]

    with ExitStack() as stack:
        for folder in ("first", "second"):
            stack.enter_context(role("count", folder))
        for folder in ("analyser", "rebuilt"):
            with role("analyze", folder) as analyser:
                state = tmp_path / folder / "state"
                eventually(lambda: analyser.metric("windows_total") == 23)
                expected = table(tmp_path / "replayed", "counts", signal="smoke")
                eventually(lambda: table(state, "counts", signal="smoke") == expected)  # noqa: B023
                assert raised(state) == raised(tmp_path / "replayed") != []
                analyser.stop()

    stranger = os.environ | {"SOCIOSCOPE_HASH_KEY": "another key altogether"}
    command = "run", broker.url(topic), "--role", "count", "--listen", "127.0.0.1:0"
    refused = socioscope(*command, env=stranger, check=False)
    assert (refused.returncode, "belongs to a deployment with another" in refused.stderr) == (78, True)


class Recorded:
    """Stands in for the tally topic, with what workers once published."""

    topic, partitions = Topic(("nowhere",), "tallies"), ("0",)

    def __init__(self, tallies):
        self._tallies = tallies

    def reader(self):
        return self

    def deliveries(self, _position, _stop):
        return (Delivery([tally], Progress()) for tally in self._tallies)

    def decode(self, tally):
        return tally

    def join(self, *_):
        pass

    publish = join


def closed_after(tmp_path, *turns):
    """Each turn has the state, hour and steady clock of the lanes 0 and 1, or None for a silent worker."""
    tallies = [
        Tally(
            "",
            marks={str(lane): Mark(MONDAY + mark[1] * HOUR + 600, mark[0], tick=mark[2])},
            lanes=("0", "1"),
        )
        for turn in turns
        for lane, mark in enumerate(turn)
        if mark
    ]
    context = create_context(Settings(state=tmp_path), HOUR)
    with context.store:
        (intake := Intake(context)).begin(["posts"])
        for tally in TallyFeed("posts", Recorded(tallies), context.store, Schedule([])).tallies(Event()):
            frontier = intake.checkpoint([tally])
    return (frontier.closed - MONDAY) // HOUR


@pytest.mark.parametrize("skew", [-1e6, 0, 1e6])
def test_an_idle_worker_holds_nothing_whatever_its_clock_says(tmp_path, skew):
    turns = [(("reading", 9, second), ("idle", 1, second + skew)) for second in range(20)]
    assert closed_after(tmp_path, *turns) == 9


@pytest.mark.parametrize("last_word", ["idle", "away", "reading"])
def test_a_worker_that_is_dead_or_cut_off_holds_its_windows(tmp_path, last_word):
    alone = [(("reading", 9, second), None) for second in range(1, 60)]
    held_up = None, (last_word, 1, 1)  # made before the others ran ahead, and taken by the brokers after
    assert closed_after(tmp_path, (("reading", 1, 0), (last_word, 1, 0)), *alone, held_up) == 1
