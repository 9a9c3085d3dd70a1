"""Statistics of the signals: scatter plots, histograms, autocorrelation, spectra and assumed densities."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from bssworkbench.algorithms.scores import LAPLACIAN, SHAPES, TANH, Score, density, squashing
from bssworkbench.base import storage
from bssworkbench.base.colours import NEUTRAL, colour, run_colour
from bssworkbench.dsp.envelope import zigzag
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.evaluation.curves import output_of_each_source
from bssworkbench.evaluation.measures import UNIT_VARIANCE_ALPHA, lp_settings, residuals, sources_of
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run_config import grouped
from bssworkbench.experiment.scene import Sources
from bssworkbench.figures.model import (
    Figure,
    Series,
    frequency_figure,
    kilohertz,
    output_colours,
    per_run_title,
)
from bssworkbench.metrics import statistics
from bssworkbench.metrics.separation import decibels

_DOTS = 2_500
_EXCERPT = 160_000  # samples that are enough for a histogram or a spectrum
REACH = 4.0  # standard deviations shown
AMPLITUDES = np.linspace(-5, 5, 81)  # the centres of a histogram's bins, in standard deviations


def _excerpt_start(x: np.ndarray) -> int:
    return max(0, len(x) - _EXCERPT) // 2


def _excerpt(x: np.ndarray) -> np.ndarray:
    return x[_excerpt_start(x) :][:_EXCERPT]


def _outputs(run: RunState) -> np.ndarray:
    """In the algorithm's order, like their colours."""
    x = run.scene.x
    return np.nan_to_num(run.demixer.from_sample(_excerpt_start(x)).apply(_excerpt(x)))[
        :, np.argsort(run.order)
    ]


def thinned(x: np.ndarray) -> np.ndarray:
    return storage.gather(x, np.random.default_rng(0).integers(len(x), size=_DOTS))


def scatter(title: str, name: str, points: np.ndarray, *lines: Series) -> Figure:
    """The first two columns of `points` against each other, or a lone one against itself."""
    dots = Series(points[:, 0], points[:, :2][:, -1], "Samples", run_colour(0), "dots", in_legend=False)
    reach = (-REACH, REACH)
    return Figure(title, f"{name} 1 (× RMS)", f"{name} 2 (× RMS)", [dots, *lines], reach, reach, square=True)


def output_scatter(snapshot: Snapshot) -> Figure:
    run = snapshot.run
    w = run.now.demixer.filters()
    y = statistics.standardised(w.apply(thinned(run.scene.x)) if w.n_taps == 1 else thinned(_outputs(run)))
    return scatter(per_run_title("Outputs", snapshot), "Output", y)


def histogram(snapshot: Snapshot) -> Figure:
    """Each output's density at unit variance, against the one that the score function assumes."""
    run = snapshot.run
    u = AMPLITUDES
    series = [
        Series(u, _amplitude_density(y), f"Output {i + 1}", shade, "thin")
        for i, (y, shade) in enumerate(zip(_outputs(run).T, output_colours(run), strict=True))
    ]
    score = dict(run.settings.algorithm.parameters).get("score")
    if score in SHAPES:
        wide = np.linspace(-30, 30, 3001)
        spread = np.sqrt(np.average(wide**2, weights=density(SHAPES[score], 1.0, wide)))
        series.append(
            Series(u, density(SHAPES[score], spread, u), f"Assumed by {score}", run_colour(1), "dashed")
        )
    series.append(Series(u, np.exp(-(u**2) / 2) / np.sqrt(2 * np.pi), "Gaussian", NEUTRAL, "dashed"))
    return _histogram_figure(per_run_title("Output histograms", snapshot), series)


def _amplitude_density(signal: np.ndarray) -> np.ndarray:
    """At AMPLITUDES, for the signal at unit variance; NaN where there are no samples."""
    step = AMPLITUDES[1] - AMPLITUDES[0]
    reach = AMPLITUDES[-1] + step / 2
    counts = np.histogram(statistics.standardised(signal), len(AMPLITUDES), (-reach, reach))[0]
    return np.where(counts > 0, counts / (len(signal) * step), np.nan)


def _histogram_figure(title: str, series: list[Series]) -> Figure:
    return Figure(title, "Amplitude (× RMS)", "Density", series, (-5, 5), (1e-4, 10), log_y=True)


def _first_source_through(filters: FirMatrix, row: int, run: RunState, n_fft: int) -> np.ndarray:
    """The power spectrum of source 1 after one filter, at unit power. No signal need be filtered for it."""
    assert run.scene.truth
    response = FirMatrix(filters.taps[row : row + 1, :1]).response(n_fft)[:, 0, 0]
    power = np.abs(response) ** 2 * run.scene.truth.sources.spectrum(n_fft)[:, 0]
    return power / (power.mean() or 1)


def _as_delivered(run: RunState, n_fft: int) -> np.ndarray:
    return _first_source_through(run.now.overall(), output_of_each_source(run.now)[0], run, n_fft)


