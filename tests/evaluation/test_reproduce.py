"""The whole set of papers is run by `bssworkbench reproduce`, in CI. These test the machinery."""

import base64
import io
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from itertools import chain, islice, permutations

import numpy as np
import pytest
import soundfile

from bssworkbench.api import load_experiment
from bssworkbench.base.errors import InputError
from bssworkbench.evaluation.claims import evaluate_claims
from bssworkbench.evaluation.controls import evaluate_controls
from bssworkbench.evaluation.reproduce import (
    Finding,
    Reproduction,
    paper_presets,
    reproduce,
    speaker_groups,
    tally,
    voice_files,
)
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.export.report import exhibits, report_page
from bssworkbench.io.voices import voice_path

TWO_VOICES, FOUR_VOICES = "der-2001/fig-27", "der-2001/fig-14"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def embedded(self, kind):
        return [base64.b64decode(a["src"].partition(";base64,")[2]) for tag, a in self.tags if tag == kind]


def reproduction(snapshot):
    findings = tuple(map(Finding, evaluate_claims(snapshot), evaluate_controls(snapshot)))
    return Reproduction(TWO_VOICES, snapshot.experiment, findings, exhibits(snapshot))


@pytest.mark.parametrize("name", paper_presets())
def test_every_paper_preset_explains_itself_and_makes_claims_that_have_controls(name):
    experiment = load_experiment(name)
    notes = experiment.notes
    assert all([notes.shows, notes.to_try, notes.departures, experiment.display.views, experiment.claims])
    assert {claim.control for claim in experiment.claims} == {
        each.label for each in experiment.claim_controls
    }


def test_claims_are_judged_in_order_and_progress_reaches_the_end():
    shares = []
    results = reproduce([TWO_VOICES, FOUR_VOICES], progress=shares.append)
    assert [each.name for each in results] == [TWO_VOICES, FOUR_VOICES]
    assert tally(results) == "4 of 4 claims hold. 4 of 4 controls miss, as all should."
    assert max(shares) == 1


def test_other_voices_are_used_and_a_preset_that_needs_more_is_skipped(tmp_path):
    shutil.copy(voice_path("russian"), tmp_path / "A.FLAC")
    shutil.copy(voice_path("cards"), tmp_path / "b & c.flac")
    (tmp_path / "._A.flac").write_text("not audio")
    (tmp_path / "notes.txt").write_text("not audio")
    voices = voice_files(tmp_path)
    results = two, four = reproduce([TWO_VOICES, FOUR_VOICES], voices)
    assert [source.label for source in two.experiment.sources] == ["A", "b & c"]
    assert two.findings[0].result.value != reproduce([TWO_VOICES])[0].findings[0].result.value
    assert four.skipped == "it needs 4 voices, not 2"
    text = Page(report_page(results, voices)).text
    assert "A.FLAC, b & c.flac" in text
    assert "Presets skipped: 1." in text
    assert "CC BY" not in text


def test_speakers_are_dealt_evenly_and_no_group_comes_twice():
    assert sorted(chain(*islice(speaker_groups("abcdef", 2), 3))) == list("abcdef")
    assert sorted(speaker_groups("abc", 2)) == sorted(permutations("abc", 2))
    assert list(speaker_groups("abc", 4)) == list(speaker_groups("abc", 0)) == []


def test_an_unusable_folder_of_voices_is_named(tmp_path):
    with pytest.raises(InputError, match="at least 2 audio files"):
        voice_files(tmp_path)
    with pytest.raises(InputError, match="absent"):
        voice_files(tmp_path / "absent")


def test_the_report_holds_its_figures_and_the_sound_of_the_run():
    snapshot = run_experiment(load_experiment(TWO_VOICES))
    result = reproduction(snapshot)
    page = Page(report_page([result]))
    assert [picture[:4] for picture in page.embedded("img")] == [b"\x89PNG"] * 2
    assert all(
        each.result.measured in page.text and each.control.summary in page.text for each in result.findings
    )
    assert "Allison Smith" in page.text
    signals = [*snapshot.run.scene.x.T, *snapshot.run.heard.T]
    for clip, signal in zip(page.embedded("audio"), signals, strict=True):
        heard, _ = soundfile.read(io.BytesIO(clip))
        assert np.corrcoef(heard[: len(signal)], signal)[0, 1] > 0.98
        assert np.abs(heard).max() < 1


def test_text_from_an_experiment_stays_text_and_a_miss_is_shown():
    odd = '<b x="1">&amp;'
    claim = {"paper": odd, "what": odd, "measure": "sir", "unit": odd, "at_least": 500, "control": odd}
    experiment = load_experiment(TWO_VOICES).changed(
        title=odd,
        duration=1,
        notes={"shows": odd, "departures": odd},
        runs=[{"label": odd}, {"label": "other"}],
        display={"views": ["overall", "results"]},
        claim_controls=[{"label": odd}],
        claims=[claim, {**claim, "does_not_reproduce": odd}],
    )
    snapshot = run_experiment(experiment)
    result = reproduction(snapshot)
    page = Page(report_page([result, replace(result, findings=(), skipped=odd)]))
    assert not any("x" in attributes for _, attributes in page.tags)
    assert f"Outputs while adapting: {odd}" in page.text
    assert "0 of 2 claims hold. Known not to reproduce: 1. Missed: 1." in page.text
