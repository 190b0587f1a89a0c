"""From a fitted map to estimates with 95% intervals, by Laplace's approximation in log intensity."""

from dataclasses import dataclass

import numpy as np

from socioscope.models.arrays import Floats
from socioscope.models.socioscope_bursts import Bursts, Excess
from socioscope.models.socioscope_curvature import Curvature
from socioscope.models.socioscope_objective import TINY, Observations

_Z = 1.959964
_WIDEST = 3.0  # a standard deviation of log intensity past which an interval says no more
_UNPLACED = 10.0  # how far a place may lie from the whole, for all that unlocated counts can tell


@dataclass(frozen=True)
class Estimate:
    """Intensities with their 95% intervals."""

    intensity: Floats
    low: Floats
    high: Floats


def estimates(
    data: Observations,
    inside: slice,
    theta: Floats,
    centre: Floats,
    bursts: Bursts,
    curvature: Curvature,
    excess: Excess,
) -> tuple[Estimate, Estimate]:
    """By window and place, and by window overall. Intervals lie around `centre`, and hold the estimate."""
    intensity, middle = np.exp(theta) * bursts.multiplier, np.exp(centre) * bursts.multiplier
    weight = _overall_weights(data, inside)
    overall = (weight * intensity).sum(axis=0)
    mix = weight * intensity / overall
    variance, overall_variance = curvature.variances(mix.mean(axis=1))
    variance *= _dispersion(middle, data.located_exposure, excess.places, data.shares)
    # In a burst the counts speak for themselves, wherever the smooth map lies.
    variance = variance * (1 - bursts.chance) + bursts.doubt
    overall_variance *= _dispersion(overall, data.exposure[inside].sum(axis=0), excess.overall, data.shares)
    overall_variance += (mix * np.sqrt(bursts.doubt)).sum(axis=0) ** 2
    return (
        _estimate(intensity.T, middle.T, variance.T, data.shares),
        _estimate(overall, (weight * middle).sum(axis=0), overall_variance, data.shares),
    )


def unknown(shape: int | tuple[int, int], most: float) -> Estimate:
    """The answer where nothing at all was observed."""
    return Estimate(np.zeros(shape), np.zeros(shape), np.full(shape, most))


def unplaced(overall: Estimate, places: int, shares: bool) -> Estimate:
    """The answer for each place where no count is located."""
    high = np.minimum(overall.high * _UNPLACED, 1 if shares else np.inf)
    return Estimate(
        *(part[:, None].repeat(places, 1) for part in (overall.intensity, overall.low / _UNPLACED, high))
    )


def _overall_weights(data: Observations, inside: slice) -> Floats:
    """How the places make up the bins that are not known to be outside."""
    scale = data.scale.copy()
    scale[:-1].reshape(-1, *data.population.shape)[:, inside.stop :] = 0
    weight = data.population * (data.transition.T @ scale)
    # One author's worth of the usual spread decides a window that has none.
    usual = weight[inside].sum(axis=1) + TINY
    weight[inside] += (usual / usual.sum() * (1 if data.shares else 1e-9))[:, None]
    return np.asarray(weight / (weight if data.shares else weight[inside]).sum(axis=0))


def _dispersion(intensity: Floats, exposure: Floats, excess: float, shares: bool) -> Floats:
    """A count's variance over its mean. Part of a known total varies less than a Poisson count."""
    sampling = np.maximum(1 - intensity, 2 / (2 + exposure)) if shares else 1
    return np.asarray(sampling + excess * intensity * exposure)


def _estimate(intensity: Floats, middle: Floats, variance: Floats, shares: bool) -> Estimate:
    reach = _Z * np.minimum(np.sqrt(variance), _WIDEST)
    high = middle * np.exp(reach)
    if shares:
        intensity, middle = np.minimum(intensity, 1), np.minimum(middle, 1)
        # The upper limit of a share is taken on its odds, so it nears 1 without being cut off there.
        high = middle / (middle + (1 - middle) * np.exp(-reach / np.maximum(1 - middle, 1e-6)))
    return Estimate(intensity, np.minimum(middle * np.exp(-reach), intensity), np.maximum(high, intensity))
