"""`socioscope run` on a topic of a real Kafka broker, beside a Quix Streams application.

The topic holds the sample stream of `pipeline` in four partitions. Each reader takes it from the start,
and its rate is records per CPU second, less what the same process spends on a topic of 100 records.
Ours is the whole daemon with the default signals, until its last closed window is analysed and mapped.
The peer (quix_application.py) does less: it looks the profile up in a table of states, gates by a set of
the same keywords, and counts posts in hourly windows, with no classifier, changelog or repartitioning.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path

from kafka import KafkaProducer

from benchmarks import sample_stream
from benchmarks.commands import compile_bytecode
from benchmarks.common import ROOT, Row, cpu_seconds
from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.intake import read_frontier
from socioscope.daemon.store import Store
from socioscope.daemon.tables import read_ledger
from socioscope.models.health import health_keywords
from socioscope.models.regions import load_regions
from tests.broker import Broker
from tests.streams import running
from tests.support import eventually

RECORDS, WARM_UP, FEW, PARTITIONS = 1_000_000, 200_000, 100, 4
QUIX = "quixstreams==3.28.1"
_STAMP = re.compile(rb'"timestamp_ms":"(\d+)"')


def _quix_python() -> Path:
    environment = ROOT / ".cache" / QUIX.replace("==", "-")
    python, uv = environment / "bin" / "python", [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, environment], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, QUIX], check=True)
    return python


def _topic(broker: Broker, stream: Path, records: int, codec: str | None) -> str:
    """Quix Streams needs a key to count under, and takes each record's time from the broker."""
    topic = broker.create_topic(partitions=PARTITIONS, retention_ms=-1)
    options = {"batch_size": 1 << 18, "linger_ms": 100, "compression_type": codec}
    with (
        closing(KafkaProducer(bootstrap_servers=broker.address, **options)) as producer,
        stream.open("rb") as file,
    ):
        for number, line in enumerate(map(bytes.rstrip, islice(file, records))):
            partition, stamp = number % PARTITIONS, int(_STAMP.search(line)[1])
            producer.send(topic, line, b"%d" % partition, partition=partition, timestamp_ms=stamp)
        producer.flush()
    return topic


def _ours(broker: Broker, topic: str, records: int) -> None:
    with tempfile.TemporaryDirectory() as folder, running(Path(folder), "run", broker.url(topic)) as daemon:
        with Store(Path(folder, "state")) as store:
            eventually(lambda: sum(read_ledger(store).values()) == records)
            eventually(lambda: records == FEW or read_cursor(store).analysed >= read_frontier(store).closed)
            assert not read_ledger(store)["late"]
        daemon.stop()


def _quix(python: Path, broker: Broker, topic: str, records: int) -> None:
    states = load_regions("us-states")
    names = {
        name.lower(): code
        for code, full in zip(states.codes, states.names, strict=True)
        for name in (code[3:], full)
    }
    with tempfile.TemporaryDirectory() as folder:
        vocabulary = Path(folder, "vocabulary.json")
        vocabulary.write_text(json.dumps([[keyword.strip("*") for keyword in health_keywords()], names]))
        application = [python, "-P", "-Wignore", Path(__file__).with_name("quix_application.py")]
        windows = subprocess.check_output([*application, broker.address, topic, str(records), vocabulary])
    assert records == FEW or b"US-TX+" in windows


def run() -> Iterator[Row]:
    compile_bytecode()
    readers = _ours, partial(_quix, _quix_python())
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        stream = sample_stream.write_lines(Path(folder, "stream.jsonl"), sample_stream.tweets(RECORDS))
        _ours(broker, _topic(broker, stream, WARM_UP, None), WARM_UP)  # compiles whatever has not been
        few = _topic(broker, stream, FEW, None)
        starts = [cpu_seconds(partial(read, broker, few, FEW), 2) for read in readers]
        for codec in (None, "zstd"):
            topic = _topic(broker, stream, RECORDS, codec)
            ours, theirs = (
                (RECORDS - FEW) / (cpu_seconds(partial(read, broker, topic, RECORDS)) - start)
                for read, start in zip(readers, starts, strict=True)
            )
            figures = f"{ours / 1e3:.0f} k/s ({ours / theirs:.1f}x)", f"Quix Streams {theirs / 1e3:.0f} k/s"
            yield Row(f"{RECORDS:,} records, {codec or 'uncompressed'}", *figures, "≥ 2x", ours >= 2 * theirs)
        yield Row("CPU to start and stop", f"{starts[0]:.1f} s", f"Quix Streams {starts[1]:.1f} s")
