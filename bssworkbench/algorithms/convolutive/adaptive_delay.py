"""Torkkola's feedback network with one adaptive weight and delay a path (Der, section 2.2, Eqs 6-9)."""

from itertools import permutations
from typing import Literal, Self

import numpy as np
from numpy import ndarray
from pydantic import model_validator

from bssworkbench.algorithms._kernels.feedback_loop import Network, NetworkParameters
from bssworkbench.algorithms.base import Method, Problem
from bssworkbench.algorithms.convolutive.gcc_phat import covariance_delays, cross_delays
from bssworkbench.algorithms.demixers.feedback import solve_lag_zero
from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import inline_kernel

_LONGEST_DELAY = 4096
_DEFAULT_SECONDS = 0.016  # about 5 m of air
_ESTIMATES = {
    "gcc-phat": ("GCC-PHAT", cross_delays),
    "cross-covariance": ("The cross-covariance", covariance_delays),
}

RULE = r"""
$u_i(t) = w_{ii} x_i(t)$ ${}+ \sum_{j \ne i} w_{ij} u_j(t - d_{ij})$ (Eq. 6)
$\Delta w_{ij} = \mu \varphi(u_i) u_j(t - d_{ij})$ (Eq. 8)
$\Delta d_{ij} = -\nu \varphi(u_i) w_{ij} u^{\prime}_j(t - d_{ij})$ (Eq. 9)
"""


@inline_kernel
def output(gains: ndarray, paths: ndarray, x: ndarray, u: ndarray, t: int, lag_zero: ndarray) -> None:
    """u[i, now] is u_i(t), and gains[i] is w_ii. `paths` holds w_ij, and d_ij before rounding."""
    w, d, now, instant = paths[0], paths[1], u.shape[1] - len(x) + t, False
    for i in range(len(gains)):
        total = gains[i] * x[t, i] + 1e-100  # never subnormal, which is slow
        for j in range(len(gains)):
            lag = int(d[i, j] + 0.5)
            lag_zero[i, j] = 0.0 if lag else w[i, j]
            if j != i and lag:
                total += w[i, j] * u[j, now - lag]  # Eq. 6
            elif j != i:
                instant = True
        u[i, now] = total
    if instant:  # a delay of 0 makes the outputs define one another
        solve_lag_zero(lag_zero, u, now)


@inline_kernel
def update(
    gains: ndarray,
    paths: ndarray,
    x: ndarray,
    u: ndarray,
    t: int,
    i: int,
    phi: float,
    steps: tuple,
) -> None:
    (mu, mu_gain, nu), w, d, memory = steps, paths[0], paths[1], u.shape[1] - len(x)
    gains[i] += mu_gain * (phi * x[t, i] + 1 / gains[i])  # Eq. 7
    for j in range(len(gains)):
        if j != i:
            then = memory + t - int(d[i, j] + 0.5)
            slope = (u[j, min(then + 1, memory + t)] - u[j, then - 1]) / 2
            delay = d[i, j] - nu * phi * w[i, j] * slope  # Eq. 9
            if 0 <= delay <= memory - 1:  # false for NaN too: a delay is an index
                d[i, j] = delay
            w[i, j] += mu * phi * u[j, then]  # Eq. 8


class Parameters(NetworkParameters):
    delay_step: float = setting(
        1e-4, "ν, the step of the delays; 0 holds them.", low=0, high=10, label="Delay step size", live=True
    )
    initial_delay: float | None = setting(
        None,
        "Where all delays start. Automatically each is estimated from the mixtures.",
        low=0,
        high=_LONGEST_DELAY,
        unit="samples",
    )
    initial_delay_21: float | None = setting(
        None,
        "Where d21 starts, if not with the others.",
        low=0,
        high=_LONGEST_DELAY,
        unit="samples",
        label="Initial d21",
        advanced=True,
    )
    delay_estimate: Literal["gcc-phat", "cross-covariance"] = setting(
        "gcc-phat",
        "How automatic starting delays are found. The report tried cross-covariance.",
        advanced=True,
    )
    longest_delay: int | None = setting(
        None,
        "The delays stay below this. Automatically it is 16 ms.",
        low=1,
        high=_LONGEST_DELAY,
        unit="samples",
        advanced=True,
    )

    @model_validator(mode="after")
    def _starts_within_reach(self) -> Self:
        for name in ("initial_delay", "initial_delay_21"):
            if self.longest_delay and (getattr(self, name) or 0) > self.longest_delay:
                raise ValueError(f"{name}: should be at most longest_delay, which is {self.longest_delay}")
        return self


class AdaptiveDelay(Network[Parameters]):
    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        n, start = problem.n_sources, parameters.initial_delay
        longest = parameters.longest_delay or int(
            max(
                _DEFAULT_SECONDS * problem.sample_rate,
                2 * (start or 0),
                2 * (parameters.initial_delay_21 or 0),
            )
        )
        super().__init__(parameters, problem, (output, update), longest + 1, np.zeros((2, n, n)))
        self._estimate_name, estimate = _ESTIMATES[parameters.delay_estimate]
        self._start = estimate(problem.x, longest) if start is None else np.full((n, n), start)
        self._paths = list(permutations(range(n), 2))
        self.state.weights[1] = self._start
        if parameters.initial_delay_21 is not None and n > 1:
            self.state.weights[1, 1, 0] = parameters.initial_delay_21

    def tracks(self) -> dict[str, float]:
        weights, delays = self.state.weights.tolist()
        return {
            **{f"delay: d{i + 1}{j + 1}": delays[i][j] for i, j in self._paths},
            **{f"weight: w{i + 1}{j + 1}": weights[i][j] for i, j in self._paths},
            **super().tracks(),
        }

    def explanation(self) -> str:
        if self.parameters.initial_delay is not None:
            return ""
        paths = [path for path in self._paths if path != (1, 0) or self.parameters.initial_delay_21 is None]
        found = ", ".join(f"d{i + 1}{j + 1} = {self._start[i, j]}" for i, j in paths)
        return f"{self._estimate_name} started the delays at {found} samples."

    def _steps(self) -> tuple:
        p = self.parameters
        return p.step_size, p.step_size * p.adapt_gains, p.delay_step

    def _cross(self) -> ndarray:
        weights, delays = self.state.weights
        lags = (delays + 0.5).astype(int)
        return weights[..., None] * (
            lags[..., None] == np.arange(max((lags[path] for path in self._paths), default=0) + 1)
        )


METHOD = Method(
    Parameters,
    AdaptiveDelay,
    rule=RULE,
    reference="Torkkola, ICASSP 1996; Der (2001), Eqs 6-9",
    mixture="delayed",
    online=True,
)
