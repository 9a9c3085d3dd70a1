"""Every algorithm by name. Built-in ones and users' own are added in the same way, by `register`."""

import re
from importlib import import_module
from typing import TYPE_CHECKING

from bssworkbench.base.errors import InputError, unknown

if TYPE_CHECKING:
    from bssworkbench.algorithms.base import Method

ALGORITHMS: dict[str, tuple["Method | str", str]] = {}  # name: (method, summary), as given to `register`
_BUILT_IN: set[str] = set()


def register(name: str, method: "Method | str", summary: str = "") -> None:
    """Make an algorithm available to `separate`, experiments, comparisons and the window.

    Parameters
    ----------
    name : str
        Letters, digits, hyphens and underscores. Registering one of your own names again replaces it.
    method : Method or str
        The algorithm. Or a module within `bssworkbench.algorithms` whose ``METHOD`` it is, which is
        imported only when used, so that listing the algorithms is instant.
    summary : str, optional
        One line, for lists and menus.

    Raises
    ------
    InputError
        If the name is not allowed, or is that of a built-in algorithm.

    Examples
    --------
    >>> from bssworkbench.algorithms.instantaneous.jade import METHOD
    >>> register("my-jade", METHOD, "JADE under another name")
    >>> method("my-jade") is METHOD
    True
    """
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]*", name)):
        raise InputError(f"name: should be letters, digits and hyphens, such as 'my-rule', not {name!r:.40}")
    if name in _BUILT_IN:
        raise InputError(f"name: '{name}' is a built-in algorithm; choose another")
    if not isinstance(method, str):
        from bssworkbench.algorithms.base import Method

        if not isinstance(method, Method):
            raise InputError(f"method: should be a Method, not {method!r:.40}")
    ALGORITHMS[name] = (method, summary)


def method(name: str) -> "Method":
    """The algorithm that is registered as `name`."""
    if name not in ALGORITHMS:
        raise unknown("algorithm", name, ALGORITHMS)
    entry = ALGORITHMS[name][0]
    return import_module(f"{__package__}.{entry}").METHOD if isinstance(entry, str) else entry


register("auto", "auto", "Looks at the recording and chooses the method and its settings")
register("infomax", "instantaneous.infomax", "Bell and Sejnowski's standard gradient, per sample")
register("natural-gradient", "instantaneous.natural_gradient", "Amari's natural gradient, per sample")
register("multiple-decorrelation", "instantaneous.multiple_decorrelation", "Decorrelates at several times")
register("pca", "instantaneous.pca", "Principal components: decorrelates, but does not separate")
register("sobi", "instantaneous.sobi", "Decorrelates at several time lags")
register("jade", "instantaneous.jade", "Diagonalises fourth-order cumulants")
register("fastica", "instantaneous.fastica", "Hyvärinen's fixed-point iteration")
register("adaptive-delay", "convolutive.adaptive_delay", "Torkkola's network with adaptive gains and delays")
register("feedback", "convolutive.feedback", "Torkkola's feedback network of cross filters")
register(
    "feedforward", "convolutive.feedforward", "Amari's FIR natural gradient, with Der's LP residual update"
)
register("mdp", "convolutive.mdp", "Matsuoka's minimal distortion principle")
register("fdica", "spectral.fdica", "ICA in each frequency bin, with permutation alignment")
register("auxiva", "spectral.auxiva", "Independent vector analysis by auxiliary functions")
register("ilrma", "spectral.ilrma", "Independent low-rank matrix analysis")
register("fastmnmf", "spectral.fastmnmf", "FastMNMF2; also finds more sources than microphones")
register("online-iva", "spectral.online_iva", "Independent vector analysis, causal and frame by frame")
register("wpe", "dereverberation.wpe", "Weighted prediction error: dereverberates, but does not separate")
_BUILT_IN.update(ALGORITHMS)
