"""Two mixtures against each other, with what can be dragged there: demixing axes and the mixing's columns."""

from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from bssworkbench.algorithms.instantaneous.start import ANGLES
from bssworkbench.base.colours import NEUTRAL, colour, run_colour
from bssworkbench.base.errors import InputError
from bssworkbench.base.numbers import shown
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.scene import Scene
from bssworkbench.figures.model import (
    Figure,
    Handle,
    Series,
    Style,
    input_word,
    output_colours,
    per_run_title,
)
from bssworkbench.figures.signals import REACH, scatter, thinned
from bssworkbench.mixing.base import as_rows
from bssworkbench.mixing.matrix import MatrixMixing

_DEGREES = np.linspace(-45, 135, 361)
_HANDLE_RADIUS = 0.88 * REACH


def is_two_by_two(run: RunState) -> bool:
    return run.now.demixer.shape == (2, 2) and run.now.demixer.filters().n_taps == 1


def starts_by_hand(run: RunState) -> bool:
    settings = run.settings
    has_angles = ANGLES[0] in type(settings.algorithm.parameters).model_fields
    return has_angles and is_two_by_two(run) and run.scene.is_sound and not settings.dereverberate


def starting_at(first: float, second: float) -> dict[str, Any]:
    """The changes that start W with its rows at these angles, in degrees."""
    angles = (round(_wrapped(angle), 1) for angle in (first, second))
    return {f"algorithm.{name}": angle for name, angle in zip(ANGLES, angles, strict=True)}


def _wrapped(degrees: float) -> float:
    """An axis is the same after half a turn."""
    return float((degrees - _DEGREES[0]) % 180 + _DEGREES[0])


def _axis_angles(run: RunState) -> list[float]:
    """The demixer's estimate of each source's direction: the columns of its inverse, in degrees."""
    w = run.now.demixer.filters()
    columns = np.linalg.pinv(w.taps[..., 0]) if w.n_taps == 1 and w.n_inputs > 1 else np.zeros((2, 0))
    return [_wrapped(angle) for angle in np.degrees(np.arctan2(columns[1], columns[0]))]


def _axis_turned(axes: list[float], index: int, degrees: float) -> dict[str, Any]:
    """Each row of W is square to the other output's axis, which it thereby cancels."""
    first, second = (degrees if i == index else axes[i] for i in range(2))
    return starting_at(second - 90, first + 90)


def _axis_handles(run: RunState, axes: list[float], places: list[Any], angle_at: Any) -> list[Handle]:
    if not starts_by_hand(run):
        return []
    return [
        Handle(
            places[i][0],
            places[i][1],
            str(i + 1),
            shade,
            lambda x, y, i=i: _axis_turned(axes, i, angle_at(x, y)),  # type: ignore[misc]
            f"Axis {i + 1}, at {axes[i]:.0f}°. Output {2 - i} cancels whatever lies along it.",
            heard=1 - i,
        )
        for i, shade in enumerate(output_colours(run))
    ]


def mixture_scatter(snapshot: Snapshot) -> Figure:
    run = snapshot.run
    x = thinned(run.scene.x)[:, :2]
    axes, lines = _axis_angles(run), []
    directions = [np.array([np.cos(angle), np.sin(angle)]) for angle in np.radians(axes)]
    for i, (direction, shade) in enumerate(zip(directions, output_colours(run), strict=False)):
        ends = np.outer(direction, [-REACH, REACH])
        style: Style = "dashed" if i % 2 else "line"
        name = f"Demixing axis {i + 1}"
        lines.append(Series(ends[0], ends[1], name, shade, style, read=f"{name}, at {axes[i]:.1f}°".format))
    title = per_run_title("Mixtures and demixing axes", snapshot)
    places = [_HANDLE_RADIUS * direction for direction in directions]
    handles = _axis_handles(run, axes, places, lambda x, y: np.degrees(np.arctan2(y, x)))
    figure = scatter(title, input_word(run), x / (x.std() + 1e-300), *lines)
    return replace(figure, handles=handles, hint="Drag an axis onto an arm." * bool(handles))


