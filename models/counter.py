"""Counting: locate and classify a batch of records, and tally them by window."""

import collections
from collections.abc import Iterable, Sequence
from hashlib import blake2s
from itertools import pairwise
from typing import Literal

import numpy as np
from msgspec import Struct

from socioscope.models import sketch, tally
from socioscope.models.arrays import Floats, Ints
from socioscope.models.bins import GPS, KINDS
from socioscope.models.locator import Locator
from socioscope.models.records import Batch, Count, Post, Reject
from socioscope.models.regions import Regions
from socioscope.models.schedule import Schedule
from socioscope.models.signals import Matcher, Signal
from socioscope.models.tally import Given, Match, Tally
from socioscope.models.text import mask
from socioscope.models.windows import Grid, format_time

EARLIEST_POST = 631152000  # 1990: anything older is a placeholder for a missing time
LOST_WINDOWS = 200  # of one gap; the rest of it is too long a silence to be taken for zeros
UNKNOWN_REGION = "unknown region"
_SHORTEST_GLOBAL_ID = 10


def hash_names(key: bytes, names: Iterable[str]) -> Ints:
    """64 bits for each name. BLAKE2 has no length extension, so a prefix is a sound key, and quicker."""
    keyed, digests = blake2s(key), []
    for name in names:
        hasher = keyed.copy()
        hasher.update(name.encode())
        digests.append(hasher.digest())
    return np.frombuffer(b"".join(digests), "<i8")[::4]


class Rules(Struct):
    """What every counter of one deployment must agree on, beside the regions and the signals."""

    window: int
    unit: str
    hash_key: bytes
    text_places: Literal["auto", "on", "off"]


