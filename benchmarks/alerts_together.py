"""Alerts with everything drawing on the one default budget: `health`, 20 ailments, their mix and 7 keywords.

All but GeoCOV19 is simulated. Quiet deployments start cold and count incidents of every kind. Their states
differ in size, and their counts have a rhythm (`surge_budget`), size 20 and an autocorrelation of 0.3.
The delays beside peers follow `surge_delay`, with each run as one keyword signal of an unlocated deployment,
and `changes`, at the share of the budget that such a deployment gives to them.
Regional delays are for events planted in one of 51 equal states, which each have 200 `health` posts a day
and 20 for each keyword. They run to the first incident that names the state, and are capped at 28 days.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.changes import delay_rows
from benchmarks.common import Row
from benchmarks.mix_streams import usual_mix
from benchmarks.streams import MONDAY, STATES, deployment_windows, incidents_in, rhythm, simulate
from benchmarks.surge_delay import CAP, LESS_THAN_EARS, RISES, SIZE, compare
from benchmarks.surge_real import SIGNALS, geocov_incidents, geocov_rows
from socioscope.daemon.mixes import SHARE_OF_BUDGET
from socioscope.models.alerts import Incident
from socioscope.models.arrays import Floats
from socioscope.models.windows import DAY, HOUR, format_duration

AILMENTS, KEYWORDS, REGIONS, BUDGET = 20, len(SIGNALS), STATES.bins.regions, 30 * DAY
QUIET = (  # window, `health` posts in one for the average state, days in a run, runs
    (DAY, 2, 450, 2),
    (DAY, 200, 450, 2),
    (HOUR, 2, 90, 3),
    (HOUR, 200, 90, 3),
)
HISTORY, APART, EVENTS = 100, 50, 24  # days before the first planted events and between them, and how many


def _by_kind(incidents: list[Incident]) -> str:
    kinds = Counter(
        it.kind if it.kind != "surge" else "ailment surge" if ":" in it.signal else "signal surge"
        for it in incidents
    )
    return ", ".join(f"{count} {kind}s" for kind, count in sorted(kinds.items())) or "none"


def _deploy(
    random: np.random.Generator,
    seconds: int,
    posts: Floats,
    persistence: float = 0.0,
    factors: Floats | float = 1.0,
) -> list[Incident]:
    """`posts` are `health`'s means by window and state. `factors` move each ailment, then each keyword."""
    shares = np.append(usual_mix(AILMENTS), [0.1] * KEYWORDS)
    counts = simulate(random, posts[..., None] * shares * factors, SIZE, persistence)
    totals = np.ceil(100 * posts[..., None])
    return incidents_in(deployment_windows(seconds, *np.split(counts, [AILMENTS], axis=2), totals), seconds)


def _quiet_rows() -> Iterator[Row]:
    random = np.random.default_rng(11)
    for seconds, posts, days, runs in QUIET:
        incidents = []
        for _ in range(runs):
            shape = rhythm(days * DAY // seconds, seconds, phase=random.random())
            means = posts * np.outer(shape, random.lognormal(-0.5, 1, REGIONS))
            # The share of `health` has a rhythm of its own beside that of all posts.
            incidents += _deploy(random, seconds, means, 0.3, shape[:, None, None] ** 0.5)
        spent = len(incidents) / (runs * days * DAY / BUDGET)
        yield Row(
            f"Quiet, {posts} posts a state in {format_duration(seconds)}: incidents over the budget",
            f"{spent:.2f} ({_by_kind(incidents)})",
            target="at most 1.5",
            met=spent <= 1.5,
        )


def _among_others(counts: Floats, totals: Floats) -> Iterator[list[Incident]]:
    random = np.random.default_rng(12)
    for first in range(0, len(counts), KEYWORDS):
        watched, authors = (runs[first : first + KEYWORDS].T[:, None] for runs in (counts, totals))
        ailments = simulate(random, authors[..., :1] / 10 * usual_mix(AILMENTS), SIZE)
        incidents = incidents_in(deployment_windows(DAY, ailments, watched, authors), DAY)
        for number in range(watched.shape[2]):
            yield [it for it in incidents if it.signal == str(number)]


def _regional_rows() -> Iterator[Row]:
    random = np.random.default_rng(13)
    factors = np.ones((HISTORY + EVENTS * APART, REGIONS, AILMENTS + KEYWORDS))
    planted = []  # label, kinds, signal, first day, state
    for turn, day in enumerate(range(HISTORY, len(factors), APART)):
        first, second, *states = random.permutation(REGIONS)[: 2 + KEYWORDS]
        factors[day : day + CAP, first, turn % AILMENTS] = 2
        factors[day : day + CAP, second, :AILMENTS] = np.exp(0.25 * random.normal(size=AILMENTS))
        for label, state in (("one ailment doubles", first), ("all ailments shift", second)):
            planted.append((f"{label}, to a change", ("change",), "health", day, state))
            planted.append((f"{label}, to any alert", ("change", "surge"), "health", day, state))
        for number, state in enumerate(states):
            label = list(RISES)[(turn + number) % len(RISES)]
            factors[day : day + CAP, state, AILMENTS + number] = RISES[label]
            planted.append((f"keyword {label}", ("surge",), str(number), day, state))
    incidents = _deploy(random, DAY, np.full(factors.shape[:2], 200.0), factors=factors)
    delays = defaultdict(list)
    for label, kinds, signal, day, state in planted:
        waits = [
            (it.raised - MONDAY) // DAY - day
            for it in incidents
            if it.kind in kinds
            and it.signal.partition(":")[0] == signal
            and STATES.codes[state] in it.regions
        ]
        delays[label].append(min((wait for wait in waits if 0 < wait <= CAP), default=np.inf))
    for label, waits in sorted(delays.items()):
        shown = f"{np.minimum(waits, CAP).mean():.1f} ({np.isfinite(waits).sum()} of {len(waits)} found)"
        yield Row(f"Days of delay in one state: {label}", shown)


def run() -> Iterator[Row]:
    yield from _quiet_rows()
    yield from compare(20, 0, 20 * KEYWORDS, 25 * KEYWORDS, _among_others, LESS_THAN_EARS)
    yield from delay_rows(rate=SHARE_OF_BUDGET * DAY / BUDGET)
    yield from _regional_rows()
    incidents = geocov_incidents()
    yield from geocov_rows(incidents)
    yield Row("GeoCOV19: other incidents", _by_kind([it for it in incidents if it.signal not in SIGNALS]))
