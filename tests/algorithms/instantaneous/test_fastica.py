import numpy as np
import pytest
from sklearn.decomposition import FastICA

from tests.algorithms.trials import finish, performance, start, voices, worst_sir

MIXING = np.random.default_rng(1).random((4, 4))


@pytest.mark.parametrize(("ours", "theirs"), [("tanh", "logcosh"), ("cube", "cube")])
def test_fastica_finds_scikit_learns_sources(ours, theirs):
    x = voices(4)[:50_000] @ MIXING.T
    peer = FastICA(fun=theirs, tol=1e-10, random_state=0).fit(x)
    algorithm = finish(start("fastica", x, nonlinearity=ours, tolerance=1e-10))
    assert worst_sir(performance(algorithm, peer.mixing_)) > 70
