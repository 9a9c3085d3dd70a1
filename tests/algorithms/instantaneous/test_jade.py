import numpy as np

from bssworkbench.algorithms.instantaneous.jade import cumulant_matrices
from bssworkbench.dsp.whitening import whiten
from tests.algorithms.trials import voices

MIXING = np.random.default_rng(1).random((4, 4))


def test_cumulants_equal_their_definition():
    _, z = whiten(voices(3)[:20_000] @ MIXING[:3, :3].T, 3)
    y, r = z.astype(float), np.cov(z, bias=True)
    pairings = sum(np.einsum(f"{pairs}->ijkl", r, r) for pairs in ("ij,kl", "ik,jl", "il,jk"))
    expected = np.einsum("it,jt,kt,lt->ijkl", y, y, y, y) / y.shape[1] - pairings
    np.testing.assert_allclose(cumulant_matrices(z).reshape(expected.shape), expected, atol=1e-4)
