"""Measures against direct computation."""

import numpy as np
import pytest
import soundfile
from scipy import signal, stats

from bssworkbench.api import load_experiment
from bssworkbench.evaluation.curves import output_of_each_source
from bssworkbench.evaluation.measures import curve_values, measure, wanted_parts
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.figures.registry import build_view
from bssworkbench.metrics import separation, statistics
from tests.experiment.examples import MATRIX, SET_1, experiment


def test_the_unprocessed_sets_have_the_attenuation_of_their_largest_taps():
    run = run_experiment(experiment("feedforward", SET_1, {"passes": 0.01})).run
    np.testing.assert_allclose(curve_values(run, "attenuation")[0], -20 * np.log10([0.4, 0.5]))


@pytest.mark.parametrize(
    ("algorithm", "mixing", "tolerance"),
    [("natural-gradient", MATRIX, 1e-6), ("feedforward", SET_1, 0.3), ("auxiva", {"kind": "room"}, 0.6)],
)
def test_sir_equals_filtering_each_source_alone(algorithm, mixing, tolerance):
    run = run_experiment(experiment(algorithm, mixing, duration=8)).run
    truth = run.scene.truth
    alone = [run.now.demixer.apply(truth.mixing.apply(truth.sources.samples * only)) for only in np.eye(2)]
    power = np.square(alone).sum(axis=1)  # [source, output]
    direct = [
        10 * np.log10(power[j, i] / power[1 - j, i]) for j, i in enumerate(output_of_each_source(run.now))
    ]
    np.testing.assert_allclose(measure(run, "sir"), direct, atol=tolerance)


def test_sir_follows_sources_through_any_order_and_any_count_of_outputs():
    power = np.array([[[1, 100], [0, 0], [10, 1]]], float)
    np.testing.assert_allclose(separation.sir(power), [[10, 20]])
    np.testing.assert_allclose(separation.sir(power[:, :1]), [[np.nan, 20]])


def test_separating_nothing_gains_nothing():
    idle = {"step_size": 1e-8, "start": "identity"}
    mixing = {"kind": "matrix", "values": [[1, 0.1], [0.2, 1]]}
    run = run_experiment(experiment(mixing=mixing, parameters=idle, outputs="raw")).run
    for name in ("sir-gain", "sdr-gain"):
        np.testing.assert_allclose(measure(run, name), 0, atol=0.1)


def test_the_drawn_autocorrelation_is_that_of_the_filtered_signal():
    snapshot = run_experiment(experiment("feedforward", SET_1, {"whitening": 1, "lp_order": 0}, duration=8))
    spoken, delivered = (series.y for series in build_view("autocorrelation", snapshot).series)
    np.testing.assert_allclose(
        delivered, statistics.autocorrelation(wanted_parts(snapshot.run))[:, 0], atol=0.02
    )
    assert np.sum(delivered**2) < np.sum(spoken**2) / 2


def noises(*names):
    return [{"kind": "signal", "name": name} for name in names]


def test_the_laplacians_lead_equals_scipys_log_likelihoods():
    run = run_experiment(
        load_experiment("der-2001/fig-10").changed(sources=noises("laplacian", "gaussian"))
    ).run
    u = stats.zscore(run.scene.truth.sources.samples)
    lead = stats.laplace.logpdf(u, scale=0.5**0.5) - stats.logistic.logpdf(u, scale=3**0.5 / np.pi)
    np.testing.assert_allclose(measure(run, "laplacian-lead"), lead.mean(axis=0) / np.log(2))
    assert measure(run, "laplacian-lead")[0] > 0 > measure(run, "laplacian-lead")[1]


def test_prediction_recovers_the_excitation_of_an_autoregressive_source(tmp_path):
    coloured = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).laplace(size=135_000))
    soundfile.write(tmp_path / "ar.wav", coloured / 100, 16_000)
    sources = [{"kind": "file", "path": tmp_path / "ar.wav"}, *noises("laplacian")]
    run = run_experiment(load_experiment("der-2001/fig-10").changed(sources=sources)).run
    assert measure(run, "prediction-gain") == pytest.approx([-10 * np.log10(1 - 0.9**2), 0], abs=0.3)
    assert measure(run, "residual-kurtosis-ratio") == pytest.approx([1.81 / 0.19, 1], rel=0.3)


def test_swapping_the_mixings_columns_swaps_both_outputs():
    steady = load_experiment("der-2001/fig-27")
    assert measure(run_experiment(steady).run, "swaps") == 0
    edit = {"at": 64_000, "set": {"mixing": {"kind": "matrix", "values": [[0.6, 1], [1, 0.7]]}}}
    snapshot = run_experiment(steady.changed(edits=[edit]))
    assert measure(snapshot.run, "swaps") == 2
    first = build_view("assignment", snapshot).series[0]
    assert (np.nanmedian(first.y[first.x < 4]), first.y[-1]) == (1, 2)


def test_each_runs_own_score_is_drawn():
    snapshot = run_experiment(load_experiment("der-2001/fig-07").changed(duration=1))
    assert [line.y.max() for line in build_view("densities", snapshot).series] == pytest.approx(
        [0.25, 0.5, 1, 0.5]
    )
    line = build_view("squashing", snapshot).series[1]
    np.testing.assert_allclose(line.y, np.tanh(line.x), atol=1e-5)
    for line in build_view("source-histogram", snapshot).series:
        assert np.nansum(line.y) * (line.x[1] - line.x[0]) == pytest.approx(1, abs=0.02)


def test_filtering_distortion_ignores_gain_and_counts_echoes():
    run = run_experiment(experiment("feedforward", SET_1, {"whitening": 1, "lp_order": 0})).run
    for j, (part, i) in enumerate(zip(wanted_parts(run).T, output_of_each_source(run.now), strict=True)):
        _, left, *_ = np.linalg.lstsq(run.scene.truth.images(i)[:, [j]], part)
        expected = 10 * np.log10(left[0] / (part @ part))
        assert measure(run, "filtering-distortion")[j] == pytest.approx(expected, abs=0.01)
    assert (measure(run_experiment(experiment("jade")).run, "filtering-distortion") < -100).all()


def test_the_delay_error_is_that_of_the_rounded_delays():
    held = {"delay_step": 0, "initial_delay": 7.4, "initial_delay_21": 19.6, "passes": 0.1}
    run = run_experiment(experiment("adaptive-delay", {"kind": "delays"}, held)).run
    assert measure(run, "delay-error").tolist() == [3, 0]
    assert np.isnan(measure(run_experiment(experiment("jade")).run, "delay-error")).all()


def test_the_cross_covariance_of_white_sources_peaks_at_the_marked_delays():
    white = [{"kind": "signal", "name": "laplacian"}] * 2
    settings = {"delay_estimate": "cross-covariance", "delay_step": 0, "passes": 0.1}
    snapshot = run_experiment(experiment("adaptive-delay", {"kind": "delays"}, settings, sources=white))
    assert measure(snapshot.run, "delay-error").tolist() == [0, 0]
    figure = build_view("cross-covariance", snapshot)
    assert [lag for lag, _ in figure.marks] == [-20, 10]
    assert all(sorted(line.x[np.argsort(line.y)[-2:]]) == [-20, 10] for line in figure.series)
    x1, x2 = snapshot.run.scene.x.T
    direct = signal.correlate(x1, x2)[len(x1) - 1 + figure.series[0].x]
    np.testing.assert_allclose(figure.series[0].y, direct / direct.max(), atol=1e-4)
