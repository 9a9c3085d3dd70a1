"""From an experiment to its single runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_HOURS_OF_WORK
from bssworkbench.experiment.schema import Experiment, Sweep, Variant


@dataclass(frozen=True)
class RunConfig:
    """One run: an experiment with no runs or sweep of its own."""

    experiment: Experiment
    variant: str = ""  # the label among the experiment's `runs`
    group: str = ""  # the variant and the swept value; runs that differ only by seed share it
    label: str = ""


def run_configs(experiment: Experiment) -> list[RunConfig]:
    """Every run of an experiment: each variant, for each swept value, for each seed."""
    sweep, found = experiment.sweep, []
    key = experiment.full_key(sweep.key)
    swept_any = not sweep.key
    names = [describe({key: value}) for value in sweep.values]
    if len(set(names)) < len(names):  # or their results would be pooled
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    for variant in experiment.runs or (Variant(label=""),):
        edits = tuple(
            edit.changed(only="") if edit.only else edit
            for edit in experiment.edits
            if edit.only in ("", variant.label)
        )
        single = experiment.changed(runs=(), sweep=Sweep(), edits=(), claims=())
        try:
            single = single.with_changes(variant.set)
        except InputError as error:
            raise InputError(f"run '{variant.label}': {error}") from None
        parameters = dict(single.algorithm.parameters)
        # An algorithm that lacks the swept parameter runs once.
        swept = bool(sweep.key) and (not key.startswith("algorithm.") or key[10:] in [*parameters, "name"])
        swept_any |= swept
        for value, name in zip(sweep.values, names, strict=True) if swept else [(None, "")]:
            one = single.with_changes({key: value}) if swept else single
            group = ", ".join(filter(None, [variant.label, name]))
            for repeat in range(sweep.seeds):
                seeded = _reseeded(one, repeat).changed(edits=edits)
                label = ", ".join(filter(None, [group, f"seed {seeded.seed}" if sweep.seeds > 1 else ""]))
                found.append(RunConfig(seeded, variant.label, group, label))
    if not swept_any:
        raise InputError(f"sweep.key: no algorithm here has the parameter '{sweep.key}'")
    hours = sum(_seconds_of_sound(config.experiment) for config in found) / 3600
    if hours > MAX_HOURS_OF_WORK:
        raise InputError(
            f"its runs and passes come to {hours:,.0f} hours of sound; the limit is {MAX_HOURS_OF_WORK:,}"
        )
    return found


def _seconds_of_sound(single: Experiment) -> float:
    return single.duration * (single.algorithm.parameters.by_role("passes", 1) + single.extra_passes)


def _reseeded(experiment: Experiment, repeat: int) -> Experiment:
    if not repeat:
        return experiment
    changes = {"seed": experiment.seed + repeat}
    if declared := experiment.algorithm.parameters.declared_as("seed"):
        changes[f"algorithm.{declared.name}"] = experiment.algorithm.parameters.by_role("seed") + repeat
    return experiment.with_changes(changes)


def describe(changes: Mapping[str, Any]) -> str:
    """A few words for a legend, or for the mark on a curve."""
    if "algorithm.name" in changes:
        return str(changes["algorithm.name"])
    words = []
    for key, value in changes.items():
        name = key.rpartition(".")[2].replace("_", " ")
        if key == "frozen":
            words.append("frozen" if value else "adapting")
        elif key == "algorithm.version":
            words.append("rule edited")
        elif isinstance(value, Mapping | list | tuple):
            words.append(name)
        else:
            words.append(f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}")
    return ", ".join(words)


def grouped(items: Iterable[Any]) -> dict[str, list[Any]]:
    """Runs, or their outcomes, that differ only by seed, by the label that they share."""
    found: dict[str, list[Any]] = {}
    for item in items:
        found.setdefault(item.config.group, []).append(item)
    return found
