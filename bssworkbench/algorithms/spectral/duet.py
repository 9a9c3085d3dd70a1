"""DUET, the degenerate unmixing estimation technique (Yılmaz and Rickard, 2004).

It finds any number of sources with two microphones, if the second hears each as a scaled and delayed copy of
what the first hears. Further microphones are not used to find them.

Where one source dominates a bin of a frame, x₂ / x₁ gives its attenuation a and its delay δ. So the sources
are the peaks of a histogram of (a, δ). A phase fixes δ only up to whole periods. The paper therefore needs
delays under one sample; here a bin votes for every delay that fits it, so the microphones may be far apart.

Numbers in comments are those of the equations in `RULE`.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms.base import BatchAlgorithm, Method, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.mask import MaskDemixer
from bssworkbench.algorithms.level import common_rms
from bssworkbench.algorithms.spectral.base import StftParameters
from bssworkbench.base.limits import require_memory
from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.stft import Stft

RULE = r"""
In the bin at frequency $\omega$, in each frame:
(1) $a e^{-i \omega \delta} = x_2 / x_1$
(2) Weight: $\|x\|^p \omega^q$
(3) Each step takes the highest peak $(a_j, \delta_j)$ of the weighted histogram, and removes its votes.
(4) $J = \mathrm{argmin}_j |a_j e^{-i \omega \delta_j} x_1 - x_2|^2 / (1 + a_j^2)$
(5) Mask: $y_j = x$ if $j = J$, or else 0
"""

_ANGLES = 48  # cells of arctan |a|, which unlike a is bounded and treats both microphones alike
_PHASES = 64  # cells of the phase of x₂ / x₁
_DELAYS_PER_SAMPLE = 16
_MOST_DELAYS = 2_048  # on each side of 0
_SMOOTHING = 1.0  # cells
_PEAK_WIDTH = 4.0  # cells around a peak whose votes are removed
_MOST_BLOCKS = 16  # of frames, spread over the recording, that vote
_DIFFUSE = 1e-3  # the share of each source that the mask takes to come from everywhere


def cast_votes(x: np.ndarray, stft: Stft, levels: np.ndarray, p: float, q: float) -> np.ndarray:
    """The weights of the bins of (samples, 2) x / levels, added up as [bin, phase, angle]."""
    from scipy.ndimage import gaussian_filter

    def vote(frames: slice) -> tuple[np.ndarray, np.ndarray]:
        x1, x2 = stft.analyse_block(x, frames) / levels.astype(np.float32)[:, None, None]
        angles = np.rint(np.arctan2(np.abs(x2), np.abs(x1)) * ((_ANGLES - 1) * 2 / np.pi)).astype(int)  # (1)
        phases = np.rint(np.angle(x2 * x1.conj()) * (_PHASES / 2 / np.pi)).astype(int) % _PHASES
        cells = (np.arange(stft.n_bins) * _PHASES + phases) * _ANGLES + angles
        return cells.ravel(), np.ravel((np.abs(x1) ** 2 + np.abs(x2) ** 2) ** (p / 2))  # (2)

    blocks = stft.blocks(len(x))
    by_block = parallel_map(vote, blocks[:: -(-len(blocks) // _MOST_BLOCKS)])
    cells, weights = map(np.concatenate, zip(*by_block, strict=True))
    votes = np.bincount(cells, weights, stft.n_bins * _PHASES * _ANGLES).reshape(-1, _PHASES, _ANGLES)
    votes = (votes * np.linspace(0, 1, stft.n_bins)[:, None, None] ** q).astype(np.float32)  # (2)
    return gaussian_filter(votes, _SMOOTHING, mode=("wrap", "mirror"), axes=(1, 2))


@kernel
def histogram(votes: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """[sign of a, delay, angle]: the sum over frequency of the votes at the phase that (1) predicts."""
    n_bins = len(votes)
    heights = np.zeros((2, len(delays), _ANGLES), np.float32)
    for f in range(n_bins):
        for d in range(len(delays)):
            phase = round(-f / (2 * n_bins - 2) * delays[d] * _PHASES)  # −ω δ, in cells
            for sign in range(2):
                row = votes[f, (phase + sign * _PHASES // 2) % _PHASES]
                for angle in range(_ANGLES):
                    heights[sign, d, angle] += row[angle]
    return heights


def steering(angles: np.ndarray, delays: np.ndarray, n_bins: int) -> np.ndarray:
    """(bins, sources, 2): the unit vectors along (1, a exp(−i ω δ)), for a = tan(angle)."""
    second = np.sin(angles) * np.exp(-1j * np.linspace(0, np.pi, n_bins)[:, None] * delays)
    return np.stack(np.broadcast_arrays(np.cos(angles), second), axis=2)


def closeness(angle: float, delay: float, n_bins: int) -> np.ndarray:
    """[bin, phase, angle]: 1 for the votes that a source casts, falling to 0 for those that it does not."""
    h = steering(np.array([angle]), np.array([delay]), n_bins).astype(np.complex64)
    angles, phases = np.linspace(0, np.pi / 2, _ANGLES), np.arange(_PHASES)[:, None] * 2 * np.pi / _PHASES
    x1, x2 = np.cos(angles).astype(np.float32), (np.sin(angles) * np.exp(1j * phases)).astype(np.complex64)
    misfit = np.abs(h[..., 1:] * x1 - h[..., :1] * x2) ** 2  # as in (4)
    return np.exp(-misfit / np.float32(2 * (_PEAK_WIDTH * np.pi / 2 / _ANGLES) ** 2))


class Parameters(StftParameters):
    window_seconds: ClassVar = 0.064  # in which speech is sparsest

    max_delay: float = setting(
        4.0,
        "The longest delay between the microphones. Sound travels 34 cm in 1 ms.",
        low=0,
        high=100,
        unit="ms",
    )
    p: float = setting(
        1.0,
        "How much more the loud bins count in the histogram.",
        low=0,
        high=4,
        label="Level exponent p",
        advanced=True,
    )
    q: float = setting(
        0.5,
        "How much more the high frequencies count.",
        low=0,
        high=4,
        label="Frequency exponent q",
        advanced=True,
    )


@dataclass
class State:
    angles: np.ndarray  # arctan a for each source, with the microphones at one level; negative if a is
    delays: np.ndarray  # δ, in samples
    n_found: int = 0


class Duet(BatchAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        x, n = problem.x[:, :2], problem.n_sources
        self._stft = stft = parameters.stft(problem.sample_rate, len(x))
        require_memory(48 * stft.n_bins * _PHASES * _ANGLES, "duet with this fft_size")
        self._levels = np.array([common_rms(x[:, :1]), common_rms(x[:, 1:])])
        self._votes = cast_votes(x, stft, self._levels, parameters.p, parameters.q)
        longest = min(parameters.max_delay / 1000 * problem.sample_rate, stft.fft_size / 4)
        half = min(round(longest * _DELAYS_PER_SAMPLE), _MOST_DELAYS)
        self._delays = np.linspace(-longest, longest, 2 * half + 1)
        self.state = State(np.full(n, np.pi / 4), np.zeros(n))

    @property
    def n_steps(self) -> int:
        return self.problem.n_sources

    @property
    def converged(self) -> bool:
        return self.state.n_found == self.problem.n_sources

    def step(self) -> None:
        state, votes, j = self.state, self._votes, self.state.n_found
        for k in range(j):
            votes = votes * (1 - closeness(state.angles[k], state.delays[k], len(votes)))
        heights = histogram(votes, self._delays)
        sign, delay, angle = np.unravel_index(heights.argmax(), heights.shape)  # (3)
        state.angles[j], state.delays[j] = (
            (1 - 2 * sign) * angle * np.pi / 2 / (_ANGLES - 1),
            self._delays[delay],
        )
        state.n_found += 1

    def demixer(self) -> Demixer:
        return self.result().stationary()

    def result(self) -> MaskDemixer:
        """(4) and (5): with B = h hᴴ + ε I for a steering vector h, the likeliest source is J."""
        stft, m = self._stft, self.problem.n_microphones
        h = steering(self.state.angles, self.state.delays, stft.n_bins)[..., None]
        b = (2 * h @ h.conj().mT + _DIFFUSE * np.eye(2)).astype(np.complex64)
        to_white = np.tile(np.eye(2, m) / self._levels[:, None], (stft.n_bins, 1, 1))
        from_white = np.tile(np.eye(m, 2) * self._levels, (stft.n_bins, 1, 1))
        return MaskDemixer(to_white, from_white, b, np.ones(b.shape[:2]), 1, stft.fft_size, stft.hop)

    def peaks(self) -> tuple[np.ndarray, np.ndarray]:
        """a and δ of the sources found so far."""
        state, n = self.state, self.state.n_found
        return np.tan(state.angles[:n]) * self._levels[1] / self._levels[0], state.delays[:n]

    def explanation(self) -> str:
        peaks = [f"gain {a:.3g}, delay {delay:.2f}" for a, delay in zip(*self.peaks(), strict=True)]
        return f"From microphone 1 to 2, with delays in samples: {'; '.join(peaks)}." if peaks else ""


METHOD = Method(
    Parameters,
    Duet,
    rule=RULE,
    reference="Ö. Yılmaz and S. Rickard, Blind separation of speech mixtures via time-frequency masking, "
    "IEEE TSP 52(7), 2004",
    mixture="delayed",
    online=False,
    shape="any",
)
