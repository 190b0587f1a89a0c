"""Change points in each area's ailment mix, found online at a stated rate of false alarms.

The last few windows are pooled and compared with the period before them, by their Bhattacharyya
distance and ailment by ailment. Both tests work on effective sample sizes, so that one threshold
serves an area of five posts a window and one of thousands.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from socioscope.models.arrays import Floats, Ints
from socioscope.models.mix_noise import UNSEEN_PHASE, Dispersion, MixRhythm, retention
from socioscope.models.mixes import TINY, shares_of, surprise

SPANS = np.array([1, 2, 3, 4, 6, 8, 11, 16])
LONGEST_SPAN = int(SPANS[-1])
_WITHIN = np.arange(LONGEST_SPAN) < SPANS[:, None]
_SIDES = np.array([_WITHIN, ~_WITHIN], float)
_BASELINE_WINDOWS = 180
_WARM_UP = 2  # differences between windows, before the first test
_FEWEST_POSTS = 5  # for an area to take a share of the budget, and that a change must displace
_TESTS_A_WINDOW = 0.7  # what all the handicapped tests of one area amount to, by simulation
# The budget goes where evidence is scarce: these nats are taken from the tests that can spare them.
_SHORT_SPAN_HANDICAP = 3 / SPANS[:, None]
_FALL_HANDICAP = 2.0
_DISTANCE_HANDICAP = 2.0
_AMPLE_POSTS = 25  # enough to see a doubling: with more, an overdispersed ailment gives up budget
# Relative errors in a share that no number of posts removes.
_SLACK = 0.02
_RELABELLED = 0.3  # for an ailment all of whose posts changed their label
_HEAVY_TAILS = 0.008
_PRIOR_WINDOWS = 20
_YOUTH = 0.93  # what is left of a young stream's caution after each window
_CLEAR = 9  # the deviance from which a further ailment is said to have moved


@dataclass(frozen=True)
class Change:
    area: int
    span: int  # how many windows ago it began, counting the latest
    onset: int
    score: float  # over its threshold
    before: Floats  # shares
    after: Floats
    moved: list[int]  # the ailments that explain it, the clearest first
    observed: float  # the first one's posts since the onset
    expected: float  # the same, had it kept its ratio to the others


@dataclass(frozen=True)
class _Pools:
    """The windows within each span and those before it. The axes are that side, span, area and ailment."""

    posts: Floats
    windows: Floats  # those with posts
    usual: Floats  # shares over both sides, by area and ailment
    sizes: Floats  # the multinomial sample sizes that would be as uncertain
    plain_size: Floats  # of both sides together, allowing for overdispersion and nothing else
    extra: Floats  # the part of the variance within each span that is overdispersion


def _deviance(after: Floats, before: Floats, size_after: Floats, size_before: Floats) -> Floats:
    """The likelihood-ratio statistic of two binomial shares, less a quarter post for discreteness."""
    both = size_after + size_before
    pooled = np.clip((after * size_after + before * size_before) / both, TINY, 1 - TINY)
    gap = after - before
    gap = np.sign(gap) * np.maximum(np.abs(gap) - 0.25 * both / (size_after * size_before), 0)
    total = np.zeros_like(gap)
    for size, offset in ((size_after, gap * size_before), (size_before, -gap * size_after)):
        share = np.clip(pooled + offset / both, TINY, 1 - TINY)
        total += size * (share * np.log(share / pooled) + (1 - share) * np.log((1 - share) / (1 - pooled)))
    return np.maximum(2 * total, 0)


def _movers(after: Floats, before: Floats, sizes: Floats, growth: float) -> list[int]:
    """A rise in one share lowers all the others, so set the clearest mover aside and test the rest again."""
    moved: list[int] = []
    rest = np.ones(len(after), bool)
    while len(moved) < 3:
        left_after, left_before = after[rest].sum() + TINY, before[rest].sum() + TINY
        deviance = rest * _deviance(
            after / left_after, before / left_before, sizes[0] * left_after, sizes[1] * left_before
        )
        if moved and deviance.max() < _CLEAR:
            break
        # Where shares cannot tell a rise from another's fall, the one whose own volume moved is named.
        volume = np.abs(np.log(growth * (after + 0.01) / (before + 0.01)))
        moved.append(int(np.where(deviance >= 0.8 * deviance.max(), volume, -1).argmax()))
        rest[moved[-1]] = False
    return moved


@dataclass
class ChangeDetector:
    recent: Floats  # the latest windows, newest first, by area and ailment; zero before an area's period
    times: Ints  # their starts
    unseen: Floats  # the fraction of each that was missing
    older: Floats  # the rest of each area's period, without its rhythm and fading
    older_sizes: Floats  # by area: its windows with posts, and the sum of their squared sizes
    relabelled: Floats  # by ailment: the squared relative error that model swaps left in the past
    # By span and area, the evidence seen and expected so far. Autocorrelation shows as an excess.
    evidence: Floats
    dispersion: Dispersion
    rhythm: MixRhythm

    @classmethod
    def empty(cls, areas: int, ailments: int, step: int) -> Self:
        return cls(
            np.zeros((LONGEST_SPAN, areas, ailments), np.float32),
            np.zeros(LONGEST_SPAN, np.int64),
            np.zeros(LONGEST_SPAN),
            np.zeros((areas, ailments)),
            np.zeros((2, areas)),
            np.zeros(ailments),
            np.zeros((2, len(SPANS), areas)),
            Dispersion.empty(areas, ailments),
            MixRhythm.empty(step, ailments),
        )

    def step(
        self, time: int, posts: Floats, false_alarms: float, coverage: float = 1.0
    ) -> tuple[Floats, float, list[Change]]:
        """Take in a window's posts by area and ailment; give each area's score, the threshold and changes.

        `false_alarms` is the number allowed in one window, for all areas together. Scores are -log p.
        An area that changed starts a new period at the onset.
        """
        self.rhythm.learn(time, posts)
        self._advance(time, posts, coverage)
        enough = self.recent.sum(axis=(0, 2)) >= _FEWEST_POSTS
        areas = np.flatnonzero(posts.any(axis=1))
        streams = max(enough[areas].sum(), 1)
        threshold = float(np.log(_TESTS_A_WINDOW * streams / min(false_alarms, 0.25)))
        scores = np.zeros(len(posts))
        changes: list[Change] = []
        if self.dispersion.windows >= _WARM_UP and enough[areas].any():
            tested = areas[enough[areas]]
            scores[tested], changes = self._test(tested, threshold)
        pairs = areas[self.recent[1, areas].any(axis=1)]
        usual = shares_of(self.older[pairs] + self.recent[:, pairs].sum(axis=0))
        latest, previous = self.rhythm.level(self.times[:2], self.recent[:2, pairs])
        self.dispersion.learn(pairs, previous, latest, usual)
        for change in changes:
            self.restart(change.area, change.span)
        return scores, threshold, changes

    def is_shared(self, change: Change, areas: Ints) -> bool:
        """Whether these areas together show at least half of a new change, or have no posts to tell by."""
        later = self.recent[: change.span, areas].sum(axis=(0, 1))
        earlier = self.recent[change.span :, areas].sum(axis=(0, 1)) + self.older[areas].sum(axis=0)
        if not (earlier.any() and later.any()):
            return True
        first = change.moved[0]
        moved = shares_of(later)[first] - shares_of(earlier)[first]
        return bool(moved / (change.after[first] - change.before[first]) >= 0.5)

    def restart(self, areas: int | slice = slice(None), keep: int = 0) -> None:
        """Forget the level of some areas, but for their latest windows. What is known of noise stays."""
        self.recent[keep:, areas] = self.older[areas] = self.older_sizes[:, areas] = 0

    def relabel(self, spread: Floats) -> None:
        """Restate the past in a new model's ailments: row i of `spread` divides up the old ailment i."""
        mix = shares_of(self.older.sum(axis=0) + self.recent.sum(axis=(0, 1)))
        flows = mix[:, None] * spread
        kept = np.eye(*spread.shape) * flows
        lost = np.eye(*spread.shape).T @ (flows - kept).sum(axis=1)
        turnover = ((flows - kept).sum(axis=0) + lost) / (flows.sum(axis=0) + TINY)
        self.relabelled = self.relabelled @ spread + (_RELABELLED * np.minimum(turnover, 2)) ** 2
        self.recent = (self.recent @ spread).astype(np.float32)
        self.older = self.older @ spread
        self.dispersion.relabel(spread)
        self.rhythm.relabel(spread)

    def _advance(self, time: int, posts: Floats, coverage: float) -> None:
        kept = 1 - 1 / _BASELINE_WINDOWS
        size = self.recent[-1].sum(axis=1)
        self.older = kept * self.older + self.rhythm.level(self.times[-1], self.recent[-1])
        self.older_sizes = kept * self.older_sizes + [size > 0, size**2]
        self.relabelled *= kept**2
        for ring, newest in ((self.recent, posts), (self.times, time), (self.unseen, 1 - coverage)):
            ring[1:] = ring[:-1]
            ring[0] = newest

    def _pool(self, areas: Ints) -> _Pools:
        recent = self.rhythm.level(self.times, self.recent[:, areas])
        sizes = recent.sum(axis=2)
        posts = np.tensordot(_SIDES, recent, 1)
        windows, squares = _SIDES @ (sizes > 0), _SIDES @ sizes**2
        posts[1] += self.older[areas]
        windows[1] += self.older_sizes[0, areas]
        squares[1] += self.older_sizes[1, areas]
        totals = np.maximum(posts.sum(axis=-1, keepdims=True), 1e-3)
        usual = np.minimum(shares_of(posts[0, 0] + posts[1, 0]), 1)
        inflation = self.dispersion.inflation(areas, usual, squares[..., None] / totals)
        # A young stream has not shown how long its overdispersion lingers, so it is taken to linger.
        extra = 1 - 1 / inflation
        lingering = 1 + extra**2 * np.sqrt(windows[..., None]) * 3 * _YOUTH**self.dispersion.windows
        excess = np.maximum(self._excess()[:, areas, None], lingering)
        # Part of a day has a mix of its own. An unknown rhythm averages out over more than a weekend.
        volume = sizes.sum(axis=1)
        unseen = _SIDES[0] @ (volume * self.unseen) / (_SIDES[0] @ volume)
        exposed = np.minimum(self.rhythm.phases / 3.5 / np.maximum(windows.min(axis=0), 1), 1)[..., None]
        error = _SLACK**2 + self.relabelled + (UNSEEN_PHASE * unseen[:, None, None]) ** 2
        error = (error + self.rhythm.doubt * exposed**2) * usual * (1 - usual)
        variance = inflation / totals
        effective = 1 / (variance * excess + error / 2)
        return _Pools(posts, windows, usual, effective, 1 / variance.sum(axis=0), extra[0])

    def _test(self, areas: Ints, threshold: float) -> tuple[Floats, list[Change]]:
        pools = self._pool(areas)
        after, before = shares_of(pools.posts)
        valid = pools.posts[1].sum(axis=-1, keepdims=True) >= 1
        deviance = _deviance(after, before, *pools.sizes) * valid
        size = 1 / (1 / pools.sizes).sum(axis=0)
        expected = size * pools.usual
        # 8n times the Bhattacharyya distance is the sum of these terms, to first order. Anscombe's 3/8
        # steadies nearly empty cells, and the deviance caps the terms of cells that have emptied.
        terms = 4 * (np.sqrt(size * after + 0.375) - np.sqrt(size * before + 0.375)) ** 2
        terms = np.minimum(terms, 1.5 * deviance + 2) * valid
        freedom = np.maximum((-np.expm1(-1.25 * expected) * (1 - pools.usual)).sum(axis=-1), 1)
        cell_freedom, area_freedom = self.dispersion.freedom(areas)
        together = _ratio_surprise(terms.sum(axis=-1) / freedom, freedom, area_freedom) - _DISTANCE_HANDICAP
        # Student's tails, the heavier the more of the variance rests on an estimate.
        tails = (0.3 + pools.extra) / cell_freedom + pools.extra * _HEAVY_TAILS
        each = surprise(np.log1p(deviance * tails) / tails) - np.log(freedom)[..., None]
        each -= _FALL_HANDICAP * (after < before)
        evidence = np.maximum(each.max(axis=-1), together)
        each -= np.log(np.maximum(expected / _AMPLE_POSTS, 1)) * np.minimum(2 * pools.extra, 1)
        nats = np.maximum(np.maximum(each.max(axis=-1), together) - _SHORT_SPAN_HANDICAP, 0)
        # However unlikely they are, three posts on a new ailment are an anecdote.
        displaced = np.abs(after - before).sum(axis=-1) / 2 * pools.posts[0].sum(axis=-1)
        nats = (nats * (displaced >= _FEWEST_POSTS)).max(axis=0)

        seen = (terms * pools.plain_size / size).sum(axis=-1) / freedom
        self._learn_excess(areas, seen, valid[..., 0] * freedom / (freedom + 5))
        return nats, [
            self._describe(pools, int(areas[at]), at, int(evidence[:, at].argmax()), nats[at] / threshold)
            for at in np.flatnonzero(nats > threshold).tolist()
        ]

    def _describe(self, pools: _Pools, area: int, at: int, row: int, score: float) -> Change:
        later, earlier = posts = pools.posts[:, row, at]
        after, before = shares_of(posts)
        rates = posts.sum(axis=1) / pools.windows[:, row, at]
        moved = _movers(after, before, pools.sizes[:, row, at], rates[0] / rates[1])
        observed = float(later[moved[0]])
        odds = earlier[moved[0]] / max(earlier.sum() - earlier[moved[0]], 0.5)
        expected = float(odds * max(later.sum() - observed, 0.5))
        span = int(np.flatnonzero(self.recent[: SPANS[row], area].any(axis=1))[-1]) + 1
        onset = int(self.times[span - 1])
        return Change(area, span, onset, float(score), before, after, moved, observed, expected)

    def _excess(self) -> Floats:
        """By span and area, how much more pooled mixes vary than consecutive windows would suggest."""
        seen, expected = self.evidence
        shared = (seen.sum(axis=1, keepdims=True) + 2) / (expected.sum(axis=1, keepdims=True) + 2)
        own: Floats = (seen + _PRIOR_WINDOWS * shared) / (expected + _PRIOR_WINDOWS)
        return np.maximum.accumulate(np.maximum(own, 1), axis=0)

    def _learn_excess(self, areas: Ints, ratio: Floats, weight: Floats) -> None:
        seen = np.minimum(ratio, 2 * self._excess()[:, areas])
        self.evidence *= retention(self.dispersion.windows)
        self.evidence[:, :, areas] += [weight * seen, weight]


def _ratio_surprise(ratio: Floats, above: Floats, below: Floats) -> Floats:
    """-log of an F distribution's upper tail, by Paulson's normal approximation."""
    first, second, root = 2 / (9 * above), 2 / (9 * np.maximum(below, 1)), np.cbrt(ratio)
    normal = ((1 - second) * root - (1 - first)) / np.sqrt(first + second * root**2)
    return np.where(normal > 0, surprise(normal**2) + np.log(2), 0)
