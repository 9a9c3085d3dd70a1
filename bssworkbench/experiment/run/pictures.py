"""A run's sources, mixtures and outputs as pictures: the weights of each on the scene's layers."""

import numpy as np

from bssworkbench.algorithms.demixers.components import Decomposition
from bssworkbench.experiment.run.state import RunState


def source_weights(run: RunState) -> np.ndarray:
    """No rows if the pictures came mixed."""
    assert run.scene.pictures
    return np.eye(run.scene.problem.n_sources if run.scene.truth else 0, len(run.scene.pictures.layers))


def mixture_weights(run: RunState) -> np.ndarray:
    """The mixing matrix as it now stands, and beside it the identity for any noise."""
    scene = run.scene
    assert scene.pictures
    identity = np.eye(scene.x.shape[1])
    if not scene.truth:
        return identity
    a = scene.truth.mixing.filters_at(run.now.sample).taps[..., 0]
    return np.hstack([a, identity])[:, : len(scene.pictures.layers)]


def output_weights(run: RunState) -> np.ndarray:
    """Separation leaves each sign open, and a wrong one shows a negative.

    An output takes the sign of its strongest source or, if those are not known, the one with which it
    adds light to the mixtures.
    """
    demixer, scene = run.now.demixer, run.scene
    weights = demixer.filters().taps[..., 0] @ mixture_weights(run)
    if scene.truth:
        parts = weights[:, : scene.problem.n_sources] * np.sqrt(scene.truth.sources.power)
        signs = np.take_along_axis(parts, np.abs(parts).argmax(axis=1)[:, None], axis=1)
    else:
        signs = Decomposition.of(demixer, scene.covariance).weights.sum(axis=0)[:, None]
    return np.where(signs < 0, -weights, weights)
