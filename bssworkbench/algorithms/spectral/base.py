"""What the frequency-domain algorithms share: the STFT's parameters, and the steps of a batch method."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms._kernels.tile_loop import Totals
from bssworkbench.algorithms.base import BatchAlgorithm, Problem, iterations_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.permutations import align_bands
from bssworkbench.base.limits import MAX_FFT_SIZE
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.stft import Stft

_FEWEST_WINDOWS = 16  # a recording should be this many windows long, or each bin has too little to learn from
_MANY_FRAMES = 2_000  # beyond this, a shorter hop costs time and memory and adds nothing


class StftParameters(Settings):
    window_seconds: ClassVar[float] = 0.32  # the automatic length

    fft_size: int | None = setting(
        None,
        "Length of the analysis window. It should cover most of the room's echo, but a longer one leaves "
        "fewer frames to learn from. Automatic: it follows the sample rate.",
        low=16,
        high=MAX_FFT_SIZE,
        unit="samples",
        label="FFT size",
        log=True,
    )
    hop: int | None = setting(
        None,
        "Step from one window to the next, from 1/32 to half of the window. Automatic: a quarter, or half "
        "in a long recording.",
        low=1,
        high=MAX_FFT_SIZE // 2,
        unit="samples",
        log=True,
        advanced=True,
    )

    def stft(self, sample_rate: int, n_samples: int) -> Stft:
        """The transform for a whole recording: by default `window_seconds` long, or less if it is short."""
        size = self.window(min(self.window_seconds * sample_rate, n_samples / _FEWEST_WINDOWS))
        return Stft(size, self.hop or size // (4 if 4 * n_samples / size < _MANY_FRAMES else 2))

    def window(self, preferred: float) -> int:
        """The window's length: as set, or else near `preferred` samples and long enough for the hop."""
        from scipy.fft import next_fast_len

        fast = 16 * next_fast_len(max(round(preferred / 16), 1), real=True)
        return self.fft_size or max(fast, 2 * (self.hop or 0))


P = TypeVar("P", bound=StftParameters)


class CoupledParameters(StftParameters):
    """The parameters of an algorithm whose source model ties all bins together."""

    iterations: int = iterations_setting(50)
    mend_order: bool = setting(
        True,
        "The model can settle with the sources swapped over a whole range of frequencies. This looks for "
        "such ranges once the bins are separate, and swaps them back.",
        label="Align swapped bands",
        advanced=True,
    )


@dataclass
class State:
    w: np.ndarray  # the demixing matrices, tiled: see MixtureSpectra
    _: KW_ONLY
    iteration: int = 0
    contrast: float = 0.0  # the source model's part of the cost, as a mean over frequency and time
    log_det: float = 0.0  # the mean over frequency of log |det W|², counted from the start


class SpectralAlgorithm(BatchAlgorithm[P]):
    """Learns `state.w` from the problem's spectra. `auto` passes `spectra` and a `w` to go on from."""

    align_before: tuple[int, ...] = ()  # the iterations at which to look for swapped bands

    def __init__(
        self,
        parameters: P,
        problem: Problem,
        spectra: MixtureSpectra | None = None,
        w: np.ndarray | None = None,
    ) -> None:
        super().__init__(parameters, problem)
        self.spectra = spectra or MixtureSpectra(
            problem.x, parameters.stft(problem.sample_rate, len(problem.x))
        )
        self.state = self._start(self.spectra.initial(problem.n_sources) if w is None else w)
        self._iterate(adapt=False)

    @abstractmethod
    def _start(self, w: np.ndarray) -> State: ...

    @abstractmethod
    def _iterate(self, adapt: bool) -> None:
        """Update W if `adapt`, then fit the source model to the outputs."""

    def _run(self, rule: Callable[..., Totals], *arguments: Any, **options: Any) -> np.ndarray:
        """Run an `over_tiles` rule on W, keep the cost up to date, and return the rule's sums."""
        state = self.state
        sums, log_det_change, state.contrast = rule(self.spectra, state.w, *arguments, **options)
        state.log_det += log_det_change
        return sums

    def step(self) -> None:
        state = self.state
        state.iteration += 1
        due = state.iteration in self.align_before and dict(self.parameters)["mend_order"]
        if due and self._align_permutations():
            self._iterate(adapt=False)
        self._iterate(adapt=True)

    def _align_permutations(self) -> bool:
        """Put the sources in the same order across frequency. True if W changed."""
        return align_bands(self.spectra, self.state.w, self.problem.n_sources)

    def tracks(self) -> dict[str, float]:
        return {"cost": self.state.contrast - self.state.log_det}

    def demixer(self) -> Demixer:
        return self.spectra.demixer(self.state.w, self.problem.n_sources)
