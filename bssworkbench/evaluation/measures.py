"""Every measure by name. Those with a value at each point of a run's history are also called curves."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import permutations
from typing import Any, Literal

import numpy as np

from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.scores import LAPLACIAN, TANH, log_density
from bssworkbench.base.errors import unknown
from bssworkbench.base.limits import require_memory
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.linear_prediction import residual
from bssworkbench.evaluation import curves
from bssworkbench.evaluation.curves import of_global_system, output_of_each_source, source_powers
from bssworkbench.evaluation.table import Table
from bssworkbench.experiment.run.state import HistoryPoint, RunState
from bssworkbench.experiment.scene import Sources
from bssworkbench.metrics import separation
from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.metrics.separation import decibels
from bssworkbench.metrics.statistics import correlation_factor, kurtosis, standardised

UNIT_VARIANCE_ALPHA = {LAPLACIAN: np.sqrt(2), TANH: np.pi / np.sqrt(12)}
_DER_LP_ORDER, _DER_LP_WINDOW = 4, 512
_CARRIED_DB = 10.0  # the SIR above which an output is said to carry a source
_CONVERGED_DB = 3  # from the best attenuation
_SEPARATED_DB, _RELAPSED_DB = 15, 10  # of attenuation


@dataclass(frozen=True)
class Measure:
    """A measure has one of two functions: `of_run` uses the signals, and `curve` the demixers alone."""

    label: str
    unit: str = ""
    of_run: Callable[[RunState], np.ndarray] | None = None  # one value per source, or just one
    curve: curves.Curve | None = None  # (points, lines)
    needs: Literal["truth", "interference", "references", "recording", "nothing"] = "truth"
    title: str = ""  # of a curve's view
    per_source: bool = False  # a curve has one line for each source, or else a single line

    @property
    def heading(self) -> str:
        return with_unit(self.label, self.unit)

    def is_known(self, run: RunState) -> bool:
        if self.needs == "interference":  # the truth, and more than one source
            return run.scene.truth is not None and run.scene.problem.n_sources > 1
        if self.needs == "recording" and not run.scene.is_sound:  # those are measured on spectrograms
            return False
        if self.needs == "references":
            return run.scene.has_references
        return self.needs == "nothing" or (run.scene.truth is not None) == (self.needs == "truth")


def with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def lookup(name: str) -> Measure:
    """A registered measure, or one of an algorithm's own tracks, such as "cost" and "delay: d12"."""
    if name in MEASURES:
        return MEASURES[name]
    if name != "cost" and ": " not in name:
        raise unknown("measure", name, MEASURES)
    track = curves.at_each_point(lambda point: point.tracks.get(name, np.nan))
    return Measure(name.capitalize(), curve=track, needs="nothing", title=name.capitalize())


def curve_values(run: RunState, name: str, points: Sequence[HistoryPoint] | None = None) -> np.ndarray:
    """A curve at each point of the run's history, or at `points`: (points, lines). NaN if it is not known."""
    entry, points = lookup(name), points or run.history
    assert entry.curve
    if not entry.is_known(run):
        return np.full((len(points), 1), np.nan)
    return np.array(curves.memoised(points, name, entry.curve))


def measure(run: RunState, name: str) -> np.ndarray:
    """Any measure at the run's present position; NaN if it cannot be known."""
    entry = lookup(name)
    if not entry.of_run:
        return curve_values(run, name, [run.now])[0]
    if not entry.is_known(run):
        return np.array([np.nan])
    if name not in run.measured:
        with np.errstate(all="ignore"):
            run.measured[name] = np.atleast_1d(entry.of_run(run)).astype(float)
    return run.measured[name]


def mean_curve(run: RunState, name: str) -> np.ndarray:
    """A curve's mean over the sources that have a value: (points,)."""
    values = curve_values(run, name)
    known = np.isfinite(values)
    total = np.where(known, values, 0).sum(axis=1)
    return np.where(known.any(axis=1), total / known.sum(axis=1).clip(1), np.nan)


