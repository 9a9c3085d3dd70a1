"""All that is public has an example in its docstring, and every example runs."""

import doctest
from importlib import import_module
from pathlib import Path
from unittest import mock

import pytest

import bssworkbench
from bssworkbench.algorithms.registry import ALGORITHMS

PACKAGE = Path(bssworkbench.__file__).parent
WITH_EXAMPLES = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]
# What docs/adding-an-algorithm.md tells outside algorithms to build on.
FOR_ALGORITHMS = {
    "algorithms.base": "BatchAlgorithm OnlineAlgorithm Method Problem iterations_setting passes_setting",
    "algorithms.demixers.fir": "FirDemixer",
    "algorithms.demixers.feedback": "FeedbackDemixer",
    "algorithms.demixers.spectral": "SpectralDemixer",
    "base.settings": "Settings setting",
    "dsp.kernel": "kernel",
    "dsp.whitening": "mean_and_covariance whitening_matrix",
}
PUBLIC = [
    *(("bssworkbench", name) for name in dir(bssworkbench)),
    ("bssworkbench.results", "Separation"),
    ("bssworkbench.results", "Results"),
    *((f"bssworkbench.{home}", name) for home, names in FOR_ALGORITHMS.items() for name in names.split()),
]


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(ALGORITHMS):
        outcome = doctest.testmod(import_module(name))
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize(("module", "name"), PUBLIC)
def test_what_is_public_has_an_example(module, name):
    assert "Examples\n" in getattr(import_module(module), name).__doc__
