"""A lesson is an experiment with steps. Here are each step's experiment, and the step that gives one.

Steps count from 1. Step 0 is the introduction, which shows the lesson's own settings.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from bssworkbench.base.errors import InputError, unknown
from bssworkbench.experiment.changes import spelt_out
from bssworkbench.experiment.edits import check, with_overrides
from bssworkbench.experiment.run_config import describe, run_configs
from bssworkbench.experiment.schema import Experiment, Step, Sweep

WORDS = ("title", "notes", "display")  # what a lesson says and shows, which changes no number
_SIGNAL = ("sources", "mixing", "recording")
_NO_RUNS = {"runs": (), "sweep": Sweep(), "edits": ()}
_NOT_SET_UP = {*WORDS, "steps", "claims", "claim_controls", "extra_passes"}


def step_experiment(lesson: Experiment, number: int) -> Experiment:
    """What step `number` runs and shows: an ordinary experiment, with the lesson's notes and no steps."""
    start = lesson.changed(steps=())
    if not number:
        return start
    step = lesson.steps[number - 1]
    shown = {key: getattr(step, key) for key in ("views", "controls") if getattr(step, key)}
    try:
        return _applied(start, step).changed(display=start.display.changed(**shown))
    except InputError as error:
        raise error.within(f"step {number}") from None


def _applied(start: Experiment, step: Step) -> Experiment:
    signal, runs = (
        {key: getattr(step, key) for key in keys if getattr(step, key) is not None}
        for keys in (_SIGNAL, _NO_RUNS)
    )
    if not (step.set or signal or runs):
        return start
    # The claims were made of the lesson's own settings.
    bare = start.changed(claims=(), claim_controls=(), **{key: _NO_RUNS[key] for key in runs})
    return with_overrides(bare.with_changes(signal), step.set).changed(**runs)


def shown_run(lesson: Experiment, number: int) -> int:
    """The index, among the runs of step `number`, of the one to see and hear."""
    label = lesson.steps[number - 1].show_run if number else ""
    if not label:
        return 0
    configs = run_configs(step_experiment(lesson, number))
    for index, config in enumerate(configs):
        if label in (config.variant, config.group, config.label):
            return index
    raise unknown("run", label, dict.fromkeys(config.group for config in configs)).within(f"step {number}")


def set_up_in_words(step: Step) -> str:
    """What it changes, such as "fastica, duration 2, views"."""
    changes = {key: value for key, value in step.set.items() if key != "algorithm.name"}
    if name := step.set.get("algorithm.name", ""):
        changes = {key: value for key, value in changes.items() if not key.startswith("algorithm.")}
    changes = {"mixing" if key == "mixing.values" else key: value for key, value in changes.items()}
    parts = [key for key in (*_SIGNAL, *_NO_RUNS, "views", "controls") if getattr(step, key)]
    return ", ".join(filter(None, [str(name), describe(changes), *parts]))


def check_steps(lesson: Experiment, check_one: Callable[[Experiment], object] = check) -> None:
    """Raise InputError, naming the step, unless each one gives an experiment that makes sense."""
    for number in range(1, len(lesson.steps) + 1):
        experiment = step_experiment(lesson, number)
        try:
            check_one(experiment)
        except InputError as error:
            raise error.within(f"step {number}") from None
        shown_run(lesson, number)


def same_set_up(one: Experiment, other: Experiment) -> bool:
    """Whether they give the same numbers."""
    return all(value == getattr(other, key) for key, value in one if key not in _NOT_SET_UP)


def with_set_up(lesson: Experiment, number: int, experiment: Experiment) -> Experiment:
    """The lesson, with step `number` set up as `experiment` is. All its words stay.

    The steps follow a change to the introduction. One that cannot, as when a third source is added under
    its 2 × 2 matrix, keeps all the settings that it had.
    """
    if same_set_up(step_experiment(lesson, number), experiment):
        return lesson
    steps = list(lesson.steps)
    if number:
        steps[number - 1] = _step_to(experiment, lesson, steps[number - 1])
        return lesson.changed(steps=steps)
    start = experiment.changed(**{key: getattr(lesson, key) for key in WORDS})
    for index, step in enumerate(steps):
        try:
            check_steps(start.changed(steps=[step]))
        except InputError:
            steps[index] = _step_to(step_experiment(lesson, index + 1), start, step)
    return start.changed(steps=steps)


def _step_to(target: Experiment, lesson: Experiment, step: Step) -> Step:
    """`step`, with what turns the lesson's settings into the target's: single changes, where they do."""
    labels = {label for run in run_configs(target) for label in (run.variant, run.group, run.label)}
    blank = step.changed(
        show_run=step.show_run * (step.show_run in labels), **dict.fromkeys((*_SIGNAL, *_NO_RUNS))
    )
    signal = {key: getattr(target, key) for key in _SIGNAL if getattr(target, key) != getattr(lesson, key)}
    runs = {
        key: getattr(target, key)
        for key, none in _NO_RUNS.items()
        if none != getattr(target, key) or none != getattr(lesson, key)
    }

    def replacing(whole: dict[str, Any]) -> Step:
        start = lesson.changed(**_NO_RUNS).with_changes({key: whole[key] for key in _SIGNAL if key in whole})
        return blank.changed(set=_changes(start, target), **whole)

    for whole in ({}, signal, runs):
        with suppress(InputError):
            if same_set_up(_applied(lesson, found := replacing(whole)), target):
                return found
    return replacing(signal | runs)


def _changes(old: Experiment, new: Experiment) -> dict[str, Any]:
    """The dotted keys that differ. Another algorithm has every parameter spelt out, as a file has."""

    def flat(experiment: Experiment) -> dict[str, Any]:
        table = experiment.model_dump(mode="json", exclude_none=True, exclude={*_NOT_SET_UP, *_NO_RUNS})
        if old.mixing and new.mixing and old.mixing.kind == new.mixing.kind:
            del table["mixing"]["kind"]  # so that it is compared key by key
        return spelt_out(table)

    before, after = flat(old), flat(new)
    if (old.algorithm.name, old.algorithm.version) != (new.algorithm.name, new.algorithm.version):
        before = {key: value for key, value in before.items() if not key.startswith("algorithm.")}
    changes = {key: after.get(key, "auto") for key in after | before if before.get(key) != after.get(key)}
    return changes | {"noise": new.noise} if "noise_db" in changes else changes  # a level would turn it on
