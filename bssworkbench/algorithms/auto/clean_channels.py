"""Leaving alone a channel that holds one source already, such as an isolated track."""

from dataclasses import replace

import numpy as np

from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.best_microphones import best_microphones, input_sinr
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer

_CLEAN = 18.0  # dB of SINR: the errors of the filters can be as loud as what they would remove
_MARGIN = 0.15  # dB of overlap that filters gain by chance


def passing_clean_channels(demixer: Demixer, excerpt: Excerpt) -> Demixer:
    """The demixer, with each clean channel as its own output unless filtering it lessens the overlap."""
    if not isinstance(demixer, FirDemixer | SpectralDemixer) or demixer.shape[0] < 2:
        return demixer
    ratios = input_sinr(levelled := demixer.for_levels(1 / excerpt.levels), excerpt.x)
    if ratios.max() < _CLEAN:
        return demixer
    microphones = levelled.microphones or ()
    microphones = microphones if any(microphones) else best_microphones(levelled, excerpt.x)
    chosen = demixer.project_back(microphones)
    for output, microphone in enumerate(microphones):
        if ratios[output, microphone] >= _CLEAN:
            passing = _passing(chosen, output, microphone)
            before, after = (excerpt.overlap(_levelled(each, excerpt)) for each in (chosen, passing))
            chosen = passing if after < before + _MARGIN else chosen
    return chosen


def _levelled(demixer: Demixer, excerpt: Excerpt) -> Demixer:
    assert isinstance(demixer, FirDemixer | SpectralDemixer)
    return demixer.for_levels(1 / excerpt.levels)


def _passing(demixer: Demixer, output: int, microphone: int) -> Demixer:
    row = np.eye(demixer.shape[1])[microphone]
    if isinstance(demixer, SpectralDemixer):
        matrices = demixer.matrices.copy()
        matrices[:, output] = row
        return replace(demixer, matrices=matrices)
    assert isinstance(demixer, FirDemixer)
    taps = demixer.taps.copy()
    taps[output] = row[:, None] * (demixer.filters().lags == 0)
    return replace(demixer, taps=taps)
