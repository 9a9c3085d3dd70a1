import numpy as np
import pytest
from sklearn.decomposition import PCA, FastICA

from bssworkbench.algorithms.instantaneous.jade import cumulant_matrices
from bssworkbench.algorithms.instantaneous.multiple_decorrelation import Parameters, covariances
from bssworkbench.algorithms.instantaneous.rotation import JointDiagonaliser
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.whitening import nearest_rotation, whiten
from tests.algorithms.trials import finish, performance, start, voices, worst_sir

SEPARATING = ["multiple-decorrelation", "sobi", "jade", "fastica"]
MIXING = np.random.default_rng(1).random((4, 4))


@pytest.mark.parametrize("name", SEPARATING)
@pytest.mark.parametrize("n_microphones", [4, 7])
def test_separates_four_voices_despite_offsets_and_unequal_gains(name, n_microphones):
    mixing = (
        np.random.default_rng(2).random((n_microphones, 4)) * np.geomspace(1, 0.01, n_microphones)[:, None]
    )
    algorithm = finish(start(name, voices(4) @ mixing.T + 0.5, 4))
    assert algorithm.converged
    p = performance(algorithm, mixing)
    assert worst_sir(p) > 25
    np.testing.assert_allclose(p.sum(axis=0), mixing[0], atol=1e-6)


@pytest.mark.parametrize("name", SEPARATING)
def test_separates_a_sum_and_a_difference(name):
    """They are white already, so the identity is a stationary point of every criterion."""
    mixing = np.array([[1.0, 1.0], [1.0, -1.0]])
    assert worst_sir(performance(finish(start(name, voices(2) @ mixing.T)), mixing)) > 25


@pytest.mark.parametrize(("ours", "theirs"), [("tanh", "logcosh"), ("cube", "cube")])
def test_fastica_finds_scikit_learns_sources(ours, theirs):
    x = voices(4)[:50_000] @ MIXING.T
    peer = FastICA(fun=theirs, tol=1e-10, random_state=0).fit(x)
    algorithm = finish(start("fastica", x, nonlinearity=ours, tolerance=1e-10))
    assert worst_sir(performance(algorithm, peer.mixing_)) > 70


def test_pca_finds_scikit_learns_strongest_components():
    x = voices(4) @ MIXING.T
    w = finish(start("pca", x, 3)).demixer().taps[..., 0]
    np.testing.assert_allclose(np.abs(w @ PCA(3).fit(x).components_.T), np.eye(3), atol=1e-6)


def test_sobi_with_one_lag_solves_molgedey_and_schusters_eigenproblem():
    x = voices(4) @ MIXING.T
    lagged = x[:-5].T @ x[5:]
    _, mixing = np.linalg.eig((lagged + lagged.T) @ np.linalg.inv(x.T @ x))
    assert worst_sir(performance(finish(start("sobi", x, lags=1, lag_spacing=5)), mixing)) > 70


def test_cumulants_equal_their_definition():
    _, z = whiten(voices(3)[:20_000] @ MIXING[:3, :3].T, 3)
    y, r = z.astype(float), np.cov(z, bias=True)
    pairings = sum(np.einsum(f"{pairs}->ijkl", r, r) for pairs in ("ij,kl", "ik,jl", "il,jk"))
    expected = np.einsum("it,jt,kt,lt->ijkl", y, y, y, y) / y.shape[1] - pairings
    np.testing.assert_allclose(cumulant_matrices(z).reshape(expected.shape), expected, atol=1e-4)


@pytest.mark.parametrize("n", [2, 3, 8])
def test_the_joint_diagonaliser_never_raises_its_cost_and_finds_an_exact_solution(n):
    generator = np.random.default_rng(n)
    rotation = nearest_rotation(generator.normal(size=(n, n)))
    matrices = (rotation * generator.normal(size=(5, 1, n))) @ rotation.T
    algorithm = JointDiagonaliser(None, None, np.eye(n), matrices)
    costs = [algorithm.tracks()["cost"]]
    while not algorithm.converged:
        algorithm.step()
        costs.append(algorithm.tracks()["cost"])
    assert np.diff(costs).max() < 1e-15
    np.testing.assert_allclose(np.abs(algorithm.state.rotation @ rotation).max(axis=1), 1)


def test_eq_4_descends_the_gradient_of_the_squared_error():
    x = voices(3) @ MIXING[:3, :3].T
    algorithm = start(
        "multiple-decorrelation", x, solver="gradient", step_size=1e-4, measurements=13, spacing=9000
    )
    algorithm.step()
    a, w = algorithm.state.a.copy(), np.linalg.inv(algorithm.state.a)
    r = np.array([x[t : t + 400].T @ x[t : t + 400] / 400 for t in range(0, 13 * 9000, 9000)])
    powers = (w @ r @ w.T) * np.eye(3)  # Eq. 3

    def cost(a):
        return np.sum((r - a @ powers @ a.T) ** 2)

    nudges = 1e-6 * np.eye(9).reshape(9, 3, 3)
    gradient = np.reshape([(cost(a + d) - cost(a - d)) / 2e-6 for d in nudges], (3, 3))
    assert algorithm.tracks()["cost"] == pytest.approx(cost(a))
    algorithm.step()
    np.testing.assert_allclose((algorithm.state.a - a) / 1e-4, -gradient / 4 * (1 - np.eye(3)), atol=1e-6)


def test_automatic_measurements_reach_the_end_of_the_signal():
    x = np.zeros((2, 4000))
    x[0, -1] = 20
    np.testing.assert_array_equal(covariances(x, Parameters())[:, 0, 0], [0] * 9 + [1])


@pytest.mark.parametrize(
    ("name", "n_sources", "parameters", "message"),
    [
        ("multiple-decorrelation", 4, {"measurements": 13, "spacing": 10_000}, "do not fit"),
        ("multiple-decorrelation", 4, {"window": 1000}, "do not fit"),
        ("multiple-decorrelation", 2, {"solver": "gradient"}, "one microphone per source"),
        ("sobi", 4, {"lag_spacing": 1000}, "lag_spacing"),
    ],
)
def test_impossible_settings_are_named(name, n_sources, parameters, message):
    with pytest.raises(InputError, match=message):
        start(name, voices(4)[:1000], n_sources, **parameters)
