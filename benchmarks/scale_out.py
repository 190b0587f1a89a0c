"""Workers and an analyser on a real Kafka broker, against one process, on simulated posts.

Twelve partitions get the posts in stages, each post delayed by up to a minute. During each stage something
is killed with SIGKILL, added or restarted. At the end a second analyser is built from the tally topic alone.
"""

import random
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.common import Row
from benchmarks.fleet import Member, await_windows, await_writes, differing, fleet, messages, outcome
from tests.broker import Broker
from tests.streams import ledger
from tests.support import eventually

EVENTS = (
    "kill a worker", "add a worker", "kill the analyser", "add a worker", "kill the broker",
    "kill a worker", "kill the analyser", "kill a worker", "add a worker", "kill the analyser",
)  # fmt: skip


def disturb(folder: Path, broker: Broker, events: Sequence[str], hours: int, rate: int) -> Iterator[Row]:
    posts, chance, state = messages(hours, rate, disorder=60), random.Random(0), folder / "analyser"
    topic = broker.create_topic(partitions=12)
    (folder / "config.toml").write_text(f'[kafka]\ngroup = "{topic}"\n')
    with fleet(folder) as processes:

        def start(role: str, state: Path = state) -> Member:
            options = "--role", role, "--state", state, "--config", folder / "config.toml"
            return processes.start("run", broker.url(topic), *options)

        analyser, workers = start("analyze"), [start("count") for _ in range(3)]
        for stage, event in enumerate(events):
            # Once the partitions are dealt, so that each stage finds all its workers at work.
            eventually(
                lambda: (
                    sorted(w.metric("worker_partitions") for w in workers)
                    == [12 / len(workers)] * len(workers)
                ),
                300,
            )
            broker.produce(
                topic, posts[stage * len(posts) // len(events) : (stage + 1) * len(posts) // len(events)]
            )
            time.sleep(chance.uniform(0, 0.3))
            if event == "add a worker":
                workers.append(start("count"))
            elif event == "kill a worker":
                workers.pop(chance.randrange(len(workers))).kill()
            elif event == "kill the analyser":
                await_writes(analyser, state, chance.randint(1, 8))
                analyser.kill()
                analyser = start("analyze")
            else:
                broker.kill()
                broker.start()
        await_windows(analyser, state, hours - 1)
        analyser.kill()
        for name, role in (("rebuilt", "analyze"), ("single", "all")):
            await_windows(member := start(role, folder / name), folder / name, hours - 1)
            member.kill()
    expected, records = outcome(folder / "single", hours - 1), ledger(state)
    yield Row(
        "disturbances", ", ".join(f"{event} ({events.count(event)})" for event in dict.fromkeys(events))
    )
    yield Row(
        "posts read again after a kill or a rebalance",
        f"{sum(records.values()) - len(posts):,} of {len(posts):,}",
    )
    for who in ("analyser", "rebuilt"):
        for name, rows in outcome(folder / who, hours - 1).items():
            wrong, due = differing(rows, expected[name]), len(expected[name])
            measure = f"{who}: rows of {name} that differ from one process's"
            yield Row(measure, f"{wrong} of {due:,}", target="0", met=bool(due) and not wrong)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "kafka")) as broker:
        yield from disturb(Path(scratch), broker, EVENTS, hours=120, rate=1200)
