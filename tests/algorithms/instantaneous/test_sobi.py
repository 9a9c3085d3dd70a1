import numpy as np

from tests.algorithms.trials import finish, performance, start, voices, worst_sir

MIXING = np.random.default_rng(1).random((4, 4))


def test_sobi_with_one_lag_solves_molgedey_and_schusters_eigenproblem():
    x = voices(4) @ MIXING.T
    lagged = x[:-5].T @ x[5:]
    _, mixing = np.linalg.eig((lagged + lagged.T) @ np.linalg.inv(x.T @ x))
    assert worst_sir(performance(finish(start("sobi", x, lags=1, lag_spacing=5)), mixing)) > 70
