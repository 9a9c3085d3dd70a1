import numpy as np
import pytest

from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.demixers.projection import mixing_matrices
from bssworkbench.algorithms.registry import method
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.metrics.separation import decibels

RATE = 4_000


def scene(n_sources, n_microphones, n_taps):
    """Bursts of noise, at microphones of very different gains: x, and images[sample, source, microphone]."""
    random = np.random.default_rng(1)
    sources = random.normal(size=(40_000, n_sources)) * (random.random((50, n_sources)) ** 4).repeat(
        800, axis=0
    )
    taps = random.normal(size=(n_microphones, n_sources, n_taps)) * 0.3 * 0.6 ** np.arange(n_taps)
    taps[..., 0] += np.cos(
        np.pi * (np.c_[:n_microphones] / n_microphones - np.r_[:n_sources] / n_sources) + 0.4
    )
    taps *= np.array([1, 10, 0.1, 1])[:n_microphones, None, None]
    images = np.stack([FirMatrix(taps[:, [n]]).apply(sources[:, [n]]) for n in range(n_sources)], axis=1)
    x = images.sum(axis=1)
    return x + 1e-4 * x.std(axis=0) * random.normal(size=x.shape), images


@pytest.mark.parametrize(
    ("name", "n_sources", "n_microphones", "n_taps", "least"),
    [
        ("fastica", 2, 2, 1, 25),
        ("auto", 2, 4, 1, 25),
        ("auxiva", 2, 3, 4, 25),
        ("auto", 2, 2, 4, 25),
        ("auto", 2, 4, 4, 25),
        ("fastmnmf", 2, 3, 4, 25),
        ("auto", 3, 2, 4, 10),
    ],
)
def test_every_source_is_found_at_every_microphone(name, n_sources, n_microphones, n_taps, least):
    x, images = scene(n_sources, n_microphones, n_taps)
    algorithm = method(name).start(method(name).parameters(), Problem(x, RATE, n_sources))
    for _ in range(algorithm.n_steps):
        if not algorithm.converged:
            algorithm.step()
    demixer = algorithm.result()
    found = demixer.images(x)
    errors = np.mean((found[:, :, None] - images[:, None]) ** 2, axis=0)  # [output, source, microphone]
    assert decibels(x.var(axis=0) / errors).min(axis=2).max(axis=0).min() > least

    chosen = np.arange(1, n_sources + 1) % n_microphones
    mixed = demixer.project_back(1).project_back(chosen)
    assert mixed.microphones == tuple(chosen)
    np.testing.assert_allclose(mixed.apply(x), found[:, range(n_sources), chosen], atol=1e-4 * x.std())


def test_the_mixing_matrix_is_the_inverse_whatever_the_scale_of_the_rows():
    random = np.random.default_rng(0)
    rows, levels = random.normal(size=(5, 2, 3, 2)) @ [1, 1j], np.array([1, 30, 0.1])
    scales = np.array([1e-9, 1e9])
    expected = levels[:, None] * np.linalg.pinv(rows * levels)
    np.testing.assert_allclose(mixing_matrices(scales[:, None] * rows, levels) * scales, expected, rtol=1e-8)
    assert not mixing_matrices(0 * rows).any()
