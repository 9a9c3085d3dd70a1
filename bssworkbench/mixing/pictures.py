"""Pictures as signals: bringing them to one size, and the samples that an algorithm learns from.

Mixing is linear and the same at every pixel, so the differences between neighbouring pixels are mixed by the
same matrix as the pixels are. Photographs' pixels are often correlated and nearly Gaussian. Their
differences, the edges, are nearly independent and as peaked as speech, so they are what is learnt from.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_SOURCES, require_memory
from bssworkbench.base.memo import remembered
from bssworkbench.io.pictures import fitted, read_picture
from bssworkbench.mixing.base import FileVersion, version
from bssworkbench.mixing.sources import Source, require_distinct

LearnFrom = Literal["edges", "pixels"]

SIDE = 512  # the most pixels each way that are mixed, learnt from and shown
_SHORTEST_SIDE = 16
_MOST_OBLONG = 3  # width over height, or the reverse
_STREAM = 4  # keeps the order of the samples independent of all else that has the same seed


@dataclass(frozen=True, eq=False)
class Pictures:
    """All that is shown is a weighted sum of `layers`: the sources and then any noise, or else mixtures."""

    layers: np.ndarray  # (layers, height, width, RGB)
    labels: tuple[str, ...]  # of the sources, or else of the mixtures

    @remembered
    def halved(self) -> "Pictures":
        """At half the size, which is quick enough to follow a run."""
        n, height, width, _ = self.layers.shape
        even = self.layers[:, : height // 2 * 2, : width // 2 * 2]
        return Pictures(even.reshape(n, height // 2, 2, width // 2, 2, 3).mean(axis=(2, 4)), self.labels)

    def blends(self, weights: np.ndarray) -> np.ndarray:
        """A picture for each row of (pictures, layers) `weights`, as bytes stretched from black to white."""
        weights = weights / np.abs(weights).max(axis=1, keepdims=True).clip(1e-300)
        sums = weights.astype(np.float32) @ self.layers.reshape(len(self.layers), -1)
        sums -= sums.min(axis=1, keepdims=True)
        sums *= 255.999 / sums.max(axis=1, keepdims=True).clip(1e-30)
        return sums.astype(np.uint8).reshape(-1, *self.layers.shape[1:])

    def samples(self, learn_from: LearnFrom, n_drawn: int | None, seed: int) -> np.ndarray:
        """(samples, layers) of brightness, with zero mean: row by row, or `n_drawn` in a random order.

        Row by row, an online rule would fit the sky, and then forget it for the ground.
        """
        grey = self.layers.mean(axis=3, dtype=float)
        parts = [grey] if learn_from == "pixels" else [np.diff(grey, axis=2), np.diff(grey.mT, axis=2)]
        samples = np.concatenate([part.reshape(len(grey), -1).T for part in parts])
        if n_drawn:
            order = np.random.default_rng([seed, _STREAM]).permutation(len(samples))
            samples = samples[np.resize(order, n_drawn)]
        return np.ascontiguousarray(samples - samples.mean(axis=0))


def load_pictures(sources: Sequence[Source], level: float) -> Pictures:
    """Cropped to their mean shape. Each one's brightness has a deviation of `level` times its gain."""
    read = [_read(version(source.picture)) for source in sources if source.picture]
    aspect = np.exp(np.mean([np.log(each.shape[1] / each.shape[0]) for each in read]))
    aspect = aspect.clip(1 / _MOST_OBLONG, _MOST_OBLONG)
    size = round(SIDE / max(aspect, 1)), round(SIDE * min(aspect, 1))
    layers = np.stack([fitted(each, *size) for each in read])
    grey = layers.mean(axis=3, dtype=float).reshape(len(layers), -1)
    for index, (source, spread) in enumerate(zip(sources, grey.std(axis=1), strict=True)):
        if spread < 1e-4:
            raise InputError(f"source {index + 1} ({source.label}) is blank in the part that is used")
        layers[index] *= level * 10 ** (source.gain_db / 20) / spread
    require_distinct(grey.T - grey.mean(axis=1), sources, "choose another picture")
    return Pictures(layers, tuple(source.label for source in sources))


@lru_cache(maxsize=MAX_SOURCES)
def _read(file: FileVersion) -> np.ndarray:
    return read_picture(file.path, 2 * SIDE)  # cropping may leave only a part


def load_mixed_pictures(paths: Sequence[Path], side: int = SIDE) -> Pictures:
    """Files that are already mixtures, and so must match pixel for pixel."""
    if not 2 <= len(paths) <= MAX_SOURCES:
        raise InputError(f"separating pictures takes 2 to {MAX_SOURCES} mixtures of them, not {len(paths)}")
    read = [read_picture(path, side) for path in paths]
    for path, picture in zip(paths, read, strict=True):
        if picture.shape != read[0].shape:
            raise InputError(f"{paths[0].name} and {path.name} differ in size, so their pixels do not match")
        if min(picture.shape[:2]) < _SHORTEST_SIDE:
            raise InputError(f"{path}: too small or too narrow to separate")
    require_memory(3 * len(read) * read[0].nbytes, "separating these pictures")
    return Pictures(np.stack(read), tuple(path.name for path in paths))
