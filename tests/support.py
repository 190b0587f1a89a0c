"""What many tests need: the command, public data, outside programs, ports and patience."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks.common import DATA

COMMAND = [sys.executable, "-m", "socioscope.daemon"]


def socioscope(*arguments, check=True, **options):
    """Run the command as a user would, and return the finished process."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def public_data(path) -> Path:
    if not (DATA / path).exists():
        pytest.skip(f"the public data set {path} is not in {DATA}")
    return DATA / path


def unavailable(reason):
    """A missing real part fails in CI and skips elsewhere."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name) -> str:
    return shutil.which(name) or unavailable(f"{name} is not installed")


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(probe, seconds=120):
    """Return the first true value of `probe()`."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.1)
    return value
