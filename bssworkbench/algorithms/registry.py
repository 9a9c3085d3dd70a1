"""Every algorithm by name. Built-in ones and users' own are added in the same way, by `register`."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING

from bssworkbench.base.errors import InputError, unknown

if TYPE_CHECKING:
    from bssworkbench.algorithms.base import Method

ENTRY_POINTS = "bssworkbench.algorithms"
Entry = tuple["Method | str | EntryPoint", str]  # an algorithm, or where to import it from; and its summary

ALGORITHMS: dict[str, Entry] = {}  # by name; of a plug-in's, the version that was loaded last
PLUGINS: dict[str, dict[str, Entry]] = {}  # the algorithms of every plug-in that has been run, by its version
BUILT_IN: set[str] = set()
_recorded: ContextVar[list[str] | None] = ContextVar("recorded", default=None)


@dataclass(frozen=True)
class Plugin:
    """The text of a Python file that adds algorithms."""

    file: str  # its name, without the folder
    code: str

    @classmethod
    def of(cls, file: str, code: str) -> "Plugin":
        """With the line ends and byte order mark of any editor taken away."""
        return cls(file, re.sub(r"\r\n?", "\n", code.removeprefix("\ufeff")).rstrip() + "\n")

    @property
    def version(self) -> str:
        """A hash of the code, by which an experiment names it."""
        return hashlib.sha256(self.code.encode(errors="replace")).hexdigest()[:16]

    @property
    def filename(self) -> str:
        """In tracebacks."""
        return f"{self.file} (version {self.version})"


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
    require_free_name(name)
    if not isinstance(method, str):
        from bssworkbench.algorithms.base import Method

        if not isinstance(method, Method):
            raise InputError(f"method: should be a Method, not {method!r:.40}")
    ALGORITHMS[name] = (method, summary)
    if (names := _recorded.get()) is not None:
        names.append(name)


def require_free_name(name: object) -> None:
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]*", name)):
        raise InputError(f"name: should be letters, digits and hyphens, such as 'my-rule', not {name!r:.40}")
    if name.lower() in BUILT_IN:
        raise InputError(f"name: '{name}' is a built-in algorithm; choose another, such as 'my-{name}'")
    if name in (_recorded.get() or ()):
        raise InputError(f"name: this file has another algorithm called '{name}'; give each its own name")


@contextmanager
def recording() -> Iterator[list[str]]:
    """Collect the names that the block registers. If it fails, they go back to what they were."""
    before, names = dict(ALGORITHMS), list[str]()
    token = _recorded.set(names)
    try:
        yield names
    except BaseException:
        restore(names, before)
        raise
    finally:
        _recorded.reset(token)


def restore(names: list[str], before: dict[str, Entry]) -> None:
    """Give these names the entries that they have in an earlier copy of ALGORITHMS."""
    for name in names:
        if name in before:
            ALGORITHMS[name] = before[name]
        else:
            ALGORITHMS.pop(name, None)


def method(name: str, version: str = "") -> "Method":
    """The algorithm that is registered as `name`, or that a `version` of a plug-in registered so."""
    entries = PLUGINS.get(version, {}) if version else ALGORITHMS
    if name not in entries:
        if version and not entries:
            raise InputError(f"the code of '{name}', version {version:.20}, has not been loaded")
        raise unknown("algorithm", name, entries)
    entry = entries[name][0]
    if isinstance(entry, EntryPoint):
        return _installed(entry)
    return import_module(f"{__package__}.{entry}").METHOD if isinstance(entry, str) else entry


def methods() -> Iterator[tuple[str, "Method"]]:
    """Every algorithm with its name, but for those of an installed package that is broken."""
    for name in list(ALGORITHMS):
        with suppress(InputError):
            yield name, method(name)


def _installed(point: EntryPoint) -> "Method":
    """Import an entry point: a `Method`, or else something whose module registers the name."""
    from bssworkbench.algorithms.base import Method

    about, token = f"the installed algorithm '{point.name}' ({point.value})", _recorded.set(None)
    try:
        loaded = point.load()
    except Exception as error:
        raise InputError(f"{about} cannot be imported: {type(error).__name__}: {error}") from error
    finally:
        _recorded.reset(token)
    if isinstance(loaded, Method):
        ALGORITHMS[point.name] = (loaded, ALGORITHMS[point.name][1])
    if isinstance(ALGORITHMS[point.name][0], EntryPoint):
        raise InputError(f"{about} is not a Method, and registers nothing under that name")
    return method(point.name)


def list_installed() -> None:
    """Add the names of the entry points. None is imported until it is used, or replaces another name."""
    for point in entry_points(group=ENTRY_POINTS):
        ALGORITHMS.setdefault(
            point.name, (point, f"From the package {point.dist.name if point.dist else ''}")
        )


register("auto", "auto", "Looks at the recording and chooses the method and its settings")
register("live", "live", "Learns long filters from the last seconds, and applies them with a short delay")
register("infomax", "instantaneous.infomax", "Bell and Sejnowski's standard gradient, per sample")
register("natural-gradient", "instantaneous.natural_gradient", "Amari's natural gradient, per sample")
register("multiple-decorrelation", "instantaneous.multiple_decorrelation", "Decorrelates at several times")
register("pca", "instantaneous.pca", "Principal components: decorrelates, but does not separate")
register("sobi", "instantaneous.sobi", "Decorrelates at several time lags")
register("jade", "instantaneous.jade", "Diagonalises fourth-order cumulants")
register("fastica", "instantaneous.fastica", "Hyvärinen's fixed-point iteration")
register("picard", "instantaneous.picard", "Maximum likelihood by preconditioned L-BFGS; suits many channels")
register("adaptive-delay", "convolutive.adaptive_delay", "Torkkola's network with adaptive gains and delays")
register("feedback", "convolutive.feedback", "Torkkola's feedback network of cross filters")
register(
    "feedforward", "convolutive.feedforward", "Amari's FIR natural gradient, with Der's LP residual update"
)
register("mdp", "convolutive.mdp", "Matsuoka's minimal distortion principle")
register("parra-spence", "convolutive.parra_spence", "Decorrelates at several times, with FIR filters")
register("trinicon", "convolutive.trinicon", "Decorrelates at all lags, block by block")
register("duet", "spectral.duet", "Masks by gain and delay; any number of sources from two microphones")
register("cacgmm", "spectral.cacgmm", "Masks by clustering directions; any number of sources")
register("fdica", "spectral.fdica", "ICA in each frequency bin, with permutation alignment")
register("auxiva", "spectral.auxiva", "Independent vector analysis by auxiliary functions")
register("ilrma", "spectral.ilrma", "Independent low-rank matrix analysis")
register("fastmnmf", "spectral.fastmnmf", "FastMNMF2; also finds more sources than microphones")
register("online-iva", "spectral.online_iva", "Independent vector analysis, causal and frame by frame")
register("wpe", "dereverberation.wpe", "Weighted prediction error: dereverberates, but does not separate")
BUILT_IN.update(ALGORITHMS)
list_installed()
