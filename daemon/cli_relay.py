"""`socioscope relay`."""

import hashlib
import signal
from contextlib import closing
from threading import Event
from typing import cast

import click

from socioscope.daemon.configuration import READING, Configuration, with_configuration
from socioscope.models.errors import UserError


@click.command()
@click.argument("source")
@click.argument("topic")
@click.option("--once", is_flag=True, help="Stop when the source has nothing more for now.")
@with_configuration("state", "watch", *READING, "log_level")
def command(configuration: Configuration, source: str, topic: str, once: bool) -> None:
    """Copy a source's messages, unchanged, into a Kafka topic.

    SOURCE is any that `run` takes, and TOPIC reads kafka://HOST:PORT/TOPIC. The place reached is kept
    under --state, so a restart carries on from there.
    """
    from socioscope.connectors.kafka_clients import Topic
    from socioscope.connectors.kafka_writer import TopicWriter
    from socioscope.daemon.logs import configure_logs
    from socioscope.daemon.ownership import owning
    from socioscope.daemon.relay import Relayable, relay
    from socioscope.daemon.signals import define_signals
    from socioscope.daemon.sources import open_source

    settings = configuration.load()
    configure_logs(settings.log_level)
    target = Topic.parse(topic)
    signals = define_signals(settings) if source == "x:filtered" else []
    opened = cast(Relayable, open_source(source, settings, signals))
    if opened.name == target.url:
        raise UserError("a topic cannot be relayed into itself")
    route = hashlib.sha256(f"{opened.name} {target.url}".encode()).hexdigest()[:12]
    folder, stop = settings.state / f"relay-{route}", Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with owning(folder), closing(TopicWriter(target, settings.kafka)) as writer:
        relay(opened, writer, folder / "position.json", stop, once=once)
    skipped = f", and skipped {writer.too_large:,} that were too large" if writer.too_large else ""
    click.echo(f"Relayed {writer.written:,} messages from {opened.name} to {target.url}{skipped}.", err=True)
