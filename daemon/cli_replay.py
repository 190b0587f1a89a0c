"""`socioscope replay`."""

import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click

from socioscope.daemon.configuration import ANALYSIS, COUNTING, Configuration, with_configuration
from socioscope.daemon.settings import Settings
from socioscope.models.errors import UserError

if TYPE_CHECKING:
    from socioscope.daemon.stage import Context


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH...")
@click.option("--notify", is_flag=True, help="Send the alerts to the configured subscribers.")
@with_configuration("state", *COUNTING, *ANALYSIS)
def command(configuration: Configuration, paths: tuple[Path, ...], notify: bool) -> None:
    """Read files or folders of posts or counts to the end, and report what they show.

    Without --state the results go to a fresh folder. With the same --state an interrupted replay resumes.
    """
    from socioscope.connectors.archive import find_pieces
    from socioscope.daemon.logs import configure_logs
    from socioscope.daemon.ownership import owning
    from socioscope.daemon.replay import replay
    from socioscope.daemon.summary import summary

    settings = configuration.load()
    configure_logs("warning")
    deliver = _delivery(settings) if notify else None
    with _piped(paths) as files:
        pieces = find_pieces(files, settings.read_options)
        fresh = "state" not in settings.model_fields_set
        if fresh:
            settings = settings.model_copy(update={"state": _fresh_folder()})
        with owning(settings.state), _undone_if_refused(settings.state, fresh), _progress() as report:
            context, unusable = replay(settings, pieces, files, report)
    with context.store:
        for line in summary(context, unusable):
            click.echo(line)
        if deliver:
            with owning(settings.state):
                deliver(context)


def _delivery(settings: Settings) -> Callable[["Context"], None]:
    """A subscriber that can never work is refused before the replay begins."""
    from socioscope.daemon.delivery import deliver_replay, open_routes
    from socioscope.models.regions import load_regions

    if not settings.subscribers:
        raise UserError("--notify needs [[subscribers]] in the file that --config names")
    routes = open_routes(settings, load_regions(settings.regions))
    return lambda context: deliver_replay(context, routes)


@contextmanager
def _undone_if_refused(state: Path, fresh: bool) -> Iterator[None]:
    """A store that a refused replay began would hold the next one to the options that failed."""
    from socioscope.daemon.store import FILE_NAME

    new = not (state / FILE_NAME).exists()
    try:
        yield
    except UserError:
        if fresh:
            shutil.rmtree(state)
        elif new:
            for ending in ("", "-wal", "-shm"):
                (state / f"{FILE_NAME}{ending}").unlink(missing_ok=True)
        raise
    except KeyboardInterrupt:
        click.echo(f"\nTo resume, repeat the command with --state {shlex.quote(str(state))}", err=True)
        raise


def _fresh_folder() -> Path:
    for number in count(1):
        try:
            (folder := Path(f"socioscope-replay-{number}")).mkdir(mode=0o700)
        except FileExistsError:
            continue
        except OSError as error:
            raise UserError(f"cannot make a folder here ({error.strerror}): give --state") from None
        break
    return folder


@contextmanager
def _piped(paths: tuple[Path, ...]) -> Iterator[list[Path]]:
    """Standard input is kept in a file, since formats and date orders are judged on the whole."""
    if Path("-") not in paths:
        yield list(paths)
        return
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        with (kept := Path(folder, "standard input")).open("wb") as file:
            shutil.copyfileobj(sys.stdin.buffer, file)
        yield [kept if path == Path("-") else path for path in paths]


@contextmanager
def _progress() -> Iterator[Callable[[str, float, float], None]]:
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        tasks = {}

        def report(phase: str, done: float, total: float) -> None:
            if phase not in tasks:
                tasks[phase] = progress.add_task(phase, total=total or None)
            progress.update(tasks[phase], completed=done)

        yield report
