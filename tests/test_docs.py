"""The manual is true: its examples run, its links lead somewhere, and its reference is up to date."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile

import bssworkbench
from bssworkbench.algorithms.registry import ALGORITHMS
from bssworkbench.evaluation.measures import MEASURES
from bssworkbench.experiment.scene import build_scene
from bssworkbench.figures.registry import VIEWS
from docs.tools import algorithms_page, equations_page
from tests.experiment.examples import MATRIX, SET_1, experiment

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("meeting.wav", build_scene(experiment(mixing=SET_1, duration=3)).x, 16_000)
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
        elif language == "console":
            for line in re.findall(r"^\$ (?:bssworkbench|\./run) (.*)", text, re.M):
                subprocess.run([sys.executable, "-m", "bssworkbench", *shlex.split(line)], check=True)
        elif language == "toml" and text.startswith("format"):
            results = bssworkbench.run(bssworkbench.parse_experiment(text))
            assert all(each.outcome == "holds" for each in results.claims)


def test_the_example_algorithm_separates():
    exec(blocks(ROOT / "docs" / "adding-an-algorithm.md")[-1][1], {})
    assert (
        min(bssworkbench.run(experiment("batch-gradient", MATRIX)).runs[0].summary()["measures"]["sir"]) > 20
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(
        r"```.*?```|\$[^$]*\$|`[^`\n]*\[[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S
    )
    for name, anchor in re.findall(r"\]\((?!http)([\w./-]*)(?:#([\w-]+))?\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_reference_is_up_to_date_and_names_every_view_and_measure():
    assert algorithms_page.PAGE.read_text(encoding="utf-8") == algorithms_page.page()
    text = (ROOT / "docs" / "presets.md").read_text(encoding="utf-8")
    assert [name for name in (*VIEWS, *MEASURES) if f"`{name}`" not in text] == []


def test_the_equations_are_up_to_date_and_give_every_rule():
    text = equations_page.PAGE.read_text(encoding="utf-8")
    assert text == equations_page.page()
    assert sorted(equations_page.RULE.findall(text)) == sorted(ALGORITHMS)
