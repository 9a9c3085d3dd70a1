import numpy as np
import pytest
import soundfile
from scipy import signal, stats

from bssworkbench.api import load_experiment
from bssworkbench.evaluation.measures import measure
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.figures.registry import build_view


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
