"""Changing the signals of a store: by configuration, or by analysts' labels."""

from socioscope.daemon.intake import read_frontier, read_sources
from socioscope.daemon.stage import Context
from socioscope.daemon.store import FOREVER, Store
from socioscope.models.schedule import Edition, Schedule
from socioscope.models.signals import Signal
from socioscope.models.training import learn


def read_schedule(store: Store) -> Schedule:
    return store.get("schedule", Schedule) or Schedule([])


def versions(signals: list[Signal]) -> dict[str, str]:
    return {signal.name: signal.version for signal in signals}


def configure_signals(context: Context, signals: list[Signal]) -> Schedule:
    """Adopt the configured signals. One whose definition is unchanged keeps what labels taught it."""
    schedule, configured = read_schedule(context.store), versions(signals)
    last = schedule.editions[-1] if schedule.editions else Edition(-FOREVER, [], {})
    if last.configured == configured:
        return schedule
    taught = {s.name: s for s in last.signals if configured.get(s.name) == last.configured[s.name]}
    return _publish(context, [taught.get(s.name, s) for s in signals], configured, last.labels)


def learn_labels(context: Context) -> Schedule | None:
    """Teach the latest signals the labels given since, if there are any."""
    last = read_schedule(context.store).editions[-1]
    rows = context.store.db.execute(
        """SELECT seq, signal, label, (SELECT max(text) FROM samples WHERE id = post)
        FROM labels WHERE seq > ? ORDER BY seq""",
        (last.labels,),
    ).fetchall()
    if not rows:
        return None
    signals = []
    for signal in last.signals:
        labelled = [(text, bool(label)) for _, name, label, text in rows if name == signal.name and text]
        signals.append(learn(signal, labelled) if labelled else signal)
    return _publish(context, signals, last.configured, rows[-1][0])


def _publish(context: Context, signals: list[Signal], configured: dict[str, str], labels: int) -> Schedule:
    """The edition starts with the first window that nothing has been counted in."""
    store = context.store
    with store.transaction():
        frontier = read_frontier(store)
        marks = [mark for status in read_sources(store).values() for mark in status.marks.values()]
        reached = [context.grid.end(mark.time) for mark in marks if mark.time is not None]
        edition = Edition(max([frontier.closed, *reached]), signals, configured, labels)
        (oldest,) = store.db.execute("SELECT min(window) FROM sets").fetchone()
        schedule = read_schedule(store).followed_by(edition, min(oldest or FOREVER, frontier.settled))
        store.put("schedule", schedule)
    return schedule
