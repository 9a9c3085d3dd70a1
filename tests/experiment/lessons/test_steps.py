"""A lesson's steps: what each runs, and that whatever is set up in one is kept exactly."""

from pathlib import Path

import pytest

from bssworkbench.api import load_experiment, parse_experiment, prepared
from bssworkbench.base.errors import InputError
from bssworkbench.experiment.edits import with_start_changed
from bssworkbench.experiment.files import save_experiment
from bssworkbench.experiment.lessons.steps import same_set_up, shown_run, step_experiment, with_set_up
from bssworkbench.experiment.own_code.plugins import load_plugin
from bssworkbench.experiment.run_config import run_configs

SAVED = Path(__file__).parents[1] / "saved"
LESSON = """format = 2
sources = [{kind = "voice", name = "french"}, {kind = "voice", name = "italian"}]
mixing = {kind = "matrix", values = [[1, 0.5], [0.5, 1]]}
algorithm = {name = "natural-gradient"}
display = {views = ["sir"], controls = ["mixing"]}
"""
RUNS = """runs = [{label = "a", set = {step_size = 0.01}}, {label = "b", set = {step_size = 0.02}}]\n"""
VOICES = [{"kind": "voice", "name": name} for name in ("french", "italian", "english")]
THREE = {"sources": VOICES, "mixing.values": [[1, 0, 0.5], [0, 1, 0], [0.5, 0, 1]]}


def test_each_step_starts_from_the_lesson_and_not_from_the_step_before():
    lesson = parse_experiment(
        LESSON + "steps = [{set = {duration = 3}, views = ['overall']}, {set = {seed = 4}}]"
    )
    shown = [step_experiment(lesson, number) for number in range(3)]
    assert [(each.duration, each.seed, each.display.views) for each in shown] == [
        (10, 0, ("sir",)),
        (3, 0, ("overall",)),
        (10, 4, ("sir",)),
    ]
    assert {(each.steps, each.display.controls) for each in shown} == {((), ("mixing",))}


def test_a_step_changes_every_run_and_may_choose_one_to_show():
    lesson = parse_experiment(LESSON + RUNS + "steps = [{set = {step_size = 0.5}, show_run = 'b'}]")
    runs = run_configs(step_experiment(lesson, 1))
    assert [run.experiment.algorithm.parameters.step_size for run in runs] == [0.5, 0.5]
    assert (shown_run(lesson, 0), shown_run(lesson, 1)) == (0, 1)


@pytest.mark.parametrize("runs", ["", RUNS])
@pytest.mark.parametrize(
    ("changes", "only"),
    [
        ({"algorithm.name": "fastica"}, ""),
        ({"algorithm.step_size": 0.003}, "b"),
        ({"mixing.values": [[1, 0.9], [0.1, 1]], "duration": 2}, ""),
        ({"mixing": {"kind": "room", "rt60": 0.1}, "microphone": 2}, ""),
        ({"noise_db": -20, "noise": False}, ""),
        ({"sources.2": {"kind": "file", "path": "mine.wav"}}, ""),
        ({"edits": [{"at": 100, "set": {"frozen": True}}]}, ""),
        (THREE, ""),
    ],
)
def test_what_is_set_up_in_a_step_comes_back_from_the_file(runs, changes, only, tmp_path):
    lesson = parse_experiment(LESSON + runs + "steps = [{question = 'Why?'}]")
    wanted = with_start_changed(step_experiment(lesson, 1), changes, only if runs else "")
    save_experiment(with_set_up(lesson, 1, wanted), tmp_path / "a.toml")
    again = load_experiment(tmp_path / "a.toml")
    assert step_experiment(again, 1) == wanted
    assert (step_experiment(again, 0), again.steps[0].question) == (step_experiment(lesson, 0), "Why?")


def test_steps_follow_the_introduction_unless_they_cannot():
    lesson = parse_experiment(
        LESSON + "steps = [{set = {seed = 4}}, {set = {'mixing.values' = [[1, 0], [1, 1]]}}]"
    )
    changed = with_set_up(lesson, 0, step_experiment(lesson, 0).with_changes(THREE))
    assert (len(step_experiment(changed, 1).sources), step_experiment(changed, 1).seed) == (3, 4)
    assert same_set_up(step_experiment(changed, 2), step_experiment(lesson, 2))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("set = {stepsize = 1}", "step 2: unknown setting 'stepsize'; did you mean 'step_size'"),
        ("views = ['sri']", "step 2: unknown view 'sri'"),
        ("controls = ['mixng']", "step 2: unknown control 'mixng'"),
        ("show_run = 'c'", "step 2: unknown run 'c'"),
        ("set = {'sources.1.path' = 'a.wav'}", "steps.2.set: cannot name a file"),
        ("anser = 'No.'", "did you mean 'answer'"),
    ],
)
def test_a_mistake_in_a_step_is_named_on_opening(step, message):
    with pytest.raises(InputError, match=message):
        parse_experiment(LESSON + RUNS + f"steps = [{{}}, {{{step}}}]")


def test_the_notes_of_format_1_stay_plain_text_even_when_saved_again(tmp_path):
    save_experiment(load_experiment(SAVED / "format-1.toml"), tmp_path / "a.toml")
    assert not load_experiment(tmp_path / "a.toml").notes.markdown
    assert load_experiment(SAVED / "format-2.toml").notes.markdown


def test_a_lesson_runs_with_changes_that_its_steps_could_not_take():
    lesson = parse_experiment(LESSON + "steps = [{set = {step_size = 0.01}}]")
    assert prepared(lesson, {"algorithm": "jade"}).algorithm.name == "jade"


def test_a_rule_that_only_a_step_uses_is_saved_with_the_lesson(tmp_path):
    code = "import bssworkbench\n@bssworkbench.rule('idle')\ndef idle(w, x):\n    return w\n"
    load_plugin("idle.py", code=code)
    save_experiment(parse_experiment(LESSON + "steps = [{set = {algorithm = 'idle'}}]"), tmp_path / "a.toml")
    load_plugin("idle.py", code=code + "# another version\n")
    assert code in (tmp_path / "a.toml").read_text()
    assert step_experiment(load_experiment(tmp_path / "a.toml"), 1).algorithm.method.plugin.code == code
