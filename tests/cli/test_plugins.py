"""Loading algorithms on the command line, and experiments that are handed in with their code."""

import json
import sys
from pathlib import Path

import pytest

import bssworkbench
from bssworkbench.algorithms import registry
from bssworkbench.algorithms.own.templates import template
from bssworkbench.experiment.files import experiment_text, save_experiment
from bssworkbench.export.script import python_script
from tests.algorithms.own.rules import EASI, TELLTALE, forget_plugins
from tests.experiment.examples import experiment

BATCH = template("batch")
SAVED = Path(__file__).parents[1] / "experiment" / "saved" / "format-2-plugin.toml"


def measures(outcome):
    assert not outcome.code, outcome.err
    return json.loads(outcome.out)["runs"][0]["measures"]


@pytest.mark.parametrize(
    "saved", [BATCH.encode(), BATCH.replace("\n", "\r\n").encode("utf-8-sig")], ids=["unix", "windows"]
)
def test_a_file_from_any_editor_is_listed_and_separates(command, saved):
    Path("mine.py").write_bytes(saved)
    assert command("list algorithms --plugin mine.py").out.splitlines()[-1].startswith("my-batch ")
    assert registry.method("my-batch").plugin.code == BATCH
    forget_plugins()
    assert not command("separate a.wav -o out --plugin mine.py --algorithm my-batch --set step_size=0.2").code
    assert Path("out/source-2.wav").exists()


@pytest.mark.parametrize(
    ("saved", "more", "cause"),
    [
        (BATCH.encode("utf-16"), "", "mine.py: not UTF-8"),
        (f"{BATCH}# é".encode("cp1252"), "", "mine.py: not UTF-8"),
        (BATCH.replace("import numpy as", "import numpy as as").encode(), "", "mine.py, line 1: SyntaxError"),
        (
            BATCH.encode(),
            "--plugin other.py",
            "mine.py and other.py both have an algorithm called 'my-batch'",
        ),
        (BATCH.encode(), "--plugin absent.py", "absent.py: no such file"),
        (BATCH.encode(), "--plugin a.wav", "a plug-in is a Python file"),
    ],
    ids=["utf-16", "cp1252", "syntax", "clash", "absent", "audio"],
)
def test_a_bad_plugin_gets_one_line(command, saved, more, cause):
    Path("mine.py").write_bytes(saved)
    Path("other.py").write_text(f"{BATCH}# another")
    outcome = command(f"list algorithms --plugin mine.py {more}")
    assert outcome.code == 1 and cause in outcome.err and outcome.err.count("\n") == 1


def test_an_experiment_runs_its_code_only_when_it_is_named_as_a_plugin(command, capsys):
    bssworkbench.load_plugin("mine.py", code=BATCH + TELLTALE)
    made = experiment("jade", runs=[{"label": "Mine", "set": {"algorithm": "my-batch"}}])
    expected = bssworkbench.run(made).summaries[0]["measures"]
    save_experiment(made, Path("work.toml"))
    script = python_script(made)
    forget_plugins()
    Path("ran").unlink()
    Path("mine.py").write_text(BATCH + TELLTALE)

    assert "--plugin" in command("run work.toml").err
    with pytest.raises(bssworkbench.InputError, match="holds Python code"):
        bssworkbench.load_experiment("work.toml")
    assert not Path("ran").exists()

    for plugin in ("work.toml", "mine.py"):
        assert measures(command(f"run work.toml --json --plugin {plugin}")) == expected
        forget_plugins()
    names = {}
    exec(script, names)
    assert names["results"].summaries[0]["measures"] == expected
    capsys.readouterr()

    forget_plugins()
    Path("ran").unlink()
    Path("mine.py").write_text(BATCH.replace("np.tanh", "np.sign"))
    outcome = command("run work.toml --json --plugin mine.py")
    assert measures(outcome) != expected and "was run in its place" in outcome.out
    assert not Path("ran").exists()


def test_a_saved_swap_replays_from_the_same_weights_and_its_code_may_be_edited_in_the_file(command):
    Path("easi.py").write_text(EASI)
    assert "holds Python code" in command("run --plugin easi.py", str(SAVED)).err  # it has a second version
    assert bssworkbench.load_plugin(SAVED) == ["easi"]
    saved = bssworkbench.load_experiment(SAVED)
    assert experiment_text(saved) == SAVED.read_text("utf-8")
    swapped, unswapped = (bssworkbench.run(each).runs[0].heard for each in (saved, saved.changed(edits=())))
    at = saved.edits[0].at
    assert (swapped[: at + 1] == unswapped[: at + 1]).all() and (swapped[-1] != unswapped[-1]).all()

    Path("edited.toml").write_text(SAVED.read_text("utf-8").replace("np.sign(y)", "np.tanh(y)  # as before"))
    assert "holds Python code" in command("run edited.toml").err
    bssworkbench.load_plugin("edited.toml")
    assert (bssworkbench.run("edited.toml").runs[0].heard == unswapped).all()


def test_an_installed_package_is_listed_and_imported_only_when_used(command, tmp_path, monkeypatch):
    about = tmp_path / "course_rules-1.0.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Metadata-Version: 2.1\nName: course-rules\nVersion: 1.0\n")
    points = "my-batch = course_rules\nbroken = course_absent\njade = course_rules\n"
    (about / "entry_points.txt").write_text(f"[bssworkbench.algorithms]\n{points}")
    Path("course_rules.py").write_text(BATCH)
    monkeypatch.syspath_prepend(tmp_path)
    registry.list_installed()
    assert "From the package course-rules" in command("list algorithms").out
    assert "course_rules" not in sys.modules
    assert min(bssworkbench.run(experiment("my-batch")).summaries[0]["measures"]["sir"]) > 15
    assert "(course_absent) cannot be imported" in command("separate a.wav -o out --algorithm broken").err
    assert {"jade", "my-batch", "broken"} & dict(registry.methods()).keys() == {"jade", "my-batch"}
    assert registry.method("jade").function is None
    del sys.modules["course_rules"]