class Counter:
    """For one thread. `schedule` may be replaced between batches."""

    def __init__(self, rules: Rules, regions: Regions, schedule: Schedule) -> None:
        self.rules, self.regions, self.schedule = rules, regions, schedule
        self.grid = Grid(rules.window)
        self._slice = tally.slice_seconds(rules.window)
        self._locator = Locator(regions)
        self._matcher: tuple[list[Signal], Matcher] | None = None

    def count(self, source: str, batch: Batch, times: Floats, latest: float) -> Tally:
        """Tally a batch, given its posts' times. Posts after `latest` are rejected."""
        found = Tally(
            source,
            deleted=hash_names(b"", batch.deleted).tolist(),
            outcomes={"repost": batch.reposts, "notice": batch.notices, "filtered": batch.filtered},
            formats=[batch.format] if batch.format else [],
            timed=bool(batch.posts) and not batch.dates_only,
            bytes_read=batch.progress.bytes_read,
        )
        posts, rejects = batch.posts, list(batch.rejects)
        plausible = (times >= EARLIEST_POST) & (times <= latest)
        if not plausible.all():
            rejects += [Reject("implausible time", format_time(time)) for time in times[~plausible]]
            posts, times = [posts[i] for i in np.flatnonzero(plausible)], times[plausible]
        if posts:
            self._count_by_edition(found, posts, times)
        if batch.counts:
            rejects += self._place_counts(found, batch.counts)
        for start, end in batch.progress.gaps:
            self.mark_lost(found, start, end)
        found.rejected = dict(collections.Counter(reject.reason for reject in rejects))
        found.rejects = tally.examples(rejects)
        return found

    def warm_up(self) -> None:
        """Load the places, the keywords and the compiled code now, rather than at the first batch."""
        self._locator.locate([Post("", 0, "", "", profile="Paris", point=(2.35, 48.85))])
        self._matching(self.schedule.editions[-1].signals).match(["I have the flu"], [""])

    def mark_lost(self, found: Tally, start: float, end: float) -> None:
        end = min(end, start + LOST_WINDOWS * self.grid.seconds)
        slices = np.arange(max(start, 0) // self._slice, end // self._slice)
        self._add(found, tally.LOST, self.grid.floors(slices * self._slice), slices.astype(np.uint64))

    def _count_by_edition(self, found: Tally, posts: list[Post], times: Floats) -> None:
        windows, editions = self.grid.floors(times), self.schedule.editions
        if (windows[1:] < windows[:-1]).any():
            order = np.argsort(windows, kind="stable")
            posts, times, windows = [posts[i] for i in order.tolist()], times[order], windows[order]
        cuts = np.searchsorted(windows, [edition.start for edition in editions[1:]]).tolist()
        for edition, (first, last) in zip(editions, pairwise([0, *cuts, len(posts)]), strict=True):
            if first < last:
                self._count_posts(
                    found, posts[first:last], times[first:last], windows[first:last], edition.signals
                )

    def _count_posts(
        self, found: Tally, posts: list[Post], times: Floats, windows: Ints, signals: list[Signal]
    ) -> None:
        bins, profile_places = self._locator.locate(posts, self.rules.text_places)
        by_author = self.rules.unit == "authors"
        units = hash_names(self.rules.hash_key, [(by_author and p.author) or _post_name(p) for p in posts])
        keys = sketch.keys(bins, units)
        langs = [post.lang for post in posts]
        spoken = collections.Counter(langs)

        starts, records = np.unique(windows, return_counts=True)
        found.records.update(zip(starts.tolist(), records.tolist(), strict=True))
        found.posts += len(posts)
        found.located += int((bins != self.regions.bins.unlocated).sum())
        found.languages = dict(spoken + collections.Counter(found.languages))

        self._add(found, tally.EVERYONE, windows, keys)
        self._add(found, tally.ACTIVE, windows, (times // self._slice).astype(np.uint64))
        both = profile_places >= 0
        pairs = sketch.keys(bins[both], units[both] << 16 | profile_places[both])
        self._add(found, tally.PAIRS, windows[both], pairs)
        for layer, signal in {tally.readers_layer(s.languages): s for s in signals if s.languages}.items():
            reads = {lang: signal.reads(lang) for lang in spoken}
            read = slice(None) if all(reads.values()) else np.array(list(map(reads.get, langs)), bool)
            self._add(found, layer, windows[read], keys[read])

        results = self._matching(signals).match([post.text for post in posts], langs)
        for signal, (gated, unordered) in zip(signals, results, strict=True):
            matched = unordered[np.argsort(times[unordered], kind="stable")]  # a post before its edits
            found.read[signal.name] = sum(n for lang, n in spoken.items() if signal.reads(lang))
            found.gated[signal.name] = len(gated)
            if len(matched):
                self._add(found, tally.matched_layer(signal.name), windows[matched], keys[matched])
                chosen = [posts[i] for i in matched.tolist()]
                found.matches += self._keep(
                    signal.name, chosen, windows[matched], bins[matched], units[matched]
                )

    def _matching(self, signals: list[Signal]) -> Matcher:
        if self._matcher is None or self._matcher[0] is not signals:
            self._matcher = signals, Matcher(signals)
        return self._matcher[1]

    def _keep(self, signal: str, posts: list[Post], windows: Ints, bins: Ints, units: Ints) -> list[Match]:
        by_author = self.rules.unit == "authors"
        authors = (
            units
            if by_author
            else hash_names(self.rules.hash_key, [p.author or _post_name(p) for p in posts])
        )
        # Unkeyed, so that which posts are kept does not depend on the secret.
        ids = hash_names(b"", [post.id or f"{post.time}\n{post.profile}\n{post.text}" for post in posts])
        columns = windows.tolist(), bins.tolist(), units.tolist(), authors.tolist(), ids.tolist(), posts
        return [
            Match(window, signal, bin, unit, author, id, post.time, mask(post.text))
            for window, bin, unit, author, id, post in zip(*columns, strict=True)
        ]

    @staticmethod
    def _add(found: Tally, layer: str, windows: Ints, keys: Ints) -> None:
        """Add keys that are in order of window."""
        if not len(keys):
            return
        cuts = [0, *(np.flatnonzero(windows[1:] != windows[:-1]) + 1).tolist(), len(keys)]
        for first, last in pairwise(cuts):
            layers = found.sets.setdefault(int(windows[first]), {})
            added = sketch.build(keys[first:last])
            layers[layer] = sketch.union([layers[layer], added]) if layer in layers else added

    def _place_counts(self, found: Tally, counts: Sequence[Count]) -> list[Reject]:
        bins = {where: self._bin_of(*where) for where in {(row.region, row.kind) for row in counts}}
        rejects = []
        for row in counts:
            if (bin := bins[row.region, row.kind]) is None:
                rejects.append(Reject(UNKNOWN_REGION, repr(row.region[:40])))
                continue
            distinct = bool(row.kind) and row.total is not None
            of_authors = distinct * (tally.BY_POPULATION if row.by_population else 1)
            found.given.append(Given(row.time, row.signal, bin, row.count, row.total, of_authors))
            window = self.grid.floor(row.time)
            found.records[window] = found.records.get(window, 0) + 1
        return rejects

    def _bin_of(self, region: str, kind: str) -> int | None:
        bins = self.regions.bins
        area = self.regions.find_row(region) if region else bins.all
        if area == bins.all:
            return bins.unlocated if kind == "none" else tally.WHOLE_AREA
        return None if area is None else bins.of(KINDS.index(kind) if kind else GPS, area)


def _post_name(post: Post) -> str:
    """A short id may be a row number that another file uses too."""
    if len(post.id) >= _SHORTEST_GLOBAL_ID:
        return f"\n{post.id}"
    return f"\n{post.id}\n{post.time}\n{post.author}\n{post.profile}\n{post.point}\n{post.place}\n{post.text}"
