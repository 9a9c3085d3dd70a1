"""Two mixtures' cross-covariance against lag, plain and with the phase transform."""

from functools import lru_cache

import numpy as np

from bssworkbench.algorithms.convolutive.gcc_phat import cross_covariances, phat_correlations
from bssworkbench.base.colours import run_colour
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.scene import Scene
from bssworkbench.figures.model import Figure, Series

_FEWEST_LAGS = 100  # on each side


def suits(run: RunState) -> bool:
    return getattr(run.settings.mixing, "kind", "") == "delays" and run.scene.x.shape[1] == 2


@lru_cache(maxsize=1)
def _lines(scene: Scene, longest: int) -> tuple[Series, ...]:
    lines: list[Series] = []
    for label, estimate in (("Cross-covariance", cross_covariances), ("GCC-PHAT", phat_correlations)):
        r = estimate(scene.x, longest)
        both_sides = np.concatenate([r[1, 0, :0:-1], r[0, 1]])
        scaled = both_sides / (np.abs(both_sides).max() or 1)
        lines.append(Series(np.arange(-longest, longest + 1), scaled, label, run_colour(len(lines))))
    return tuple(lines)


def cross_covariance_figure(snapshot: Snapshot) -> Figure:
    """A source that reaches microphone 1 late should leave a peak on the right, and the other on the left."""
    mixing = snapshot.run.settings.mixing
    assert mixing and mixing.kind == "delays"
    (d11, d12), (d21, d22) = mixing.delays
    marks = ((d11 - d21, "true d21"), (d12 - d22, "true d12"))
    longest = max(_FEWEST_LAGS, *(2 * abs(lag) for lag, _ in marks))
    labels = "Lag of microphone 1 behind microphone 2 (samples)", "Over the highest value"
    lines = _lines(snapshot.run.scene, longest)
    return Figure("Cross-covariance", *labels, lines, (-longest, longest), (-1.05, 1.05), marks=marks)
