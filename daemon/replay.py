"""A replay: count the whole archive, then close and analyse every window."""

import dataclasses
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from socioscope.connectors.archive import Piece
from socioscope.connectors.decoder import EXPECTED
from socioscope.daemon.analysis import Analysis
from socioscope.daemon.archive_counting import ARCHIVE, Job, count_pieces, striped
from socioscope.daemon.editions import configure_signals, read_schedule, versions
from socioscope.daemon.feeds import counting_rules, patience
from socioscope.daemon.identity import create_context, read_identity
from socioscope.daemon.intake import Intake, read_position
from socioscope.daemon.settings import Settings
from socioscope.daemon.signals import define_signals
from socioscope.daemon.stage import Context
from socioscope.daemon.strays import set_strays_aside
from socioscope.daemon.window_choice import settle_window
from socioscope.models.errors import UserError
from socioscope.models.tally import Tally, merge
from socioscope.models.windows import HOUR, Grid

Report = Callable[[str, float, float], None]  # a phase, how much of it is done, and of how much
_SECONDS_A_CHECKPOINT = 1.0


def replay(
    settings: Settings, pieces: Sequence[Piece], named: Sequence[Path], report: Report
) -> tuple[Context, list[str]]:
    """Returns the results, and why any file of a folder was of no use. A `named` file must be of use."""
    signals = define_signals(settings)
    context = create_context(settings, settings.window or HOUR, provisional=settings.window is None)
    editions = read_schedule(context.store).editions
    if editions and editions[-1].configured != versions(signals):
        raise UserError(f"{settings.state} was counted with other signals: give --state another folder")
    configure_signals(context, signals)
    unusable = _count(context, pieces, report)
    every_file = len(unusable) == len({piece.path for piece in pieces})
    if fatal := [why for path, why in unusable.items() if every_file or Path(path) in named]:
        raise UserError("\n".join(fatal[:5]))

    settle_window(context)
    identity = read_identity(context.store)
    context = dataclasses.replace(context, grid=Grid(identity.window), mix_grid=Grid(identity.mix_window))
    set_strays_aside(context)
    _analyse(context, report)
    return context, list(unusable.values())


def _count(context: Context, pieces: Sequence[Piece], report: Report) -> dict[str, str]:
    store, settings, regions, intake = context.store, context.settings, context.regions, Intake(context)
    waiting = patience(settings, context.grid.seconds)
    job = Job(counting_rules(store, settings), regions.spec, regions.document, read_schedule(store), waiting)
    resumed = [(piece, read_position(store, piece.name)) for piece in striped(pieces, store)]
    useful = {str(piece.path) for piece, position in resumed if position is not None}
    refusals: dict[str, str] = {}
    rejected: dict[str, Counter[str]] = {str(piece.path): Counter() for piece in pieces}
    held: list[Tally] = []
    done, size, due = 0, sum(piece.size for piece in pieces), time.monotonic() + _SECONDS_A_CHECKPOINT
    intake.begin([ARCHIVE])
    for counted in count_pieces(job, resumed):
        if (tally := counted.tally) is None:
            if not counted.skippable:
                raise UserError(counted.refusal)
            refusals[counted.path] = counted.refusal
            continue
        rejected[counted.path].update(tally.rejected)
        if tally.records or any(tally.outcomes.values()):
            useful.add(counted.path)
        elif counted.path not in useful:
            tally.positions = {}  # so that it is read again once the options are put right
        held.append(tally)
        report("Counting", done := done + tally.bytes_read, size)
        if time.monotonic() >= due:
            intake.checkpoint([merge(held)])
            held, due = [], time.monotonic() + _SECONDS_A_CHECKPOINT
    if held:
        intake.checkpoint([merge(held)])
    return {path: _useless(path, why) for path, why in rejected.items() if path not in useful} | refusals


def _useless(path: str, rejected: Counter[str]) -> str:
    reasons = ", ".join(f"{records:,} {reason}" for reason, records in rejected.most_common(3))
    return f"{path} has no usable record ({reasons or 'it is empty'}). {EXPECTED}."


def _analyse(context: Context, report: Report) -> None:
    closed = Intake(context).end().closed
    (first,) = context.store.db.execute("SELECT min(window) FROM sets").fetchone()
    if first is None:
        return
    with closing(Analysis(context)) as analysis:

        def go_on() -> bool:
            report("Analysing", max(analysis.cursor.analysed - first, 0), closed - first)
            return True

        analysis.catch_up(go_on)
        analysis.recount()
        report("Mapping", 0, 0)
        analysis.mapper.refit(analysis.cursor.analysed, live=False)
