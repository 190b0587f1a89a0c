"""The command and the daemon inside the test's own process, where a test can script a source or a fault."""

import json
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

from click.testing import CliRunner

from socioscope.connectors.decoder import Decoder
from socioscope.connectors.source import ReadOptions
from socioscope.daemon.analysis import read_cursor
from socioscope.daemon.cli import main
from socioscope.daemon.configuration import Configuration
from socioscope.daemon.editions import configure_signals
from socioscope.daemon.feeds import SourceFeed
from socioscope.daemon.identity import create_context
from socioscope.daemon.logs import configure_logs
from socioscope.daemon.runtime import Daemon
from socioscope.daemon.signals import define_signals
from socioscope.daemon.store import Store
from socioscope.models.records import Progress
from socioscope.models.windows import HOUR
from tests.streams import lines
from tests.support import eventually


def command(*arguments, status=0):
    """What the command printed."""
    try:
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    finally:
        configure_logs("info")  # the runner has closed the stream that the command logged to
    assert result.exit_code == status, result.output
    return result.output


def replayed(state, posts, *options):
    (path := state.with_suffix(".jsonl")).write_text(lines(posts))
    command("replay", path, "--state", state, *options)
    return state


class Scripted:
    """A source that delivers what it is sent."""

    can_wait, keyword_filtered = True, False

    def __init__(self, name="scripted", lanes=("",)):
        self.name, self.lanes, self.caught_up = name, lanes, ()
        self._sent = queue.Queue()

    def send(self, records, lane=""):
        """Posts, raw messages, or an exception to raise."""
        self._sent.put((records, lane))

    def read(self, position, stop):
        decoder = Decoder(ReadOptions())
        while not stop.is_set():
            try:
                records, lane = self._sent.get(timeout=0.1)
            except queue.Empty:
                records, lane = [], self.lanes[0]
            if isinstance(records, Exception):
                raise records
            batch = decoder.decode([r if isinstance(r, bytes) else json.dumps(r).encode() for r in records])
            batch.progress = Progress(lane, self.lanes, self.caught_up)
            yield batch


@contextmanager
def daemon_on(state, *sources, **options):
    """A running daemon. Leaving stops it, and raises what it failed with."""
    configuration = Configuration(None, {"state": state, **options})
    settings = configuration.load()
    context = create_context(settings, settings.window or HOUR)
    schedule = configure_signals(context, define_signals(settings))
    daemon = Daemon(configuration, context, [SourceFeed(source, context, schedule) for source in sources])
    begun = threading.Event()
    with context.store, patch("signal.signal"), ThreadPoolExecutor(1) as thread:
        run = thread.submit(daemon.run, {"test": begun.set})
        try:
            eventually(lambda: begun.wait(1) or run.done())
            yield daemon
        finally:
            daemon.supervisor.stop.set()
            run.result()


def analysed(state):
    """How many windows have been."""
    with Store(state) as store:
        return read_cursor(store).windows


def query(state, sql, *values):
    with Store(state) as store:
        return store.db.execute(sql, values).fetchall()
