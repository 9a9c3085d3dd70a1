"""Changing an experiment: where a change belongs, what it displaces, and whether the result makes sense."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain, product
from typing import Any

from bssworkbench.algorithms.registry import method, methods
from bssworkbench.base.errors import InputError, unknown
from bssworkbench.experiment.changes import displaces, spelt_out
from bssworkbench.experiment.run_config import run_configs
from bssworkbench.experiment.schema import Edit, Experiment, Sweep, Variant
from bssworkbench.mixing.room import RoomMixing


def _touches(changes: Iterable[str], keys: Collection[str]) -> bool:
    """Whether setting any of the first dotted keys can undo any of the second, or the reverse."""
    pairs = product(map(Experiment.full_key, changes), map(Experiment.full_key, keys))
    return any(displaces(a, b) or displaces(b, a) for a, b in pairs)


def scope(experiment: Experiment, changes: Mapping[str, Any], variant: str) -> str:
    """The variant that a change belongs to if the runs differ in that setting; else "", for all of them."""
    if "algorithm.name" in changes:
        return ""
    for key, _ in experiment.sweep.axes:
        if _touches(changes, [key]):
            raise InputError(f"{key} is being swept; open this run on its own to change it")
    return variant if any(_touches(changes, other.set) for other in experiment.runs) else ""


def with_start_changed(experiment: Experiment, changes: Mapping[str, Any], only: str) -> Experiment:
    """The experiment with other starting settings, for one variant or for all."""
    if not only:
        start = _algorithm_free(experiment) if "algorithm.name" in changes else experiment
        return start.with_changes(changes)

    def merged(old: Mapping[str, Any]) -> dict[str, Any]:
        kept = (key for key in old if not any(displaces(new, Experiment.full_key(key)) for new in changes))
        return {**{key: old[key] for key in kept}, **changes}

    runs = [run.changed(set=merged(run.set)) if run.label == only else run for run in experiment.runs]
    return experiment.changed(runs=runs)


def with_algorithm(experiment: Experiment, name: str) -> Experiment:
    """With one algorithm for every run. The runs keep their own parameters, if it has them all."""
    known = {f"algorithm.{key}" for key in method(name).parameters.model_fields}

    def fits(key: str, value: Any) -> bool:
        return value == name if key == "algorithm.name" else key in known or not key.startswith("algorithm.")

    own = [(Experiment.full_key(key), value) for run in experiment.runs for key, value in run.set.items()]
    kept = experiment if all(fits(*change) for change in own) else _algorithm_free(experiment)
    return kept.with_changes({"algorithm.name": name})


def with_overrides(experiment: Experiment, changes: Mapping[str, Any]) -> Experiment:
    """With changes made to every run, even to one that has its own value, as by `--set`."""
    shared, own, flat = {}, {}, spelt_out(changes)
    for which, (swept, _) in zip(("sweep.", "sweep.second_"), experiment.sweep.axes, strict=False):
        swept = experiment.full_key(swept)
        for key in () if f"{which}key" in flat else flat:
            if displaces(swept, experiment.full_key(key)):
                raise InputError(
                    f"{key} would have no effect, as {swept} is being swept; set {which}values instead"
                )
    if "algorithm.name" in flat:
        experiment = with_algorithm(experiment, str(flat.pop("algorithm.name")))
    for key, value in flat.items():
        if any(_touches([key], each.set) for each in experiment.runs):
            own[experiment.full_key(key)] = value
        else:
            shared[key] = value
    experiment = experiment.with_changes(shared)
    for variant in experiment.runs if own else ():
        experiment = with_start_changed(experiment, own, variant.label)
    return experiment


def _algorithm_free(experiment: Experiment) -> Experiment:
    """Without what belongs to its algorithm: runs that differ only in that, its sweep, edits and claims."""

    def rest(changes: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in changes.items() if not _touches([key], ["algorithm"])}

    runs: list[Variant] = []
    for run in experiment.runs:
        if all(rest(run.set) != kept.set for kept in runs):
            runs.append(run.changed(set=rest(run.set)))
    axes = [axis for axis in experiment.sweep.axes if rest({axis[0]: None})]
    return experiment.changed(
        runs=runs if len(runs) > 1 else (),
        sweep=Sweep.of(axes, experiment.sweep.seeds),
        edits=[
            edit.changed(set=rest(edit.set)) for edit in experiment.edits if rest(edit.set) and not edit.only
        ],
        claims=(),
        claim_controls=(),
    ).with_changes(runs[0].set if len(runs) == 1 else {})


def with_edit(experiment: Experiment, edit: Edit, scripted: tuple[Edit, ...]) -> Experiment:
    """With one more live edit. Like typing after an undo, it discards the same run's later hand-made ones."""
    earlier = [old for old in experiment.edits if old.at <= edit.at]
    later = [
        old
        for old in experiment.edits[len(earlier) :]
        if old in scripted or (edit.only and old.only != edit.only)
    ]
    last = earlier[-1] if earlier and earlier[-1] not in scripted else None
    if last and (last.at, last.only, last.set.keys()) == (edit.at, edit.only, edit.set.keys()):
        earlier.pop()
    edited = experiment.changed(edits=(*earlier, edit, *later))
    return without_stale_edits(edited) if later else edited


def stale_edits(experiment: Experiment) -> dict[int, str]:
    """The edits that are not valid at their positions: the reason for each, by its index."""
    stale: dict[int, str] = {}
    for config in {config.variant: config for config in run_configs(experiment.changed(edits=()))}.values():
        settings = config.experiment
        for index, edit in enumerate(experiment.edits):
            if edit.only in ("", config.variant):
                try:
                    if _reaches(settings, edit):
                        settings = settings.edited_mid_run(edit.set)
                    else:
                        settings.require_live(edit.set)
                        settings.with_changes(edit.set)
                except InputError as error:
                    stale.setdefault(index, str(error))
    return stale


def _reaches(settings: Experiment, edit: Edit) -> bool:
    """Whether the run gets as far as the edit. One that was timed in samples is past a batch run's end."""
    return settings.algorithm.online or edit.at < settings.algorithm.parameters.by_role("iterations", 1)


def without_stale_edits(experiment: Experiment) -> Experiment:
    """A saved edit to a 2 × 2 mixing, say, makes no sense once there is a third source."""
    stale = stale_edits(experiment) if experiment.edits else {}
    return experiment.changed(edits=[edit for i, edit in enumerate(experiment.edits) if i not in stale])


def rewound(experiment: Experiment, scripted: tuple[Edit, ...]) -> Experiment:
    """Ready to start again: hand-made edits become the starting settings, and `scripted` ones stay."""
    start = experiment.changed(edits=(), extra_passes=0, frozen=False)
    for edit in experiment.edits:
        if edit not in scripted:
            kept = {key: value for key, value in edit.set.items() if key != "frozen"}
            if "algorithm.name" in kept:
                kept = run_configs(start)[0].experiment.keeping_length(kept)
            start = with_start_changed(start, kept, edit.only)
    labels = ["", *(run.label for run in start.runs)]
    kept_edits = [edit for edit in experiment.edits if edit in scripted and edit.only in labels]
    return without_stale_edits(start.changed(edits=kept_edits))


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
    known += [f"mixing.{each.name}" for each in RoomMixing.declarations()]
    for _, each in chain([("", experiment.algorithm.method)], methods()):
        if set(experiment.display.controls) <= set(known):
            return
        known += [f"algorithm.{key}" for key in each.parameters.model_fields]
    _require_known("control", experiment.display.controls, known)
