"""The signal as an online run last met it: across edits of the mixing, or from a live input's ring."""

from dataclasses import dataclass, replace

import numpy as np

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.experiment.scene import Scene, Truth
from bssworkbench.mixing.system import MixingSystem


@dataclass(frozen=True, eq=False)
class Stretch:
    """Part of a run, under a mixing that an edit has since replaced."""

    start: int  # positions in the run, at most one pass apart
    stop: int
    x: np.ndarray  # (stop − start, microphones)
    mixing: MixingSystem

    def rows(self, n_samples: int) -> np.ndarray:
        """Where it lies in a signal that is played round and round."""
        return np.arange(self.start, self.stop) % n_samples


@dataclass(frozen=True, eq=False)
class SplicedSystem(MixingSystem):
    """The `latest` mixing system, except in the `earlier` stretches of a signal of `n_samples`."""

    latest: MixingSystem
    earlier: tuple[Stretch, ...]
    n_samples: int

    def in_force_at(self, sample: int) -> MixingSystem:
        there = (each.mixing for each in self.earlier if (sample - each.start) % self.n_samples < len(each.x))
        return next(there, self.latest)

    def filters_at(self, sample: int) -> FirMatrix:
        return self.in_force_at(sample).filters_at(sample)

    def apply(self, sources: np.ndarray) -> np.ndarray:
        return np.column_stack([self.images(sources, m).sum(axis=1) for m in range(self.filters.n_outputs)])

    def images(self, sources: np.ndarray, microphone: int) -> np.ndarray:
        images = self.latest.images(sources, microphone).copy()
        for stretch in self.earlier:
            check_cancelled()
            rows = stretch.rows(self.n_samples)
            images[rows] = stretch.mixing.images_at(sources, microphone, rows)
        return images


def with_stretch(earlier: tuple[Stretch, ...], scene: Scene, position: int) -> tuple[Stretch, ...]:
    """The stretches of the pass that ends at `position`, where `scene` is about to be replaced."""
    assert scene.truth
    start = max(earlier[-1].stop if earlier else 0, position - len(scene.x))
    x = scene.x[np.arange(start, position) % len(scene.x)]
    return _since(position - len(scene.x), (*earlier, Stretch(start, position, x, scene.truth.mixing)))


def _since(first: int, stretches: tuple[Stretch, ...]) -> tuple[Stretch, ...]:
    return tuple(
        replace(each, start=max(each.start, first), x=each.x[max(first - each.start, 0) :])
        for each in stretches
        if each.stop > max(first, each.start)
    )


def spliced(scene: Scene, earlier: tuple[Stretch, ...], position: int) -> Scene:
    """`scene` with the mixture, and the truth, that the pass ending at `position` met at each sample."""
    earlier = tuple(  # after a drag, the scene itself has kept what was heard
        each
        for each in _since(position - len(scene.x), earlier)
        if not np.array_equal(each.x, scene.x[each.rows(len(scene.x))])
    )
    if not earlier:
        return scene
    assert scene.truth
    x, latest = scene.x.copy(), scene.truth.mixing
    for stretch in earlier:
        x[stretch.rows(len(x))] = stretch.x
    truth = Truth(scene.truth.sources, SplicedSystem(latest.filters, latest, earlier, len(x)))
    return replace(scene, problem=replace(scene.problem, x=x), truth=truth)


def latest_samples(ring: np.ndarray, position: int, most: int | None = None) -> np.ndarray:
    """A copy of what a ring holds once `position` samples have passed through it, oldest first."""
    count = min(position, len(ring), most or len(ring))
    end = position % len(ring)
    return np.concatenate([ring[len(ring) - max(count - end, 0) :], ring[max(end - count, 0) : end]])
