"""The frame size and hop that every frequency-domain algorithm takes."""

from bssworkbench.base.limits import MAX_FFT_SIZE
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.stft import Stft

_WINDOW = 0.32  # seconds
_FEWEST_WINDOWS = 16  # a recording should be this many windows long, or each bin has too little to learn from
_MANY_FRAMES = 2_000  # beyond this, more overlap costs time and memory and adds nothing


class Framing(Settings):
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
        """The transform for a whole recording: by default a third of a second, or less if it is short."""
        size = self.window(min(_WINDOW * sample_rate, n_samples / _FEWEST_WINDOWS))
        return Stft(size, self.hop or size // (4 if 4 * n_samples / size < _MANY_FRAMES else 2))

    def window(self, preferred: float) -> int:
        """The window's length: as set, or else near `preferred` samples and long enough for the hop."""
        from scipy.fft import next_fast_len

        quick = 16 * next_fast_len(max(round(preferred / 16), 1), real=True)
        return self.fft_size or max(quick, 2 * (self.hop or 0))
