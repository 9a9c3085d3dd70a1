"""See, hear and use blind source separation of sound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bssworkbench.algorithms.own.decorators import rule as rule
    from bssworkbench.algorithms.own.decorators import separator as separator
    from bssworkbench.algorithms.registry import register as register
    from bssworkbench.api import load_experiment as load_experiment
    from bssworkbench.api import parse_experiment as parse_experiment
    from bssworkbench.api import run as run
    from bssworkbench.api import separate as separate
    from bssworkbench.base.errors import InputError as InputError
    from bssworkbench.base.errors import WorkbenchError as WorkbenchError
    from bssworkbench.evaluation.battery import check_algorithm as check_algorithm
    from bssworkbench.experiment.own_code.plugins import load_plugin as load_plugin
    from bssworkbench.export.saved_demixer import load_demixer as load_demixer
    from bssworkbench.io.data import read_data as read_data
    from bssworkbench.metrics.bss_eval import bss_eval as bss_eval
    from bssworkbench.transformer import Separator as Separator

# Each is imported on first use, so that the command line starts without numpy.
_HOMES = {
    "InputError": "base.errors",
    "WorkbenchError": "base.errors",
    "read_data": "io.data",
    "register": "algorithms.registry",
    "rule": "algorithms.own.decorators",
    "separator": "algorithms.own.decorators",
    "load_plugin": "experiment.own_code.plugins",
    "check_algorithm": "evaluation.battery",
    "run": "api",
    "separate": "api",
    "bss_eval": "metrics.bss_eval",
    "Separator": "transformer",
    "load_demixer": "export.saved_demixer",
    "load_experiment": "api",
    "parse_experiment": "api",
}
__all__ = [name for name in _HOMES if name != "Separator"]  # which needs scikit-learn, an optional library


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bssworkbench' has no attribute '{name}'")
    return getattr(import_module(f"bssworkbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(_HOMES)
