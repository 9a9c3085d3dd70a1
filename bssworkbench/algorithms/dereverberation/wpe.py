"""Dereverberation by weighted prediction error (Nakatani et al., 2010; Yoshioka and Nakatani, 2012).

In each frequency bin, the late reverberation in the microphones' frame x(t) is a linear function of earlier
frames x̄(t). The voice itself is not, if they are at least Δ frames old. So the error d of the best
prediction is the direct sound and its first reflections. Speech is taken to be Gaussian with a variance λ
that changes from frame to frame, which gives most weight to the pauses, where only reverberation is heard.

Numbers in comments are those of the equations in `RULE`. Frames are rows here: an array holds xᵀ.
"""

from dataclasses import dataclass

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms.base import BatchAlgorithm, Method, Problem, iterations_setting
from bssworkbench.algorithms.demixers.dereverberating import (
    MOST_DELAY,
    MOST_TAPS,
    DereverberatingDemixer,
    Dereverberator,
    bin_groups,
    stacked_past,
)
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.dereverberation.frames import LearningFrames, outer_products
from bssworkbench.base.limits import MAX_FFT_SIZE
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.stft import Stft, fft_size_near

RULE = r"""
(1) Earlier frames: $\bar{x}(t) = [x(t - \Delta), \ldots, x(t - \Delta - K + 1)]$
(2) $R = E[\bar{x} \bar{x}^H / \lambda]$ and $P = E[\bar{x} x^H / \lambda]$
(3) Prediction filter: $G = R^{-1} P$
(4) Prediction error: $d = x - G^H \bar{x}$
(5) Share removed: $\rho = E[|x - d|^2] / E[|d|^2]$
(6) Variance: $\lambda = |d|^2 + 0.12 (\rho / M)^2 E[|d|^2]$
"""

_WINDOW = 0.064  # seconds
_LONGEST = 0.7  # seconds of earlier frames
_UNKNOWNS = 96  # the most taps times microphones, unless that leaves under four taps
_FRAMES_PER_UNKNOWN = 4  # with fewer, the filter would predict the voice itself, by chance
_UNPREDICTABLE = 0.12  # the factor in (6)
_FLOOR = 1e-4  # added to λ, as a share of the bin's mean
_LEVEL_FLOOR = 3e-3  # the same in `level`, and in the test for reverberation
_LOADING = 1e-5  # on the diagonal of R, as a share of its mean: above single precision's errors
_FEWEST_FRAMES = 48  # that are usable; with fewer, nothing is done
# The test for reverberation is a small WPE, on two microphones and frames that do not overlap the present.
_TEST_DELAY, _TEST_UNKNOWNS, _TEST_BINS = 4, 8, 256
_TEST_MARGIN = 0.15  # dB: dry voices give under 0.05, and rooms 0.4 to 1


