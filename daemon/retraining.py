"""When the ailment model is retrained, on which posts, and the thread that does it.

A training starts at a window, is seeded by it and takes effect a fixed number of windows later. The
state names its posts by id, so a restart repeats it from the store's own samples.
"""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import structlog
from msgspec import Struct

from socioscope.daemon.stage import Context
from socioscope.daemon.store import Store
from socioscope.models.ailment_lexicon import Lexicon
from socioscope.models.ailment_model import Learned
from socioscope.models.ailment_training import train_ailments
from socioscope.models.arrays import Ints
from socioscope.models.text import copy_keys
from socioscope.models.windows import DAY, MINUTE

SAMPLE = 10_000  # posts
LEAST_POSTS = 500  # new since the last training
OLDEST = 90 * DAY
_DELAY = 10 * MINUTE  # and at least two windows


class StoredPost(NamedTuple):
    window: int
    id: int
    author: int
    text: str


class _Schedule(Struct):
    started: int | None = None  # the window of the last training, or the first window
    trained_on: int = 0
    fresh: int = 0  # posts since


class _Job(Struct):
    since: int
    start: int
    ids: Ints
    learned: Learned | None = None  # once it is done


def recent_posts(store: Store, signal: str, last: int) -> list[StoredPost]:
    """A uniform sample of the last day's posts, or of more days' if those are too few. Oldest first."""
    # Nothing here is ordered by author, whose hash differs between deployments.
    reach = store.db.execute(
        "SELECT window FROM samples WHERE window BETWEEN ? AND ? AND signal = ?"
        " ORDER BY window DESC LIMIT 1 OFFSET ?",
        (last - OLDEST, last, signal, SAMPLE),
    ).fetchone()
    # The plus keeps SQLite from walking the index of ids through every window that it holds.
    rows = store.db.execute(
        "SELECT window, id, author, text FROM samples"
        " WHERE window BETWEEN ? AND ? AND signal = ? AND text != '' ORDER BY +id, window LIMIT ?",
        (min(reach[0], last - DAY + 1) if reach else last - OLDEST, last, signal, SAMPLE),
    )
    return sorted(map(StoredPost._make, rows))


def _train(posts: Sequence[StoredPost], lexicon: Lexicon, previous: Learned, start: int) -> Learned:
    """Copies of a text count once, and so make no word look common."""
    keys = copy_keys([post.text for post in posts])
    distinct = sorted({key or post.id: post for key, post in zip(keys, posts, strict=True)}.values())
    texts, authors = [post.text for post in distinct], [post.author for post in distinct]
    return train_ailments(texts, lexicon, authors, previous=previous, seed=abs(start)).model.learned


class Retrainer:
    def __init__(self, context: Context, lexicon: Lexicon, learned: Learned) -> None:
        self._lexicon = lexicon
        self._store, self._signal = context.store, context.settings.ailment_signal
        self._delay = max(_DELAY, 2 * context.grid.seconds)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="ailments")
        # The keys carry the format's version.
        self._schedule_key, self._job_key = (
            f"ailments.{key}.1.{self._signal}" for key in ("schedule", "job")
        )
        self._schedule = self._store.get(self._schedule_key, _Schedule) or _Schedule()
        self._job = next(iter(self._store.get(self._job_key, list[_Job]) or []), None)
        self._job_saved = True
        self._training: Future[Learned] | None = None
        if self._job and not self._job.learned:
            posts = self._posts_of(self._job)
            self._training = self._thread.submit(_train, posts, lexicon, learned, self._job.start)

    def observe(self, start: int, posts: int, learned: Learned) -> None:
        """Count a window's posts, and start a training if one is due.

        Half of each sample is new, so however long a replay is, each post is trained on about twice.
        """
        schedule = self._schedule
        schedule.fresh += posts
        if schedule.started is None:
            schedule.started = start
        if self._job or start < schedule.started + DAY:
            return
        if schedule.fresh >= max(LEAST_POSTS, schedule.trained_on // 2):
            sample = recent_posts(self._store, self._signal, start)
            self._schedule = _Schedule(start, len(sample))
            if sample:
                self._job = _Job(sample[0].window, start, np.array([post.id for post in sample]))
                self._job_saved = False
                self._training = self._thread.submit(_train, sample, self._lexicon, learned, start)

    def collect(self, start: int) -> Learned | None:
        """What was learned, at the window where it takes effect. Waits for it if need be."""
        job = self._job
        if job is None or start < job.start + self._delay:
            return None
        self._finish(job)
        self._job, self._job_saved = None, False
        return job.learned

    def save(self) -> None:
        if self._job and self._training and self._training.done():
            self._finish(self._job)
        self._store.put(self._schedule_key, self._schedule)
        if not self._job_saved:
            self._store.put(self._job_key, [self._job] if self._job else [])
            self._job_saved = True

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _finish(self, job: _Job) -> None:
        if training := self._training:
            self._training, self._job_saved = None, False
            if error := training.exception():
                structlog.get_logger().error(
                    "retraining failed, so the ailment model stays", error=repr(error)
                )
            else:
                job.learned = training.result()

    def _posts_of(self, job: _Job) -> list[StoredPost]:
        rows = self._store.db.execute(
            "SELECT window, id, author, text FROM samples WHERE window BETWEEN ? AND ? AND signal = ?"
            " AND text != '' AND id IN (SELECT value FROM json_each(?))",
            (job.since, job.start, self._signal, str(job.ids.tolist())),
        )
        return sorted(map(StoredPost._make, rows))