def autocorrelation(snapshot: Snapshot) -> Figure:
    """Source 1 as spoken, and as each run delivers it: whitening narrows the peak."""
    n_fft, lags = 4096, statistics.CORRELATION_LAGS

    def line(power: np.ndarray) -> np.ndarray:
        r = np.fft.irfft(power)
        return r[lags] / (r[0] or 1)

    spoken = _first_source_through(FirMatrix(np.ones((1, 1, 1))), 0, snapshot.run, n_fft)
    series = [Series(lags, line(spoken), "As spoken", NEUTRAL)]
    for i, run in enumerate(snapshot.runs[:4]):
        label = run.config.label or "At its output"
        series.append(Series(lags, line(_as_delivered(run, n_fft)), label, run_colour(i), "thin"))
    title = "Autocorrelation of source 1"
    return Figure(title, "Lag (samples)", "r(k) / r(0)", series, (lags[0], lags[-1]), (-0.8, 1.05))


def spectra(snapshot: Snapshot) -> Figure:
    """Source 1 at microphone 1 and at its output, each at unit power: whitening flattens the second."""
    n_fft, shown, runs = 512, snapshot.run, snapshot.runs[:4]
    if truth := shown.scene.truth:
        heard = _first_source_through(truth.mixing.filters_at(shown.now.sample), 0, shown, n_fft)
        delivered = [_as_delivered(run, n_fft) for run in runs]
    else:
        signals = [_excerpt(shown.scene.x), *map(_outputs, runs)]
        firsts = (statistics.standardised(signal[:, :1]) for signal in signals)
        heard, *delivered = (statistics.power_spectrum(first, n_fft)[:, 0] for first in firsts)
    series = [Series(kilohertz(shown, n_fft), decibels(heard).clip(-90), "At microphone 1", NEUTRAL)]
    for i, (run, power) in enumerate(zip(runs, delivered, strict=True)):
        label = run.config.label or "At the output"
        series.append(Series(kilohertz(run, n_fft), decibels(power).clip(-90), label, run_colour(i), "thin"))
    title = "Spectrum of source 1" if truth else "Spectrum of output 1"
    return frequency_figure(title, "Power (dB)", series)


# The densities that scores assume, beside those of real sources and their LP residuals (Der, Figs 7-10)

_WAVEFORM_POINTS = 1_000


def has_score(run: RunState) -> bool:
    return dict(run.settings.algorithm.parameters).get("score") in SHAPES


def assumed_densities(snapshot: Snapshot) -> Figure:
    return _of_each_score(snapshot, density, "Densities that the scores assume", "Density g′(u)")


def squashing_functions(snapshot: Snapshot) -> Figure:
    return _of_each_score(snapshot, squashing, "Squashing functions", "g(u)")


def _of_each_score(
    snapshot: Snapshot, function: Callable[[int, float, np.ndarray], np.ndarray], title: str, label: str
) -> Figure:
    """A matched α is drawn for mixtures of unit variance."""
    scores = {}
    for group, (run, *_) in grouped(snapshot.runs).items():
        if has_score(run):
            p = dict(run.settings.algorithm.parameters)
            score = Score.start(p["score"], p.get("alpha"), 1.0, 1, run.scene.sample_rate)
            scores[group or p["score"]] = score
    u = np.linspace(-2.5, 2.5, 401) / min(score.alpha for score in scores.values())
    series = [
        Series(u, function(score.shapes[0], score.alpha, u), name, run_colour(i))
        for i, (name, score) in enumerate(scores.items())
    ]
    return Figure(title, "Output u", label, series, x_range=(u[0], u[-1]))


def source_histogram(snapshot: Snapshot) -> Figure:
    return _source_histogram(sources_of(snapshot.run))


@lru_cache(maxsize=1)
def _source_histogram(sources: Sources) -> Figure:
    series = [
        Series(AMPLITUDES, _amplitude_density(source), label, colour(i), "thin")
        for i, (source, label) in enumerate(zip(sources.samples.T, sources.labels, strict=True))
    ]
    for shape, name, shade in ((LAPLACIAN, "Laplacian", run_colour(1)), (TANH, "sech²", NEUTRAL)):
        assumed = density(shape, UNIT_VARIANCE_ALPHA[shape], AMPLITUDES)
        series.append(Series(AMPLITUDES, assumed, name, shade, "dashed"))
    return _histogram_figure("Source histograms", series)


def residual_figure(index: int, snapshot: Snapshot) -> Figure:
    """Source 1 and its LP residual: their histograms (0) or their waveforms (1)."""
    run = snapshot.run
    return _residual_figures(sources_of(run), *lp_settings(run), run.scene.sample_rate)[index]


@lru_cache(maxsize=1)
def _residual_figures(sources: Sources, order: int, window: int, sample_rate: int) -> tuple[Figure, Figure]:
    pair = np.stack([sources.samples[:, 0], residuals(sources, order, window)[:, 0]])
    samples, envelopes = zigzag(pair, _WAVEFORM_POINTS)
    names, shades = ("As spoken", f"LP residual, order {order}"), (colour(0), run_colour(1))
    histograms, waveforms = [], []
    for signal, envelope, name, shade in zip(pair, envelopes, names, shades, strict=True):
        label = f"{name}: kurtosis {statistics.kurtosis(signal[:, None])[0]:.1f}"
        histograms.append(Series(AMPLITUDES, _amplitude_density(signal), label, shade))
        waveforms.append(Series(samples / sample_rate, envelope, name, shade, "thin"))
    return (
        _histogram_figure("Source 1 and its residual: histograms", histograms),
        Figure("Source 1 and its residual: waveforms", "Time (s)", "Amplitude", waveforms),
    )