def update(x: np.ndarray, past: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """G and d, from (bins, frames, microphones) x, its `past` x̄, and (bins, frames) `weights` 1 / λ."""
    root = np.sqrt(weights)[..., None]
    weighted = past * root  # (1)
    R = outer_products(weighted, _LOADING)  # (2)
    P = weighted.mT @ (x * root).conj()  # (2)
    G = np.linalg.solve(R, P).astype(np.complex64)  # (3)
    return G, x - past.copy() @ G.conj()  # (4)


def variance(x: np.ndarray, d: np.ndarray) -> np.ndarray:
    """λ as (bins, frames), in units of the bin's mean |d|².

    The more reverberation there was, and the fewer microphones, the more of it no filter can predict. That
    fills the pauses, and the second term keeps them from taking all the weight.
    """
    kept, removed = np.vecdot(d, d).real, np.vecdot(x - d, x - d).real
    rho = removed.sum(axis=1, keepdims=True) / (kept.sum(axis=1, keepdims=True) + 1e-30)  # (5)
    return _relative(kept) + _UNPREDICTABLE * (rho / x.shape[2]) ** 2  # (6)


def _relative(powers: np.ndarray) -> np.ndarray:
    return powers / (powers.sum(axis=1, keepdims=True) / max(powers.shape[1], 1) + 1e-30)


def weighting(variances: np.ndarray, usable: np.ndarray, floor: float = _FLOOR) -> np.ndarray:
    """1 / λ as (bins, frames), with λ averaged over three bins; 0 in the frames that are not `usable`."""
    from scipy.ndimage import uniform_filter1d

    return usable / (uniform_filter1d(_relative(variances), 3, axis=0) + floor)


def level(d: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Each bin's mean level in dB, in which a pause counts as much as a vowel."""
    return 10 * np.log10(np.vecdot(d, d).real / d.shape[2] + _LEVEL_FLOOR) @ usable / max(usable.sum(), 1)


def is_reverberant(frames: LearningFrames) -> bool:
    """Whether the past predicts the frames better than the future does, as it will if they hold echoes.

    What is predictable in a dry voice or a steady tone, or by chance, is equally so in both directions.
    """

    def error(x: np.ndarray, usable: np.ndarray) -> float:
        past = stacked_past(x, _TEST_DELAY, _TEST_UNKNOWNS // x.shape[2])
        d = x = x[:, -past.shape[1] :]
        usable = usable[-past.shape[1] :]
        for _ in range(2):
            d = update(x, past, weighting(np.vecdot(d, d).real, usable, _LEVEL_FLOOR))[1]
        return float(np.mean(level(d, usable) - level(x, usable)))

    x, usable = frames.present[:_TEST_BINS, 3:, :2], frames.usable[3:]  # three frames hold the abrupt start
    return error(x[:, ::-1].copy(), usable[::-1]) - error(x.copy(), usable) > _TEST_MARGIN


class Parameters(Settings):
    iterations: int = iterations_setting(5)
    taps: int | None = setting(
        None,
        "How many earlier frames predict the reverberation. Automatic: up to 0.7 s, and fewer with many "
        "microphones or a short recording.",
        low=1,
        high=MOST_TAPS,
        unit="frames",
        label="Taps K",
    )
    delay: int = setting(
        2,
        "The age of the newest of them. Reflections that arrive sooner are kept. At 1, frames overlap so "
        "much that some of the voice is predicted and lost.",
        low=1,
        high=MOST_DELAY,
        unit="frames",
        label="Delay Δ",
    )
    fft_size: int | None = setting(
        None,
        "Length of a frame; the next begins a quarter of that later. Automatic: 64 ms.",
        low=16,
        high=MAX_FFT_SIZE,
        unit="samples",
        label="FFT size",
        log=True,
        advanced=True,
    )


@dataclass
class State:
    dereverberator: Dereverberator
    weights: np.ndarray  # 1 / λ: (bins, frames)
    error: float = 0.0  # dB: the `level` of d, less that of x
    iteration: int = 0


class Wpe(BatchAlgorithm[Parameters]):
    """Output i is microphone i without its late reverberation."""

    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        rate, n = problem.sample_rate, problem.n_microphones
        size = fft_size_near(_WINDOW * rate)
        usual, stft = (Stft(each, each // 4) for each in (size, parameters.fft_size or size))
        most = parameters.taps or int(min(_LONGEST * rate / stft.hop, max(_UNKNOWNS / n, 4), MOST_TAPS))
        self._frames = frames = LearningFrames(problem.x, rate, stft, parameters.delay + max(most, 1) - 1)
        x, usable = frames.present, frames.usable
        self._taps = parameters.taps or min(most, int(usable.sum() / _FRAMES_PER_UNKNOWN / n))
        self._obstacle = ""  # why nothing is done
        tested = frames if stft == usual else LearningFrames(problem.x[:, :2], rate, usual, reach=0)
        if tested.usable.sum() < _FEWEST_FRAMES or not 0 < n * self._taps <= usable.sum():
            self._obstacle = "There is too little sound to learn the reverberation from"
        elif not is_reverberant(tested):
            self._obstacle = "No reverberation was found"
        self._input_level = level(x, usable).mean()
        heard = x @ frames.colouring.mT
        nothing = Dereverberator(np.zeros((1, 1, n, n), np.complex64), parameters.delay, stft)
        self.state = State(nothing, weighting(np.vecdot(heard, heard).real, usable))

    def step(self) -> None:
        frames, state, delay = self._frames, self.state, self.parameters.delay
        x = frames.present
        past = stacked_past(frames.spectra, delay, self._taps)[:, -x.shape[1] :]

        def iterate(bins: slice) -> tuple[np.ndarray, ...]:
            G, d = update(x[bins], past[bins], state.weights[bins])
            to_heard = frames.colouring[bins].mT
            return G, variance(x[bins] @ to_heard, d @ to_heard), level(d, frames.usable)

        parts = parallel_map(iterate, bin_groups(len(past), past[0].size))
        G, variances, levels = map(np.concatenate, zip(*parts, strict=True))
        self.state = State(
            Dereverberator(frames.for_microphones(G), delay, frames.stft),
            weighting(variances, frames.usable),
            float(levels.mean() - self._input_level),
            state.iteration + 1,
        )

    @property
    def converged(self) -> bool:
        return bool(self._obstacle)

    def demixer(self) -> DereverberatingDemixer:
        n = min(self.problem.n_sources, self.problem.n_microphones)
        chosen = FirDemixer(np.eye(n, self.problem.n_microphones)[..., None], microphones=tuple(range(n)))
        return DereverberatingDemixer(self.state.dereverberator, chosen)

    def tracks(self) -> dict[str, float]:
        return {"prediction-error": self.state.error}

    def explanation(self) -> str:
        mono = "The recording is mono, and separation needs two microphones. " * (
            self.problem.n_microphones == 1
        )
        if self._obstacle:
            return f"{mono}{self._obstacle}, so none was removed."
        delay, frame = self.parameters.delay, 1000 * self._frames.stft.hop / self.problem.sample_rate
        return (
            f"{mono}WPE removes the reverberation that it can predict from the sound {delay * frame:.0f} to "
            f"{(delay + self._taps - 1) * frame:.0f} ms earlier."
        )


METHOD = Method(
    Parameters,
    Wpe,
    rule=RULE,
    reference="T. Yoshioka and T. Nakatani, Generalization of multi-channel linear prediction methods for "
    "blind MIMO impulse response shortening, IEEE TASLP 2012",
    mixture="convolutive",
    online=False,
    separates=False,
    shape="any",
    own_microphones=True,
)
