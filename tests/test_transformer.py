"""`Separator`, against scikit-learn's own checks and its FastICA."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.decomposition import FastICA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from bssworkbench import InputError, Separator
from bssworkbench.algorithms.registry import ALGORITHMS, method

MATRIX_METHODS = [name for name in ALGORITHMS if method(name).mixture == "instantaneous"]


def mixture(n_sources=3, n_channels=3):
    rng = np.random.default_rng(4)
    s, a = rng.laplace(size=(8_000, n_sources)), rng.normal(size=(n_channels, n_sources))
    return s, s @ a.T + rng.normal(size=n_channels) * 50


def matches(a, b):
    return np.abs(np.corrcoef(a.T, b.T)[: a.shape[1], a.shape[1] :]).max(axis=1)


def test_it_passes_scikit_learns_checks():
    outcomes = check_estimator(Separator(), on_skip=None, on_fail=None)
    assert {each["check_name"]: each["exception"] for each in outcomes if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in outcomes) > 40


def test_it_finds_what_fastica_finds():
    _, x = mixture()
    ours = make_pipeline(StandardScaler(), Separator()).fit_transform(x)
    assert matches(ours, FastICA(random_state=0).fit_transform(x)).min() > 0.999
    assert np.allclose(ours.std(axis=0), 1) and np.allclose(ours.mean(axis=0), 0)


@pytest.mark.parametrize("name", MATRIX_METHODS)
def test_every_matrix_method_can_be_inverted(name):
    _, x = mixture()
    ica = Separator(name).fit(x)
    assert np.allclose(ica.inverse_transform(ica.transform(x)), x)
    assert np.allclose(ica.components_ @ ica.mixing_, np.eye(3), atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_rank_is_found_whatever_the_channels_units(dtype):
    s, x = mixture(3, 7)
    x = (x * np.logspace(-6, 3, 7)).astype(dtype)
    x[:, 2] = 5  # a dead channel
    ica = Separator().fit(x)
    assert ica.components_.shape == (3, 7) and matches(s, ica.transform(x)).min() > 0.99
    assert np.allclose(ica.inverse_transform(ica.transform(x)), x, atol=1e-4 * np.abs(x).max(axis=0))


def test_fewer_components_are_the_strongest():
    s, x = mixture(2, 5)
    x += 0.01 * np.random.default_rng(1).normal(size=x.shape)
    assert matches(s, Separator(n_components=2).fit_transform(x)).min() > 0.99


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"algorithm": "auxiva"}, "learns filters"),
        ({"algorithm": "picardo"}, "did you mean 'picard'"),
        ({"n_components": 0}, "n_components"),
        ({"parameters": {"iterations": -1}}, "iterations"),
    ],
)
def test_bad_settings_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Separator(**arguments).fit(mixture()[1])


def test_scikit_learn_is_optional():
    code = "import sys; sys.modules['sklearn'] = None\nfrom bssworkbench import *\n"
    code += "print(separate.__name__)\nfrom bssworkbench import Separator"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ended.stdout == "separate\n" and "Separator needs scikit-learn" in ended.stderr
