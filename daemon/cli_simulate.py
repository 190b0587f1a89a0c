"""`socioscope simulate`: write a seeded stream of tweets, and the truth about it."""

import gzip
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import IO, Any

import click

from socioscope.connectors.scenario import Outbreak, Scenario, Transition
from socioscope.connectors.simulated_tweets import tweet_lines
from socioscope.connectors.simulator import Simulator
from socioscope.models.windows import DAY, format_duration, format_time, parse_duration

_SHARES = {
    "ill": "Share of posts by someone who is ill.",
    "mentions": "Share of posts that are health news or figures of speech.",
    "abroad": "Share of posts from outside the US.",
    "gps": "Share of posts with coordinates.",
    "places": "Share of posts with a tagged place alone.",
    "profiles": "Share of authors whose profile names a place.",
    "moved": "Share of those profiles that name the wrong state.",
    "reposts": "Share of records that are reposts.",
    "deletes": "Share of records that are delete notices.",
}


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",") if name.strip())


def _states(text: str) -> tuple[str, ...]:
    return tuple(f"US-{name.removeprefix('US-')}" for name in _names(text.upper()))


def _length(text: str) -> int:
    if not (seconds := parse_duration(text)):
        raise ValueError("it must be an hour or more")
    return seconds


def _outbreak(text: str) -> Outbreak:
    try:
        ailment, regions, start, length, factor = text.split(":")
        if _states(regions) and float(factor) >= 0:
            return Outbreak(ailment, _states(regions), parse_duration(start), _length(length), float(factor))
    except ValueError:
        pass
    raise ValueError(f"{text!r} should read like flu:TX,OK:5d:2d:4")


def _transition(text: str) -> Transition:
    try:
        source, target, weight = text.split(":")
        if float(weight) >= 0:
            return Transition(source, target, float(weight))
    except ValueError:
        pass
    raise ValueError(f"{text!r} should read like cold:flu:0.6")


def _option(name: str, kind: Any, text: str, *, default: Any = None, **more: Any) -> Callable[[Any], Any]:
    """An option for a field of Scenario, whose default it shares."""
    default = getattr(Scenario, name) if default is None else default
    flag = f"--{name.replace('_', '-')}"
    return click.option(flag, type=kind, default=default, show_default=bool(default), help=text, **more)


def _share_options(command: Any) -> Any:
    for name, text in reversed(_SHARES.items()):
        command = _option(name, click.FloatRange(0, 1), text, metavar="SHARE")(command)
    return command


@click.command()
@click.option("--output", "-o", type=click.File("wb"), default="-", help="A file, gzipped if named *.gz.")
@click.option("--truth", type=click.File("w", lazy=False), help="Write what was planted here, as JSON.")
@_option("seed", click.IntRange(0), "The same seed and options give the same bytes.")
@_option("start", click.DateTime(), "In UTC.", default=format_time(Scenario.start)[:10], metavar="DATE")
@_option("length", _length, "The stream's span.", default="7d", metavar="DURATION")
@_option("posts_per_hour", click.FloatRange(0, min_open=True), "Original posts, on average.")
@_option("authors", click.IntRange(1, 10**9), "How many people there are.")
@_option("regions", _states, "Only these states, all of one size.", default="", metavar="TX,OK")
@_option("ailments", _names, "Only these ailments, equally common.", default="", metavar="flu,cold")
@_share_options
@_option("bots", click.IntRange(0, 1000), "Accounts that post like the ill, in bursts.")
@_option("campaigns_per_day", click.FloatRange(0, 24), "Bursts of one text from many accounts.")
@click.option(
    "--outbreak",
    "outbreaks",
    type=_outbreak,
    multiple=True,
    metavar="AILMENT:STATES:AFTER:LENGTH:FACTOR",
    help="Multiply an ailment's posts, as in flu:TX,OK:5d:2d:4. Repeatable.",
)
@click.option(
    "--transition",
    "transitions",
    type=_transition,
    multiple=True,
    metavar="FROM:TO:SHARE",
    help="Move a share of one ailment to another at each step, as in cold:flu:0.6. Repeatable.",
)
@_option("step", _length, "The step of transitions.", default=format_duration(DAY), metavar="DURATION")
def command(output: IO[bytes], truth: IO[str] | None, start: datetime, **options: Any) -> None:
    """Write a simulated stream as Twitter v1.1 JSON lines, in time order."""
    scenario = Scenario(start=int(start.replace(tzinfo=UTC).timestamp()), **options)
    simulator = Simulator(scenario)
    ledger: Counter[str] = Counter()
    days: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    with ExitStack() as stack:
        write = output.write
        if str(getattr(output, "name", "")).endswith(".gz"):
            write = stack.enter_context(gzip.GzipFile("", "wb", 1, output, mtime=0)).write
        for hour, drafts in simulator.hours():
            for outcome, line in tweet_lines(scenario, hour, drafts):
                ledger[outcome] += 1
                write(line + b"\n")
            for draft in drafts if truth else ():
                days[hour // DAY * DAY, draft.home.code][draft.topic] += 1
    if truth:
        json.dump(_truth(simulator, ledger, days), truth, indent=1)
    click.echo(f"Wrote {ledger.total():,} simulated records, {ledger['counted']:,} of them posts.", err=True)


def _truth(
    simulator: Simulator, ledger: Counter[str], days: dict[tuple[int, str], Counter[str]]
) -> dict[str, Any]:
    scenario = simulator.scenario
    return {
        "format": 1,
        "ledger": ledger,
        "outbreaks": [
            {
                "ailment": outbreak.ailment,
                "regions": outbreak.regions,
                "start": format_time(scenario.start + outbreak.start),
                "end": format_time(scenario.start + outbreak.start + outbreak.length),
                "factor": outbreak.factor,
            }
            for outbreak in scenario.outbreaks
        ],
        "ailments": simulator.ailments,
        "transitions": simulator.matrix.tolist() if scenario.transitions else None,
        "posts": [
            {"day": format_time(day), "region": region, **topics}
            for (day, region), topics in sorted(days.items())
        ],
    }
