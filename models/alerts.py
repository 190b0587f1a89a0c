"""What detectors report, and the incidents that analysts read."""

from typing import Literal

from msgspec import Struct

Kind = Literal["surge", "change", "outage"]
Severity = Literal["info", "warning", "critical"]
Step = Literal["opened", "escalated", "resolved"]


class Shift(Struct):
    """An ailment whose share of the mix moved."""

    ailment: str
    before: float
    after: float


class Finding(Struct):
    """A test that is over its threshold at one window's close. It repeats for as long as that lasts."""

    kind: Kind
    signal: str  # for an outage, the source's name
    areas: tuple[int, ...]  # numbered as in `bins`
    onset: int  # the start of the window in which it is estimated to have begun
    observed: float  # since the onset
    expected: float
    score: float  # the statistic over its threshold, so 1 or more
    shifts: tuple[Shift, ...] = ()
    cause: str = ""  # for an outage
    lasts_until: int = 0  # for a test with a longer step than the window: when it next speaks


class Incident(Struct):
    """One event, across windows and neighbouring regions. It holds no post and no author."""

    id: str  # the same in every run over the same posts
    kind: Kind
    signal: str
    regions: list[str]
    onset: int
    raised: int  # the end of the window that set it off
    updated: int  # the end of the last window that changed it
    resolved: int | None
    observed: float
    expected: float
    score: float  # ranks incidents: higher matters more
    severity: Severity
    summary: str  # one plain sentence
    words: list[str] = []  # those that rose
    shifts: list[Shift] = []


class Event(Struct):
    """A step in an incident's life: what subscribers and the event stream are told."""

    id: str  # the same after a crash, and free of dots
    step: Step
    incident: Incident