def mean(values: Iterable[float]) -> float:
    """NaN if any source has no value, since a lost source must not flatter the rest."""
    return float(np.mean(list(values)))


def summary(run: RunState) -> dict[str, list[float]]:
    """The figures that the command line prints and the window tabulates: all that can be known."""
    names = ["sdr", "sdr-gain", "bss-sir", "sar"] if run.scene.has_references and run.scene.is_sound else []
    if run.scene.sources and not MEASURES["sir"].is_known(run):
        names = ["sdr", "sdr-gain"]
    elif truth := run.scene.truth:
        paper = "crosstalk" if truth.mixing.filters.n_taps == 1 else "attenuation"
        names = ["sir", "sir-gain", paper, *names]
    return {name: measure(run, name).tolist() for name in names}


def table_of_runs(summaries: Sequence[dict[str, Any]]) -> Table:
    """A row for each run's summary, with the means over its sources."""
    names = list(dict.fromkeys(name for run in summaries for name in run["measures"]))
    rows = tuple(
        (run["label"], run["status"], *(mean(run["measures"].get(name, [np.nan])) for name in names))
        for run in summaries
    )
    return Table("Runs", ("Run", "Status", *(lookup(name).heading for name in names)), rows)


# Separation


def wanted_parts(run: RunState) -> np.ndarray:
    """Each source as it reaches its own output through the raw demixer: (samples, sources)."""
    assert run.scene.truth
    p, output_of = run.now.overall(), output_of_each_source(run.now)
    own = p.taps[output_of, np.arange(p.n_inputs)] * (output_of >= 0)[:, None]
    return FirMatrix(np.eye(p.n_inputs)[:, :, None] * own, p.origin).apply(run.scene.truth.sources.samples)


def _sir_gain(run: RunState) -> np.ndarray:
    """Over the microphone that hears each source best, so that doing nothing gains nothing."""
    identity = FirDemixer.from_matrix(np.eye(run.scene.x.shape[1]))
    sample = (
        run.now.sample if run.scene.talkers_at(run.now.sample) is not None else 0
    )  # where a walking talker is now
    power = source_powers(replace(run.now, demixer=identity, sample=sample, measured={}))
    others = np.maximum(power.sum(axis=1, keepdims=True) - power, 1e-300)
    return measure(run, "sir") - decibels(power / others).max(axis=0)


def _bss(field: str) -> Callable[[RunState], np.ndarray]:
    def compute(run: RunState) -> np.ndarray:
        values = getattr(run.bss_metrics, field)
        # Interference cannot be told from artefacts against a lone reference, nor when it may come through
        # a recorder that is out of step with the references.
        told_apart = len(values) > 1 and not run.scene.recorded_truth
        return values if field == "sdr" or told_apart else np.array([np.nan])

    return compute


def _sdr_gain(run: RunState) -> np.ndarray:
    """Over the microphone that hears each source best."""
    return measure(run, "sdr") - np.fmax.reduce(run.evaluator.pairs(run.scene.x)[0], axis=1)


@lru_cache(maxsize=1)
def _dry_evaluator(sources: Sources) -> BssEval:
    return BssEval(sources.samples)


def _dry_sdr(run: RunState) -> np.ndarray:
    """Against the sources themselves, so that a room's echoes count as distortion, as in SDR they do not."""
    return _dry_evaluator(sources_of(run)).evaluate(run.outputs).sdr


def _input_dry_sdr(run: RunState) -> np.ndarray:
    """The same for the microphone that hears each source best."""
    return np.fmax.reduce(_dry_evaluator(sources_of(run)).pairs(run.scene.x)[0], axis=1)


def _correlation_ratio(run: RunState) -> np.ndarray:
    return measure(run, "correlation-factor") / measure(run, "source-correlation-factor")


