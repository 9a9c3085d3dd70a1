"""Whatever a preset's notes ask the class to change can be changed in presentation mode."""

import re

import pytest

from bssworkbench.algorithms import catalogue
from bssworkbench.algorithms.registry import ALGORITHMS
from bssworkbench.api import load_experiment
from bssworkbench.experiment.lessons.steps import step_experiment
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.experiment.run.group import RunGroup
from bssworkbench.experiment.schema import Sweep
from bssworkbench.gui.editors.settings_form import SettingsForm
from bssworkbench.gui.setup_panel import SetupPanel

# Besides a setting's own label, how notes ask for it.
PHRASES = {
    "sources": r"(replace|other|put) (the |two )?voices|another (first )?(source|picture)",
    "mixing": r"the mixing|matrix's|randomise|other voices and delays",
    "level": r"level of the sources",
    "noise_db": r"sensor noise",
    "close_distance": r"move the microphones",
    "diffuse_noise_db": r"turn the noise",
    "step_size": r"(?<!delay )(?<!no )step size|of the step\b",
    "initial_delay": r"starting delay",
    "normalise": r"normalisation",
    "adapt_gains": r"adapting the gains",
    "limit_step": r"step limit",
    "alpha": r"α",
    "start": r"its start",
    "noise": r"turn (on|off) the sensor noise",
    "score": r"try the \w+ score",
    "measurements": r"(more|fewer) measurements",
    "microphone": r"set the microphone",
    "floor": r"(raise|lower|set) the floor",
    "iterations": r"(more|fewer) iterations",
}
NAMES = "|".join(re.escape(each) for name in ALGORITHMS for each in (name, catalogue.title(name)))


def asked_for(text, settings):
    phrases = {"algorithm": rf"(choose|try) ({NAMES})\b"}
    for part in filter(None, (settings, settings.mixing, settings.algorithm.parameters)):
        phrases |= {each.name: rf"\b{re.escape(each.label)}s?\b" for each in part.declarations()}
    phrases = {name: PHRASES.get(name, phrase) for name, phrase in phrases.items()}
    phrases |= {name: PHRASES[name] for name in ("sources", "mixing") if settings.mixing}
    return {name for name, phrase in phrases.items() if re.search(phrase, text, re.IGNORECASE)}


@pytest.fixture(scope="module")
def panel(qapp):
    panel = SetupPanel()
    panel.present(True)
    yield panel
    panel.deleteLater()


@pytest.mark.parametrize("name", preset_paths())
def test_presentation_mode_shows_the_controls_that_the_notes_ask_for(name, panel):
    experiment = step_experiment(load_experiment(name), 0)
    small = experiment.changed(runs=experiment.runs[:1], sweep=Sweep(), edits=(), claims=())
    snapshot = RunGroup(small).snapshot(0, False)
    panel.show_snapshot(snapshot, None)
    widgets = {"sources": panel.sources, "mixing": panel.mixing, "algorithm": panel.algorithm}
    for form in panel.findChildren(SettingsForm):
        widgets |= form.rows if form.isVisibleTo(panel) else {}
    shown = {key for key, widget in widgets.items() if widget.isVisibleTo(panel)}
    assert asked_for(experiment.notes.to_try, snapshot.run.settings) <= shown


def test_the_notes_are_understood():
    preset = load_experiment("der-2001/fig-21")
    assert asked_for(preset.notes.to_try, preset) == {"lag_zero", "normalise", "adapt_gains", "step_size"}
