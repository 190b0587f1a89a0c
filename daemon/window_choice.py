"""Choosing a replay's window once its archive is counted, and regrouping what was counted by the hour."""

import numpy as np

from socioscope.daemon.archive_counting import ARCHIVE
from socioscope.daemon.given import spacing_of_counts
from socioscope.daemon.identity import KEY, read_identity
from socioscope.daemon.intake import SourceStatus, read_sources
from socioscope.daemon.samples import regroup_samples
from socioscope.daemon.stage import Context
from socioscope.daemon.store import Store
from socioscope.daemon.tables import read_ledger
from socioscope.models.codec import pack
from socioscope.models.errors import UserError
from socioscope.models.windows import DAY, HOUR, MONTH, WEEK, Grid, format_duration

_POSTS_A_WINDOW = 100  # fewer say little about any signal
_FEWEST_WINDOWS = {DAY: 3, WEEK: 20}


def settle_window(context: Context) -> None:
    """Fix the window, or refuse one that the archive cannot fill."""
    store, settings, identity = context.store, context.settings, read_identity(context.store)
    status = read_sources(store).get(ARCHIVE, SourceStatus())
    spacing, of_authors = spacing_of_counts(store), _counts_are_of_authors(store)
    _refuse_a_line_list(store, status)
    window = identity.window
    if identity.provisional:
        mix = settings.mix_window or MONTH
        window = _for_posts(store, status, mix) if status.posts else _for_counts(spacing, of_authors)
    if status.posts and not status.timed and window < DAY:
        raise UserError(
            f"the times are all dates, which {format_duration(window)} windows cannot use: give "
            "--window 1d or 7d"
        )
    if of_authors and 0 < spacing < window:
        raise UserError(
            f"these are counts of distinct authors in {format_duration(spacing)} windows, which do not "
            f"add up to {format_duration(window)}: leave out --window, or replay the posts"
        )
    if not identity.provisional:
        return
    try:
        identity.mix_window = settings.mix_seconds(window)
    except ValueError as error:
        raise UserError(f"{error}: change it, or give --window") from None
    identity.window, identity.provisional = window, False
    store.db.create_function("floor_window", 1, Grid(window).floor, deterministic=True)
    with store.transaction():
        if window != HOUR:
            store.db.execute("UPDATE sets SET window = floor_window(window)")
            store.db.execute(
                "INSERT INTO sets SELECT DISTINCT floor_window(time), ?, 1, ? FROM given", (ARCHIVE, pack({}))
            )
            regroup_samples(store)
        store.put(KEY, identity)


def _for_posts(store: Store, status: SourceStatus, mix: int) -> int:
    """The shortest window that is well filled, as long as the archive has enough of them."""
    hours = np.array(store.db.execute("SELECT DISTINCT window FROM sets").fetchall(), float).ravel()
    window = HOUR if status.timed else DAY
    for longer, fewest in _FEWEST_WINDOWS.items():
        filled, filled_longer = (len(np.unique(Grid(length).floors(hours))) for length in (window, longer))
        fits_mix = mix == MONTH or mix % longer == 0
        if status.posts < _POSTS_A_WINDOW * filled and filled_longer >= fewest and fits_mix:
            window = longer
    return window


def _for_counts(spacing: int, of_authors: bool) -> int:
    if of_authors and 10 <= spacing <= DAY and DAY % spacing == 0:
        return spacing
    return WEEK if spacing > 3 * DAY else DAY if spacing > 3 * HOUR else HOUR


def _refuse_a_line_list(store: Store, status: SourceStatus) -> None:
    """A repeated row counts once, as overlapping files need, which would lose most of a list of cases."""
    rows, ones = store.db.execute("SELECT count(*), total(count = 1) FROM given").fetchone()
    if 0 < ones == rows < read_ledger(store)["counted"] - status.posts:
        raise UserError(
            "every count is 1 and some rows repeat, as in a list with a row for each case: add them up "
            "for each time and region first"
        )


def _counts_are_of_authors(store: Store) -> bool:
    """Ready-made counts that contradict each other are refused."""
    rows, conflicts, of_authors = store.db.execute(
        "SELECT count(*), total(conflict), total(of_authors) FROM given"
    ).fetchone()
    if conflicts > max(0.02 * rows, 1):
        raise UserError(
            f"{conflicts:,.0f} counts are given more than once, with different values, for one time, "
            "signal and region: add them up first, name what tells them apart with --column signal=HEADER "
            "or --column region=HEADER, or replay each file by itself"
        )
    return bool(of_authors)
