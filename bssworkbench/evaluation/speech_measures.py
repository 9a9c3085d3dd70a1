"""Measures of the sources' own amplitudes, before and after linear prediction (Der, Figs 8 and 10)."""

from functools import lru_cache

import numpy as np

from bssworkbench.algorithms.scores import LAPLACIAN, TANH, log_density
from bssworkbench.base.limits import require_memory
from bssworkbench.dsp.linear_prediction import residual
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.scene import Sources
from bssworkbench.metrics.separation import decibels
from bssworkbench.metrics.statistics import kurtosis, standardised

UNIT_VARIANCE_ALPHA = {LAPLACIAN: np.sqrt(2), TANH: np.pi / np.sqrt(12)}
_REPORTS_ORDER, _REPORTS_WINDOW = 4, 512


def sources_of(run: RunState) -> Sources:
    assert run.scene.truth
    return run.scene.truth.sources


def lp_settings(run: RunState) -> tuple[int, int]:
    """The order and window of the run's own LP analysis, or else the report's."""
    parameters = dict(run.settings.algorithm.parameters)
    return parameters.get("lp_order") or _REPORTS_ORDER, parameters.get("lp_window") or _REPORTS_WINDOW


@lru_cache(maxsize=1)
def residuals(sources: Sources, order: int, window: int) -> np.ndarray:
    """Each source through its own prediction-error filter: (samples, sources)."""
    require_memory(32 * sources.samples.size, "the LP residual of so long a signal")
    return np.hstack([residual(source[:, None], order, window) for source in sources.samples.T])


def laplacian_lead(run: RunState) -> np.ndarray:
    """How much likelier each source is under the Laplacian than under sech², in bits per sample."""
    u = standardised(sources_of(run).samples)
    laplacian, sech = (log_density(shape, UNIT_VARIANCE_ALPHA[shape], u) for shape in (LAPLACIAN, TANH))
    return np.mean(laplacian - sech, axis=0) / np.log(2)


def residual_kurtosis_ratio(run: RunState) -> np.ndarray:
    sources = sources_of(run)
    return kurtosis(residuals(sources, *lp_settings(run))) / kurtosis(sources.samples)


def prediction_gain(run: RunState) -> np.ndarray:
    sources = sources_of(run)
    return decibels(sources.power / np.mean(residuals(sources, *lp_settings(run)) ** 2, axis=0))
