"""For two sources: the cost surface that an algorithm climbs, and the path that it takes."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base.colours import run_colour
from bssworkbench.evaluation.measures import curve_values
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.scene import Scene
from bssworkbench.figures.geometry import is_two_by_two, starting_at, starts_by_hand
from bssworkbench.figures.model import Figure, Image, Range, Series, Style

_ANGLES = np.radians(np.arange(-135, 225, 0.5) + 0.25)  # two periods, so that a path need never wrap
_DELAY_EXCERPT = 16_384
_DELAY_COLUMNS = 48
_DELAYS_AT_ONCE = 8  # so that their spectra stay in the processor's cache
_MOST_PATHS = 6
_HINT = "Click to start there."


def suits_delay_surface(run: RunState) -> bool:
    return run.scene.truth is not None and run.scene.x.shape[1] == 2 and "delay: d12" in run.now.tracks


@lru_cache(maxsize=2)
def _likelihood_by_angle(scene: Scene) -> np.ndarray:
    """log |det W| - sum of log E|u_i| for rows (cos a, sin a): the Laplacian likelihood at its best gains."""
    x = scene.x[:: max(1, len(scene.x) // 5_000)]
    spread = np.log(np.abs(x @ np.array([np.cos(_ANGLES), np.sin(_ANGLES)])).mean(axis=0) + 1e-300)
    determinant = np.abs(np.sin(_ANGLES[:, None] - _ANGLES)) + 1e-3
    values = np.log(determinant) - spread[:, None] - spread
    return values - values.max()


@lru_cache(maxsize=4)
def _likelihood_image(scene: Scene, x_range: Range, y_range: Range) -> Image:
    """Its colours suit the part that is in view."""
    values, degrees = _likelihood_by_angle(scene), np.degrees(_ANGLES)
    seen = values[np.ix_(*((degrees > low) & (degrees < high) for low, high in (y_range, x_range)))]
    levels = (float(np.percentile(seen, 30)), float(seen.max()))
    return Image(values, (-135, 225), (-135, 225), levels, "Log-likelihood (nats)")


def _runs_on_surface(snapshot: Snapshot, suits: Callable[[RunState], bool]) -> dict[int, RunState]:
    """By index, the selected run and a few others on its mixture. Other mixtures have other surfaces."""
    shown, found = snapshot.run, {snapshot.selected: snapshot.run}
    for i, run in enumerate(snapshot.runs):
        if len(found) == _MOST_PATHS:
            break
        if suits(run) and (run.scene is shown.scene or np.array_equal(run.scene.x, shown.scene.x)):
            found[i] = run
    return dict(sorted(found.items()))


def _paths(runs: dict[int, RunState], points: list[np.ndarray]) -> tuple[Series, ...]:
    series: list[Series] = []
    for (i, run), path in zip(runs.items(), points, strict=True):
        style: Style = "thin" if series else "line"
        series.append(Series(path[:, 0], path[:, 1], run.config.label or "Path", run_colour(i), style))
        series.append(Series(path[-1:, 0], path[-1:, 1], "Now", run_colour(i), "markers", in_legend=False))
    return tuple(series)


def cost_surface(snapshot: Snapshot) -> Figure:
    runs, points = _runs_on_surface(snapshot, is_two_by_two), []
    for run in runs.values():
        taps = [point.demixer.filters().taps for point in run.history_until(run.position)]
        rows = np.array([w[..., 0] for w in taps if w.shape == (2, 2, 1)])
        angles = np.unwrap(np.degrees(np.arctan2(rows[..., 1], rows[..., 0])), period=180, axis=0)
        points.append(angles - 180 * np.round((np.median(angles, axis=0) - 45) / 180))
    # The view has a whole period until the run begins. Then it follows the paths, in coarse steps.
    everywhere = (
        np.vstack(points) if snapshot.run.position else np.vstack([*points, [[-15, -15], [105, 105]]])
    )
    low = (30 * np.floor(everywhere.min(axis=0) / 30 - 0.5)).clip(-135, 165).tolist()
    high = (30 * np.ceil(everywhere.max(axis=0) / 30 + 0.5)).clip(-75, 225).tolist()
    x_label, y_label = (f"Angle of row {row} of W (°)" for row in (1, 2))
    x_range, y_range = zip(low, high, strict=True)
    image = _likelihood_image(snapshot.run.scene, x_range, y_range)
    figure = Figure("Likelihood", x_label, y_label, _paths(runs, points), x_range, y_range, image=image)
    return replace(figure, start_at=starting_at, hint=_HINT) if starts_by_hand(snapshot.run) else figure


@lru_cache(maxsize=2)
def _entropy_by_delay(scene: Scene) -> Image:
    """-sum of log E|u_i| for Eq. 6's network with the right weights, at each pair of delays."""
    assert scene.truth
    a = scene.truth.mixing.filters.taps
    lag = np.abs(a).argmax(axis=-1)
    gain = np.take_along_axis(a, lag[..., None], axis=-1)[..., 0]
    w12, w21 = -gain[0, 1] / (gain[1, 1] or 1), -gain[1, 0] / (gain[0, 0] or 1)
    step = max(1, -(-2 * int(lag.max()) // _DELAY_COLUMNS))
    delays = step * np.arange(1, _DELAY_COLUMNS + 1)
    # A voiced stretch shows the false maxima that its pitch makes.
    loudest = np.add.reduceat(np.square(scene.x[:, 0]), np.arange(0, len(scene.x), 512)).argmax() * 512
    excerpt = scene.x[max(0, loudest - _DELAY_EXCERPT // 2) :][:_DELAY_EXCERPT]
    x1, x2 = np.fft.rfft(excerpt.T, _DELAY_EXCERPT).astype(np.complex64)
    z = np.exp(-2j * np.pi * np.outer(delays, np.fft.rfftfreq(_DELAY_EXCERPT))).astype(np.complex64)
    cross, from_x2 = np.complex64(w12 * w21) * z, np.float32(w12) * z * x2 + x1

    def row(z21: np.ndarray) -> np.ndarray:
        from scipy.fft import irfft

        entropies, from_x1 = [], x2 + np.float32(w21) * z21 * x1
        for first in range(0, len(z), _DELAYS_AT_ONCE):
            part = slice(first, first + _DELAYS_AT_ONCE)
            loop = np.reciprocal(1 + 1e-3 - cross[part] * z21)
            levels = [np.abs(irfft(u * loop)).mean(axis=-1) for u in (from_x2[part], from_x1)]
            entropies.append(-np.log(np.add(levels, 1e-30)).sum(axis=0))
        return np.concatenate(entropies)

    values = np.array(parallel_map(row, list(z)))
    span = (step / 2, delays[-1] + step / 2)
    # Ranks in place of the values make the local maxima visible.
    ranks = values.argsort(axis=None).argsort().reshape(values.shape) / values.size
    return Image(100 * ranks, span, span, (30, 100), "Entropy (percentile)")


def delay_surface(snapshot: Snapshot) -> Figure:
    runs = _runs_on_surface(snapshot, suits_delay_surface)
    points = [
        np.hstack(
            [curve_values(run, f"delay: {name}", run.history_until(run.position)) for name in ("d12", "d21")]
        )
        for run in runs.values()
    ]
    image = _entropy_by_delay(snapshot.run.scene)
    labels = "Delay d12 (samples)", "Delay d21 (samples)"
    longest = dict(snapshot.run.settings.algorithm.parameters).get("longest_delay") or image.x_range[1]
    figure = Figure("Entropy by delay", *labels, _paths(runs, points), image.x_range, image.y_range)
    return replace(figure, image=image, start_at=partial(_starting_delays, longest), hint=_HINT)


def _starting_delays(longest: float, d12: float, d21: float) -> dict[str, Any]:
    d12, d21 = np.clip([d12, d21], 0, min(longest, 4096)).round().tolist()
    return {"algorithm.initial_delay": d12, "algorithm.initial_delay_21": d21}
