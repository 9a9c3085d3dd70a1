"""From an experiment to its single runs, and from a user's change back to the experiment."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bssworkbench.base.errors import InputError
from bssworkbench.experiment.changes import overlap
from bssworkbench.experiment.parts import Edit, Sweep, Variant
from bssworkbench.experiment.spec import Experiment

LIVE_KEYS = ("mixing", "noise", "noise_db", "algorithm", "frozen")


@dataclass(frozen=True)
class Plan:
    """One run: an experiment with no runs or sweep of its own."""

    experiment: Experiment
    variant: str = ""  # the label among the experiment's `runs`
    group: str = ""  # the variant and the swept value; runs that differ only by seed share it
    label: str = ""


def plans(experiment: Experiment) -> list[Plan]:
    """Every run of an experiment: each variant, for each swept value, for each seed."""
    sweep, found = experiment.sweep, []
    key = experiment.full_key(sweep.key)
    swept_any = not sweep.key
    for variant in experiment.runs or (Variant(label=""),):
        edits = tuple(edit for edit in experiment.edits if edit.only in ("", variant.label))
        single = experiment.changed(runs=(), sweep=Sweep(), edits=(), claims=())
        try:
            single = single.with_changes(variant.set)
        except InputError as error:
            raise InputError(f"run '{variant.label}': {error}") from None
        parameters = dict(single.algorithm.parameters)
        # An algorithm that lacks the swept parameter runs once.
        swept = bool(sweep.key) and (not key.startswith("algorithm.") or key[10:] in [*parameters, "name"])
        swept_any |= swept
        for value in sweep.values if swept else (None,):
            one = single.with_changes({key: value}) if swept else single
            group = ", ".join(filter(None, [variant.label, describe({key: value}) if swept else ""]))
            for repeat in range(sweep.seeds):
                seeded = _reseeded(one, repeat).changed(edits=tuple(e.changed(only="") for e in edits))
                label = ", ".join(filter(None, [group, f"seed {seeded.seed}" if sweep.seeds > 1 else ""]))
                found.append(Plan(seeded, variant.label, group, label))
    if not swept_any:
        raise InputError(f"sweep.key: no algorithm here has the parameter '{sweep.key}'")
    return found


def _reseeded(experiment: Experiment, repeat: int) -> Experiment:
    if not repeat:
        return experiment
    changes = {"seed": experiment.seed + repeat}
    if (own := dict(experiment.algorithm.parameters).get("seed")) is not None:
        changes["algorithm.seed"] = own + repeat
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
        elif isinstance(value, Mapping | list | tuple):
            words.append(name)
        else:
            words.append(f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}")
    return ", ".join(words)


def is_live(changes: Mapping[str, Any]) -> bool:
    return all(Experiment.full_key(key).partition(".")[0] in LIVE_KEYS for key in changes)


def _touches(changes: Mapping[str, Any], keys: Any) -> bool:
    return any(overlap(Experiment.full_key(a), Experiment.full_key(b)) for a in changes for b in keys)


def scope(experiment: Experiment, changes: Mapping[str, Any], variant: str) -> str:
    """The variant that a change belongs to if the runs differ in that setting; else "", for all of them."""
    if "algorithm.name" in changes:
        return ""
    if experiment.sweep.key and _touches(changes, [experiment.sweep.key]):
        raise InputError(f"{experiment.sweep.key} is being swept; open this run on its own to change it")
    return variant if any(_touches(changes, other.set) for other in experiment.runs) else ""


def with_start_changed(experiment: Experiment, changes: Mapping[str, Any], only: str) -> Experiment:
    """The experiment with other starting settings, for one variant or for all."""
    if not only:
        return (_algorithm_free(experiment) if "algorithm.name" in changes else experiment).with_changes(
            changes
        )

    def merged(old: Mapping[str, Any]) -> dict[str, Any]:
        def replaced(key: str) -> bool:
            full = Experiment.full_key(key)
            return any((full + ".").startswith(new.removesuffix(".name") + ".") for new in changes)

        return {**{key: value for key, value in old.items() if not replaced(key)}, **changes}

    runs = [run.changed(set=merged(run.set)) if run.label == only else run for run in experiment.runs]
    return experiment.changed(runs=runs)


def _algorithm_free(experiment: Experiment) -> Experiment:
    """Without what belongs to its algorithm: runs that differ only in that, its sweep, edits and claims."""

    def rest(changes: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in changes.items() if not _touches({key: value}, ["algorithm"])}

    runs: list[Variant] = []
    for run in experiment.runs:
        if all(rest(run.set) != kept.set for kept in runs):
            runs.append(run.changed(set=rest(run.set)))
    sweep = experiment.sweep
    return experiment.changed(
        runs=runs if len(runs) > 1 else (),
        sweep=sweep if not sweep.key or rest({sweep.key: None}) else Sweep(seeds=sweep.seeds),
        edits=[
            edit.changed(set=rest(edit.set)) for edit in experiment.edits if rest(edit.set) and not edit.only
        ],
        claims=(),
    ).with_changes(runs[0].set if len(runs) == 1 else {})


def with_edit(experiment: Experiment, edit: Edit) -> Experiment:
    """The experiment with one more live edit. Like typing after an undo, it discards the later ones."""
    earlier = [old for old in experiment.edits if old.at <= edit.at]
    last = earlier[-1] if earlier else None
    if last and (last.at, last.only, last.set.keys()) == (edit.at, edit.only, edit.set.keys()):
        earlier.pop()
    return experiment.changed(edits=(*earlier, edit))


def rewound(experiment: Experiment, scripted: tuple[Edit, ...]) -> Experiment:
    """Ready to start again: hand-made edits become the starting settings, and `scripted` ones stay."""
    start = experiment.changed(edits=(), extra_passes=0, frozen=False)
    for edit in experiment.edits:
        if edit not in scripted:
            kept = {key: value for key, value in edit.set.items() if key != "frozen"}
            start = with_start_changed(start, kept, edit.only)
    return start.changed(edits=tuple(edit for edit in experiment.edits if edit in scripted))
