"""Cross-validation on thinned counts: each event is held out at random, so both parts stay Poisson."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np

from socioscope.models.arrays import Floats
from socioscope.models.bfgs import Minimum, Preconditioner
from socioscope.models.socioscope_graph import Weights
from socioscope.models.socioscope_objective import TINY, Observations

Solver = Callable[[Observations, Weights, Floats | None, Preconditioner | None], Minimum]

PAPER_GRID = 10 ** np.linspace(-3, 3, 13)
_POWERS = {"trend": (-1.0, 4.0), "time": (-1.0, 4.0), "space": (-3.0, 3.0)}  # of ten, least and most
_WORTHWHILE = 0.5  # held-out log-likelihood


class CrossValidation:
    """Scores weights by the unpenalised log-likelihood of held-out events."""

    def __init__(self, data: Observations, solve: Solver, folds: int, seed: int) -> None:
        self._solve = solve
        random = np.random.default_rng(seed)
        cells = np.nonzero(data.counts)
        # Weighted counts need not be whole: rounding at random keeps their mean.
        events = np.floor(data.counts[cells] + random.random(len(cells[0]))).astype(np.int64)
        self._folds = []
        scale = data.scale * 0.8
        for held in random.multinomial(events, [0.2] * 5).T[:folds]:
            kept = np.zeros(data.counts.shape)
            kept[cells] = events - held
            self._folds.append((replace(data, counts=kept, scale=scale), held))
        self._cells = cells

    def score(self, weights: Weights, starts: list[Floats] | None) -> tuple[float, list[Floats]]:
        """The score, and the fits as starts for the next weights."""
        score, thetas, borrowed = 0.0, [], None
        for fold, (kept, held) in enumerate(self._folds):
            found = self._solve(kept, weights, starts[fold] if starts else None, borrowed)
            thetas.append(found.point)
            # Folds differ little, and building a preconditioner costs as much as the descent.
            borrowed = found.preconditioner if starts else None
            expected = kept.expected(np.exp(thetas[-1])) / 4
            score += held @ np.log(expected[self._cells] + TINY) - expected.sum()
        return score, thetas

    def search_grid(self) -> Weights:
        """The best of the paper's 13 by 13 grid, walked from stiff to soft along a snake."""
        scores, starts = {}, None
        for row, time in enumerate(PAPER_GRID[::-1]):
            for space in PAPER_GRID[:: 1 if row % 2 else -1]:
                weights = Weights(float(space), float(time))
                scores[weights], starts = self.score(weights, starts)
        return max(scores, key=scores.__getitem__)

    def climb(self, best: Weights, stop: Callable[[], bool]) -> Weights:
        """Move one weight at a time, by decades and then by half decades, while that clearly helps."""
        top, starts = self.score(best, None)
        tried = {best}
        for step, (name, (least, most)) in product((1.0, 1.0, 0.5), _POWERS.items()):
            for move in (step, -step):
                while not stop():
                    power = round(2 * math.log10(getattr(best, name)) + 2 * move) / 2
                    weights = replace(best, **{name: 10 ** min(max(power, least), most)})
                    if weights in tried:
                        break
                    tried.add(weights)
                    score, thetas = self.score(weights, starts)
                    if score < top + _WORTHWHILE:
                        break
                    best, top, starts = weights, score, thetas
        return best if stop() else self._smoother(best, top, starts)

    def _smoother(self, best: Weights, top: float, fits: list[Floats]) -> Weights:
        """The one-standard-error rule, in space: a smoother map that scores about as well errs less."""
        smoother = replace(best, space=min(best.space * 10**0.5, 10 ** _POWERS["space"][1]))
        score, others = self.score(smoother, fits)
        variance = 0.0
        for (kept, held), *pair in zip(self._folds, fits, others, strict=True):
            one, other = (kept.expected(np.exp(theta))[self._cells] + TINY for theta in pair)
            variance += held @ np.log(one / other) ** 2
        return smoother if top - score < np.sqrt(variance) else best
