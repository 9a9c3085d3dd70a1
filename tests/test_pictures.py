"""Pictures, from Python and the command line. Outputs are compared with the files as Pillow reads them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from typer.testing import CliRunner

import bssworkbench
from bssworkbench.algorithms.own.templates import template
from bssworkbench.algorithms.registry import methods
from bssworkbench.cli import app
from bssworkbench.experiment.files import save_experiment
from bssworkbench.experiment.pictures import mixing_files
from bssworkbench.io.pictures import picture_path

LESSON = "lessons/18-images"
CAT, ASTRONAUT, COFFEE, ROCKET = map(picture_path, ["cat", "astronaut", "coffee", "rocket"])


def likeness(pictures, paths=(CAT, ASTRONAUT)):
    """The least, over the files, of the correlation with the likest picture. A negative has −1."""
    size = pictures[0].shape[1::-1]
    originals = [np.ravel(ImageOps.fit(Image.open(path).convert("RGB"), size)) for path in paths]
    return (
        np.corrcoef(originals, [each.ravel() for each in pictures])[: len(paths), len(paths) :].max(1).min()
    )


def lesson(**changes):
    return bssworkbench.run(LESSON, changes).runs[0]


def saved(folder, stem):
    return [np.asarray(Image.open(path)) for path in sorted(folder.glob(f"{stem}-?.png"))]


def test_the_lesson_separates_by_edges_but_by_pixels_only_with_the_right_score_and_less_well():
    edges, pixels, extended = (
        run.curve("sir").values.mean(axis=1)
        for run in (lesson(), lesson(learn_from="pixels"), lesson(learn_from="pixels", score="extended"))
    )
    assert edges[0] < 4 and edges[64:].min() > 35
    assert pixels[-1] < 5 and 20 < np.median(extended[64:]) < np.median(edges[64:]) - 10


@pytest.mark.parametrize("name", [name for name, each in methods() if each.takes_data and name != "pca"])
def test_every_matrix_method_gives_the_pictures_back_and_no_negative(name):
    run = lesson(**{"algorithm.name": name, "mixing.values": [[-1, 0.6], [-0.5, -1]]})
    assert likeness(run.pictures) > 0.995


def test_an_own_rule_that_was_written_for_speech_separates_pictures():
    (name,) = bssworkbench.load_plugin("mine.py", code=template("per-sample"))
    assert likeness(lesson(algorithm=name).pictures) > 0.99


def test_the_sir_and_the_noise_are_those_of_the_pixels():
    run = lesson(**{"algorithm.name": "pca", "mixing.values": [[1, 0.1], [0.1, 1]], "noise_db": -10})
    assert run.curve("sir").values.shape[1] == 2
    grey = run.state.scene.pictures.layers.mean(axis=3).var(axis=(1, 2))
    assert run.state.scene.sources.power == pytest.approx(grey[:2], rel=1e-3)
    assert grey[2:] / grey[0] == pytest.approx(0.101, rel=0.03)


def test_own_pictures_of_any_shape_are_mixed_saved_and_reopened(tmp_path):
    paths = [tmp_path / name for name in ("tall.png", "small grey.jpg", "große.webp")]
    Image.open(CAT).resize((700, 1_400)).save(paths[0])
    Image.open(COFFEE).convert("L").resize((120, 80)).save(paths[1])
    Image.open(ROCKET).save(paths[2])
    save_experiment(mixing_files(paths), tmp_path / "mine.toml")
    assert 'path = "tall.png"' in (tmp_path / "mine.toml").read_text("utf-8")
    result = CliRunner().invoke(app, ["run", str(tmp_path / "mine.toml"), "-o", str(tmp_path / "out")])
    assert result.exit_code == 0, result.output
    assert likeness(saved(tmp_path / "out", "source"), paths) > 0.98
    assert likeness(saved(tmp_path / "out", "mixture"), paths) < 0.9


def test_files_that_came_mixed_are_separated_at_their_own_size(tmp_path):
    cat, coffee = (Image.open(path).resize((900, 600)) for path in (CAT, COFFEE))
    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path, share in zip(paths, (0.3, 0.65), strict=True):
        Image.blend(cat, coffee, share).save(path)
    result = CliRunner().invoke(app, ["separate", *map(str, paths), "-o", str(tmp_path / "out")])
    assert result.exit_code == 0 and "source-2.png" in result.output, result.output
    outputs = saved(tmp_path / "out", "source")
    assert outputs[0].shape == (600, 900, 3) and likeness(outputs, (CAT, COFFEE)) > 0.99
    result = bssworkbench.separate(paths)
    assert result.verdict == "separated" and np.array_equal(result.pictures, outputs)


def test_a_saved_file_of_pictures_opens_whole():
    run = bssworkbench.run(Path(__file__).parent / "experiment/saved/format-2-pictures.toml").runs[0]
    assert run.state.settings.learn_from == "pixels" and run.state.scene.source_names == ("Cat", "stripes")
    assert np.mean(run.summary()["measures"]["sir"]) > 20


def test_a_notebook_draws_the_pictures_upright():
    run = lesson(algorithm="jade")
    assert "<img" in run._repr_html_() and "<audio" not in run._repr_html_()
    (image,) = run.plot().images
    assert image.origin == "lower"
    assert likeness([np.asarray(image.get_array())[::-1][10:351, 10:522, :3]], [CAT]) > 0.99


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithm": "auxiva"}, "these are pictures; choose auto or a matrix method"),
        ({"mixing": {"kind": "room"}}, "pictures are mixed by a matrix"),
        ({"sources.2": {"kind": "voice", "name": "french"}}, "pictures cannot be mixed with sound"),
        ({"sources.2.name": "cat"}, "are the same signal .* choose another picture"),
        ({"sources.2.name": "cofee"}, "did you mean 'coffee'"),
        ({"remove": [1]}, "do not apply to pictures"),
    ],
)
def test_what_does_not_suit_pictures_is_refused(changes, message):
    with pytest.raises(bssworkbench.InputError, match=message):
        lesson(**changes)


def test_files_that_cannot_be_separated_are_refused(tmp_path):
    Image.new("RGB", (50, 50), "red").save(tmp_path / "blank.png")
    with pytest.raises(bssworkbench.InputError, match=r"source 1 \(blank\) is blank"):
        bssworkbench.run(mixing_files([tmp_path / "blank.png"]))
    for files, message in [
        ([CAT], "takes 2 to 8 mixtures"),
        ([CAT, COFFEE], "differ in size"),
        ([CAT, CAT], "fewer than 2 different pictures"),
        ([CAT, "a.wav"], "pictures cannot go with sound"),
    ]:
        with pytest.raises(bssworkbench.InputError, match=message):
            bssworkbench.separate(files)
