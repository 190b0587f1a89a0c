"""What every benchmark shares: the public data's place, a CPU timer and the row it reports."""

import resource
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"


@dataclass(frozen=True)
class Row:
    """One line of the table."""

    measure: str
    ours: str
    peers: str = ""
    target: str = ""
    met: bool | None = None  # computed from the figures; None where there is no target


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least CPU time that `work` took, with the child processes that it waited for."""

    def used() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    def once() -> float:
        before = used()
        work()
        return used() - before

    return min(once() for _ in range(repeats))
