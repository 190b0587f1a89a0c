"""Importing this does a small replay, so that processes forked afterwards start at once on real work."""

import tempfile
from pathlib import Path

import socioscope.connectors.kafka_source
import socioscope.daemon.roles  # noqa: F401
from tests.inside import replayed
from tests.old_store import posts

with tempfile.TemporaryDirectory() as scratch:
    replayed(Path(scratch, "state"), posts(0, 24), "--window", "1h", "--mix-window", "2h")