@lru_cache(maxsize=2)
def _contrast_by_angle(scene: Scene) -> np.ndarray:
    """1 − E|u| / E|Gaussian| at unit variance, for the output that cancels each angle: −sin θ x₁ + cos θ x₂.

    Like kurtosis it is positive for a peaked signal and negative for a flat one, but its peaks are sharper.
    """
    x = scene.x[:: max(1, len(scene.x) // 16_000)]
    x = ((x - x.mean(axis=0)) / (x.std() + 1e-30)).astype(np.float32)
    u = (
        np.column_stack([-np.sin(np.radians(_DEGREES)), np.cos(np.radians(_DEGREES))]).astype(np.float32)
        @ x.T
    )
    return 1 - np.abs(u).mean(axis=1) / (u.std(axis=1) + 1e-30) / np.sqrt(2 / np.pi)


def contrast(snapshot: Snapshot) -> Figure:
    run = snapshot.run
    axes, values = _axis_angles(run), _contrast_by_angle(run.scene)
    places = list(zip(axes, np.interp(axes, _DEGREES, values).tolist(), strict=True))
    series = [
        Series(_DEGREES, values, "The output that cancels this angle", run_colour(0), in_legend=False),
        Series(_DEGREES[[0, -1]], np.zeros(2), "Gaussian", NEUTRAL, "dashed"),
    ]
    for i, ((x, y), shade) in enumerate(zip(places, output_colours(run), strict=True)):
        series.append(
            Series(
                np.array([x]),
                np.array([y]),
                f"Axis {i + 1}",
                shade,
                "markers",
                in_legend=not starts_by_hand(run),
            )
        )
    handles = _axis_handles(run, axes, places, lambda x, y: x)
    return Figure(
        per_run_title("Contrast against angle", snapshot),
        "Angle of the axis (°)",
        "Non-Gaussianity",
        series,
        (_DEGREES[0], _DEGREES[-1]),
        (min(1.2 * float(values.min()), -0.05), max(1.15 * float(values.max()), 0.05)),
        x_ticks=tuple((angle, f"{angle}") for angle in range(-45, 136, 45)),
        handles=handles,
    )


def has_mixing_matrix(run: RunState) -> bool:
    return isinstance(run.settings.mixing, MatrixMixing)


def mixing_arrows(snapshot: Snapshot) -> Figure:
    """The first two rows of A, over the mixtures that they make of sources at unit power."""
    settings, truth = snapshot.run.settings, snapshot.run.scene.truth
    assert isinstance(settings.mixing, MatrixMixing) and truth
    a = settings.mixing.matrix(len(settings.sources), settings.seed)
    x = a[:2] @ (thinned(truth.sources.samples) / np.sqrt(truth.sources.power + 1e-300)).T / 3
    series = [Series(x[0], x[1], "Mixtures, at a third of their size", style="dots", in_legend=False)]
    reach, handles = 1.5 * 2 ** np.ceil(np.log2(np.abs(a[:2]).max() / 1.4)), []
    for j, tip in enumerate(a[0] + 1j * a[1]):
        barbs = tip + 0.16 * reach * np.exp(1j * (np.angle(tip) + np.array([2.75, -2.75])))
        outline = np.array([0, tip, barbs[0], tip, barbs[1]])
        about = f"Source {j + 1}'s gains to microphones 1 and 2: {shown(tip.real)} and {shown(tip.imag)}."
        series.append(Series(outline.real, outline.imag, f"Source {j + 1}", colour(j), read=about.format))
        moved = partial(_column_moved, settings.mixing, a, j, reach)
        handles.append(Handle(tip.real, tip.imag, "", colour(j), moved, about))
    title = per_run_title("Columns of the mixing matrix", snapshot)
    limits, hint, word = (-reach, reach), "Drag an arrow's tip.", input_word(snapshot.run)
    return Figure(
        title,
        f"{word} 1",
        f"{word} 2",
        series,
        limits,
        limits,
        square=True,
        handles=handles,
        hint=hint,
    )


def _column_moved(
    mixing: MatrixMixing, a: np.ndarray, column: int, reach: float, x: float, y: float
) -> dict[str, Any]:
    moved = a.copy()
    moved[:2, column] = np.round([x, y], 2 - int(np.floor(np.log10(reach))))
    try:
        return {"mixing": mixing.changed(values=as_rows(moved)).model_dump(mode="json", exclude_none=True)}
    except InputError:  # it is passing over another column, where nothing could separate them
        return {}
