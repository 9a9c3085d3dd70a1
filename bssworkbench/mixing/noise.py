"""The microphones' own noise."""

import numpy as np

_STREAM = 2  # keeps it independent of noise sources that have the same seed


def add_noise(x: np.ndarray, level_db: float | None, seed: int) -> np.ndarray:
    """Add independent white Gaussian noise, `level_db` relative to the mean power of all channels."""
    if level_db is None:
        return x
    rms = np.sqrt(np.mean(np.square(x))) * 10 ** (level_db / 20)
    return x + np.random.default_rng([seed, _STREAM]).normal(0, rms, x.shape)
