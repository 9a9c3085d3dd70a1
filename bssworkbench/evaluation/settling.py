"""When a run can be said to have converged."""

import numpy as np

from bssworkbench.evaluation.curves import curve_values
from bssworkbench.experiment.run.state import RunState

MARGIN_DB = 3


def updates_to_converge(run: RunState) -> np.ndarray:
    """Until the mean attenuation first comes within a margin of the best that it has reached."""
    moments = [moment for moment in run.history if moment.position <= run.position]
    line = np.nan_to_num(curve_values(moments, "attenuation")).mean(axis=1)
    return np.array(moments[np.argmax(line >= line.max() - MARGIN_DB)].position / run.samples_per_update)
