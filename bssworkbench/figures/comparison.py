"""The plots of a comparison."""

import numpy as np

from bssworkbench.base.colours import graded, run_colour
from bssworkbench.evaluation.comparison import Comparison
from bssworkbench.figures.convergence import spread
from bssworkbench.figures.model import Figure, Series


def _colours(comparison: Comparison) -> dict[str, str]:
    """By group. An algorithm keeps one hue, in a grade for each swept value."""
    families: dict[str, list[str]] = {}
    for label, results in comparison.groups().items():
        families.setdefault(results[0].config.variant, []).append(label)
    return {
        label: graded(run_colour(hue), grade, len(labels))
        for hue, labels in enumerate(families.values())
        for grade, label in enumerate(labels)
    }


def median_curves(comparison: Comparison) -> Figure:
    series, colours = [], _colours(comparison)
    for label, results in comparison.groups().items():
        if lines := [(each.progress, each.sir) for each in results if len(each.sir) > 1]:
            series += spread(lines, label, colours[label])
    x_label = comparison.marked("Progress (% of run)")
    return Figure("Median SIR, with quartiles", x_label, "Mean SIR (dB)", series, x_range=(0, 100))


def quality_against_time(comparison: Comparison) -> Figure:
    series, colours = [], _colours(comparison)
    for label, results in comparison.groups().items():
        seconds, gains = np.array([(each.seconds, each.gain) for each in results]).T
        series.append(Series(seconds, gains, label, colours[label], "markers"))
    x_label = comparison.marked("Computing time (s)")
    return Figure("Quality against time", x_label, "SDR gain (dB)", series, log_x=True)
