"""The checks on an experiment that reach beyond its own fields."""

from collections.abc import Collection, Iterable

from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.base.errors import InputError, unknown
from bssworkbench.experiment.edits import stale_edits
from bssworkbench.experiment.run_config import run_configs
from bssworkbench.experiment.schema import Experiment


def check(experiment: Experiment) -> None:
    """Raise InputError unless every run, edit and control makes sense. Reads no audio."""
    runs = run_configs(experiment)
    labels = list(dict.fromkeys(label for run in runs for label in (run.variant, run.group) if label))
    for claim in experiment.claims:
        _require_known("run", (*claim.runs, *claim.ratio_to, *claim.minus), labels)
    if experiment.claims and experiment.display.comparison:
        raise InputError("claims: a comparison keeps no signals to judge them by; remove display.comparison")
    only = [edit.only for edit in experiment.edits if edit.only]
    _require_known("run", only, [variant.label for variant in experiment.runs])
    _check_controls(experiment)
    for index, reason in stale_edits(experiment).items() if experiment.edits else ():
        raise InputError(f"edit at {experiment.edits[index].at}: {reason}")


def _require_known(what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise unknown(what, name, known)


def _check_controls(experiment: Experiment) -> None:
    """A control may be any algorithm's parameter, since the user may choose another."""
    known = ["sources", "mixing", "algorithm", *(each.name for each in experiment.declarations())]
    for name in (experiment.algorithm.name, *ALGORITHMS):
        if set(experiment.display.controls) <= set(known):
            return
        known += [f"algorithm.{key}" for key in method(name).parameters.model_fields]
    _require_known("control", experiment.display.controls, known)
