"""The algorithms as people know them: by their proper names, in families. Nothing heavy is imported."""

from bssworkbench.algorithms.registry import ALGORITHMS

MATRIX_FAMILY = "One matrix: no delays or echoes"
OWN_FAMILY = "Your own"
FAMILIES = {
    "For any recording": {"auto": "Automatic", "live": "Live"},
    MATRIX_FAMILY: {
        "infomax": "Infomax",
        "natural-gradient": "Natural gradient",
        "fastica": "FastICA",
        "picard": "Picard",
        "jade": "JADE",
        "sobi": "SOBI",
        "multiple-decorrelation": "Multiple decorrelation",
        "pca": "PCA",
    },
    "Filters: delays and short echoes": {
        "adaptive-delay": "Adaptive delays",
        "feedback": "Feedback network",
        "feedforward": "Feedforward network",
        "mdp": "Minimal distortion",
        "parra-spence": "Parra and Spence",
        "trinicon": "TRINICON",
    },
    "A matrix at each frequency: rooms": {
        "fdica": "FDICA",
        "auxiva": "AuxIVA",
        "ilrma": "ILRMA",
        "online-iva": "Online IVA",
    },
    "More sources than microphones": {"fastmnmf": "FastMNMF", "duet": "DUET", "cacgmm": "cACGMM"},
    "Dereverberation": {"wpe": "WPE"},
}
_TITLES = {name: title for family in FAMILIES.values() for name, title in family.items()}


def title(name: str) -> str:
    return _TITLES.get(name, name)


def families() -> dict[str, list[str]]:
    """The names of all that are registered now, by family."""
    own = [name for name in list(ALGORITHMS) if name not in _TITLES]
    return {family: list(names) for family, names in {**FAMILIES, OWN_FAMILY: own}.items() if names}
