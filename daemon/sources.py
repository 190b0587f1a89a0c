"""From what a user types to a source. Each connector is imported only when it is asked for."""

from collections.abc import Sequence
from pathlib import Path

from socioscope.connectors.source import Source
from socioscope.daemon.settings import Settings
from socioscope.models.errors import UserError
from socioscope.models.signals import Signal

_FORMS = "kafka://HOST:PORT/TOPIC, bluesky, x:filtered, x:sample, mastodon://HOST, a file to follow, or -"


def open_sources(specs: Sequence[str], settings: Settings, signals: Sequence[Signal]) -> list[Source]:
    """Open sources that will run together."""
    sources = [open_source(spec, settings, signals) for spec in specs]
    names = [source.name for source in sources]
    if twice := {name for name in names if names.count(name) > 1}:
        raise UserError(f"the source {min(twice)} is given twice")
    servers = {name.removeprefix("mastodon://") for name in names if name.startswith("mastodon://")}
    if settings.mastodon.token and len(servers - settings.mastodon.tokens.keys()) > 1:
        raise UserError("mastodon.token would go to several servers; give each its own under mastodon.tokens")
    return sources


def open_source(spec: str, settings: Settings, signals: Sequence[Signal]) -> Source:
    """Nothing is contacted until the source is read."""
    options = settings.read_options
    if spec.startswith("kafka://"):
        from socioscope.connectors.kafka_clients import Topic
        from socioscope.connectors.kafka_source import KafkaSource

        return KafkaSource(Topic.parse(spec), settings.kafka, options)
    if spec == "bluesky":
        from socioscope.connectors.bluesky import Jetstream

        return Jetstream(settings.bluesky)
    if spec in ("x:sample", "x:filtered"):
        from socioscope.connectors.x_stream import XStream

        return XStream(settings.x, signals if spec == "x:filtered" else None)
    if spec.startswith("mastodon://"):
        from socioscope.connectors.mastodon import MastodonStream

        return MastodonStream(spec.removeprefix("mastodon://").rstrip("/"), settings.mastodon)

    from socioscope.connectors.follow import FollowedFile, StandardInput

    if spec == "-":
        return StandardInput(options)
    # Only the scheme is repeated, since a URL can hold a password.
    scheme, is_url, _ = spec.partition("://")
    if is_url or not Path(spec).exists():
        raise UserError(f"{scheme + is_url} is neither a file nor a known source. A source is {_FORMS}")
    return FollowedFile(Path(spec), options)
