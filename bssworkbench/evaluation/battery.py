"""What every algorithm promises, built-in or not, checked on two bundled voices."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy import ndarray

from bssworkbench._jit import pool
from bssworkbench._jit.blas import serial_blas
from bssworkbench.algorithms.base import OnlineAlgorithm, Problem
from bssworkbench.algorithms.own.mistakes import CodeError
from bssworkbench.algorithms.registry import ALGORITHMS, BUILT_IN, method
from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.experiment.schema import AlgorithmConfig
from bssworkbench.io.audio import read_audio
from bssworkbench.io.voices import voice_path
from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.mixing.filters import DelayMixing, FirMixing
from bssworkbench.mixing.matrix import MatrixMixing
from bssworkbench.mixing.room import RoomMixing

RATE = 16_000
LEAST_GAIN_DB = 10
_LEVEL = 0.035


class CheckFailed(WorkbenchError, AssertionError):
    """An algorithm does not keep a promise."""


def read_sources(paths: Any, n_samples: int) -> ndarray:
    """(samples, sources), each with zero mean and unit variance."""
    sources = np.column_stack([np.resize(read_audio(path)[0][:, 0], n_samples) for path in paths]).astype(
        float
    )
    return (sources - sources.mean(axis=0)) / sources.std(axis=0)


@cache
def voices(n: int, n_samples: int = 135_000) -> ndarray:
    return read_sources(map(voice_path, ("english", "italian", "french", "librivox")[:n]), n_samples)


def own_mixing(name: str) -> Any:
    """For two sources. Time-domain networks get Der's short filters, and other convolutive methods a room."""
    chosen = method(name)
    if chosen.mixture == "instantaneous":
        return MatrixMixing.parse({"values": [[1, 0.6], [0.7, 1]]})
    if chosen.mixture == "delayed":
        return DelayMixing()
    if name in BUILT_IN:
        return FirMixing() if str(ALGORITHMS[name][0]).startswith("convolutive.") else RoomMixing()
    return FirMixing() if "taps" in chosen.parameters.model_fields else RoomMixing()


