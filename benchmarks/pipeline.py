"""`socioscope replay` on a file of v1.1 tweets, beside a bare `json.loads` loop and a research script.

The file is a sample stream of full-size records: 40% reposts, 10% delete notices, and originals whose
authors and times are simulated. Their texts and profile strings are real, but the strings number only
20,000, so fewer are new than in a real stream (see `place`). Rates are records per CPU second, each program
on one core, as the median of three rounds. Ours is the whole command with the default signals: starting up,
the store, the detectors and the maps. The peers are timed with their data loaded and their model trained.
The script parses each line, skips reposts, locates with carmen, looks the words up in a set of the same
keywords, scores what passes with scikit-learn's SVM on word 1-3-grams, and counts by hour and state in
memory. On every core a replay ends sooner but costs more, since each process loads and warms its own
caches.
"""

import collections
import json
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import carmen
from isal import isal_zlib
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import sample_stream
from benchmarks.commands import Cost, cost_of, one_core
from benchmarks.common import Row, cpu_seconds
from socioscope.models.health import health_keywords

RECORDS = 2_000_000


def _parse(path: Path) -> None:
    with path.open("rb", buffering=1 << 18) as file:
        for line in file:
            json.loads(line)


def _research_script() -> Callable[[Path], None]:
    warnings.simplefilter("ignore", UserWarning)  # carmen reports its duplicate names
    resolver = carmen.get_resolver()
    resolver.load_locations()
    labelled = sample_stream.labelled_texts()
    svm = make_pipeline(CountVectorizer(ngram_range=(1, 3), binary=True), LinearSVC(C=0.1))
    svm.fit([row["text"] for row in labelled], [int(row["label"]) for row in labelled])
    keywords, words = {keyword.strip("*") for keyword in health_keywords()}, re.compile(r"\w+").findall

    def script(path: Path) -> None:
        totals, gated = collections.Counter(), []
        with path.open("rb", buffering=1 << 18) as file:
            for tweet in map(json.loads, file):
                if "text" not in tweet or "retweeted_status" in tweet:
                    continue
                found = resolver.resolve_tweet(tweet)
                cell = tweet["created_at"][:13], found and found[1].state
                totals[cell] += 1
                text = tweet.get("extended_tweet", {}).get("full_text", tweet["text"])
                if not keywords.isdisjoint(words(text.lower())):
                    gated.append((cell, text))
        labels = svm.predict([text for _, text in gated])
        assert collections.Counter(cell for (cell, _), label in zip(gated, labels, strict=True) if label)

    return script


def _in_memory(path: Path) -> Path:
    """So that no program pays for the disk on the others' behalf."""
    with path.open("rb") as file:
        collections.deque(iter(partial(file.read, 1 << 18), b""), 0)
    return path


def _replay(path: Path) -> Cost:
    with tempfile.TemporaryDirectory(dir=path.parent) as state:
        return cost_of("replay", _in_memory(path), "--state", state)


def _head(path: Path, records: int) -> Path:
    with path.open("rb") as file:
        return sample_stream.write_lines(
            path.with_stem(str(records)), map(bytes.rstrip, islice(file, records))
        )


def _gzipped(path: Path) -> Path:
    squeezer, packed = isal_zlib.compressobj(1, wbits=31), path.with_suffix(".jsonl.gz")
    with path.open("rb") as plain, packed.open("wb") as file:
        file.writelines(map(squeezer.compress, iter(partial(plain.read, 1 << 20), b"")))
        file.write(squeezer.flush())
    return packed


def _rate(seconds: float, records: int = RECORDS) -> str:
    return f"{records / seconds / 1e3:.0f} k/s"


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = sample_stream.write_lines(Path(folder, "stream.jsonl"), sample_stream.tweets(RECORDS))
        part = _head(path, RECORDS // 2)
        _replay(_head(path, 200_000))  # compiles whatever has not been
        with one_core():
            peers = _parse, _research_script()
            rounds = [
                (
                    _replay(part),
                    _replay(path),
                    *(cpu_seconds(partial(peer, _in_memory(path))) for peer in peers),
                )
                for _ in range(3)
            ]
        half, whole, loads, script = (sorted(runs)[1] for runs in zip(*rounds, strict=True))
        size = f"{RECORDS:,} records, {path.stat().st_size / 1e9:.1f} GB"
        for name, theirs, times in (("json.loads", loads, 2.5), ("research script", script, 4)):
            figures = f"{_rate(whole.cpu)} ({theirs / whole.cpu:.1f}x)", f"{name} {_rate(theirs)}"
            yield Row(f"a replay of {size}", *figures, f"≥ {times}x", theirs >= times * whole.cpu)
        ratios = ", ".join(f"{a / ours.cpu:.1f}x and {b / ours.cpu:.1f}x" for _, ours, a, b in rounds)
        yield Row("the same in each round", ratios)
        spread = _replay(path)
        for measure, cpu in (
            ("its second half, which leaves out starting up", 2 * (whole.cpu - half.cpu)),
            ("all of it on every core", spread.cpu),
        ):
            yield Row(measure, f"{_rate(cpu)} ({loads / cpu:.1f}x and {script / cpu:.1f}x)")
        for measure, cost, records in (
            ("that file", spread, RECORDS),
            ("half of it as one gzip", _replay(_gzipped(part)), RECORDS // 2),
        ):
            busy = cost.cpu / cost.wall
            figures = f"{busy:.1f} of {os.cpu_count()}; {_rate(cost.wall, records)} by the clock"
            yield Row(f"cores busy, {measure}", figures, "", "≥ 1.5", busy >= 1.5)
        sizes = f"{half.megabytes:.0f} MB, then {whole.megabytes:.0f} MB"
        flat = whole.megabytes < 1.2 * half.megabytes
        yield Row("memory on one core, for half the file and for all", sizes, "", "grows < 20%", flat)
