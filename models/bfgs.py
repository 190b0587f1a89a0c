"""Limited-memory BFGS whose initial inverse Hessian is the caller's preconditioner."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from socioscope.models.arrays import Floats

Preconditioner = Callable[[Floats], Floats]

_MEMORY = 8
_LONGEST_STEP = 3.0  # the unknowns are logarithms, so a longer step overshoots wildly
_REFRESH_AFTER = 1.0  # how far any unknown may travel before the preconditioner is stale
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Minimum:
    point: Floats
    value: float
    iterations: int
    converged: bool
    preconditioner: Preconditioner  # the last one used, which a similar problem may borrow


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]],
    precondition_at: Callable[[Floats], Preconditioner],
    start: Floats,
    tolerance: float,
    max_iterations: int = 300,
    borrowed: Preconditioner | None = None,
) -> Minimum:
    """Descend until the quadratic model promises less than `tolerance`. Every point taken is finite."""
    point = anchor = start
    value, gradient = objective(point)
    if not np.isfinite(value):
        raise FloatingPointError("the objective is not finite at the start")
    precondition = borrowed or precondition_at(point)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    for iteration in range(max_iterations):
        direction = _newton_step(gradient, history, precondition)
        slope = float(np.vdot(gradient, direction))
        if abs(slope) / 2 <= tolerance + _ROUNDING * abs(value):
            return Minimum(point, value, iteration, True, precondition)
        length = min(1.0, _LONGEST_STEP / float(np.abs(direction).max()))
        for _ in range(30):
            trial = point - length * direction
            trial_value, trial_gradient = objective(trial)
            if trial_value <= value - 1e-4 * length * abs(slope):
                break
            length *= 0.4
        else:
            return Minimum(point, value, iteration, False, precondition)
        step, change = trial - point, trial_gradient - gradient
        if (curvature := float(np.vdot(step, change))) > 0:
            history.append((step, change, curvature))
        point, value, gradient = trial, trial_value, trial_gradient
        if np.abs(point - anchor).max() > _REFRESH_AFTER:
            anchor, precondition = point, precondition_at(point)
            history.clear()
    return Minimum(point, value, max_iterations, False, precondition)


def _newton_step(
    gradient: Floats, history: deque[tuple[Floats, Floats, float]], precondition: Preconditioner
) -> Floats:
    """The two-loop recursion."""
    rest = gradient.copy()
    amounts = []
    for step, change, curvature in reversed(history):
        amounts.append(np.vdot(step, rest) / curvature)
        rest -= amounts[-1] * change
    direction = precondition(rest)
    for (step, change, curvature), amount in zip(history, reversed(amounts), strict=True):
        direction += (amount - np.vdot(change, direction) / curvature) * step
    return direction