def with_silence(signal: ndarray) -> ndarray:
    """With two seconds of digital silence in the middle."""
    return np.insert(signal, [len(signal) // 2] * 2 * RATE, 0, axis=0)


def finish(algorithm: Any) -> Any:
    """Take an algorithm to its end, with none of a run's history."""
    x = algorithm.problem.x
    if isinstance(algorithm, OnlineAlgorithm):
        total = round(algorithm.passes * len(x))
        for done in range(0, total, len(x)):
            algorithm.process(x[: total - done])
        return algorithm
    steps = 0
    while steps < algorithm.n_steps and not algorithm.converged:
        algorithm.step()
        steps += 1
    return algorithm


def sir_gain(evaluator: BssEval, x: ndarray, outputs: ndarray) -> float:
    """Mean SIR in dB, above that of the microphones when each source is given the one that suits it best."""
    return evaluator.evaluate(outputs).sir.mean() - evaluator.evaluate(x).sir.mean()


@cache
def _system(mixing: Any) -> Any:
    return mixing.build(2, RATE, 0)


@cache
def _evaluator(gap: bool) -> BssEval:
    return BssEval(with_silence(voices(2)) if gap else voices(2))


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise CheckFailed(otherwise)


def _advance(algorithm: Any, steps: int = 3) -> ndarray:
    """Take a few steps, and return what the demixer then makes of the mixture."""
    x = algorithm.problem.x
    for _ in range(steps):
        if isinstance(algorithm, OnlineAlgorithm):
            algorithm.process(x[:7001])
        elif not algorithm.converged:
            algorithm.step()
    y = algorithm.demixer().apply(x)
    _require(y.std() > 0, "after a few steps, its outputs are silent or not finite")
    return y


class Battery:
    """The checks of one algorithm. Each raises `CheckFailed`, or returns what it measured, if anything.

    One that only decorrelates or dereverberates is given `separates=False`.
    """

    def __init__(self, config: AlgorithmConfig, separates: bool = True) -> None:
        self._config, self._separates = config, separates and config.method.separates

    def checks(self) -> list[Callable[[], str | None]]:
        """Those that apply."""
        separating = [self.separates_its_own_kind_of_mixture, self.keeps_level_and_timing]
        online = [self.ignores_how_the_input_is_cut, self.learns_nothing_while_frozen]
        return [
            *(separating if self._separates else []),
            self.works_at_any_level_and_through_silence,
            self.repeats_exactly_and_leaves_its_input_alone,
            self.resumes_from_a_copy_of_its_state,
            self.never_changes_a_demixer_that_it_has_given,
            *(online if self._config.online else []),
            self.says_truly_whether_it_is_online,
        ]

    @cached_property
    def _mixture(self) -> ndarray:
        return _system(own_mixing(self._config.name)).apply(_LEVEL * voices(2))

    @property
    def _excerpt(self) -> ndarray:
        return self._mixture[RATE : 3 * RATE].copy()

    def _start(self, x: ndarray) -> Any:
        return self._config.method.start(self._config.parameters, Problem(x, RATE, 2))

    def _separated(self, x: ndarray) -> tuple[Any, ndarray]:
        algorithm = finish(self._start(x))
        _require(algorithm.demixer().norm < np.inf, "it diverges; try a smaller step size")
        demixer = algorithm.result()
        y = demixer.apply(x)
        _require(np.isfinite(y).all(), "its outputs are not finite")
        return demixer, y

    @cached_property
    def _result(self) -> tuple[Any, ndarray]:
        return self._separated(self._mixture)

    def _gain(self, x: ndarray, y: ndarray, where: str = "") -> float:
        _require(y.shape == x.shape, f"it gives outputs of shape {y.shape} for two sources{where}")
        gain = sir_gain(_evaluator(gap=len(x) > len(self._mixture)), x, y)
        _require(
            gain >= LEAST_GAIN_DB, f"the SIR gains {gain:.1f} dB{where}, and should gain {LEAST_GAIN_DB}"
        )
        return gain

    def separates_its_own_kind_of_mixture(self) -> str:
        gain = self._gain(self._mixture, self._result[1])
        return f"{self._config.method.mixture}; the SIR gains {gain:.1f} dB"

    def keeps_level_and_timing(self) -> None:
        """Each output is its source as the first microphone hears it, or as its own does."""
        system, y = _system(own_mixing(self._config.name)), self._result[1]
        _require(y.shape == self._mixture.shape, f"it gives outputs of shape {y.shape} for two sources")
        for source in range(2):
            image = system.images(_LEVEL * voices(2), source * self._config.method.own_microphones)[:, source]
            output = y[:, np.argmax(np.abs(image @ y))]
            fits = [output @ np.roll(image, lag) / (image @ image) for lag in range(-64, 65)]
            _require(
                np.argmax(fits) == 64, f"source {source + 1} is shifted by {np.argmax(fits) - 64} samples"
            )
            # The outputs add up to the microphone, so a source lacks in one what it leaks into the other.
            in_both = y.sum(axis=1) @ image / (image @ image)
            right = abs(fits[64] - 1) <= 0.25 or abs(in_both - 1) <= 0.02
            _require(right, f"source {source + 1} has {fits[64]:.2f} times its level")

    def works_at_any_level_and_through_silence(self) -> None:
        x = with_silence(self._mixture)
        for peak in (1e-4, 32768):
            scaled, where = (x * (peak / np.abs(x).max())).astype(np.float32), f" for a peak of {peak:g}"
            y = self._separated(scaled)[1]
            _require(
                peak / 10 < np.abs(y).max() < 10 * peak, f"its outputs reach {np.abs(y).max():.2g}{where}"
            )
            if self._separates:
                self._gain(scaled, y, where)

    def repeats_exactly_and_leaves_its_input_alone(self) -> None:
        x, results, usual = self._excerpt, [], pool.N_THREADS
        try:
            for n_threads in (1, 4):
                pool.N_THREADS = n_threads
                results.append(_advance(self._start(x)))
        finally:
            pool.N_THREADS = usual
        _require(np.array_equal(x, self._excerpt), "it changes the mixture in place")
        _require(
            np.array_equal(results[0], results[1]), "runs on 1 and 4 threads differ; seed any random numbers"
        )

    def resumes_from_a_copy_of_its_state(self) -> None:
        first, second = self._start(self._excerpt), self._start(self._excerpt)
        _advance(first, 1)
        saved = deepcopy(first.state)
        expected = _advance(first)
        for algorithm in (first, second):
            algorithm.state = deepcopy(saved)
            _require(
                np.array_equal(_advance(algorithm), expected), "it remembers something outside its state"
            )

    def never_changes_a_demixer_that_it_has_given(self) -> None:
        algorithm = self._start(self._excerpt)
        demixer = algorithm.demixer()
        before = demixer.apply(self._excerpt)
        _advance(algorithm)
        _require(
            np.array_equal(demixer.apply(self._excerpt), before), "its demixer shares an array with its state"
        )
        _require(np.isfinite(list(algorithm.tracks().values())).all(), "one of its tracks is not finite")

    def ignores_how_the_input_is_cut(self) -> None:
        x = self._excerpt
        whole, cut = self._start(x), self._start(x)
        edges = [0, 0, 1, 2, *np.sort(np.random.default_rng(0).integers(2, len(x), 40)), len(x)]
        heard = np.concatenate([cut.process(x[a:b]) for a, b in pairwise(edges)])
        _require(np.array_equal(heard, whole.process(x)), "its outputs depend on the lengths of the blocks")
        same = np.array_equal(cut.demixer().filters().taps, whole.demixer().filters().taps)
        _require(same, "its demixer depends on the lengths of the blocks")

    def learns_nothing_while_frozen(self) -> None:
        x = self._excerpt
        algorithm = self._start(x)
        algorithm.process(x)
        frozen = algorithm.demixer()
        heard = algorithm.process(x, adapt=False)[algorithm.latency :]
        same = np.array_equal(algorithm.demixer().filters().taps, frozen.filters().taps)
        _require(same, "its demixer changes when adapt is False")
        settled = slice(RATE // 2, RATE)
        expected = frozen.apply(x)[settled]
        alike = np.linalg.norm(heard[settled] - expected) < 0.1 * np.linalg.norm(expected)
        _require(alike, "what it gives while frozen is not its demixer's output, delayed by its latency")

    def says_truly_whether_it_is_online(self) -> None:
        parameters = self._config.parameters
        choices = [{each.name: value} for each in parameters.declarations() for value in each.choices]
        for choice in [{}, *choices]:
            config = AlgorithmConfig(self._config.name, parameters.changed(**choice), self._config.version)
            started = config.method.start(config.parameters, Problem(self._mixture, RATE, 2))
            right = config.online == isinstance(started, OnlineAlgorithm)
            _require(right, f"its Method has online={config.online}{f', with {choice}' if choice else ''}")


@dataclass(frozen=True, repr=False)
class Report:
    """A line for each check."""

    lines: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join(self.lines)


@serial_blas()
def check_algorithm(name: str | Callable[..., Any], /, **parameters: Any) -> Report:
    """Put an algorithm through the checks that the built-in ones must pass.

    Parameters
    ----------
    name : str or callable
        Its name, or a function under `rule` or `separator`.
    **parameters
        Values to use in place of its defaults.

    Returns
    -------
    Report
        It prints as a line for each check.

    Raises
    ------
    WorkbenchError
        If any check fails, with the whole report. It is also an `AssertionError`.

    Examples
    --------
    >>> print(check_algorithm("jade"))  # doctest: +ELLIPSIS
    passed  separates its own kind of mixture: instantaneous; the SIR gains ... dB
    passed  keeps level and timing
    ...
    """
    names = [key for key, (entry, _) in ALGORITHMS.items() if getattr(entry, "function", key) == name]
    if not (names or isinstance(name, str)):
        raise InputError(f"name: should be an algorithm's name, or a decorated function, not {name!r:.40}")
    config, lines = AlgorithmConfig.of(name if isinstance(name, str) else names[-1], **parameters), []
    for check in Battery(config).checks():
        try:
            with np.errstate(all="ignore"):
                outcome, detail = "passed", check()
        except (CheckFailed, CodeError, np.linalg.LinAlgError) as error:
            outcome, detail = "FAILED", str(error)
        lines.append(f"{outcome}  {check.__name__.replace('_', ' ')}{f': {detail}' if detail else ''}")
    report = Report(tuple(lines))
    if n_failed := sum(line.startswith("FAILED") for line in lines):
        raise CheckFailed(f"{config.name} fails {n_failed} of {len(lines)} checks:\n{report}")
    return report
