"""Running a command as a user would, and what it cost."""

import compileall
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import NamedTuple

SOCIOSCOPE = (sys.executable, "-m", "socioscope.daemon")

# A child's peak memory starts from its parent's, so a small process stands between.
_METER = """
import json, resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
print(json.dumps([time.perf_counter() - began, used.ru_utime + used.ru_stime, megabytes]))
"""


class Cost(NamedTuple):
    wall: float
    cpu: float  # of all its processes
    megabytes: float  # the peak of its largest process


@cache
def compile_bytecode() -> None:
    """As an installer does. With PYTHONDONTWRITEBYTECODE set, no run would."""
    for package in ("models", "connectors", "daemon"):
        compileall.compile_dir(str(files(f"socioscope.{package}")), quiet=1)


def cost_of(*arguments: object, **options: object) -> Cost:
    """Of `socioscope ARGUMENTS`."""
    compile_bytecode()
    command = [sys.executable, "-c", _METER, *SOCIOSCOPE, *map(str, arguments)]
    return Cost(*json.loads(subprocess.check_output(command, **options)))


@contextmanager
def one_core() -> Iterator[None]:
    """For this process and those that it starts."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [max(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
