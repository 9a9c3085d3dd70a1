import numpy as np
import pytest

from bssworkbench.algorithms._kernels import local_gaussian
from bssworkbench.algorithms.demixers.local_gaussian import LocalGaussianDemixer, covariance_tiles
from bssworkbench.dsp import tiles

MIXING = np.array([[1, 1, 1], [-1, 0.2, 2]])  # [microphone, source]


def demixer(noise=0.0):
    identity = np.tile(np.eye(2, dtype=complex), (129, 1, 1))
    classes = [np.outer(a, a) + 1e-4 * np.eye(2) for a in MIXING.T] + [noise * np.eye(2)] * bool(noise)
    return LocalGaussianDemixer(identity, identity, np.tile(classes, (129, 1, 1, 1)) + 0j, 3, 256, 64)


def turns():
    gates = np.repeat(np.eye(4, 3), 4_000, axis=0) * (np.arange(16_000)[:, None] % 4_000 < 3_300)
    return gates * np.random.default_rng(0).normal(size=gates.shape)


@pytest.mark.parametrize("n", [1, 2, 5])
def test_the_expectations_are_those_of_plain_matrix_algebra(n):
    rng = np.random.default_rng(n)
    z, roots = (
        rng.normal(size=(*shape, 2)).view(complex)[..., 0] for shape in [(16, 7, n), (16, 3, n, 2 * n)]
    )
    r, v = roots @ roots.conj().mT, rng.uniform(0.1, 2, (16, 7, 3))
    inverses = np.linalg.inv(np.einsum("ftk,fkij->ftij", v, r))
    u = np.einsum("ftij,ftj->fti", inverses, z)

    evidence, sums = np.empty((2, 3, 7, 1, 16), np.float32), np.zeros((1, 2, 3, n, n, 2, 16), np.float32)
    variances = np.ascontiguousarray(v.T[:, :, None], np.float32)
    local_gaussian.expectations(tiles.to_tiles(z.T), covariance_tiles(r), variances, 0, 1, evidence, sums)

    powers = v**2 * np.einsum("fti,fkij,ftj->ftk", u.conj(), r, u).real
    counts = v * np.einsum("ftij,fkji->ftk", inverses, r).real
    np.testing.assert_allclose(evidence[:, :, :, 0], [powers.T, counts.T], rtol=1e-3)
    expected = [np.einsum("ftk,fti,ftj->kfij", v, u, u.conj()), np.einsum("ftk,ftij->kfij", v, inverses)]
    found = tiles.complex_from_tiles(sums, 16).transpose(0, 1, 4, 2, 3)
    np.testing.assert_allclose(found, np.tril(expected), atol=1e-4)


@pytest.mark.parametrize("level", [1e-4, 32768])
def test_sources_that_take_turns_go_to_their_own_outputs(level):
    sources = level * turns()
    error = demixer().apply(sources @ MIXING.T) - sources
    assert np.linalg.norm(error) < 0.02 * np.linalg.norm(sources)


@pytest.mark.parametrize("microphone", [0, 1])
def test_without_noise_the_outputs_add_up_to_their_microphone(microphone):
    x = np.random.default_rng(1).normal(size=(3_000, 2))
    y = demixer().project_back(microphone).apply(x)
    np.testing.assert_allclose(y.sum(axis=1), x[:, microphone], atol=1e-2)


def test_noise_goes_to_no_output():
    x = 0.1 * np.random.default_rng(2).normal(size=(16_000, 2))
    assert demixer(noise=96 * 0.01).apply(x).std() < 0.2 * x.std()  # 96 is the window's energy


def test_a_recording_far_below_the_noise_it_was_learnt_in_is_not_taken_for_noise():
    sources = 1e-3 * turns()
    error = demixer(noise=1).apply(sources @ MIXING.T) - sources
    assert np.linalg.norm(error) < 0.1 * np.linalg.norm(sources)


def test_its_stationary_part_is_the_pseudo_inverse():
    filters = demixer().filters()
    np.testing.assert_allclose(filters.taps[..., filters.origin], np.linalg.pinv(MIXING), atol=1e-3)
