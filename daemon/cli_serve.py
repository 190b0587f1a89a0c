"""`socioscope serve`."""

import sqlite3
import time
from functools import partial

import click
import structlog

from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.configuration import Configuration, with_configuration
from socioscope.daemon.identity import open_context, with_owners_retention
from socioscope.daemon.logs import configure_logs
from socioscope.daemon.metrics import Readings, registry, stored_readings
from socioscope.daemon.ownership import owning
from socioscope.daemon.retention import expire_texts
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import Context
from socioscope.daemon.supervisor import Supervisor
from socioscope.models.errors import UserError

_EXPIRE_EVERY = 300.0


@click.command()
@with_configuration("state", "listen", "keep_texts", "log_level")
def command(configuration: Configuration) -> None:
    """Serve the page and the API over stored results, even while a daemon or a replay writes them."""
    from socioscope.daemon.web_access import Access
    from socioscope.daemon.web_app import web_app
    from socioscope.daemon.web_server import listen, serve

    settings, supervisor = configuration.load(), Supervisor()
    configure_logs(settings.log_level)
    context = open_context(settings)
    with context.store, listen(settings.listen) as listener:
        supervisor.stop_on_signals()
        _expire(context)
        app = web_app(
            context,
            Access.of(listener, settings.token),
            supervisor,
            registry(partial(_readings, settings)),
            live=False,
        )
        supervisor.start("web", partial(serve, app, listener, supervisor))
        supervisor.start("chores", partial(_keep_expiring, context, supervisor))
        supervisor.ready = True
        address = f"{settings.listen.rpartition(':')[0]}:{listener.getsockname()[1]}"
        click.echo(f"Open http://{address}/ and stop with Ctrl-C.", err=True)
        supervisor.wait()


def _readings(settings: Settings) -> Readings:
    context = open_context(settings)
    with context.store:
        yield from stored_readings(context)


def _keep_expiring(context: Context, supervisor: Supervisor) -> None:
    while supervisor.beat() and not supervisor.stop.wait(_EXPIRE_EVERY):
        _expire(context)


def _expire(context: Context) -> None:
    try:
        with owning(context.store.folder):
            pass
    except UserError:
        return  # its owner keeps texts by its own settings, which may be longer than these
    try:
        settings = with_owners_retention(context.store, context.settings)
        expire_texts(context.store, settings, time.time(), read_cursor(context.store).analysed)
    except sqlite3.OperationalError as error:
        structlog.get_logger().warning("expired texts could not be dropped", cause=str(error))
