"""What `check SOURCE` finds in a source's first records. Nothing is stored or acknowledged."""

import collections
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from threading import Event, Timer

import numpy as np

from socioscope.connectors.archive import find_pieces
from socioscope.connectors.source import Source
from socioscope.daemon.feeds import patience
from socioscope.daemon.settings import Settings
from socioscope.daemon.sources import open_source
from socioscope.daemon.store import FOREVER
from socioscope.models.bins import KINDS
from socioscope.models.counter import Counter, Rules
from socioscope.models.errors import UserError
from socioscope.models.locator import Locator
from socioscope.models.records import Batch, Post
from socioscope.models.regions import Regions
from socioscope.models.schedule import Edition, Schedule
from socioscope.models.signals import Signal
from socioscope.models.tally import Tally, merge
from socioscope.models.watermark import LaneClocks, Now
from socioscope.models.windows import HOUR, format_time

RECORDS = 1000
_DOWN_SECONDS = 4  # room to fail over to another host


def preview(
    spec: str, settings: Settings, signals: list[Signal], regions: Regions, seconds: float
) -> Iterator[tuple[str, str]]:
    """Labelled lines. It ends in UserError if the source is down or has nothing usable."""
    sources = _open(spec, settings, signals)
    name = spec if Path(spec).exists() else sources[0].name
    yield "Source", name
    batches = list(_first_batches(sources, seconds))
    if not (records := sum(map(_size, batches))):
        if batches and (down := batches[-1].progress.down):
            raise UserError(f"{name} is down: {down}")
        yield "Read", "no records: there are none for now"
        return
    rules = Rules(settings.window or HOUR, settings.count, b"", settings.text_places)
    counter = Counter(rules, regions, Schedule([Edition(-FOREVER, signals, {})]))
    times = [np.array([post.time for post in batch.posts], float) for batch in batches]
    clocks, now = LaneClocks(patience(settings, rules.window), False, {}), Now(time.time(), time.monotonic())
    latest = clocks.latest_plausible("", np.concatenate(times), now)
    tally = merge([counter.count(name, *part, latest) for part in zip(batches, times, strict=True)])
    outcomes = {
        "usable": sum(tally.records.values()),
        **tally.outcomes,
        "rejected": sum(tally.rejected.values()),
    }
    yield "Read", f"{records:,} records: {_counted(collections.Counter(outcomes), len(outcomes))}"
    yield from (("Format", format) for format in tally.formats[:3])
    samples = {reject.reason: f", such as {reject.sample}" for reject in tally.rejects if reject.sample}
    for reason, count in tally.rejected.items():
        yield "Rejected", f"{count:,} {reason}{samples.get(reason, '')}"
    if not outcomes["usable"] and outcomes["rejected"]:
        raise UserError(f"no record of {name} is usable. --column FIELD=HEADER says where a field is")
    posts = [
        post for batch in batches for post in batch.posts if counter.grid.floor(post.time) in tally.records
    ]
    if seen := [*(post.time for post in posts), *(row.time for row in tally.given)]:
        yield "Times", f"{format_time(min(seen))} to {format_time(max(seen))}"
    if tally.given:
        yield "Counts", "rows by signal: " + _counted(collections.Counter(row.signal for row in tally.given))
    if posts:
        yield from _posts(posts, tally, settings, signals, regions)


def _open(spec: str, settings: Settings, signals: Sequence[Signal]) -> Sequence[Source]:
    if spec == "x:filtered":
        from socioscope.connectors.x_preview import XPreview

        return [XPreview(settings.x, signals)]
    if spec.startswith("kafka://"):
        # What a topic holds already says more than waiting at its end.
        kafka = settings.kafka.model_copy(update={"start": "earliest"})
        settings = settings.model_copy(update={"kafka": kafka})
    elif spec not in ("-", "bluesky", "x:sample") and Path(spec).exists():
        return find_pieces([spec], settings.read_options)
    return [open_source(spec, settings, signals)]


def _first_batches(sources: Iterable[Source], seconds: float) -> Iterator[Batch]:
    stop, room, down_since = Event(), RECORDS, None
    timer = Timer(seconds, stop.set)
    timer.start()
    try:
        for source in sources:
            for batch in source.read(None, stop):
                yield (batch := _cut(batch, room))
                room, progress = room - _size(batch), batch.progress
                down_since = (down_since or time.monotonic()) if progress.down else None
                if (
                    room <= 0
                    or stop.is_set()
                    or (down_since and time.monotonic() - down_since > _DOWN_SECONDS)
                ):
                    return
                at_end = progress.caught_up and set(progress.lanes) <= set(progress.caught_up)
                if source.can_wait and at_end:
                    break
    finally:
        timer.cancel()


def _size(batch: Batch) -> int:
    return (
        len(batch.posts)
        + len(batch.counts)
        + len(batch.rejects)
        + batch.reposts
        + batch.notices
        + batch.filtered
    )


def _cut(batch: Batch, room: int) -> Batch:
    """A batch no longer knows the order of its records, so only one of a single outcome is cut short."""
    for records in (batch.posts, batch.counts, batch.rejects):
        if len(records) == _size(batch):
            del records[room:]
    return batch


def _posts(
    posts: list[Post], tally: Tally, settings: Settings, signals: list[Signal], regions: Regions
) -> Iterator[tuple[str, str]]:
    bins = Locator(regions).locate(posts, settings.text_places)[0]
    bins = bins[bins != regions.bins.unlocated]
    yield (
        "Authors",
        f"{len({post.author for post in posts} - {''}):,}"
        + (
            f"; {nameless:,} posts name none, and each counts as its own"
            if (nameless := sum(not post.author for post in posts))
            else ""
        ),
    )
    if languages := collections.Counter(post.lang for post in posts if post.lang):
        yield "Language", _counted(languages)
    kinds = _counted(collections.Counter(f"by {KINDS[kind]}" for kind in regions.bins.kind[bins]))
    yield "Located", f"{_share(len(bins), len(posts))}{': ' * bool(kinds)}{kinds}"
    if len(bins):
        yield (
            "Regions",
            _counted(collections.Counter(regions.area_codes[it] for it in regions.bins.area[bins])),
        )
    matched = collections.Counter(match.signal for match in tally.matches)
    for signal in signals:
        unread = tally.posts - tally.read.get(signal.name, 0)
        other = f"; {unread:,} are in languages that it does not read" if unread else ""
        yield "Matched", f"{signal.name}: {_share(matched[signal.name], tally.posts)}{other}"


def _share(part: int, posts: int) -> str:
    return f"{part:,} of {posts:,} posts ({part / posts:.0%})"


def _counted(counts: collections.Counter[str], most: int = 6) -> str:
    listed = ", ".join(f"{count:,} {name}" for name, count in counts.most_common(most) if count)
    return listed + ", …" * (len(counts) > most)
