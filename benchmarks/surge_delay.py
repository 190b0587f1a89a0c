"""Windows from the start of a simulated rise to its first alert: 1 is at once, and the cap is 28.

Daily negative binomial counts (size 20) on a moving denominator, with 200 windows of history. socioscope
runs through its stages with a budget of 365d and nothing else set. Its false-alarm rate is measured on
quiet runs, and each peer's threshold is set to give that rate on the same runs. R's `glrnb` is told the
true expected counts and the true dispersion; EARS C2 is given the share. Runs in alarm at the start of the
rise are left out.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from benchmarks.common import Row
from benchmarks.streams import MONDAY, incidents_of, simulate
from benchmarks.surge_peers import ears, glrnb
from socioscope.models.alerts import Incident
from socioscope.models.arrays import Bools, Floats
from socioscope.models.windows import DAY

SIZE, HISTORY, LEAD_IN, QUIET, CAP = 20, 200, 24, 400, 28
RISES = {
    "+50%": np.full(CAP, 1.5),
    "+100%": np.full(CAP, 2.0),
    "ramp to +100%": np.linspace(1, 2, CAP + 1)[1:],
}
LESS_THAN_EARS = {"+50%": 3, "+100%": 5}

Detect = Callable[[Floats, Floats], Iterable[list[Incident]]]  # counts and totals by run, to its incidents


def _alone(counts: Floats, totals: Floats) -> Iterator[list[Incident]]:
    for run in range(len(counts)):
        yield incidents_of(counts[run], DAY, totals[run], false_alarm_every="365d")


def _runs(
    random: np.random.Generator, detect: Detect, runs: int, mean: float, persistence: float, rise: Floats
) -> tuple[Bools, dict[str, Floats]]:
    """Whether we are in alarm, and each peer's statistic, from the last window of history on."""
    days = np.arange(HISTORY + len(rise))[:, None]
    totals = np.round(100 * mean * np.exp(0.3 * np.sin(days / 9 + random.uniform(0, 7, runs))))
    counts = simulate(random, totals / 100 * np.append(np.ones(HISTORY), rise)[:, None], SIZE, persistence).T
    totals, ours = totals.T, np.zeros(counts.shape, bool)
    for run, incidents in enumerate(detect(counts, totals)):
        for incident in incidents:
            end = None if incident.resolved is None else (incident.resolved - MONDAY) // DAY - 1
            ours[run, (incident.raised - MONDAY) // DAY - 1 : end] = True
    late = np.s_[:, HISTORY - LEAD_IN :]
    return ours[:, HISTORY - 1 :], {
        "EARS C2": ears(counts / totals)[:, HISTORY - 1 :],
        "glrnb": glrnb(counts[late], totals[late] / 100, 1 / SIZE)[:, LEAD_IN - 1 :],
    }


def _waits(alarms: Bools) -> tuple[Floats, Bools]:
    """The windows until each run's first alarm or its end, and whether there was an alarm."""
    alarms = alarms[~alarms[:, 0], 1:]
    found = alarms.any(axis=1)
    return np.where(found, alarms.argmax(axis=1) + 1.0, alarms.shape[1]), found


def _rate(alarms: Bools) -> float:
    waits, found = _waits(alarms)
    return float(found.sum() / max(waits.sum(), 1))


def _threshold(statistic: Floats, rate: float) -> float:
    return float(min(statistic.max(axis=1), key=lambda level: abs(_rate(statistic > level) - rate)))


def compare(
    mean: float,
    persistence: float,
    quiet_runs: int,
    runs: int,
    detect: Detect = _alone,
    rises: Iterable[str] = RISES,
) -> Iterator[Row]:
    random = np.random.default_rng(round(mean + 10 * persistence))
    ours, peers = _runs(random, detect, quiet_runs, mean, persistence, np.ones(QUIET))
    rate = _rate(ours)
    thresholds = {name: _threshold(statistic, rate) for name, statistic in peers.items()}
    name = f"mean {mean:g}" + (f", autocorrelation {persistence}" if persistence else "")
    rates = ", ".join(f"{peer} {1 / _rate(peers[peer] > level):.0f}" for peer, level in thresholds.items())
    yield Row(f"{name}: windows per false alarm", f"{1 / rate:.0f}", rates)
    for label in rises:
        ours, peers = _runs(random, detect, runs, mean, persistence, RISES[label])
        delay = _waits(ours)[0].mean()
        theirs = {peer: _waits(peers[peer] > level)[0].mean() for peer, level in thresholds.items()}
        target, met = "", None
        if mean == 20 and not persistence and (times := LESS_THAN_EARS.get(label)):
            target = f"{times}x less than EARS C2, within 15% of glrnb"
            met = bool(times * delay <= theirs["EARS C2"] and delay <= 1.15 * theirs["glrnb"])
        shown = ", ".join(f"{peer} {value:.2f}" for peer, value in theirs.items())
        yield Row(f"{name}: delay at {label}", f"{delay:.2f}", shown, target, met)


def run() -> Iterator[Row]:
    yield from compare(20, 0, 160, 300)
    for mean, persistence in ((2, 0), (200, 0), (20, 0.5)):
        yield from compare(mean, persistence, 50, 50)
