"""Online independent vector analysis: as frames arrive, it iterates over the last few seconds.

Taniguchi, Ono, Kawamura and Sagayama (2014) keep running covariances instead. Remembering the frames
lets the past be weighted again as the demixer improves, and lets permutations be aligned, so separation
comes sooner after the start and after a talker moves. Numbers in comments are those of `RULE`.
"""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

from bssworkbench._jit.simd import VECTOR_SIZE, VectorArray, as_complex, as_real, mean, sqrt
from bssworkbench.algorithms import permutations
from bssworkbench.algorithms._kernels import tile_algebra as algebra
from bssworkbench.algorithms._kernels.mixture_spectra import NOISE, OFFSET_BINS, MixtureSpectra
from bssworkbench.algorithms._kernels.tile_loop import Tile, over_tiles
from bssworkbench.algorithms.base import Method, OnlineAlgorithm, Problem, passes_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.algorithms.spectral.auxiva import iterative_projection
from bssworkbench.algorithms.spectral.base import StftParameters
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.limits import MAX_SOURCES, require_memory
from bssworkbench.base.settings import setting
from bssworkbench.dsp import tiles
from bssworkbench.dsp.stft import Stft

RULE = r"""
Over the frames remembered, with each bin of $y_k$ at unit mean power:
(1) $r_k^2 = \mathrm{mean}_f |y_k|^2$
(2) $\varphi_k = 1 / (r_k \sqrt{|y_k|^2 + 0.1 r_k^2})$
(3) $V_k = E[\varphi_k x x^H]$
(4) $w_k \leftarrow (W V_k)^{-1} e_k$
(5) $w_k \leftarrow w_k / \sqrt{w_k^H V_k w_k}$
"""

_BROADBAND = 0.1  # the weight in (2) of r², beside the bin's own power
_FLOOR = 1e-3  # added to r², whose mean is 1
_WINDOW = 0.128  # seconds; also the latency
_CALIBRATION = 2  # seconds either side of the highest sample
_SILENCE = 1e-5  # of the calibration's mean power: a quieter frame is ignored
_FIRST_NOISE = 100  # of each bin's power: the noise assumed at the first update
_FEWEST_FRAMES, _MOST_FRAMES = 16, 512  # remembered, whatever the window


@over_tiles
def measure(
    tile: Tile, r2: VectorArray, images: np.ndarray, measured: np.ndarray, profiles: np.ndarray
) -> None:
    """Store each output's normalised |y|² and its dominance in `measured`, and add this bin's term to r²."""
    y2, dominance = as_real(measured)[tile.number]
    algebra.output_powers(tile, y2)
    permutations.tile_profile(tile, y2, as_complex(images)[tile.number], dominance, profiles[tile.number])
    for k in range(len(y2)):
        scale = 1 / mean(y2[k])
        for t in range(y2.shape[1]):
            y2[k, t] *= scale
            r2[k, t] += tile.bin_weight * y2[k, t]  # (1)


@over_tiles
def update(
    tile: Tile,
    _: VectorArray,
    r2: np.ndarray,
    measured: np.ndarray,
    targets: np.ndarray,
    levels: np.ndarray,
    images: np.ndarray,
) -> None:
    """Align this bin's permutation, update W, and store its projection back in `images`."""
    y2, dominance = as_real(measured)[tile.number]
    permutations.align_pairs(dominance, targets[tile.number], tile.w, y2)
    for k in range(len(y2)):
        for t in range(y2.shape[1]):
            tile.phi[k, t] = 1 / sqrt(r2[k, t] * (y2[k, t] + np.float32(_BROADBAND) * r2[k, t]))  # (2)
    iterative_projection(tile, tile.phi)  # (3) to (5), as in AuxIVA
    algebra.project_back(tile, levels, 0, as_complex(images)[tile.number])


class Parameters(StftParameters):
    memory: float = setting(
        4.0,
        "How much of the past it learns from. Shorter follows a moving talker sooner; "
        "longer separates further.",
        low=1,
        high=20,
        unit="s",
        log=True,
        live=True,
    )
    passes: float = passes_setting(1)


@dataclass
class State:
    w: np.ndarray  # see MixtureSpectra
    images: np.ndarray  # tiles of each output's gain to the first microphone
    matrices: np.ndarray  # (sources, microphones, bins): what is applied
    frame: np.ndarray  # (microphones, fft_size); its last hop is being filled
    output: np.ndarray  # (sources, fft_size); its first hop is complete and being played
    recent: np.ndarray  # tiles of (microphones, frames, bins), used as a ring
    n_recent: int = 0  # frames put into the ring since it was laid out
    n_updates: int = 0
    n_samples: int = 0


