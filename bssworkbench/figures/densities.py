"""The densities that scores assume, beside those of real sources and their LP residuals (Der, Figs 7-10)."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from bssworkbench.algorithms.scores import LAPLACIAN, SHAPES, TANH, Score, density, squashing
from bssworkbench.base.colours import NEUTRAL, colour, run_colour
from bssworkbench.dsp.envelope import zigzag
from bssworkbench.evaluation.measures import UNIT_VARIANCE_ALPHA, lp_settings, residuals, sources_of
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run_config import grouped
from bssworkbench.experiment.scene import Sources
from bssworkbench.figures.model import Figure, Series
from bssworkbench.figures.signals import AMPLITUDES, amplitude_density, histogram_figure
from bssworkbench.metrics.statistics import kurtosis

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
        Series(AMPLITUDES, amplitude_density(source), label, colour(i), "thin")
        for i, (source, label) in enumerate(zip(sources.samples.T, sources.labels, strict=True))
    ]
    for shape, name, shade in ((LAPLACIAN, "Laplacian", run_colour(1)), (TANH, "sech²", NEUTRAL)):
        assumed = density(shape, UNIT_VARIANCE_ALPHA[shape], AMPLITUDES)
        series.append(Series(AMPLITUDES, assumed, name, shade, "dashed"))
    return histogram_figure("Source histograms", series)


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
        label = f"{name}: kurtosis {kurtosis(signal[:, None])[0]:.1f}"
        histograms.append(Series(AMPLITUDES, amplitude_density(signal), label, shade))
        waveforms.append(Series(samples / sample_rate, envelope, name, shade, "thin"))
    return (
        histogram_figure("Source 1 and its residual: histograms", histograms),
        Figure("Source 1 and its residual: waveforms", "Time (s)", "Amplitude", waveforms),
    )
