"""What the two roles cost, on a real Kafka broker with simulated posts. CPU is the whole process's.

One worker and a group of four read the same twelve partitions at the same time. The posts are written in
one transaction, which is committed once every worker has its partitions.

The analyser reads the tallies that 16 workers would publish, twice a second each, for 200,000 posts and
40,000 deletions a second. One is counted from simulated posts, and the others differ
from it in all their hashes, so that no author comes twice. A window closes halfway, which it would do
only once an hour.
"""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from threading import Event

import numpy as np
from kafka import KafkaProducer
from msgspec.structs import replace

from benchmarks.common import Row
from benchmarks.fleet import HASH_KEY, await_windows, fleet, megabytes, messages, scenario
from socioscope.connectors.kafka_clients import Topic
from socioscope.connectors.simulator import Simulator
from socioscope.daemon.editions import versions
from socioscope.daemon.identity import hash_key
from socioscope.daemon.settings import Settings
from socioscope.daemon.signals import define_signals
from socioscope.daemon.store import FOREVER
from socioscope.daemon.tally_topic import TallyTopic
from socioscope.models import sketch
from socioscope.models.counter import Counter, Rules
from socioscope.models.records import Batch
from socioscope.models.regions import load_regions
from socioscope.models.schedule import Edition, Schedule
from socioscope.models.tally import ACTIVE, Mark, Tally
from socioscope.models.windows import HOUR, MINUTE
from tests.broker import Broker
from tests.streams import ledger
from tests.support import eventually

_ILL, _WORKERS = 0.01, 16


def worker_costs(folder: Path, broker: Broker, posts: int) -> tuple[float, float]:
    """Microseconds a post, for one worker and for four."""
    values, topic = messages(1, round(posts * 1.5), ill=_ILL)[:posts], broker.create_topic(partitions=12)
    options = {"transactional_id": topic, "transaction_timeout_ms": 600_000, "batch_size": 1 << 18}
    producer = KafkaProducer(
        bootstrap_servers=broker.address, linger_ms=500, compression_type="zstd", **options
    )
    with fleet(folder) as processes, closing(producer):
        producer.init_transactions()
        producer.begin_transaction()
        for number, value in enumerate(values):
            producer.send(topic, value, partition=number % 12)
        producer.flush()
        groups = {}
        for size in (1, 4):
            (config := folder / f"{size}.toml").write_text(
                f'tallies = "{broker.url(topic)}-{size}"\n[kafka]\ngroup = "{topic}-{size}"\n'
            )
            command = "run", broker.url(topic), "--role", "count", "--config", config
            groups[size] = [processes.start(*command) for _ in range(size)]
        waiting = {worker: 12 // size for size, group in groups.items() for worker in group}
        eventually(lambda: all(w.metric("worker_partitions") == held for w, held in waiting.items()), 300)
        spent = {worker: -worker.cpu_seconds() for worker in waiting}
        producer.commit_transaction()

        def finished() -> bool:
            for worker, held in list(waiting.items()):
                if worker.metric("worker_records_total") >= len(values) // 12 * held:
                    spent[worker] += worker.cpu_seconds()
                    del waiting[worker]
            return not waiting

        eventually(finished, 600)
    one, four = (1e6 * sum(spent[worker] for worker in group) / len(values) for group in groups.values())
    return one, four


def _tallies(counter: Counter, rate: int, seconds: int) -> Iterator[Tally]:
    each, chance = rate // _WORKERS // 2, np.random.default_rng(0)
    ((start, drafts),) = Simulator(scenario(1, 2 * each, _ILL)).hours()
    posts = [draft.post for draft in drafts[:each]]
    model = counter.count("", Batch(posts), np.array([post.time for post in posts]), np.inf)
    for number in range(seconds * 2 * _WORKERS):
        now = start + HOUR - seconds / 2 + number / _WORKERS / 2
        window, salt = counter.grid.floor(now), int(chance.integers(1 << 32)) << 16
        layers = {name: sketch.build(keys ^ np.uint64(salt)) for name, keys in model.sets[start].items()}
        yield replace(
            model,
            sets={window: layers | {ACTIVE: np.array([now // MINUTE], np.uint64)}},
            records={window: each},
            matches=[
                replace(m, window=window, unit=m.unit ^ salt, author=m.author ^ salt, id=m.id ^ salt << 15)
                for m in model.matches
            ],
            deleted=chance.integers(-(2**63), 2**63, each // 5).tolist(),
            marks={str(number % _WORKERS): Mark(now)},
            lanes=tuple(map(str, range(_WORKERS))),
        )


def analyser_costs(folder: Path, broker: Broker, rate: int, seconds: int) -> tuple[float, float, float]:
    """Its share of a core, its peak memory in MB, and the tallies' bytes a post."""
    settings, url = Settings(hash_key=HASH_KEY), broker.url(broker.create_topic())
    rules, regions = Rules(HOUR, "authors", hash_key(settings), "auto"), load_regions(settings.regions)
    signals = define_signals(settings)
    counter = Counter(rules, regions, Schedule([Edition(-FOREVER, signals, versions(signals))]))
    topic, state, size = (
        TallyTopic(Topic.parse(f"{url}-tallies"), settings, rules, regions),
        folder / "analyser",
        0,
    )
    topic.join(Event())
    with closing(topic.writer()) as writer:
        for tally in _tallies(counter, rate, seconds):
            writer.write(parts := list(topic.encode(tally)), Event())
            size += sum(map(len, parts))
    with fleet(folder) as processes:
        analyser = processes.start("run", url, "--role", "analyze", "--state", state, "--lateness", "1s")
        await_windows(analyser, state, 1)
        eventually(lambda: ledger(state) == {"counted": rate * seconds}, 600)
        eventually(lambda: analyser.metric("intensity_bound"), 600)
        return (
            analyser.cpu_seconds() / seconds,
            megabytes(analyser.process.pid, "VmHWM"),
            size / rate / seconds,
        )


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "kafka")) as broker:
        one, four = worker_costs(Path(scratch), broker, 900_000)
        measure, text = "a worker's CPU a post, alone and among four", f"{one:.1f} µs, {four:.1f} µs"
        yield Row(
            measure, f"{text} ({four / one - 1:+.0%})", target="within 15%", met=abs(four / one - 1) <= 0.15
        )
        cores, memory, size = analyser_costs(Path(scratch), broker, 200_000, 90)
    yield Row(
        "the analyser's CPU at 200,000 posts a second", f"{cores:.2f} cores", target="under 1", met=cores < 1
    )
    yield Row("the analyser's peak memory", f"{memory:,.0f} MB")
    yield Row("tallies, before compression", f"{size:.0f} bytes a post")
