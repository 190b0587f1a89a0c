import numpy as np
import pytest
from scipy import optimize

from benchmarks.map_scenes import paper_scene
from socioscope.models import socioscope_graph
from socioscope.models.socioscope import Mislocation, Socioscope, Weights, transition_matrix
from socioscope.models.socioscope_curvature import Curvature
from socioscope.models.socioscope_tuning import PAPER_GRID

EDGES = [(0, 1), (1, 2), (0, 2), (2, 3)]  # place 4 is an island
WEIGHTS = Weights(0.7, 3.0, 2.0)
STIFF = Weights(10, 1e4, 1e4)
VARIANTS = [{"paper": True}, {"paper": True, "cyclic": True}, {}, {"cyclic": True}, {"outside": True}]


def small(windows=6, **options):
    random = np.random.default_rng(0)
    transition = transition_matrix(0.8 * np.eye(5) + 0.04)
    population = random.uniform(200, 2000, (windows, 5))
    counts = random.poisson((population * random.uniform(0.005, 0.05, population.shape)) @ transition.T)
    model = Socioscope(transition, EDGES, **options)
    return model, model.observe(counts, population=population)


def fit_shares(rates, authors=2000, shares=(0.03, 0.47, 0.5), weights=None, seed=0):
    random = np.random.default_rng(seed)
    transition = transition_matrix(np.eye(5), shares)
    counts = random.poisson(authors * rates @ transition.T)
    totals = counts + random.poisson(authors * (1 - rates) @ transition.T)
    model = Socioscope(transition, EDGES)
    return model.fit(model.observe(counts, totals=totals), weights)


@pytest.mark.parametrize("options", VARIANTS)
def test_gradient_matches_finite_differences(options):
    model, data = small(**options)
    objective = model.objective(data, WEIGHTS)
    theta = np.random.default_rng(1).normal(-4, 0.5, (5, 6))
    nudges = 1e-5 * np.eye(30).reshape(30, 5, 6)
    numeric = [(objective(theta + nudge)[0] - objective(theta - nudge)[0]) / 2e-5 for nudge in nudges]
    assert objective(theta)[1].ravel() == pytest.approx(numeric, abs=1e-5)


@pytest.mark.parametrize("cyclic", [False, True])
def test_paper_objective_is_equation_8(cyclic):
    model, data = small(paper=True, cyclic=cyclic)
    space, time = np.zeros((5, 5)), np.eye(6, k=1) + cyclic * np.eye(6, k=5)
    space[tuple(zip(*EDGES, strict=True))] = 1
    graph = WEIGHTS.space * np.kron(space + space.T, np.eye(6)) + WEIGHTS.time * np.kron(
        np.eye(5), time + time.T
    )
    laplacian, whole = np.diag(graph.sum(axis=1)) - graph, np.kron(model.transition, np.eye(6))

    def published(theta):
        h = whole @ np.exp(theta + np.log(data.population).ravel())
        return -(data.counts.ravel() * np.log(h) - h).sum() + theta @ laplacian @ theta / 2

    one, other = np.random.default_rng(1).normal(-4, 0.5, (2, 5, 6))
    objective = model.objective(data, WEIGHTS)
    difference = published(one.ravel()) - published(other.ravel())
    assert objective(one)[0] - objective(other)[0] == pytest.approx(difference)
    projected = np.maximum(np.linalg.pinv(whole) @ data.counts.ravel(), 1e-4)
    assert model.start(data).ravel() == pytest.approx(np.log(projected / data.population.ravel()))


@pytest.mark.parametrize("options", VARIANTS)
def test_optimum_matches_dense_bfgs(options):
    model, data = small(**options)
    objective = model.objective(data, WEIGHTS)

    def flat(theta):
        value, gradient = objective(theta.reshape(5, 6))
        return value, gradient.ravel()

    theirs = optimize.minimize(flat, model.start(data).ravel(), jac=True, method="BFGS")
    ours = model.solve(data, WEIGHTS, tolerance=1e-9)
    assert ours.converged
    assert ours.point.ravel() == pytest.approx(theirs.x, abs=1e-3)


