"""Running the TM-ATAM experiment on an archive: choosing its posts, training both models, scoring them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np

from socioscope.connectors.archive import find_pieces
from socioscope.daemon.ailments import lexicon_of
from socioscope.daemon.settings import Settings
from socioscope.daemon.signals import define_signals
from socioscope.daemon.themes import fit_lda
from socioscope.models.ailment_training import train_ailments
from socioscope.models.arrays import Floats, Ints
from socioscope.models.errors import UserError
from socioscope.models.evaluation import (
    FEWEST_POSTS,
    Layout,
    assign_words,
    expect,
    expect_ailments,
    expect_plainly,
    find_cuts,
    perplexities,
    sharpest_changes,
)
from socioscope.models.locator import Locator
from socioscope.models.regions import Regions, load_regions
from socioscope.models.signals import Matcher
from socioscope.models.text import copy_keys
from socioscope.models.windows import DAY, HOUR, MONTH, WEEK, Grid, format_duration

MODELS = ("TM-ATAM", "ATAM", "TM-LDA", "LDA", "TM-LDA+")
MOST_POSTS, MOST_WINDOWS, MOST_REGIONS = 200_000, 2000, 60
_MOST_TRAINING_POSTS = 30_000
_FEWEST_WINDOWS = 4
_HELD_OUT = 0.25
_ENOUGH_POSTS = 40  # in the busiest region's mean window, when the step is chosen


class _Post(NamedTuple):
    time: float
    author: str
    text: str
    area: int


@dataclass(frozen=True)
class RegionResult:
    code: str
    name: str
    posts: int
    perplexities: list[float]  # in the order of MODELS
    changes: list[tuple[int, float]]  # a window's start, and its distance from the one before


@dataclass(frozen=True)
class Evaluation:
    posts: int
    step: int
    windows: int
    held_out: int
    words: int
    topics: int
    regions: list[RegionResult]  # the busiest first, and then `all`


def _matching_posts(
    paths: Sequence[Path], settings: Settings, regions: Regions, every_post: bool
) -> Iterator[_Post]:
    signals = [signal for signal in define_signals(settings) if signal.name == settings.ailment_signal]
    if not signals:
        raise UserError(f"ailment_signal: no signal is named {settings.ailment_signal!r}")
    matcher, locator = Matcher(signals), Locator(regions)
    for piece in find_pieces(paths, settings.read_options):
        for batch in piece.read(None, Event()):
            posts = batch.posts
            if not every_post:
                ((_, matched),) = matcher.match([post.text for post in posts], [post.lang for post in posts])
                posts = [posts[index] for index in matched]
            areas = regions.bins.area[locator.locate(posts, settings.text_places)[0]]
            for post, area in zip(posts, areas.tolist(), strict=True):
                if area != regions.bins.elsewhere:
                    yield _Post(post.time, post.author or post.id or post.text, post.text, area)


def _sample(posts: Iterator[_Post]) -> list[_Post]:
    """A bounded sample in time order, without repeats, whatever the order of the rows."""
    kept: dict[bytes, _Post] = {}
    for post in posts:
        kept[blake2b(repr(post).encode(), digest_size=8).digest()] = post
        if len(kept) == 2 * MOST_POSTS:
            kept = dict(sorted(kept.items())[:MOST_POSTS])
    return sorted(kept[key] for key in sorted(kept)[:MOST_POSTS])


def _choose_step(posts: list[_Post], regions: Regions) -> int:
    """The shortest of a day, a week and a month that gives the busiest region enough posts."""
    span = posts[-1].time - posts[0].time
    steps = [step for step in (DAY, WEEK, MONTH) if span >= 2 * _FEWEST_WINDOWS * step] or [HOUR]
    sizes = np.bincount([post.area for post in posts], minlength=regions.bins.areas)
    busiest = sizes[: regions.bins.regions].max() or sizes.sum()
    return next((step for step in steps if busiest * step >= _ENOUGH_POSTS * span), steps[-1])


def _distinct(posts: list[_Post], grid: Grid) -> list[_Post]:
    """One post for each author in a window, and one of each copied text, as the daemon counts them."""
    voices: dict[tuple[int, str], _Post] = {}
    texts: dict[tuple[int, str | _Post], _Post] = {}
    for post in posts:
        voices.setdefault((grid.index(post.time), post.author), post)
    keys = copy_keys([post.text for post in voices.values()])
    for ((window, _), post), key in zip(voices.items(), keys, strict=True):
        texts.setdefault((window, key or post), post)
    return list(texts.values())


def _lay_out(posts: list[_Post], grid: Grid, regions: Regions) -> tuple[Layout, Ints]:
    """The posts' windows and areas, and which region each area is. Quiet regions join the whole."""
    indices = np.array([grid.index(post.time) for post in posts])
    filled = np.unique(indices)
    # A gap of any length is one empty window, which is enough to say that no step crosses it.
    kept = np.union1d(filled, filled[:-1] + 1)
    if len(filled) < _FEWEST_WINDOWS or len(kept) > MOST_WINDOWS:
        raise UserError(
            f"the posts fall in {len(filled):,} windows of {format_duration(grid.seconds)}, and the "
            f"experiment takes from {_FEWEST_WINDOWS} to {MOST_WINDOWS:,}: change --mix-window or the archive"
        )
    areas = np.array([post.area for post in posts])
    sizes = np.bincount(areas, minlength=regions.bins.areas)[: regions.bins.regions]
    busy = np.argsort(-sizes, kind="stable")[: min(MOST_REGIONS, (sizes >= FEWEST_POSTS * len(filled)).sum())]
    position = np.full(regions.bins.areas, len(busy))
    position[busy] = np.arange(len(busy))
    starts = np.array([grid.start(index) for index in kept.tolist()])
    layout = Layout(np.searchsorted(kept, indices), position[areas], starts, len(busy) + 1)
    return layout, np.append(busy, regions.bins.all)


