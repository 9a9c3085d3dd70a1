import numpy as np
from sklearn.decomposition import PCA

from tests.algorithms.trials import finish, start, voices

MIXING = np.random.default_rng(1).random((4, 4))


def test_pca_finds_scikit_learns_strongest_components():
    x = voices(4) @ MIXING.T
    w = finish(start("pca", x, 3)).demixer().taps[..., 0]
    np.testing.assert_allclose(np.abs(w @ PCA(3).fit(x).components_.T), np.eye(3), atol=1e-6)
