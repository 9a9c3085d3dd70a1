"""What a notebook gets: curves, plots, the truth, a result that shows itself, and the manual's example."""

import base64
import io
import re
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import pytest
import soundfile
from matplotlib.figure import Figure

import bssworkbench
from bssworkbench.base import progress
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.figures.registry import VIEWS
from tests.experiment.examples import experiment

A = np.array([[1, 0.6], [0.4, 1]])


@pytest.fixture(scope="module")
def results():
    return bssworkbench.run(
        experiment(
            "natural-gradient", {"kind": "matrix", "values": A.tolist()}, {"start": "identity"}, duration=4
        )
    )


@pytest.fixture(scope="module")
def result(results):
    return results.runs[0]


def test_a_curve_runs_from_the_mixture_to_the_result(result):
    time, sir = result.curve("sir")
    power = (A * result.true_sources.std(axis=0)) ** 2
    assert time[0] == 0 and np.all(np.diff(time) > 0)
    assert np.allclose(
        sir[0], 10 * np.log10([power[0, 0] / power[0, 1], power[1, 1] / power[1, 0]]), atol=0.01
    )
    assert np.allclose(sir[-1], result.summary()["measures"]["sir"])


def test_separate_has_curves_too(result):
    separated = bssworkbench.separate(result.true_sources @ A.T, result.sample_rate, "auxiva", iterations=8)
    time, cost = separated.curve("cost")
    assert time.tolist() == list(range(9)) and cost[-1] < cost[1]
    assert separated.true_sources is None and separated.true_mixing is None
    with pytest.raises(bssworkbench.InputError, match=r"true sources.*overlap"):
        separated.curve("sir")
    with pytest.raises(bssworkbench.InputError, match="did you mean 'spectra'"):
        separated.plot("spectre")


def test_the_estimated_matrix_is_the_true_one(result):
    assert np.array_equal(result.true_mixing, A)
    x = np.random.default_rng(0).laplace(size=(64_000, 2)) @ A.T
    separated = bssworkbench.separate(x, result.sample_rate, "jade", microphone=1)
    assert np.allclose(np.sort(separated.mixing[1]), np.sort(A[1] / A[0]), atol=0.03)
    assert np.allclose(separated.sources @ separated.mixing.T, x - x.mean(axis=0), atol=1e-3)


@pytest.mark.parametrize("name", ["auxiva", "auto"])
def test_the_estimated_filters_remix_the_sources(result, name):
    s = result.true_sources
    x = s + 0.7 * np.roll(s[:, ::-1], 5, axis=0)
    separated = bssworkbench.separate(x, result.sample_rate, name, 2)
    filters = separated.mixing
    remixed = FirMatrix(filters, filters.shape[2] // 2).apply(separated.sources)
    assert np.sum((remixed - x) ** 2) < 0.01 * np.sum(x**2)


def test_every_view_that_applies_can_be_plotted(results):
    names = [name for name, view in VIEWS.items() if view.suits(results.runs[0].state)]
    assert len(names) > 15
    for name in names:
        axes = results.plot(name, Figure().add_subplot())
        assert axes.get_title() and (axes.has_data() or axes.tables or axes.texts[-1].get_text()), name


def test_a_result_shows_its_sources_as_sound(result):
    page = result._repr_html_()
    clips = [soundfile.read(io.BytesIO(base64.b64decode(each))) for each in re.findall(r'64,(.*?)"', page)]
    assert [round(len(clip) / rate, 1) for clip, rate in clips] == 3 * [
        round(len(result.sources) / result.sample_rate, 1)
    ]
    for (clip, rate), source in zip(clips[1:], result.sources.T, strict=True):
        assert np.corrcoef(clip[:: rate // result.sample_rate][: len(source)], source)[0, 1] > 0.95
    assert "SIR (dB)" in page


def test_data_is_shown_as_a_picture_not_as_sound():
    x = np.random.default_rng(0).laplace(size=(2_500, 2)) @ A.T
    result = bssworkbench.separate(x, 250)
    page, cost = result._repr_html_(), result.curve("cost").values
    assert cost[-1] < cost[0]
    assert "<img" in page and "<audio" not in page


def test_users_text_stays_text():
    page = bssworkbench.run("lessons/01-cocktail-party", {"title": "<script>x</script>"})._repr_html_()
    assert "&lt;script&gt;x" in page and "<script" not in page


def test_a_long_call_shows_a_bar_and_gives_the_same_numbers(result, monkeypatch, capsys):
    monkeypatch.setattr(progress, "BAR_DELAY", 0)
    x = result.true_sources @ A.T
    quiet = bssworkbench.separate(x, 16_000, "natural-gradient")
    assert capsys.readouterr().err == ""
    shown = bssworkbench.separate(x, 16_000, "natural-gradient", progress=True)
    assert "Separating" in capsys.readouterr().err and np.array_equal(shown.sources, quiet.sources)


@pytest.mark.parametrize(
    ("references", "estimates", "cause"),
    [
        (np.ones((2, 900)), np.ones((2, 900)), "references: the shape .* is transposed"),
        (np.ones(900), np.full(900, np.nan), "estimates: has NaN"),
        (np.ones(900), np.ones(800), "900 samples and the estimates 800"),
        (np.ones(9), np.ones(9), "taps"),
        ("a.wav", np.ones(900), "references: should be"),
    ],
)
def test_bss_eval_names_bad_input(references, estimates, cause):
    with pytest.raises(bssworkbench.InputError, match=cause):
        bssworkbench.bss_eval(references, estimates)


def test_the_example_notebook_runs(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[1] / "docs" / "notebook.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("<audio" in each.get("text/html", "") for each in shown) >= 2
    assert sum("image/png" in each for each in shown) >= 3
