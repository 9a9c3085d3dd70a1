"""The figures of a comparison: its runs' curves, or their results against one or two swept settings."""

from dataclasses import replace

import numpy as np

from bssworkbench.algorithms.catalogue import title
from bssworkbench.base.colours import run_colour
from bssworkbench.evaluation.comparison import RESULTS, Comparison, RunMetrics, quantile
from bssworkbench.evaluation.measures import with_unit
from bssworkbench.experiment.run_config import describe
from bssworkbench.figures.convergence import quartiles
from bssworkbench.figures.model import Figure, Image, Series, Ticks

_MOST_TICKS = 9


def main_figure(comparison: Comparison, result: str = "sdr", variant: str | None = None) -> Figure:
    """The figure that answers the comparison's question. `variant` chooses whose heat map it is."""
    n_swept = len(comparison.experiment.sweep.axes)
    if n_swept == 2:
        return heat_map(comparison, result, variant)
    return result_against_value(comparison, result) if n_swept else median_curves(comparison)


def median_curves(comparison: Comparison) -> Figure:
    series = []
    for hue, outcomes in enumerate(comparison.variants().values()):
        if lines := [(each.progress, each.sir) for each in outcomes if len(each.sir) > 1]:
            series += quartiles(lines, _name(outcomes[0]), run_colour(hue))
    x_label = comparison.marked("Progress (% of run)")
    return Figure("Median SIR, with quartiles", x_label, "Mean SIR (dB)", series, x_range=(0, 100))


def quality_against_time(comparison: Comparison) -> Figure:
    series = []
    for hue, outcomes in enumerate(comparison.variants().values()):
        seconds, gains = np.array([(each.seconds, each.gain) for each in outcomes]).T
        series.append(Series(seconds, gains, _name(outcomes[0]), run_colour(hue), "markers"))
    x_label = comparison.marked("Computing time (s)")
    return Figure("Quality against time", x_label, "SDR gain (dB)", series, log_x=True)


def result_against_value(comparison: Comparison, result: str) -> Figure:
    """For each algorithm, the median over seeds and the quartiles. One that lacks the setting is level."""
    axis, series = _Axis(comparison, 0), []
    for hue, outcomes in enumerate(comparison.variants().values()):
        name, shade = _name(outcomes[0]), run_colour(hue)
        low, median, high = (
            _grid(outcomes, result, [axis], share)[axis.order] for share in (0.25, 0.5, 0.75)
        )
        x, swept = axis.positions[axis.order], outcomes[0].config.swept[0] is not None
        if comparison.experiment.sweep.seeds > 1:
            series.append(Series(x, low, f"{name}, quartiles", shade, "band", high, in_legend=False))
        series.append(Series(x, median, name, shade, "line" if swept else "dashed"))
        if swept:
            series.append(Series(x, median, name, shade, "markers", in_legend=False))
    label, unit = RESULTS[result]
    figure = Figure(
        f"{label} against {axis.in_a_sentence}",
        comparison.marked(axis.heading),
        with_unit(label, unit),
        series,
        log_x=axis.log,
        log_y=result == "seconds",
        x_ticks=axis.ticks(axis.positions),
    )
    return replace(figure, data=replace(figure, series=[each for each in series if each.style != "markers"]))


def heat_map(comparison: Comparison, result: str, variant: str | None) -> Figure:
    """One algorithm's median over seeds, on a colour scale that all of the algorithms share."""
    across, up = axes = _Axis(comparison, 0), _Axis(comparison, 1)
    variants = comparison.variants()
    grids = {label: _grid(outcomes, result, list(axes), 0.5) for label, outcomes in variants.items()}
    variant = variant if variant in grids else next(iter(grids))
    known = np.concatenate([grid[np.isfinite(grid)] for grid in grids.values()])
    levels = (known.min(), max(known.max(), known.min() + 1e-9)) if len(known) else (0, 1)
    (n_across, n_up), heading = grids[variant].shape, with_unit(*RESULTS[result])
    rows = [
        Series(across.positions, row, f"{up.heading} {text}")
        for text, row in zip(up.texts, grids[variant].T, strict=True)
    ]
    return Figure(
        f"{heading}: {_name(variants[variant][0])}",
        comparison.marked(across.heading),
        up.heading,
        x_range=(-0.5, n_across - 0.5),
        y_range=(-0.5, n_up - 0.5),
        x_ticks=across.ticks(np.arange(n_across)),
        y_ticks=up.ticks(np.arange(n_up)),
        image=Image(grids[variant].T, (-0.5, n_across - 0.5), (-0.5, n_up - 0.5), levels, heading),
        data=Figure(heading, comparison.marked(across.heading), heading, rows),
    )


class _Axis:
    """A swept setting. Numbers stand at their values; anything else at 0, 1, 2 and so on."""

    def __init__(self, comparison: Comparison, index: int) -> None:
        key, values = comparison.experiment.sweep.axes[index]
        declared = comparison.declaration(key)
        label = declared.label if declared else key.rpartition(".")[2].replace("_", " ").capitalize()
        self.heading = with_unit(label, declared.unit if declared else "")
        self.in_a_sentence = label if label[:2].isupper() else label[0].lower() + label[1:]
        numeric = all(type(value) in (int, float) for value in values)
        self.positions = np.array(values if numeric else range(len(values)), float)
        self.order = np.argsort(self.positions, kind="stable")
        self.texts = [
            f"{value:.4g}"
            if numeric
            else str(value)
            if np.isscalar(value)
            else f"{describe({key: value})} {k}"
            for k, value in enumerate(values, 1)
        ]
        x = self.positions[self.order]
        # Logarithmic if the values are more evenly spread that way.
        self.log = bool(numeric and len(x) > 2 and x[0] > 0 and _unevenness(np.log(x)) < _unevenness(x))

    def ticks(self, positions: np.ndarray) -> Ticks:
        every = -(-len(positions) // _MOST_TICKS)
        return tuple(zip(positions.tolist(), self.texts, strict=True))[::every]


def _unevenness(x: np.ndarray) -> float:
    return float(np.diff(x).max() / (x[-1] - x[0] + 1e-300))


def _grid(outcomes: list[RunMetrics], result: str, axes: list[_Axis], share: float) -> np.ndarray:
    """A quantile over seeds at each swept value. NaN where the runs failed or have not ended."""
    cells: dict[tuple[int | None, ...], list[float]] = {}
    for each in outcomes:
        cells.setdefault(each.config.swept, []).append(each.result(result))
    grid = np.full([len(axis.positions) for axis in axes], np.nan)
    for swept, values in cells.items():
        grid[tuple(slice(None) if index is None else index for index in swept)] = quantile(values, share)
    return grid


def _name(outcome: RunMetrics) -> str:
    return title(outcome.config.variant or outcome.config.experiment.algorithm.name)