def evaluate(paths: Sequence[Path], settings: Settings, *, every_post: bool = False) -> Evaluation:
    """Train on the first three quarters of the windows, and foresee each later one from those before it."""
    regions = load_regions(settings.regions)
    posts = _sample(_matching_posts(paths, settings, regions, every_post))
    if not posts:
        wanted = "" if every_post else f" that match {settings.ailment_signal!r} (--every-post takes any)"
        raise UserError(f"the archive has no posts{wanted} within {settings.regions} or without a location")
    grid = Grid(settings.mix_window or _choose_step(posts, regions))
    posts = _distinct(posts, grid)
    layout, areas = _lay_out(posts, grid, regions)
    filled = np.unique(layout.windows)
    held_out = max(round(_HELD_OUT * len(filled)), 1)
    first = int(filled[-held_out])

    texts = [post.text for post in posts]
    earlier = np.flatnonzero(layout.windows < first)
    training = earlier[:: -(-len(earlier) // _MOST_TRAINING_POSTS)].tolist()
    trained = train_ailments(
        [texts[index] for index in training],
        lexicon_of(settings),
        [posts[index].author for index in training],
    )
    corpus, words = trained.encode(texts), len(trained.atam.vocabulary)

    def read_model(shares: Floats, distributions: Floats) -> tuple[Floats, Floats]:
        by_post, topic_words = assign_words(corpus, shares, distributions, layout.windows < first)
        return layout.total(by_post), topic_words

    by_atam, atam_words = read_model(trained.token_shares(texts), trained.atam.word_distributions())
    documents = corpus.documents()
    # LDA gets as many topics as ATAM really uses.
    topics = max(int((by_atam[:first, -1].sum(axis=0) > 0.002 * len(earlier)).sum()), 2)
    lda = fit_lda([documents[index] for index in training], words, topics, documents)
    by_lda, lda_words = read_model(lda.held_out_topics, lda.topic_words)

    ailments = layout.total(np.eye(len(trained.model.names) + 1)[trained.model.infer(texts)])
    cuts = find_cuts(ailments, layout.starts, grid.seconds, grid.seconds / settings.false_alarm_every / 3)
    tm_atam, static_atam = expect_ailments(by_atam, len(trained.atam.names), cuts)
    tm_lda_plus, static_lda = expect(by_lda)
    scores = np.array(
        [
            perplexities(layout, corpus, mixes, distributions, first)
            for mixes, distributions in (
                (tm_atam, atam_words),
                (static_atam, atam_words),
                (expect_plainly(by_lda, static_lda, first), lda_words),
                (static_lda, lda_words),
                (tm_lda_plus, lda_words),
            )
        ]
    )
    results = [
        RegionResult(
            regions.area_codes[area],
            regions.area_names[area],
            round(ailments[:, index].sum()),
            scores[:, index].tolist(),
            [(int(layout.starts[window]), distance) for window, distance in changes],
        )
        for index, (area, changes) in enumerate(zip(areas.tolist(), sharpest_changes(by_atam), strict=True))
        if np.isfinite(scores[:, index]).all()
    ]
    if not results:
        raise UserError(f"{len(posts):,} posts are too few: the later ones share no words with the earlier")
    return Evaluation(len(posts), grid.seconds, len(filled), held_out, words, topics, results)
