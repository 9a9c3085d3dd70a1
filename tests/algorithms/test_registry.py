"""An outside algorithm is registered as a built-in one is, and the run reads its parameters by role."""

from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest

import bssworkbench
from bssworkbench.algorithms.base import Method, OnlineAlgorithm
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.registry import ALGORITHMS
from bssworkbench.base.settings import Settings, setting
from tests.experiment.examples import MATRIX, experiment


class Parameters(Settings):
    mu: float = setting(0.001, "Step.", low=0, high=1e3, live=True, role="step_size")
    epochs: float = setting(3, "Passes.", low=0.1, high=10, live=True, role="passes")
    start: int = setting(5, "Seed.", role="seed")


@dataclass
class State:
    w: np.ndarray


class Growth(OnlineAlgorithm[Parameters]):
    def __init__(self, parameters, problem):
        super().__init__(parameters, problem)
        self.state = State(np.eye(2))

    def process(self, block, adapt=True):
        self.state.w *= (1 + self.parameters.mu / 1000) ** len(block)
        return block @ self.state.w.T

    def demixer(self):
        return FirDemixer.from_matrix(self.state.w)


METHOD = Method(Parameters, Growth, "$W$ grows", "None", "instantaneous", online=True)


@pytest.fixture(autouse=True)
def registered():
    with mock.patch.dict(ALGORITHMS):
        bssworkbench.register("growth", METHOD, "Separates nothing")
        yield


def test_the_run_finds_passes_seed_and_step_size_under_any_names():
    runs = bssworkbench.run(experiment("growth", MATRIX, duration=1, sweep={"seeds": 2})).runs
    assert [run.state.position for run in runs] == [48_000, 48_000]
    assert [run.summary()["algorithm"]["start"] for run in runs] == [5, 6]
    wild = bssworkbench.run(experiment("growth", MATRIX, {"mu": 100}, duration=1)).runs[0].summary()
    assert wild["status"] == "diverged" and wild["notes"][-1].endswith("step size, such as 0.001")


def test_an_algorithm_that_takes_over_gets_the_rest_of_the_run():
    edits = [{"at": 100, "set": {"algorithm": "growth"}}]
    run = bssworkbench.run(experiment(parameters={"passes": 2}, duration=1, edits=edits)).runs[0]
    assert (run.summary()["algorithm"]["epochs"], run.state.position) == (2, 32_000)


@pytest.mark.parametrize(
    ("name", "method", "cause"),
    [("auxiva", METHOD, "built-in"), ("my rule", METHOD, "letters"), ("mine", Growth, "should be a Method")],
)
def test_a_bad_registration_is_refused(name, method, cause):
    with pytest.raises(bssworkbench.InputError, match=cause):
        bssworkbench.register(name, method)