class OnlineIva(OnlineAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        size = parameters.window(_WINDOW * problem.sample_rate)
        self.stft = Stft(size, parameters.hop or size // 4)
        self.latency = size
        self.samples_per_update = size // 2 // self.stft.hop * self.stft.hop  # closer frames add nothing
        n, m = problem.n_sources, problem.n_microphones

        highest, reach = int(problem.x.argmax()) // m, _CALIBRATION * problem.sample_rate
        spectra = MixtureSpectra(problem.x[max(highest - reach, 0) : highest + reach], Stft(size, size // 2))
        self._gain, self._spectrum, self._bin_weights = spectra.gain, spectra.spectrum, spectra.bin_weights
        self._levels, self._silence = spectra.levels, _SILENCE * spectra.power.mean() / spectra.gain**2
        self._calibration = spectra
        self._closeness = permutations.tile_closeness(len(spectra.x))

        w = spectra.initial(min(m, MAX_SOURCES))
        self.state = State(
            w,
            images=tiles.to_tiles(np.ones((w.shape[1], self.stft.n_bins), np.complex64)),
            matrices=np.eye(n, m, dtype=np.complex64)[..., None].repeat(self.stft.n_bins, axis=2),
            frame=np.zeros((m, size), np.float32),
            output=np.zeros((n, size), np.float32),
            recent=self._new_ring(),
        )

    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        state, hop = self.state, self.stft.hop
        heard = np.empty((len(block), self.problem.n_sources), block.dtype)
        done = 0
        while done < len(block):
            filled = state.n_samples % hop
            piece = block[done : done + hop - filled]
            place = slice(filled, filled + len(piece))
            state.frame[:, -hop:][:, place] = piece.T
            heard[done : done + len(piece)] = state.output[:, place].T
            done, state.n_samples = done + len(piece), state.n_samples + len(piece)
            if place.stop == hop:
                self._finish_frame(adapt and state.n_samples % self.samples_per_update == 0)
        return heard

    def demixer(self) -> Demixer:
        matrices, stft = self.state.matrices.transpose(2, 0, 1).copy(), self.stft
        microphones = (0,) * self.problem.n_sources if self.state.n_updates else None
        return SpectralDemixer(matrices, stft.fft_size, stft.hop, microphones=microphones)

    def result(self) -> Demixer:
        """The same, with what projects it back to the other microphones."""
        if not self.state.n_updates:
            return super().result()
        return replace(self._calibration.demixer(self.state.w, self.problem.n_sources), hop=self.stft.hop)

    def _finish_frame(self, adapt: bool) -> None:
        check_cancelled()
        state, hop = self.state, self.stft.hop
        spectra = self.stft.transform(state.frame)
        parts = spectra[:, OFFSET_BINS:].view(np.float32)  # real and imaginary
        if adapt and 2 * np.vecdot(parts, parts).sum() > self._silence * parts.size:
            self._remember(spectra)
            self._learn()
        finished, state.output = state.output, self.stft.invert((state.matrices * spectra).sum(axis=1))
        state.output[:, :-hop] += finished[:, hop:]
        state.frame[:, :-hop] = state.frame[:, hop:]

    @property
    def _capacity(self) -> int:
        wanted = round(self.parameters.memory * self.problem.sample_rate / self.samples_per_update)
        return min(max(wanted, _FEWEST_FRAMES), _MOST_FRAMES)

    def _new_ring(self) -> np.ndarray:
        shape = (len(self._bin_weights), self.problem.n_microphones, self._capacity, 2, VECTOR_SIZE)
        require_memory(8 * np.prod(shape, dtype=float), "online-iva's memory")
        ring = tiles.empty(*shape)
        ring[:] = 0
        return ring

    def _remember(self, spectra: np.ndarray) -> None:
        state = self.state
        old, capacity = state.recent, self._capacity
        if old.shape[2] != capacity:
            kept = np.arange(state.n_recent - min(state.n_recent, old.shape[2], capacity), state.n_recent)
            state.recent, state.n_recent = self._new_ring(), len(kept)
            state.recent[:, :, : len(kept)] = old[:, :, kept % old.shape[2]]
        tiles.scatter(spectra[:, None], self._gain, state.recent, state.n_recent % capacity)
        state.n_recent += 1

    def _learn(self) -> None:
        state, n = self.state, self.problem.n_sources
        x, w, images = state.recent, state.w, state.images
        n_frames = min(state.n_recent, x.shape[2])
        state.n_updates += 1
        # W could simply cancel the first few frames, so they are taken to be noisy, and ever less so.
        noise = self._spectrum * np.float32(NOISE + _FIRST_NOISE / state.n_updates**4)
        spectra = SimpleNamespace(x=x, noise=noise, bin_weights=self._bin_weights, n_frames=n_frames)
        shape = (n, n_frames)
        measured = tiles.empty(len(x), 2, *shape, VECTOR_SIZE)
        profiles = np.zeros((len(x), n, tiles.n_tiles(n_frames) * VECTOR_SIZE), np.float32)
        # On one thread: waiting for others would stall a live stream when the cores are busy.
        r2 = measure(spectra, w, n, images, measured, profiles, sums=shape, parallel=False).sums + _FLOOR
        targets = permutations.neighbour_profiles(profiles, self._closeness)
        update(spectra, w, n, r2, measured, targets, self._levels, images, parallel=False)
        rows, gains = (tiles.complex_from_tiles(array, self.stft.n_bins)[:n] for array in (w, images))
        state.matrices = gains[:, None] * rows


METHOD = Method(
    Parameters,
    OnlineIva,
    rule=RULE,
    reference="After T. Taniguchi, N. Ono, A. Kawamura and S. Sagayama, An auxiliary-function approach to "
    "online independent vector analysis for real-time blind source separation, HSCMA 2014",
    mixture="convolutive",
    online=True,
    shape="extra microphones",
)
