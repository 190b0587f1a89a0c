"""The paper's Figure 4 for one archive, as SVG: each baseline's perplexity beside TM-ATAM's."""

import math
from html import escape

from socioscope.daemon.evaluation import MODELS, Evaluation

_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")  # told apart with any colour vision
_MOST_ROWS = 16
_WIDTH, _LEFT, _RIGHT, _TOP, _BAR, _ROW = 720, 170, 690, 92, 8, 42


def _text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def draw(evaluation: Evaluation) -> str:
    regions = [*evaluation.regions[:-1][: _MOST_ROWS - 1], evaluation.regions[-1]]
    rows = [[100 * (score / it.perplexities[0] - 1) for score in it.perplexities[1:]] for it in regions]
    least, most = min(0, *map(min, rows)), max(0.1, *map(max, rows))
    unit = 10 ** math.floor(math.log10((most - least) / 8))
    tick = next(unit * factor for factor in (1, 2, 5, 10) if (most - least) / (unit * factor) <= 8)
    low, high = math.floor(least / tick), math.ceil(most / tick)
    bottom = _TOP + _ROW * len(rows)

    def x(percent: float) -> float:
        return float(_LEFT + (percent / tick - low) / (high - low) * (_RIGHT - _LEFT))

    parts = [
        _box(0, 0, _WIDTH, bottom + 34, "white"),
        _text(20, 28, "Held-out perplexity of each baseline, relative to TM-ATAM", style='font-size="17"'),
        _text(20, 48, "A bar to the right of 0% means that TM-ATAM foresaw the next window's words better."),
    ]
    for index, (model, colour) in enumerate(zip(MODELS[1:], _COLOURS, strict=True)):
        left = _LEFT + 100 * index
        parts += [_box(left, 64, 12, 12, colour), _text(left + 18, 75, model)]
    for line in range(low, high + 1):
        parts.append(_box(x(line * tick) - 0.5, _TOP - 6, 1, bottom - _TOP + 4, "#ddd" if line else "#222"))
        parts.append(_text(x(line * tick), bottom + 16, f"{line * tick:+g}%" if line else "0%", "middle"))
    for index, (region, row) in enumerate(zip(regions, rows, strict=True)):
        top = _TOP + _ROW * index
        parts.append(_text(_LEFT - 12, top + 20, region.name[:22], "end"))
        for bar, (percent, colour) in enumerate(zip(row, _COLOURS, strict=True)):
            parts.append(_box(x(min(percent, 0)), top + _BAR * bar, abs(x(percent) - x(0)), _BAR - 1, colour))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 34}" width="{_WIDTH}" '
        f'font-family="sans-serif" font-size="13" fill="#222">\n{chr(10).join(parts)}\n</svg>\n'
    )
