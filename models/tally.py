"""The tally: all that counting hands to analysis. Tallies merge in any order, any number of times."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from socioscope.models import sketch
from socioscope.models.arrays import Ints
from socioscope.models.records import Reject
from socioscope.models.windows import HOUR, MINUTE

Layers: TypeAlias = dict[str, np.ndarray]
OUTCOMES = ("counted", "repost", "notice", "filtered", "late", "rejected")
REJECTS_KEPT = 20
BY_POPULATION = 2  # ready-made counts of authors whose total is no denominator
WHOLE_AREA = -1  # the bin of a ready-made count that includes its regions' counts

# A window's sets, by layer. Three more kinds are named by the functions below.
EVERYONE = "authors"
PAIRS = "pairs"  # binned by position, with the profile's place in the low 16 bits
ACTIVE = "active"  # the slices of time that had a post
LOST = "lost"  # the slices that the source is known to have missed
_EDITION = "edition:"


def readers_layer(languages: Iterable[str]) -> str:
    """The authors who wrote in a signal's languages."""
    return ":".join([EVERYONE, *sorted(languages)])


def matched_layer(signal: str) -> str:
    return f"matched:{signal}"


def edition_layer(versions: dict[str, str]) -> str:
    """An empty layer, whose name says which signals the window's posts were matched against."""
    return _EDITION + " ".join(f"{name}={version}" for name, version in versions.items())


def editions_in(layers: Layers) -> list[dict[str, str]]:
    lists = (name.removeprefix(_EDITION).split() for name in layers if name.startswith(_EDITION))
    return [dict(pair.split("=") for pair in pairs) for pairs in lists]


def slice_seconds(window: int) -> int:
    """The resolution at which gaps in collection are found."""
    return MINUTE if window >= HOUR and window % MINUTE == 0 else 1


class Match(Struct, array_like=True, gc=False):
    """A matching post, which may become its author's sample."""

    window: int
    signal: str
    bin: int
    unit: int  # the keyed hash of what is counted: the author or the post
    author: int
    id: int
    time: float
    text: str


class Given(Struct, array_like=True, gc=False):
    """A ready-made count in its bin."""

    time: float
    signal: str
    bin: int
    count: float
    total: float | None
    of_authors: int  # distinct counts, which cannot be added across windows: 0, 1 or BY_POPULATION


class Mark(Struct):
    """How far one lane of a source has come in event time."""

    time: float | None = None
    # An idle lane has nothing more for now; one that is away has been down too long to wait for.
    state: Literal["reading", "idle", "away", "ended"] = "reading"
    current: bool = False  # its posts were new when they were read
    made: float = 0.0  # by the reader's wall clock
    tick: float = 0.0  # the same, by a steady clock that all the lanes share
    drained: float = 0.0  # when it last reported having nothing more, by the wall clock


class Tally(Struct):
    source: str
    sets: dict[int, Layers] = {}  # by window start
    records: dict[int, int] = {}  # by window start; the receiver knows which of them are late
    matches: list[Match] = []
    given: list[Given] = []
    deleted: list[int] = []  # hashes of posts, and of authors who have left
    outcomes: dict[str, int] = {}  # reposts, notices and filtered records
    rejected: dict[str, int] = {}  # by reason
    rejects: list[Reject] = []
    posts: int = 0
    located: int = 0
    languages: dict[str, int] = {}
    read: dict[str, int] = {}  # by signal: the posts in its languages
    gated: dict[str, int] = {}  # and those that passed its keywords
    formats: list[str] = []
    timed: bool = False  # some post had a time of day
    bytes_read: int = 0
    # From here on the later tally wins.
    positions: dict[str, Any] = {}  # by the name of the source, or of a piece of an archive
    marks: dict[str, Mark] = {}
    lanes: tuple[str, ...] = ()  # every lane that must pass a window before it closes
    down: str = ""
    keyword_filtered: bool = False


def union_layers(parts: Sequence[Layers]) -> Layers:
    if len(parts) == 1:
        return parts[0]
    found: defaultdict[str, list[Ints]] = defaultdict(list)
    for layers in parts:
        for name, keys in layers.items():
            found[name].append(keys)
    return {name: sketch.union(sketches) for name, sketches in found.items()}


def examples(rejects: Iterable[Reject]) -> list[Reject]:
    """The first few different samples of each reason, so that a common one crowds out no other."""
    kept: dict[str, dict[str, Reject]] = defaultdict(dict)
    for reject in rejects:
        if len(kept[reject.reason]) < REJECTS_KEPT:
            kept[reject.reason][reject.sample] = reject
    return [reject for samples in kept.values() for reject in samples.values()]


def merge(tallies: Sequence[Tally]) -> Tally:
    """One tally for consecutive tallies of one source."""
    if len(tallies) == 1:
        return tallies[0]
    sets: defaultdict[int, list[Layers]] = defaultdict(list)
    for tally in tallies:
        for window, layers in tally.sets.items():
            sets[window].append(layers)
    last = tallies[-1]
    return Tally(
        last.source,
        sets={window: union_layers(parts) for window, parts in sets.items()},
        records=add_up(tally.records for tally in tallies),
        matches=[match for tally in tallies for match in tally.matches],
        given=[row for tally in tallies for row in tally.given],
        deleted=[post for tally in tallies for post in tally.deleted],
        outcomes=add_up(tally.outcomes for tally in tallies),
        rejected=add_up(tally.rejected for tally in tallies),
        rejects=examples(reject for tally in tallies for reject in tally.rejects),
        posts=sum(tally.posts for tally in tallies),
        located=sum(tally.located for tally in tallies),
        languages=add_up(tally.languages for tally in tallies),
        read=add_up(tally.read for tally in tallies),
        gated=add_up(tally.gated for tally in tallies),
        formats=sorted({name for tally in tallies for name in tally.formats}),
        timed=any(tally.timed for tally in tallies),
        bytes_read=sum(tally.bytes_read for tally in tallies),
        positions={name: position for tally in tallies for name, position in tally.positions.items()},
        marks={lane: mark for tally in tallies for lane, mark in tally.marks.items()},
        lanes=next((tally.lanes for tally in reversed(tallies) if tally.lanes), ()),
        down=last.down,
        keyword_filtered=last.keyword_filtered,
    )


def halves(tally: Tally) -> tuple[Tally, Tally]:
    """Two tallies that merge into this one. The account, positions and marks are all in the second."""
    first, second = Tally(tally.source), replace(tally, sets={})
    for name in ("matches", "given", "deleted"):
        items = getattr(tally, name)
        setattr(first, name, items[: len(items) // 2])
        setattr(second, name, items[len(items) // 2 :])
    for number, (window, layers) in enumerate(tally.sets.items()):
        if len(tally.sets) > 1:
            (first, second)[number % 2].sets[window] = layers
        else:
            first.sets[window] = {name: keys[: len(keys) // 2] for name, keys in layers.items()}
            second.sets[window] = {name: keys[len(keys) // 2 :] for name, keys in layers.items()}
    return first, second


def add_up(tables: Iterable[dict[Any, int]]) -> dict[Any, int]:
    total: Counter[Any] = Counter()
    for table in tables:
        total.update(table)
    return dict(total)
