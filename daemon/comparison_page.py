"""A comparison in words, and as one printable page that needs nothing from outside."""

import math
from dataclasses import dataclass
from importlib.resources import files

import jinja2
import numpy as np

from socioscope.daemon.comparison import Comparison
from socioscope.models.arrays import Floats
from socioscope.models.comparison import FEWEST_NOWCASTS, FIRST_TRAINING, Correlation

WIDTH, HEIGHT = 600, 190  # of the overlay, inside its axes
_STEPS = 4


@dataclass(frozen=True)
class Line:
    path: str
    ticks: list[tuple[float, str]]  # height and label


def findings(comparison: Comparison) -> list[tuple[str, str]]:
    """Each question that the page answers, with its answer."""
    period, same, lead = comparison.period, comparison.by_lead[0], comparison.best_lead
    together = f"{_described(same)} over {same.pairs} {period}s."
    if same.low <= 0 <= same.high:
        together += " Series this smooth or short could agree so well by chance."
    if comparison.of_changes:
        together += f" For the changes from one {period} to the next, {_described(comparison.of_changes)}."
    timing = f"The correlation is highest in the same {period}."
    if lead:
        timing = (
            f"The correlation is highest, r = {comparison.by_lead[lead].r:.2f}, with the signal {abs(lead)} "
            f"{period}{'s' * (abs(lead) > 1)} {'ahead of' if lead > 0 else 'behind'} the official figure."
        )
    return [
        ("Do they move together?", together),
        ("Which comes first?", timing),
        (f"Does the signal add to last {period}'s official figure?", _worth(comparison)),
    ]


def render(comparison: Comparison, source: str, simulated: bool) -> str:
    template = files(__package__).joinpath("templates", "comparison.html").read_text("utf-8")
    dates = comparison.dates
    labelled = range(0, len(dates), math.ceil(len(dates) / 6))
    page: jinja2.Template = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined)
    return page.render(
        c=comparison,
        source=source,
        simulated=simulated,
        findings=findings(comparison),
        width=WIDTH,
        height=HEIGHT,
        signal=_line(comparison.observed, percent=comparison.unit.startswith("share")),
        official=_line(comparison.official, percent=False),
        dates=[(round(at * WIDTH / (len(dates) - 1), 1), dates[at]) for at in labelled],
    )


def _described(found: Correlation) -> str:
    return f"r = {found.r:.2f} (95% interval {found.low:.2f} to {found.high:.2f})"


def _worth(comparison: Comparison) -> str:
    if not (test := comparison.nowcast):
        return (
            f"Too short to tell: the test needs {FIRST_TRAINING + FEWEST_NOWCASTS + 2} {comparison.period}s."
        )
    return (
        f"{'Yes' if test.adds else 'Not clearly' if test.gain > 0 else 'No'}. Over {test.periods} "
        f"{comparison.period}s it {'cut' if test.gain > 0 else 'raised'} the error of predicting the "
        f"figure by {abs(test.gain):.0%}" + (f" (p = {test.p_value:.2g})." if test.gain > 0 else ".")
    )


def _line(series: Floats, percent: bool) -> Line:
    """Scaled to an axis of round steps from zero. A gap breaks the line, and a lone point is a dot."""
    least = max(float(np.nanmax(series)), 1e-12) / _STEPS
    power = 10.0 ** math.floor(math.log10(least))
    step = power * next(size for size in (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10) if size * power >= least)
    moves, pen_down = [], False
    for at, value in enumerate(series.tolist()):
        if math.isfinite(value):
            point = f"{at * WIDTH / (len(series) - 1):.1f} {HEIGHT * (1 - max(value, 0) / step / _STEPS):.1f}"
            moves.append(f"L{point}" if pen_down else f"M{point}h0")
        pen_down = math.isfinite(value)
    ticks = [(HEIGHT * (1 - tick / _STEPS), _label(tick * step, percent)) for tick in range(_STEPS + 1)]
    return Line("".join(moves), ticks)


def _label(value: float, percent: bool) -> str:
    if percent:
        return f"{100 * value:.4g}%"
    size, suffix = next(
        (size, suffix) for size, suffix in ((1e9, "bn"), (1e6, "m"), (1e3, "k"), (0, "")) if value >= size
    )
    return f"{value / (size or 1):.4g}{suffix}"
