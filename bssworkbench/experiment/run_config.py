"""From an experiment to its single runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_HOURS_OF_WORK
from bssworkbench.base.settings import Declaration
from bssworkbench.experiment.derived import DERIVED, derived_settings
from bssworkbench.experiment.schema import Experiment, Sweep, Variant


@dataclass(frozen=True)
class RunConfig:
    """One run: an experiment with no runs or sweep of its own."""

    experiment: Experiment
    variant: str = ""  # the label among the experiment's `runs`
    group: str = ""  # the variant and the swept value; runs that differ only by seed share it
    label: str = ""
    swept: tuple[int | None, ...] = ()  # the index of each swept value; None if it lacks that setting


def run_configs(experiment: Experiment) -> list[RunConfig]:
    """Every run of an experiment: each variant, for each swept value, for each seed."""
    sweep, found = experiment.sweep, []
    axes = [(experiment.full_key(key), values) for key, values in sweep.axes]
    names = [_value_names(*axis) for axis in axes]
    for variant in experiment.runs or (Variant(label=""),):
        edits = tuple(
            edit.changed(only="") if edit.only else edit
            for edit in experiment.edits
            if edit.only in ("", variant.label)
        )
        single = experiment.changed(runs=(), sweep=Sweep(), edits=(), claims=(), claim_controls=(), steps=())
        try:
            single = single.with_changes(variant.set)
        except InputError as error:
            raise InputError(f"run '{variant.label}': {error}") from None
        # An algorithm that lacks a swept parameter runs once.
        own = {f"algorithm.{name}" for name in (*dict(single.algorithm.parameters), "name")}
        indices = [
            range(len(values)) if key in own or not key.startswith("algorithm.") else [None]
            for key, values in axes
        ]
        for swept in product(*indices):
            chosen = [(axis, index) for axis, index in enumerate(swept) if index is not None]
            changes = {axes[axis][0]: axes[axis][1][index] for axis, index in chosen}
            # A derived setting comes after the seed, which draws the matrix that it rewrites.
            derived = {key: changes.pop(key) for key in DERIVED if key in changes}
            one = single.with_changes(changes) if changes else single
            group = ", ".join(filter(None, [variant.label, *(names[axis][index] for axis, index in chosen)]))
            for repeat in range(sweep.seeds):
                seeded = _reseeded(one, repeat)
                seeded = (seeded.with_changes(derived) if derived else seeded).changed(edits=edits)
                label = ", ".join(filter(None, [group, f"seed {seeded.seed}" if sweep.seeds > 1 else ""]))
                found.append(RunConfig(seeded, variant.label, group, label, swept))
    for axis, (field, (key, _)) in enumerate(zip(("key", "second_key"), sweep.axes, strict=False)):
        if all(config.swept[axis] is None for config in found):
            raise InputError(f"sweep.{field}: no algorithm here has the parameter '{key}'")
    hours = sum(_seconds_of_sound(config.experiment) for config in found) / 3600
    if hours > MAX_HOURS_OF_WORK:
        raise InputError(
            f"its runs and passes come to {hours:,.0f} hours of sound; the limit is {MAX_HOURS_OF_WORK:,}"
        )
    return found


def _value_names(key: str, values: tuple[Any, ...]) -> list[str]:
    names = [describe({key: value}) for value in values]
    if len(set(names)) < len(names):  # or their results would be pooled
        return [f"{name} ({number})" for number, name in enumerate(names, 1)]
    return names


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


def sweepable(single: Experiment) -> dict[str, Declaration]:
    """The scalar settings that a sweep can vary, by dotted key: the signal's, then the algorithm's."""
    found = {}
    if single.mixing:
        found = {each.name: each for each in single.declarations() if each.name in ("duration", "noise_db")}
        found |= derived_settings(single.mixing)
        found |= {f"mixing.{each.name}": each for each in single.mixing.declarations()}
        found |= {each.name: each for each in single.declarations() if each.name == "level"}
    return found | {f"algorithm.{each.name}": each for each in single.algorithm.parameters.declarations()}


def grouped(items: Iterable[Any]) -> dict[str, list[Any]]:
    """Runs, or their outcomes, that differ only by seed, by the label that they share."""
    found: dict[str, list[Any]] = {}
    for item in items:
        found.setdefault(item.config.group, []).append(item)
    return found
