"""The time-invariant kinds of demixer, by their names in saved files."""

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.feedback import FeedbackDemixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.local_gaussian import LocalGaussianDemixer
from bssworkbench.algorithms.demixers.low_rank import LowRankDemixer
from bssworkbench.algorithms.demixers.mask import MaskDemixer
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.algorithms.demixers.wiener import WienerDemixer
from bssworkbench.base.errors import unknown
from bssworkbench.io.arrays import CheckedArrays

KINDS: tuple[type[Demixer], ...] = (
    FirDemixer,
    FeedbackDemixer,
    SpectralDemixer,
    LowRankDemixer,
    WienerDemixer,
    LocalGaussianDemixer,
    MaskDemixer,
)


def load_kind(saved: CheckedArrays, n_microphones: int, *others: type[Demixer]) -> Demixer:
    """The demixer of the kind that the file names, which may also be one of the `others`."""
    kinds, name = {each.kind: each for each in (*KINDS, *others)}, saved.text("kind")
    if name not in kinds:
        raise unknown("kind of demixer", name, kinds)
    return kinds[name].from_arrays(saved, n_microphones)
