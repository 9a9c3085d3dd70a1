"""Measures of where a run has got to, which take its signals and so are too costly to follow as curves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.base.errors import unknown
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.evaluation import permutation, settling, speech_measures
from bssworkbench.evaluation.curves import CURVES, curve_values, output_of_each_source, source_powers
from bssworkbench.experiment.run.state import RunState
from bssworkbench.metrics import statistics
from bssworkbench.metrics.separation import decibels


@dataclass(frozen=True)
class Measure:
    label: str
    unit: str
    compute: Callable[[RunState], np.ndarray]  # one value per source, or just one
    needs: str = "truth"  # or "references", or "nothing"


def is_curve(name: str) -> bool:
    """Tracks are the algorithm's own curves, such as "cost" and "delay: d12"."""
    return name in CURVES or name == "cost" or ": " in name


def check_measure(name: str) -> None:
    if not is_curve(name) and name not in MEASURES:
        raise unknown("measure", name, [*CURVES, *MEASURES])


def described(name: str) -> tuple[str, str]:
    """The label and unit of a curve or measure."""
    known = CURVES.get(name) or MEASURES.get(name)
    return (known.label, known.unit) if known else (name.capitalize(), "")


def measure(run: RunState, name: str) -> np.ndarray:
    """Any curve or measure at the run's present moment; NaN if it cannot be known."""
    if is_curve(name):
        return curve_values([run.now], name)[0]
    entry = MEASURES[name]
    known = {"truth": run.scene.truth is not None, "references": run.scene.has_references, "nothing": True}
    if not known[entry.needs]:
        return np.array([np.nan])
    if name not in run.measured:
        with np.errstate(all="ignore"):
            run.measured[name] = np.atleast_1d(entry.compute(run)).astype(float)
    return run.measured[name]


def mean(values: Iterable[float]) -> float:
    """NaN if any source has no value, since a lost source must not flatter the rest."""
    return float(np.mean(list(values)))


def summary(run: RunState) -> dict[str, list[float]]:
    """The figures that the command line prints and the window tabulates: all that can be known."""
    names = ["sdr", "sdr-gain", "bss-sir", "sar"] if run.scene.has_references else []
    if truth := run.scene.truth:
        paper = "crosstalk" if truth.mixing.filters.n_taps == 1 else "attenuation"
        names = ["sir", "sir-gain", paper, *names]
    return {name: measure(run, name).tolist() for name in names}


def wanted_parts(run: RunState) -> np.ndarray:
    """Each source as it reaches its own output through the raw demixer: (samples, sources)."""
    assert run.scene.truth
    p, output_of = run.now.overall(), output_of_each_source(run.now)
    own = p.taps[output_of, np.arange(p.n_inputs)] * (output_of >= 0)[:, None]
    return FirMatrix(np.eye(p.n_inputs)[:, :, None] * own, p.origin).apply(run.scene.truth.sources.samples)


def _sources(run: RunState) -> np.ndarray:
    return speech_measures.sources_of(run).samples


def _sir_gain(run: RunState) -> np.ndarray:
    """Over the microphone that hears each source best, so that doing nothing gains nothing."""
    identity = FirDemixer.from_matrix(np.eye(run.scene.x.shape[1]))
    power = source_powers(replace(run.now, demixer=identity, sample=0, measured={}))
    others = np.maximum(power.sum(axis=1, keepdims=True) - power, 1e-300)
    return measure(run, "sir") - decibels(power / others).max(axis=0)


def _bss(field: str) -> Callable[[RunState], np.ndarray]:
    def compute(run: RunState) -> np.ndarray:
        values = getattr(run.bss_metrics, field)
        # Against a lone reference, interference cannot be told from artefacts.
        return values if field == "sdr" or len(values) > 1 else np.array([np.nan])

    return compute


def _sdr_gain(run: RunState) -> np.ndarray:
    """Over the microphone that hears each source best."""
    return measure(run, "sdr") - np.fmax.reduce(run.evaluator.pairs(run.scene.x)[0], axis=1)


def _correlation_ratio(run: RunState) -> np.ndarray:
    return measure(run, "correlation-factor") / measure(run, "source-correlation-factor")


MEASURES = {
    "sir-gain": Measure("SIR gain", "dB", _sir_gain),
    "sdr": Measure("SDR", "dB", _bss("sdr"), "references"),
    "bss-sir": Measure("BSS Eval SIR", "dB", _bss("sir"), "references"),
    "sar": Measure("SAR", "dB", _bss("sar"), "references"),
    "sdr-gain": Measure("SDR gain", "dB", _sdr_gain, "references"),
    "kurtosis": Measure("Output kurtosis", "", lambda run: statistics.kurtosis(run.outputs), "nothing"),
    "source-kurtosis": Measure("Source kurtosis", "", lambda run: statistics.kurtosis(_sources(run))),
    "correlation-factor": Measure(
        "Correlation factor", "", lambda run: statistics.correlation_factor(wanted_parts(run))
    ),
    "source-correlation-factor": Measure(
        "Source correlation factor", "", lambda run: statistics.correlation_factor(_sources(run))
    ),
    "correlation-ratio": Measure("Correlation factor over the source's", "", _correlation_ratio),
    "laplacian-lead": Measure("Lead of the Laplacian over sech²", "bits", speech_measures.laplacian_lead),
    "residual-kurtosis-ratio": Measure(
        "Kurtosis of the LP residual over the source's", "×", speech_measures.residual_kurtosis_ratio
    ),
    "prediction-gain": Measure("Prediction gain", "dB", speech_measures.prediction_gain),
    "swaps": Measure("Sources that changed output", "", permutation.swaps),
    "updates-to-converge": Measure("Updates to converge", "", settling.updates_to_converge),
    "diverged": Measure("Diverged", "", lambda run: np.array(run.status == "diverged"), "nothing"),
    "length": Measure("Length of the run", "", lambda run: run.time(run.position), "nothing"),
}