@pytest.mark.parametrize("large", ["", "_DENSE_PLACES", "_DENSE_WINDOWS"])
def test_variances_are_near_the_inverse_hessians(large, monkeypatch):
    model, data = small(windows=11)
    dense = model.solve(data, WEIGHTS, tolerance=1e-9).point
    if large:
        monkeypatch.setattr(socioscope_graph, large, 0)
    monkeypatch.setattr("socioscope.models.socioscope.time_axis", socioscope_graph.Time)
    model, data = small(windows=11)
    theta, objective = model.solve(data, WEIGHTS, tolerance=1e-9).point, model.objective(data, WEIGHTS)
    assert theta == pytest.approx(dense, abs=1e-3)
    nudges = 1e-5 * np.eye(55).reshape(55, 5, 11)
    hessian = np.array([(objective(theta + n)[1] - objective(theta - n)[1]).ravel() / 2e-5 for n in nudges])
    variances = Curvature(data, objective.penalty, theta).variances(np.full(5, 0.2))[0]
    ratios = np.sqrt(variances.ravel() / np.linalg.inv(hessian).diagonal())
    assert ratios.min() > 0.75
    assert ratios.max() < 1.3


def test_the_papers_experiment():
    scene = paper_scene()
    transition = transition_matrix(np.eye(49))
    model = Socioscope(transition, scene.edges, paper=True, cyclic=True)
    counts, totals = scene.draw(transition, 0)
    data = model.observe(counts, totals=totals)
    weights = model.tune(data, folds=1)
    assert {weights.space, weights.time} <= set(PAPER_GRID)
    assert weights.time > 100 * weights.space  # the truth varies only in space
    assert scene.error(model.fit(data, weights).places.intensity) < 0.12


def test_a_warm_start_needs_few_iterations():
    model, data = small(windows=48)
    cold = model.solve(data, WEIGHTS)
    assert model.fit(data, WEIGHTS, cold.point.T).iterations < cold.iterations < 20


@pytest.mark.parametrize("shares", [(1, 0, 0), (0, 1, 0), (0, 0.1, 0.9), (0, 0, 1), (0, 0, 0.3, 0.7)])
def test_a_trend_is_followed_whichever_kinds_are_missing(shares):
    trend = 0.01 * np.exp(np.arange(40) / 12)
    fit = fit_shares(np.outer(trend, np.ones(5)), 20_000, shares)
    assert fit.overall.intensity == pytest.approx(trend, rel=0.1)
    assert fit.places.intensity[:, 4] == pytest.approx(trend, rel=0.2)


@pytest.mark.parametrize("weights", [STIFF, None])
@pytest.mark.parametrize("window", [30, 59])
def test_a_local_outbreak_is_kept_and_stays_local(weights, window):
    rates = np.full((60, 5), 0.01)
    rates[window, 1] = 0.3
    fit = fit_shares(rates, 400, weights=weights).places
    assert 0.15 < fit.intensity[window, 1] < 0.4
    assert fit.low[window, 1] > 0.1
    assert fit.intensity[window - 2, 1] < 0.025
    assert fit.intensity[window, 0] < 0.025


def test_a_general_outbreak_too_thin_for_any_one_place_is_kept():
    rates = np.full((60, 5), 0.002)
    rates[-1] = 0.02
    assert fit_shares(rates, 500, (0, 0.02, 0.98), STIFF).overall.intensity[-1] > 0.012


def test_intervals_widen_where_data_is_thin_or_overdispersed():
    def width(rates, authors):
        fit = fit_shares(rates, authors, weights=Weights()).places
        return np.median(np.log(fit.high / fit.low))

    flat = np.full((60, 5), 0.05)
    noisy = flat * np.random.default_rng(0).gamma(5, 1 / 5, flat.shape)
    assert width(flat, 200) > 2 * width(flat, 20_000)
    assert width(noisy, 20_000) > 2 * width(flat, 20_000)


