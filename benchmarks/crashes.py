"""SIGKILL at random moments, on simulated posts with planted outbreaks.

The daemon reads three partitions of a real Kafka broker, which get more posts before each start, and sends
every step of every incident to a JSON-lines subscriber. A replay is resumed until it ends, and then begun
again in a fresh folder. Each process is killed at its nth write to the store, or up to half a second later,
and is forked with its libraries loaded so that no kill is spent on imports. Every column of the counts and
incidents is compared with an undisturbed run's.
"""

import json
import random
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from benchmarks.common import Row
from benchmarks.fleet import Member, await_windows, await_writes, differing, fleet, messages, outcome
from tests.broker import Broker
from tests.inside import query
from tests.streams import ledger, table
from tests.support import eventually


def _kill(member: Member, state: Path, chance: random.Random, writes: int) -> bool:
    await_writes(member, state, chance.randint(1, writes))
    time.sleep(chance.choice((0, chance.uniform(0, 0.5))))
    return member.kill()


def kill_daemon(folder: Path, broker: Broker, kills: int, hours: int, rate: int) -> Iterator[Row]:
    posts, chance, state = messages(hours, rate), random.Random(0), folder / "killed"
    topic = broker.create_topic(partitions=3)
    (record := folder / "alerts.jsonl").touch()
    with fleet(folder) as processes:
        (folder / "config.toml").write_text(f'[[subscribers]]\nname = "record"\nurl = "{record}"\n')
        command = "run", broker.url(topic), "--state", state, "--config", folder / "config.toml"
        for life in range(kills):
            broker.produce(topic, posts[life * len(posts) // kills : (life + 1) * len(posts) // kills])
            _kill(processes.start(*command), state, chance, 24)
        survived = sum(ledger(state).values())
        await_windows(processes.start(*command), state, hours - 1)
        calm = processes.start("run", broker.url(topic), "--state", folder / "calm")
        await_windows(calm, folder / "calm", hours - 1)

        def delivered() -> list[str]:
            return [json.loads(line)["id"] for line in record.read_text().split("\n")[:-1]]

        def undelivered() -> set[str]:
            return {id for (id,) in query(state, "SELECT id FROM outbox")}.difference(delivered())

        with suppress(AssertionError):
            eventually(lambda: not undelivered(), 60)
        missed, sent = undelivered(), delivered()
        exact = ledger(state) == {"counted": len(posts)}
    found, expected = outcome(state, hours - 1), outcome(folder / "calm", hours - 1)
    yield Row(
        f"daemon, {kills} kills: posts stored by the processes that were killed",
        f"{survived:,} of {len(posts):,}",
    )
    yield Row("daemon: every post is in the ledger once", "yes" if exact else "no", target="yes", met=exact)
    for name, rows in expected.items():
        wrong = differing(found[name], rows)
        yield Row(
            f"daemon: rows of {name} that differ",
            f"{wrong} of {len(rows):,}",
            target="0",
            met=bool(rows) and not wrong,
        )
    text = (
        f"{len(missed)}; {len(set(sent))} came, {len(sent) - len(set(sent))} of them again under the same id"
    )
    yield Row("daemon: alerts not delivered", text, target="0", met=bool(sent) and not missed)


def kill_replay(folder: Path, kills: int, hours: int, rate: int) -> Iterator[Row]:
    (archive := folder / "posts.jsonl").write_bytes(b"\n".join(messages(hours, rate)))
    chance, killed, wrong = random.Random(0), 0, dict.fromkeys(("counts", "alerts", "ledger"), 0)
    with fleet(folder) as processes:
        processes.start("replay", archive, "--state", folder / "whole").process.join()
        expected = {name: table(folder / "whole", name) for name in wrong}
        for replays in count(1):
            state = folder / f"replay-{replays}"
            while True:
                member = processes.start("replay", archive, "--state", state)
                if killed == kills:
                    member.process.join()
                if not _kill(member, state, chance, 8):
                    break
                killed += 1
            for name, rows in expected.items():
                wrong[name] += differing(table(state, name), rows)
            if killed == kills:
                break
    for name, rows in expected.items():
        measure = f"{replays} replays, {kills} kills: rows of {name} that differ"
        yield Row(
            measure,
            f"{wrong[name]} of {replays * len(rows):,}",
            target="0",
            met=bool(rows) and not wrong[name],
        )


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        with Broker(Path(scratch, "kafka")) as broker:
            yield from kill_daemon(Path(scratch), broker, kills=100, hours=200, rate=500)
        yield from kill_replay(Path(scratch), kills=100, hours=120, rate=1500)