def _filtering_distortion(run: RunState) -> np.ndarray:
    """Of each source at its output: the power that is not a scaled copy of it at that output's microphone."""
    assert run.scene.truth
    truth, wanted = run.scene.truth, wanted_parts(run)
    heard = np.column_stack([truth.images(i)[:, j] for j, i in enumerate(output_of_each_source(run.now))])
    alike = np.mean(standardised(wanted) * standardised(heard), axis=0) ** 2
    return decibels(1 - alike)


# Convergence


def outputs_over_time(run: RunState) -> np.ndarray:
    """(points, sources): the output, from 1, that carries each source; NaN while none clearly does."""
    clear = curve_values(run, "sir") > _CARRIED_DB
    return np.where(clear, [output_of_each_source(point) + 1 for point in run.history], np.nan)


def _swaps(run: RunState) -> np.ndarray:
    """How many sources have been carried by more than one output."""
    return np.sum([len(np.unique(line[~np.isnan(line)])) > 1 for line in outputs_over_time(run).T])


def _updates_to_converge(run: RunState) -> np.ndarray:
    """Until the mean attenuation first comes within a margin of the best that it has reached."""
    points = run.history_until(run.position)
    line = np.nan_to_num(curve_values(run, "attenuation", points)).mean(axis=1)
    return np.array(points[np.argmax(line >= line.max() - _CONVERGED_DB)].position / run.samples_per_update)


def _delay_error(run: RunState) -> np.ndarray:
    """For each cross path of a delayed mixture, how far the delay in use is from the true one."""
    mixing, tracks = run.settings.mixing, run.now.tracks
    if not mixing or mixing.kind != "delays":
        return np.array(np.nan)
    paths = list(permutations(range(len(mixing.delays)), 2))
    used = np.floor([tracks.get(f"delay: d{i + 1}{j + 1}", np.nan) + 0.5 for i, j in paths])
    return np.abs(used - [mixing.delays[i][j] - mixing.delays[j][j] for i, j in paths])


def _time_to_diverge(run: RunState) -> np.ndarray:
    """Until the mean attenuation falls back after separating, or the filters overflow; else infinite."""
    line = curve_values(run, "attenuation", run.history_until(run.position)).mean(axis=1)
    fallen = np.logical_or.accumulate(line > _SEPARATED_DB) & (line <= _RELAPSED_DB)
    if fallen.any():
        return run.times[fallen.argmax()]
    return run.time(run.position) if run.status == "diverged" else np.array(np.inf)


# The sources' own amplitudes, before and after linear prediction (Der, Figs 8 and 10)


def sources_of(run: RunState) -> Sources:
    assert run.scene.truth
    return run.scene.truth.sources


def lp_settings(run: RunState) -> tuple[int, int]:
    """The order and window of the run's own LP analysis, or else Der's."""
    value = run.settings.algorithm.parameters.by_role
    return value("lp_order") or _DER_LP_ORDER, value("lp_window") or _DER_LP_WINDOW


@lru_cache(maxsize=1)
def residuals(sources: Sources, order: int, window: int) -> np.ndarray:
    """Each source through its own prediction-error filter: (samples, sources)."""
    require_memory(32 * sources.samples.size, "the LP residual of so long a signal")
    return np.hstack([residual(source[:, None], order, window) for source in sources.samples.T])


def _laplacian_lead(run: RunState) -> np.ndarray:
    """How much likelier each source is under the Laplacian than under sech², in bits per sample."""
    u = standardised(sources_of(run).samples)
    laplacian, sech = (log_density(shape, UNIT_VARIANCE_ALPHA[shape], u) for shape in (LAPLACIAN, TANH))
    return np.mean(laplacian - sech, axis=0) / np.log(2)


def _residual_kurtosis_ratio(run: RunState) -> np.ndarray:
    sources = sources_of(run)
    return kurtosis(residuals(sources, *lp_settings(run))) / kurtosis(sources.samples)


def _prediction_gain(run: RunState) -> np.ndarray:
    sources = sources_of(run)
    return decibels(sources.power / np.mean(residuals(sources, *lp_settings(run)) ** 2, axis=0))


