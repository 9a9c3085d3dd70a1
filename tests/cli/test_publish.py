import re
from pathlib import Path

import av
import pytest
from PIL import Image

from bssworkbench.experiment.files import save_experiment
from tests.export.lessons import lesson

RULE = '''
import bssworkbench

@bssworkbench.rule("still")
def still(w, x):
    """Leaves $W$ <b>alone</b>."""
    return w
'''


@pytest.fixture
def course(command):
    steps = [{"views": ["sir"]}]
    save_experiment(lesson(duration=0.5, steps=steps), Path("course/1.toml"))
    save_experiment(lesson(duration=0.5, algorithm={"name": "jade"}), Path("course/2.toml"))


def names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*.*"))


def test_figures_have_the_chosen_size_and_real_fonts(command, course):
    assert command("publish course/2.toml -o out --size 8.5x6").code == 0
    assert names("out") == ["input-waveforms.pdf", "overall.pdf", "waveforms.pdf"]
    pdf = Path("out/overall.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    size = [float(each) * 2.54 / 72 for each in re.search(rb"MediaBox \[ 0 0 (\S+) (\S+)", pdf).groups()]
    assert size == pytest.approx([8.5, 6])
    assert "already holds" in command("publish course/2.toml -o out").err
    assert command("publish course/2.toml -o out --format svg --no-titles").code == 0
    svg = Path("out/overall.svg").read_text(encoding="utf-8")
    assert ">Source<" in svg and "Overall" not in svg and Path("out/overall.pdf").read_bytes() == pdf


def test_a_course_has_a_folder_for_each_lesson_and_a_figure_for_each_step(command, course):
    assert command("publish course -o out --format png --size 5.08x5.08").code == 0
    assert {"1/overall.png", "1/step-1-sir.png", "2/overall.png"} <= set(names("out"))
    with Image.open("out/1/step-1-sir.png") as picture:
        assert picture.size == (600, 600)


def test_run_writes_the_figures_unless_told_not_to(command, course):
    assert command("run course/2.toml -o out").code == 0
    assert "overall.pdf" in names("out/figures")
    assert command("run course/2.toml -o out --figures none --overwrite").code == 0
    assert not Path("out/figures").exists()


def test_a_plugin_is_published_as_a_page_and_a_step_as_a_video(command, course):
    Path("rule.py").write_text(RULE)
    assert command("publish course/2.toml -o a.html --plugin rule.py --set algorithm=still").code == 0
    assert "&lt;b&gt;alone" in Path("a.html").read_text(encoding="utf-8")
    assert "already exists" in command("publish course -o a.html").err
    assert command("publish course/1.toml -o a.mp4 --step 1").out == "Wrote a.mp4.\n"
    with av.open("a.mp4") as video:
        assert [stream.codec_context.name for stream in video.streams] == ["h264", "aac"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("course -o a.mp4", "has 2 lessons; a video is of one"),
        ("course/1.toml -o a.mp4 --step 2", "there is no step 2"),
        ("course -o a.html --size 8x6", "--size is for figures"),
        ("course -o out --size wide", "such as 8.5x6"),
        ("course -o out --size 1x1", "width"),
        ("course -o out --format gif", "format"),
        ("course -o a.gif", "should end in .html or .mp4"),
        ("course -o a.wav/a.html", "a.wav"),
        ("course -o e.toml", "is a file, not a folder"),
        ("lesons -o a.html", "lessons"),
    ],
)
def test_what_cannot_be_done_is_refused_and_nothing_is_written(command, course, line, cause):
    before = names(".")
    outcome = command(f"publish {line}")
    assert outcome.code == 1 and cause in outcome.err and "unexpected" not in outcome.err
    assert names(".") == before
