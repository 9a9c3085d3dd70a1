"""What an algorithm is: frozen parameters, explicit state and one bounded step. The run owns the loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings, setting

P = TypeVar("P", bound=Settings)


@dataclass(frozen=True, eq=False)
class Problem:
    """All that an algorithm is told.

    A batch algorithm separates `x`. An online one only calibrates on it (level, delays, whitening):
    it is the whole mixture of a file, or the first seconds of a live input.
    """

    x: np.ndarray  # (samples, microphones), float32 or float64, finite, at any level; never modified
    sample_rate: int
    n_sources: int
    sources_known: bool = True  # False when the user gave no count, and `n_sources` is only the most possible

    @property
    def n_microphones(self) -> int:
        return self.x.shape[1]


class Algorithm(ABC, Generic[P]):
    """All that a step changes lives in `state`, a dataclass: putting back a deep copy of it resumes exactly.

    The run replaces `parameters` when a live one is edited, so a step reads them afresh. Divergence is
    not an error here: non-finite or huge weights simply show in the demixer, where the run finds them.
    """

    state: Any
    latency: int = 0  # samples by which an online algorithm's output lags its input
    samples_per_update: int = 1

    def __init__(self, parameters: P, problem: Problem) -> None:
        self.parameters = parameters
        self.problem = problem

    @abstractmethod
    def demixer(self) -> Demixer:
        """The demixer as it stands, for input at the problem's own level. It shares nothing with `state`."""

    def result(self) -> Demixer:
        """The demixer whose outputs users get: by default, projected back to the first microphone."""
        demixer = self.demixer()
        return demixer if demixer.microphones else demixer.project_back(0)

    @property
    def converged(self) -> bool:
        """True once further steps would change nothing that matters."""
        return False

    def tracks(self) -> dict[str, float]:
        """Cheap numbers worth plotting, keyed "quantity" or "quantity: line": "cost", "delay: d12"."""
        return {}

    def explanation(self) -> str:
        """A sentence on whatever the algorithm chose for itself."""
        return ""


class OnlineAlgorithm(Algorithm[P]):
    """Adapts as samples arrive. Its parameters include `passes`."""

    @property
    def passes(self) -> float:
        """How many times the signal is played through."""
        return self.parameters.by_role("passes", 1)

    @abstractmethod
    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        """(n, microphones) to the (n, outputs) heard meanwhile. How the input is cut changes nothing."""


class BatchAlgorithm(Algorithm[P]):
    """Iterates over the whole mixture."""

    @property
    def n_steps(self) -> int:
        """The most steps that it will take."""
        return self.parameters.by_role("iterations")

    @abstractmethod
    def step(self) -> None:
        """One iteration."""


def passes_setting(default: float) -> Any:
    return setting(
        default,
        "How many times the signal is played through.",
        low=0.01,
        high=10_000,
        live=True,
        role="passes",
    )


def iterations_setting(default: int) -> Any:
    return setting(
        default, "The most iterations to take.", low=1, high=1_000_000, live=True, role="iterations"
    )


@dataclass(frozen=True)
class Method:
    """What an algorithm's module offers, under the name METHOD."""

    parameters: type[Settings]
    build: Callable[[Any, Problem], Any]
    rule: str  # the update rule: lines of text, in which $...$ is TeX and simple HTML tags work
    reference: str  # who published it, and where
    mixture: Literal["instantaneous", "delayed", "convolutive"]  # the most general kind that it separates
    online: bool  # with default parameters
    online_with: Callable[[Any], bool] | None = None  # where its parameters decide that
    shape: Literal["square", "extra microphones", "any"] = "square"
    own_microphones: bool = False  # output i is as microphone i hears it, not as the first does

    def start(self, parameters: Settings, problem: Problem) -> OnlineAlgorithm[Any] | BatchAlgorithm[Any]:
        n, m = problem.n_sources, problem.n_microphones
        if n > m and self.shape != "any":
            raise InputError(f"this algorithm cannot find {n} sources with {m} microphones; fastmnmf can")
        if n < m and self.shape == "square":
            raise InputError(
                f"this algorithm needs one microphone per source, not {m} for {n}; "
                f"use {n} of the channels, or an algorithm such as auxiva"
            )
        return self.build(parameters, problem)
