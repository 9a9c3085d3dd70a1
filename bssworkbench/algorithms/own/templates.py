"""Working examples of each kind of rule, and the source of any algorithm, as text."""

import inspect
from pathlib import Path

from bssworkbench.algorithms.registry import ALGORITHMS, BUILT_IN, Plugin, method
from bssworkbench.base.errors import InputError, unknown
from bssworkbench.base.locations import resource_text

TEMPLATES = {
    "per-sample": "Per sample",
    "score": "Score function",
    "batch": "Batch",
    "fir": "FIR filters",
    "per-frequency": "Per frequency",
    "separator": "Outside method",
}


def template(name: str) -> str:
    if name not in TEMPLATES:
        raise unknown("template", name, TEMPLATES)
    return resource_text(f"rules/{name}.py")


def source_of(name: str) -> Plugin:
    """The file that holds a registered algorithm's rule."""
    chosen = method(name)
    if name in BUILT_IN:
        path = Path(__file__).parents[1].joinpath(*str(ALGORITHMS[name][0]).split("."))
        path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        return Plugin(path.name, path.read_text("utf-8"))
    defined = inspect.unwrap(chosen.function or getattr(chosen.build, "func", chosen.build))
    try:
        return Plugin(Path(inspect.getfile(defined)).name, "".join(inspect.findsource(defined)[0]))
    except (OSError, TypeError):
        raise InputError(f"the source of {name} cannot be found") from None
