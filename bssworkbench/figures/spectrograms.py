"""Several signals' spectrograms as one figure."""

from collections.abc import Sequence

import numpy as np

from bssworkbench.figures.lanes import Lane
from bssworkbench.figures.model import Figure, Image, Range

LEVELS_DB = (-81, -6)  # that the colours span, from a signal's peak
LEVEL_LABEL = "Level (dB)"
_N_FFT, _COLUMNS, _BLANK_ROWS = 256, 600, 16


def spectrograms(lanes: Sequence[tuple[Lane, float]], seconds: Range) -> Figure:
    """One above the other, for lanes that are paired with their common sample rate."""
    rate = lanes[0][1]
    first, last = (round(each * rate) for each in seconds)
    levels = np.full((len(lanes), _N_FFT // 2 + _BLANK_ROWS, _COLUMNS), np.nan)
    for rows, (lane, _) in zip(levels[::-1], lanes, strict=True):
        rows[:-_BLANK_ROWS] = lane.spectrogram(first, last, _COLUMNS, _N_FFT)[1:]
        rows[:, np.linspace(first, last, _COLUMNS) > len(lane.signal)] = np.nan
    ticks = tuple((len(lanes) - k - 0.55, lane.label) for k, (lane, _) in enumerate(lanes))
    image = Image(levels.reshape(-1, _COLUMNS), seconds, (0, len(lanes)), LEVELS_DB, LEVEL_LABEL, "magma")
    label = f"Frequency, 0 to {rate / 2000:g} kHz in each"
    return Figure("Spectrograms", "Time (s)", label, (), seconds, image.y_range, y_ticks=ticks, image=image)
