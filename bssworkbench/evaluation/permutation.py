"""Which output carries each source as a run goes on. Nothing in a separator's cost keeps that fixed."""

import numpy as np

from bssworkbench.evaluation.curves import curve_values, output_of_each_source
from bssworkbench.experiment.run.state import RunState

_CLEAR_DB = 10.0  # the SIR above which an output is said to carry a source


def outputs_over_time(run: RunState) -> np.ndarray:
    """(moments, sources): the output, from 1, that carries each source; NaN while none clearly does."""
    clear = curve_values(run.history, "sir") > _CLEAR_DB
    return np.where(clear, [output_of_each_source(moment) + 1 for moment in run.history], np.nan)


def swaps(run: RunState) -> np.ndarray:
    """How many sources have been carried by more than one output."""
    return np.sum([len(np.unique(line[~np.isnan(line)])) > 1 for line in outputs_over_time(run).T])