MEASURES = {
    "crosstalk": Measure(
        "Cross-talk error ε",
        curve=of_global_system(separation.crosstalk_error, peaks=True),
        needs="interference",
        title="Cross-talk error",
    ),
    "sir": Measure(
        "SIR",
        "dB",
        curve=of_global_system(separation.sir, peaks=False),
        needs="interference",
        title="Signal to interference",
        per_source=True,
    ),
    "attenuation": Measure(
        "Attenuation",
        "dB",
        curve=of_global_system(separation.attenuation, peaks=True),
        needs="interference",
        title="Attenuation of the unwanted source",
        per_source=True,
    ),
    "feedback-error": Measure(
        "Error e (Eq. 19)", curve=curves.feedback_error, title="Error of the cross filters"
    ),
    "fidelity": Measure(
        "Fidelity",
        "dB",
        curve=curves.fidelity,
        title="Match to the source at its microphone",
        per_source=True,
    ),
    "clarity": Measure("Clarity", "dB", curve=curves.clarity, title="Clarity (C50)", per_source=True),
    "prediction-error": Measure(
        "Level",
        "dB",
        curve=curves.prediction_error,
        needs="nothing",
        title="Dereverberation: prediction error",
    ),
    "peak-gain": Measure("Peak gain", "dB", curve=curves.peak_gain, needs="nothing", title="Peak gain"),
    "noise-gain": Measure("Noise gain", "dB", curve=curves.noise_gain, needs="nothing", title="Noise gain"),
    "overlap": Measure(
        "Overlap", "dB", curve=curves.output_overlap, needs="recording", title="Overlap of the outputs"
    ),
    "sir-gain": Measure("SIR gain", "dB", _sir_gain, needs="interference"),
    "sdr": Measure("SDR", "dB", _bss("sdr"), needs="references"),
    "bss-sir": Measure("BSS Eval SIR", "dB", _bss("sir"), needs="references"),
    "sar": Measure("SAR", "dB", _bss("sar"), needs="references"),
    "sdr-gain": Measure("SDR gain", "dB", _sdr_gain, needs="references"),
    "dry-sdr": Measure("SDR against the dry source", "dB", _dry_sdr),
    "input-dry-sdr": Measure("The best microphone's SDR against the dry source", "dB", _input_dry_sdr),
    "kurtosis": Measure("Output kurtosis", "", lambda run: kurtosis(run.outputs), needs="nothing"),
    "source-kurtosis": Measure("Source kurtosis", "", lambda run: kurtosis(sources_of(run).samples)),
    "correlation-factor": Measure(
        "Correlation factor", "", lambda run: correlation_factor(wanted_parts(run))
    ),
    "source-correlation-factor": Measure(
        "Source correlation factor", "", lambda run: correlation_factor(sources_of(run).samples)
    ),
    "correlation-ratio": Measure("Correlation factor over the source's", "", _correlation_ratio),
    "filtering-distortion": Measure("Filtering distortion", "dB", _filtering_distortion),
    "delay-error": Measure("Error of the delays", "samples", _delay_error),
    "laplacian-lead": Measure("Lead of the Laplacian over sech²", "bits", _laplacian_lead),
    "residual-kurtosis-ratio": Measure(
        "Kurtosis of the LP residual over the source's", "×", _residual_kurtosis_ratio
    ),
    "prediction-gain": Measure("Prediction gain", "dB", _prediction_gain),
    "swaps": Measure("Sources that changed output", "", _swaps, needs="interference"),
    "updates-to-converge": Measure("Updates to converge", "", _updates_to_converge, needs="interference"),
    "time-to-diverge": Measure("Time to diverge", "", _time_to_diverge, needs="interference"),
    "diverged": Measure("Diverged", "", lambda run: np.array(run.status == "diverged"), needs="nothing"),
    "length": Measure("Length of the run", "", lambda run: run.time(run.position), needs="nothing"),
}