def test_a_gap_is_bridged_and_is_not_zero():
    model = Socioscope(transition_matrix([[1]], (1, 0, 0)))
    counts, coverage = np.tile([100, 0, 0], (20, 1)), np.ones((20, 3))
    counts[8:14], coverage[8:14] = 0, 0
    fit = model.fit(model.observe(counts, population=[1000], coverage=coverage), Weights()).overall
    assert fit.intensity == pytest.approx(0.1, rel=0.01)
    assert fit.high[11] - fit.low[11] > 2 * (fit.high[3] - fit.low[3])


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize(("places", "windows"), [(1, 1), (1, 9), (3, 1), (3, 2)])
@pytest.mark.parametrize(("count", "total"), [(0, 500), (0, 0), (50, 500), (500, 500)])
def test_degenerate_data_gives_a_sensible_share(paper, places, windows, count, total):
    model = Socioscope(transition_matrix(np.eye(places), (1, 0, 0)), paper=paper)
    located = np.tile(np.arange(2 * places + 1) < places, (windows, 1))
    fit = model.fit(model.observe(count * located, totals=total * located), Weights())
    for part in (fit.places, fit.overall):
        assert part.intensity == pytest.approx(count / 500, abs=0.003)
        assert ((part.low >= 0) & (part.low <= part.intensity) & (part.intensity <= part.high)).all()
        assert ((part.high > part.low) & (part.high <= 1)).all()


def test_population_is_estimated_through_the_mislocation():
    transition = transition_matrix([[0.6, 0.0], [0.4, 1.0]], (0, 0.5, 0.5))
    totals = [transition @ [90_000, 10_000]]
    data = Socioscope(transition).observe(np.zeros((1, 5)), totals=totals)
    assert data.population.ravel() == pytest.approx([90_000, 10_000], rel=0.03)


def test_mislocation_is_learned_and_forgotten():
    assert Mislocation(2).matrix() == pytest.approx(np.eye(2))
    learned = Mislocation(2).updated(np.array([[0, 0, 700], [0, 1, 300]]))
    assert learned.matrix() == pytest.approx(np.array([[0.7, 0], [0.3, 1]]), abs=0.01)
    assert not len(learned.updated(np.zeros((0, 3)), keep=1e-6).keys)


ONES = np.ones((2, 5))


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("counts", {"counts": -ONES, "totals": ONES}),
        ("counts", {"counts": ONES * np.nan, "totals": ONES}),
        ("counts", {"counts": ONES[:, :4], "totals": ONES}),
        ("counts", {"counts": ONES[:0], "totals": ONES[:0]}),
        ("counts", {"counts": "many", "totals": ONES}),
        ("totals", {"counts": ONES, "totals": ONES[:1]}),
        ("totals", {"counts": ONES, "totals": 0 * ONES}),
        ("totals", {"counts": ONES}),
        ("population", {"counts": ONES, "population": [1, np.inf]}),
        ("population", {"counts": ONES, "population": [1, 0]}),
        ("coverage", {"counts": ONES, "population": [1, 1], "coverage": 0 * ONES}),
    ],
)
def test_bad_data_names_the_argument(name, arguments):
    with pytest.raises(ValueError, match=name):
        Socioscope(transition_matrix(np.eye(2))).observe(**arguments)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("mislocation", lambda: transition_matrix(np.ones((2, 2)))),
        ("mislocation", lambda: transition_matrix(np.ones(2))),
        ("shares", lambda: transition_matrix(np.eye(2), (1, 1, 1))),
        ("edges", lambda: Socioscope(transition_matrix(np.eye(2)), [(0, 2)])),
        ("transition", lambda: Socioscope(np.eye(2))),
        ("transition", lambda: Socioscope(-transition_matrix(np.eye(2)))),
        ("weights", lambda: Weights(space=0)),
        ("start", lambda: small()[0].fit(small()[1], WEIGHTS, np.zeros(3))),
    ],
)
def test_a_bad_model_names_the_argument(name, call):
    with pytest.raises(ValueError, match=name):
        call()
