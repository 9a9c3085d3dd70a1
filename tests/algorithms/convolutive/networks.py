"""What the tests of the two feedback networks share."""

import numpy as np

from bssworkbench.mixing.filters import DelayMixing

AS_PRINTED = {"score": "tanh", "adapt_gains": True, "normalise": False, "silence_gate": False}
OFF_DIAGONAL = 1 - np.eye(3)


def log_likelihood(gains, u):
    return np.log(gains).sum() - 2 * np.log(np.cosh(u)).sum()


def slopes(function, point):
    found = np.zeros_like(point)
    for index in np.ndindex(point.shape):
        nudge = np.zeros_like(point)
        nudge[index] = 1e-6
        found[index] = (function(point + nudge) - function(point - nudge)) / 2e-6
    return found


def delayed(n, seed):
    rng, direct = np.random.default_rng(seed), np.eye(n, dtype=bool)
    gains = np.where(direct, 1, rng.choice([-1, 1], (n, n)) * rng.uniform(0.6, 0.9, (n, n)) / (n - 1))
    delays = np.where(direct, 0, rng.integers(0, 100, (n, n)))
    return DelayMixing.parse({"gains": gains.tolist(), "delays": delays.tolist()})
