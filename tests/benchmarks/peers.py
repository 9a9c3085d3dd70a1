"""pyroomacoustics and ssspy, signal in to signal out, with their own defaults and a Hann window.

`PEERS[name](x, n_sources, fft_size, hop, iterations)` gives (samples, outputs) at the scale of microphone 1.
A method that needs one source per microphone gives that many outputs, and the scorer takes the best.
"""

from functools import partial

import numpy as np
import pyroomacoustics as pra
from scipy.signal import ShortTimeFFT, get_window
from ssspy.bss.cacgmm import CACGMM
from ssspy.bss.ilrma import GaussILRMA
from ssspy.bss.iva import AuxLaplaceIVA


def through_stft(separate, x, n_sources, fft_size, hop, iterations):
    """`separate` maps (channels, bins, frames) to (outputs, bins, frames)."""
    transform = ShortTimeFFT(get_window("hann", fft_size), hop, fs=1)
    np.random.seed(0)  # noqa: NPY002 - pyroomacoustics draws its starting point from the global generator
    return transform.istft(separate(transform.stft(x.T), n_sources, iterations), k1=len(x)).T


def pra_auxiva(spectra, n_sources, iterations, model="laplace"):
    return pra.bss.auxiva(spectra.T, n_src=n_sources, n_iter=iterations, model=model).T


def pra_ilrma(spectra, n_sources, iterations):
    return pra.bss.ilrma(spectra.T, n_iter=iterations).T


def pra_fastmnmf2(spectra, n_sources, iterations):
    return pra.bss.fastmnmf2(spectra.T, n_src=n_sources, n_iter=iterations).T


def ssspy_auxiva(spectra, n_sources, iterations, update="IP"):
    return AuxLaplaceIVA(update, record_loss=False)(spectra, n_iter=iterations)


def ssspy_ilrma(spectra, n_sources, iterations, update="IP"):
    model = GaussILRMA(2, update, record_loss=False, rng=np.random.default_rng(0))
    return model(spectra, n_iter=iterations)


def ssspy_cacgmm(spectra, n_sources, iterations):
    return CACGMM(n_sources, record_loss=False, rng=np.random.default_rng(0))(spectra, n_iter=iterations)


PEERS = {
    name: partial(through_stft, separate)
    for name, separate in {
        "pyroomacoustics auxiva": pra_auxiva,
        "pyroomacoustics auxiva-gauss": partial(pra_auxiva, model="gauss"),
        "pyroomacoustics ilrma": pra_ilrma,
        "pyroomacoustics fastmnmf2": pra_fastmnmf2,
        "ssspy auxiva": ssspy_auxiva,
        "ssspy ilrma": ssspy_ilrma,
    }.items()
}
# The peers of one algorithm or update each, which `auto`'s quality is not measured against.
OTHER_PEERS = {
    name: partial(through_stft, separate)
    for name, separate in {
        "ssspy auxiva-ip2": partial(ssspy_auxiva, update="IP2"),
        "ssspy auxiva-iss": partial(ssspy_auxiva, update="ISS"),
        "ssspy ilrma-ip2": partial(ssspy_ilrma, update="IP2"),
        "ssspy ilrma-iss": partial(ssspy_ilrma, update="ISS"),
        "ssspy cacgmm": ssspy_cacgmm,
    }.items()
}
