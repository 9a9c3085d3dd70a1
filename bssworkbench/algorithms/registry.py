"""Every algorithm by name. A module is imported only when used, so that listing them is instant."""

from importlib import import_module
from typing import TYPE_CHECKING

from bssworkbench.base.errors import unknown

if TYPE_CHECKING:
    from bssworkbench.algorithms.base import Method

# name: (module in this package, summary)
ALGORITHMS = {
    "auto": ("auto", "Looks at the recording and chooses the method and its settings"),
    "infomax": ("instantaneous.infomax", "Bell and Sejnowski's standard gradient, per sample"),
    "natural-gradient": ("instantaneous.natural_gradient", "Amari's natural gradient, per sample"),
    "multiple-decorrelation": ("instantaneous.multiple_decorrelation", "Decorrelates at several moments"),
    "pca": ("instantaneous.pca", "Principal components: decorrelates, but does not separate"),
    "sobi": ("instantaneous.sobi", "Decorrelates at several time lags"),
    "jade": ("instantaneous.jade", "Diagonalises fourth-order cumulants"),
    "fastica": ("instantaneous.fastica", "Hyvärinen's fixed-point iteration"),
    "adaptive-delay": ("convolutive.adaptive_delay", "Torkkola's network with adaptive gains and delays"),
    "feedback": ("convolutive.feedback", "Torkkola's feedback network of cross filters"),
    "feedforward": ("convolutive.feedforward", "Amari's FIR natural gradient, with Der's LP residual update"),
    "mdp": ("convolutive.mdp", "Matsuoka's minimal distortion principle"),
    "fdica": ("spectral.fdica", "ICA in each frequency bin, with permutation alignment"),
    "auxiva": ("spectral.auxiva", "Independent vector analysis by auxiliary functions"),
    "ilrma": ("spectral.ilrma", "Independent low-rank matrix analysis"),
    "fastmnmf": ("spectral.fastmnmf", "FastMNMF2; also finds more sources than microphones"),
    "online-iva": ("spectral.online_iva", "Independent vector analysis, causal and frame by frame"),
}


def method(name: str) -> "Method":
    if name not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    return import_module(f"bssworkbench.algorithms.{ALGORITHMS[name][0]}").METHOD
