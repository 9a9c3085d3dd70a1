"""What an algorithm is: frozen parameters, explicit state and one bounded step. The run owns the loop."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.registry import Plugin
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings, setting

P = TypeVar("P", bound=Settings)


@dataclass(frozen=True, eq=False)
class Problem:
    """All that an algorithm is told: the mixtures, never the truth.

    Attributes
    ----------
    x : ndarray, shape (samples, microphones)
        Finite float32 or float64, at any level. It must not be modified. A batch algorithm separates it.
        An online one only calibrates on it (level, delays, whitening): it is the whole mixture of a
        file, or the first seconds of a live input.
    sample_rate : int
        In hertz.
    n_sources : int
        How many outputs to give.
    sources_known : bool
        False if the user gave no count, so that `n_sources` is only a default.
    microphone : int or None
        The one, from 0, to which the outputs will be projected back; None for each source's best. Most
        algorithms can ignore it, since projection back follows them.
    is_sound : bool
        False for other data, such as EEG. Only matrix methods are given that, with as many channels as
        sources, and with a whole sample rate that need not be its own.
    is_pictures : bool
        The data is the pixels or the edges of pictures.

    Examples
    --------
    >>> Problem(np.zeros((16_000, 3)), 16_000, n_sources=2).n_microphones
    3
    """

    x: np.ndarray
    sample_rate: int
    n_sources: int
    sources_known: bool = True
    microphone: int | None = 0
    is_sound: bool = True
    is_pictures: bool = False

    @property
    def n_microphones(self) -> int:
        return self.x.shape[1]


class Algorithm(ABC, Generic[P]):
    """What `OnlineAlgorithm` and `BatchAlgorithm` share. Subclass one of those.

    Divergence is not an error here: non-finite or huge weights show in the demixer, where the run finds them.

    Parameters
    ----------
    parameters : Settings
        The run replaces them when a live one is edited, so a step reads them afresh.
    problem : Problem
        The mixtures.

    Attributes
    ----------
    state : dataclass
        All that a step changes. Putting back a deep copy of it must resume exactly.
    given_start : ndarray or None
        A demixing matrix that the user chose. It stands for the demixer until the first step, since a batch
        algorithm's own state may be held to a rotation.
    latency : int
        Samples by which an online algorithm's output lags its input.
    samples_per_update : int
        How many samples an online algorithm takes for one update of its weights.
    """

    state: Any
    given_start: np.ndarray | None = None
    latency: int = 0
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

    def take_over(self, previous: "Algorithm[Any]") -> None:
        """Called when it replaces another version of its own code mid-run, to copy what that has learnt."""


class OnlineAlgorithm(Algorithm[P]):
    """An algorithm that adapts as samples arrive. Its parameters include a `passes_setting`.

    Examples
    --------
    >>> from bssworkbench.algorithms.instantaneous.natural_gradient import METHOD
    >>> x = np.random.default_rng(0).laplace(size=(8_000, 2)) @ [[1, 0.5], [0.5, 1]]
    >>> algorithm = METHOD.start(METHOD.parameters(), Problem(x, 8_000, 2))
    >>> algorithm.process(x[:100]).shape
    (100, 2)
    """

    @property
    def passes(self) -> float:
        """How many times the signal is played through."""
        return self.parameters.by_role("passes", 1)

    @abstractmethod
    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        """Separate the next samples, adapting meanwhile. How the input is cut must change nothing.

        Parameters
        ----------
        block : ndarray, shape (n, microphones)
            The samples that follow those of the last call.
        adapt : bool
            False to filter with the weights frozen.

        Returns
        -------
        ndarray, shape (n, outputs)
            The outputs as they are heard, `latency` samples late.
        """


class BatchAlgorithm(Algorithm[P]):
    """An algorithm that iterates over the whole mixture. Its parameters include an `iterations_setting`.

    Examples
    --------
    >>> from bssworkbench.algorithms.instantaneous.jade import METHOD
    >>> x = np.random.default_rng(0).laplace(size=(8_000, 2)) @ [[1, 0.5], [0.5, 1]]
    >>> algorithm = METHOD.start(METHOD.parameters(), Problem(x, 8_000, 2))
    >>> while not algorithm.converged:
    ...     algorithm.step()
    >>> algorithm.result().apply(x).shape
    (8000, 2)
    """

    @property
    def n_steps(self) -> int:
        """The most steps that it will take."""
        return self.parameters.by_role("iterations")

    @abstractmethod
    def step(self) -> None:
        """One iteration."""


def step_size_setting(default: float, help: str, low: float, high: float, label: str = "Step size μ") -> Any:
    """Declare the parameter `step_size`: live, and on a logarithmic slider from `low` to `high`."""
    return setting(default, help, low=low, high=high, label=label, log=True, live=True, role="step_size")


def passes_setting(default: float) -> Any:
    """Declare the parameter that sets how long an online algorithm runs.

    Parameters
    ----------
    default : float
        The number of passes unless the user sets it.

    Examples
    --------
    >>> class Parameters(Settings):
    ...     passes: float = passes_setting(2)
    >>> Parameters().by_role("passes")
    2
    """
    help = "How many times the signal is played through."
    return setting(default, help, low=0.01, high=10_000, live=True, role="passes")


def iterations_setting(default: int) -> Any:
    """Declare the parameter that sets how long a batch algorithm runs.

    Parameters
    ----------
    default : int
        The number of iterations unless the user sets it.

    Examples
    --------
    >>> class Parameters(Settings):
    ...     iterations: int = iterations_setting(100)
    >>> Parameters().by_role("iterations")
    100
    """
    return setting(
        default, "The most iterations to take.", low=1, high=1_000_000, live=True, role="iterations"
    )


@dataclass(frozen=True)
class Method:
    """An algorithm with what it declares about itself: the value to pass to `bssworkbench.register`.

    Attributes
    ----------
    parameters : subclass of Settings
        Its parameters. The form, ``--set`` and the manual's reference derive from them.
    build : callable
        From (parameters, problem) to an `OnlineAlgorithm` or a `BatchAlgorithm`; usually the class.
    rule : str
        The update rule, as lines of text in which ``$...$`` is TeX and simple HTML tags work.
    reference : str
        Who published it, and where.
    mixture : {"instantaneous", "delayed", "convolutive"}
        The most general kind of mixture that it separates.
    online : bool
        Whether it is online, with its default parameters.
    online_with : callable, optional
        From parameters to that answer, where they decide it.
    shape : {"square", "extra microphones", "any"}
        Whether it needs as many microphones as sources, allows more, or also allows fewer.
    own_microphones : bool
        Whether output i is its source's image at microphone i.
    separates : bool
        False for a method that only dereverberates, and has an output for each microphone.
    falls_back : bool
        Whether the input channels take the place of outputs whose verdict is ``failed``.
    for_data : str
        The matrix method that it runs on data that is not sound, if its own `mixture` is more general.
    function : callable, optional
        The user's function, if a decorator made it.
    plugin : Plugin, optional
        The code that registered it, if that was loaded as a plug-in. Saved experiments hold a copy.

    Examples
    --------
    >>> from bssworkbench.algorithms.registry import method
    >>> method("auxiva").mixture, method("auxiva").online
    ('convolutive', False)
    """

    parameters: type[Settings]
    build: Callable[[Any, Problem], Any]
    rule: str
    reference: str
    mixture: Literal["instantaneous", "delayed", "convolutive"]
    online: bool
    online_with: Callable[[Any], bool] | None = None
    shape: Literal["square", "extra microphones", "any"] = "square"
    own_microphones: bool = False
    falls_back: bool = False
    separates: bool = True
    for_data: str = ""
    function: Callable[..., Any] | None = None
    plugin: Plugin | None = None

    @property
    def takes_data(self) -> bool:
        """Whether it can separate data that is not sound."""
        return self.mixture == "instantaneous" or bool(self.for_data)

    def start(self, parameters: Settings, problem: Problem) -> OnlineAlgorithm[Any] | BatchAlgorithm[Any]:
        """The algorithm, ready for its first step. InputError if it cannot take a problem of this shape."""
        self.check(problem)
        return self.build(parameters, problem)

    def check(self, problem: Problem) -> None:
        """Raise that InputError, without starting."""
        n, m = problem.n_sources, problem.n_microphones
        if n > m and self.shape != "any":
            raise InputError(f"this algorithm cannot find {n} sources with {m} microphones; fastmnmf can")
        if n < m and self.shape == "square":
            raise InputError(
                f"this algorithm needs one microphone per source, not {m} for {n}; "
                f"use {n} of the channels, or an algorithm such as auxiva"
            )
