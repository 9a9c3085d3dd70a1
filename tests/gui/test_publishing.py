import threading

from PIL import Image
from PySide6.QtWidgets import QMessageBox

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.experiment.files import save_experiment
from bssworkbench.export import video
from tests.export.lessons import lesson
from tests.gui.user import until


def test_figures_are_of_the_views_on_show_at_the_chosen_size_and_replace_nothing_unasked(start, tmp_path):
    save_experiment(lesson(duration=0.5), tmp_path / "1.toml")
    user, out = start(tmp_path / "1.toml"), tmp_path / "out"
    user.pick(user.window.workspace.views.cards[0].choice, "mixing")

    def choose(dialog):
        user.pick(dialog.form.rows["format"].control, "png")
        user.type(dialog.form.rows["width"].control, "5.08")
        assert dialog.isVisible()

    user.publish("figures", out, choose)
    assert sorted(path.name for path in out.iterdir()) == [
        "input-waveforms.png",
        "mixing.png",
        "waveforms.png",
    ]
    with Image.open(out / "mixing.png") as picture:
        assert picture.width == 600 and user.message == f"Published {out}"
    (out / "mixing.png").write_text("edited")
    user.answer = QMessageBox.StandardButton.No
    user.publish("figures", out)
    assert "mixing.png" in user.questions[-1] and (out / "mixing.png").read_text() == "edited"


def test_a_course_is_published_with_the_open_lesson_as_it_now_stands(start, tmp_path):
    for number in (1, 2):
        own = lesson(title=f"Part {number}", duration=0.5, algorithm={"name": "pca"})
        save_experiment(own, tmp_path / "week" / f"{number}.toml")
    user = start(tmp_path / "week")
    user.pick(user.setup.algorithm, "jade")
    user.publish("page", tmp_path / "week.html", lambda dialog: user.tick(dialog.whole_course))
    first, second = (tmp_path / "week.html").read_text(encoding="utf-8").split("<article")[1:]
    assert "Part 1" in first and "JADE" in first and "Part 2" in second and "PCA" in second


def test_progress_is_shown_and_cancelling_leaves_no_file(start, tmp_path, monkeypatch):
    def halfway(*arguments):
        arguments[-1](0.5)
        while not threading.Event().wait(0.01):
            check_cancelled()
        yield

    monkeypatch.setattr(video, "_frames", halfway)
    save_experiment(lesson(duration=0.5), tmp_path / "1.toml")
    user = start(tmp_path / "1.toml")
    user.publish("video", tmp_path / "out" / "a.mp4", finish=False)
    until(lambda: user.window.status.bar.isVisible() and user.window.status.bar.value() == 60)
    user.click(user.window.status.cancel)
    until(lambda: not user.window.publishing.doing)
    assert not user.message and not list((tmp_path / "out").iterdir())
