"""Measures against direct computation, and claims against numbers worked by hand."""

import numpy as np
import pytest
from scipy import signal, stats

from bssworkbench.evaluation.claims import evaluate_claims
from bssworkbench.evaluation.curves import output_of_each_source
from bssworkbench.evaluation.measures import curve_values, measure, wanted_parts
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.figures.registry import build_view
from bssworkbench.metrics import separation, statistics
from tests.experiment.examples import MATRIX, SET_1, experiment


@pytest.mark.parametrize(
    ("p", "expected"), [([[1, 0.1], [0.1, 1]], 0.4), ([[1, 0.1], [1, 10]], 1.21), ([[0, -3], [0.2, 0]], 0)]
)
def test_crosstalk_error_of_worked_examples(p, expected):
    assert separation.crosstalk_error(np.array(p, float)) == pytest.approx(expected)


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


def test_statistics_equal_scipys():
    x = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).laplace(size=(20_000, 2)), axis=0)
    x -= x.mean(axis=0)
    np.testing.assert_allclose(statistics.kurtosis(x), stats.kurtosis(x))
    r = signal.correlate(x[:, 1], x[:, 1])[len(x) - 251 : len(x) + 250]
    assert statistics.correlation_factor(x)[1] == pytest.approx(np.sum((r / r[250]) ** 2))
    welch = signal.welch(x, window=np.hanning(512), detrend=False, axis=0)[1]
    np.testing.assert_allclose(statistics.power_spectrum(x)[1:-1], welch[1:-1] / 2)


def test_claims_reduce_runs_as_stated():
    runs = [{"label": "slow", "set": {"step_size": 1e-4}}, {"label": "fast", "set": {"step_size": 4e-4}}]
    timed = {"measure": "sir", "over_time": "time-above", "threshold": 12}
    claims = [
        {"measure": "sir", "source": 2, "runs": ["fast"], "minus": ["slow"], "at_least": -100},
        {**timed, "runs": ["slow"], "at_most": 0},
        {**timed, "threshold": 140, "at_most": 1, "does_not_reproduce": "too much to ask"},
        {"measure": "diverged", "over_runs": "share-below", "threshold": 0.5, "at_least": 100},
    ]
    spec = experiment(
        parameters={"start": "identity"}, runs=runs, claims=[{"paper": "x", **c} for c in claims]
    )
    snapshot = run_experiment(spec)
    slow, fast = snapshot.runs
    difference, time, never, share = evaluate_claims(snapshot)
    assert difference.value == pytest.approx(measure(fast, "sir")[1] - measure(slow, "sir")[1])
    assert np.interp(time.value, slow.times, curve_values(slow, "sir").mean(axis=1)) == pytest.approx(12)
    assert (difference.outcome, time.outcome, never.outcome) == ("holds", "misses", "does not reproduce")
    assert (never.measured, share.measured, share.bound) == ("never", "100%", "≥ 100%")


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


@pytest.mark.parametrize(
    ("claim", "said"),
    [
        ({"measure": "weight: w21x"}, "no such curve"),
        ({"measure": "overlap"}, "not known here"),
        ({"measure": "sir", "source": 3}, "no source 3"),
        ({"measure": "crosstalk", "source": 2}, "not by source"),
        ({"measure": "sir", "after": 100}, "past the end"),
    ],
)
def test_a_claim_that_cannot_be_measured_misses_and_says_why(claim, said):
    (result,) = evaluate_claims(run_experiment(experiment(claims=[{"paper": "", "at_least": 0, **claim}])))
    assert (result.outcome, result.measured) == ("misses", said)
