"""Every other format and command, at one size and at ten times that.

Each runs as the command does, store and analysis included, but within this process and on one core, so
that starting Python hides nothing. The posts are the originals of `pipeline`'s sample stream; Jetstream and
Mastodon are located by their text. Figures are CPU microseconds for each record, row or line at the two
sizes, the better of two runs. The peer only parses the larger file, with `json.loads` or `csv`.
"""

import csv
import io
import json
import random
import shutil
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, redirect_stdout
from functools import partial
from pathlib import Path

import msgspec
import pyarrow
from pyarrow import parquet

from benchmarks import sample_stream
from benchmarks.commands import one_core
from benchmarks.common import Row, cpu_seconds
from socioscope.daemon.cli import main
from socioscope.models.records import Post
from socioscope.models.regions import load_regions
from socioscope.models.windows import HOUR, format_time
from tests import post_files

LARGE = 100_000
# A case writes its input of a given size, and returns the command's arguments.
Case = Callable[[int], list[object]]


def _socioscope(*arguments: object) -> None:
    with Path("output").open("w") as output, redirect_stdout(output):
        main(list(map(str, arguments)), standalone_mode=False)


def _afresh(*arguments: object) -> None:
    shutil.rmtree("state", ignore_errors=True)
    _socioscope(*arguments)


def _replay(path: Path, *options: str) -> list[object]:
    return ["replay", path, "--state", "state", "--window", "1h", *options]


def _json(records: Iterable[object]) -> Path:
    return sample_stream.write_lines(Path("input.jsonl"), map(msgspec.json.encode, records))


def _csv(rows: Iterable[dict]) -> Path:
    (path := Path("input.csv")).write_text(post_files.csv_text(rows))
    return path


def _parquet(rows: Iterable[dict]) -> Path:
    typed = [{name: None if cell == "" else cell for name, cell in row.items()} for row in rows]
    parquet.write_table(pyarrow.Table.from_pylist(typed), path := Path("input.parquet"))
    return path


def _lines(texts: list[str], size: int) -> Path:
    chosen = random.Random(0).choices(texts, k=size)
    return sample_stream.write_lines(Path("input.txt"), (" ".join(text.split()).encode() for text in chosen))


def _counts(size: int) -> Iterator[dict]:
    draw, states = random.Random(0), load_regions("us-states").codes
    for row in range(size):
        hour, state = divmod(row, len(states))
        time = format_time(post_files.START + hour * HOUR)
        yield {"time": time, "region": states[state], "count": draw.randint(5, 15), "total": 1000}


def _many_signals() -> list[str]:
    """Five words each, from the thousand after the commonest 500."""
    words = Counter(word for text in sample_stream.ordinary_texts() for word in text.lower().split())
    chosen = [word for word, _ in words.most_common() if word.isalpha()][500:1500]
    return [f"--watch=s{number}={','.join(chosen[number::200])}" for number in range(200)]


def _cases(posts: list[Post]) -> dict[str, Case]:
    def of(write: Callable, form: Callable, *options: str, chosen: list[Post] = posts) -> Case:
        return lambda size: _replay(write(map(form, chosen[:size])), *options)

    def export(table: str, form: str) -> Case:
        def case(size: int) -> list[object]:
            if not Path(state := f"counts-{size}").exists():
                _socioscope("replay", _csv(_counts(size)), "--state", state)
            return ["export", table, "--state", state, "--format", form, "-o", "table"]

        return case

    labelled, row = sample_stream.labelled_texts(), post_files.plain_row
    _socioscope("classify", _lines([each["text"] for each in labelled], len(labelled)))
    answers = zip(
        Path("input.txt").read_text().split("\n"), Path("output").read_text().split("\n"), strict=True
    )
    matching = [text for text, answer in answers if "health" in answer]
    ill = [msgspec.structs.replace(post, text=matching[n % len(matching)]) for n, post in enumerate(posts)]
    crisis = sample_stream.table("labelled/crisislex_2012_sandy_hurricane.csv.gz")
    return {
        "X v2": of(_json, post_files.x_stream),
        "Jetstream": of(_json, post_files.jetstream_v1),
        "Mastodon": of(_json, post_files.mastodon),
        "house JSON": of(_json, row),
        "CSV": of(_csv, row),
        "Parquet": of(_parquet, row),
        "counts for 52 regions": lambda size: _replay(_csv(_counts(size))),
        "v1.1, every post matching": of(_json, post_files.twitter_v1, chosen=ill),
        "v1.1, 200 signals": of(_json, post_files.twitter_v1, *_many_signals()),
        "v1.1, counties": of(_json, post_files.twitter_v1, "--regions", "us-counties"),
        "`export counts`, CSV": export("counts", "csv"),
        "`export intensity`, Parquet": export("intensity", "parquet"),
        "`train`": lambda size: ["train", _csv(crisis[:size]), "-o", "signal.model"],
        "`locate`": lambda size: ["locate", _lines(sample_stream.profiles(), size)],
        "`classify`": lambda size: ["classify", _lines([post.text for post in posts], size)],
    }


def _parse(path: Path) -> None:
    with io.TextIOWrapper(path.open("rb"), "utf-8", newline="") as file:
        deque(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file), 0)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), one_core():
        for name, case in _cases(sample_stream.posts(LARGE)).items():
            size, costs = LARGE // 20 if "train" in name else LARGE, []
            for records in (size // 100, size // 10, size):  # the first only loads the code
                arguments = case(records)
                costs.append(cpu_seconds(partial(_afresh, *arguments), 2) / records * 1e6)
            _, small, large = costs
            parsed = arguments[0] == "replay" and arguments[1].suffix != ".parquet"
            peer = (
                f"parsing {cpu_seconds(partial(_parse, arguments[1])) / size * 1e6:.1f} µs" if parsed else ""
            )
            figures = f"{small:,.1f} µs, {large:,.1f} µs"
            yield Row(
                f"{name}: {size // 10:,} and {size:,}", figures, peer, "at most 1.2x", large <= 1.2 * small
            )
