"""`socioscope replay` on a file of v1.1 tweets, beside a bare `json.loads` loop and a research script.

The file is a sample stream of full-size records: 40% reposts, 10% delete notices, and originals whose
authors and times are simulated and whose texts and profile strings are real. Rates are records per CPU
second. Ours is the whole command with the default signals: starting up, every process, the store, the
detectors and the maps. The peers are timed with their data loaded and their model trained. The script
parses each line, skips reposts, locates with carmen, looks the words up in a set of the same keywords,
scores what passes with scikit-learn's SVM on word 1-3-grams, and counts by hour and state in memory.
"""

import collections
import json
import os
import re
import tempfile
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import carmen
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import sample_stream
from benchmarks.commands import Cost, cost_of
from benchmarks.common import Row, cpu_seconds
from socioscope.models.health import health_keywords

RECORDS = 1_000_000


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


def _replay(path: Path) -> Cost:
    with tempfile.TemporaryDirectory(dir=path.parent) as state:
        return cost_of("replay", path, "--state", state)


def _head(path: Path, records: int) -> Path:
    with path.open("rb") as file:
        return sample_stream.write_lines(
            path.with_stem(str(records)), map(bytes.rstrip, islice(file, records))
        )


def _gzipped(path: Path) -> Path:
    squeezer, packed = zlib.compressobj(1, wbits=31), path.with_suffix(".jsonl.gz")
    with path.open("rb") as plain, packed.open("wb") as file:
        file.writelines(map(squeezer.compress, iter(partial(plain.read, 1 << 20), b"")))
        file.write(squeezer.flush())
    return packed


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = sample_stream.write_lines(Path(folder, "stream.jsonl"), sample_stream.tweets(RECORDS))
        _replay(_head(path, 20_000))  # compiles whatever has not been
        ours = _replay(path)
        rate, size = RECORDS / ours.cpu, f"{RECORDS:,} records, {path.stat().st_size / 1e9:.1f} GB"
        for name, peer, times in (("json.loads", _parse, 2.5), ("research script", _research_script(), 4)):
            theirs = RECORDS / cpu_seconds(partial(peer, path))
            figures = f"{rate / 1e3:.0f} k/s ({rate / theirs:.1f}x)", f"{name} {theirs / 1e3:.0f} k/s"
            yield Row(f"a replay of {size}", *figures, f"≥ {times}x", rate >= times * theirs)

        part = _head(path, RECORDS // 2)
        half, gzipped, cores = _replay(part), _replay(_gzipped(part)), os.cpu_count()
        for measure, cost, records in (
            ("that file", ours, RECORDS),
            ("half of it as one gzip", gzipped, RECORDS // 2),
        ):
            busy = cost.cpu / cost.wall
            figures = f"{busy:.1f} of {cores}; {records / cost.wall / 1e3:.0f} k/s by the clock"
            yield Row(f"cores busy, {measure}", figures, "", "≥ 1.5", busy >= 1.5)
        sizes = f"{half.megabytes:.0f} MB, then {ours.megabytes:.0f} MB"
        flat = ours.megabytes < 1.2 * half.megabytes
        yield Row("the largest process, for half the file and for all", sizes, "", "grows < 20%", flat)
