import numpy as np
from PIL import Image, ImageQt
from PySide6.QtWidgets import QAbstractButton

from bssworkbench.io.pictures import picture_path
from tests.gui.user import until
from tests.test_pictures import ASTRONAUT, CAT, COFFEE, LESSON, ROCKET, likeness, saved


def on_screen(user, title):
    """A group's pictures, from the pixels of the window."""
    view = user.window.workspace.signals.pictures
    user.settle()
    places = [place.toRect() for group, _, place in view.places() if group.title == title]
    assert all(view.rect().contains(place) for place in places)
    return [np.asarray(ImageQt.fromqpixmap(view.grab(place)).convert("RGB")) for place in places]


def test_the_pictures_come_apart_follow_the_matrix_and_are_exported(start, tmp_path):
    user = start(LESSON)
    signals, setup = user.window.workspace.signals, user.setup
    for_sound = (signals.lanes, signals.spectrograms, signals.as_heard, setup.mixing.kind)
    assert not any(widget.isVisible() for widget in for_sound)
    assert not setup.parameters.rows["lp_order"].isVisible()
    assert not user.window.commands["next_output"].isEnabled()
    assert likeness(on_screen(user, "Outputs")) < 0.9 < 0.98 < likeness(on_screen(user, "Sources"))
    user.click("step")
    user.click(setup.mixing.parts["matrix"].identity)
    assert likeness(on_screen(user, "Mixtures")) > 0.98 and user.run.position
    user.finish()
    assert likeness(on_screen(user, "Outputs")) > 0.98
    user.files = [tmp_path / "out"]
    user.click("export")
    user.settle()
    assert likeness(saved(tmp_path / "out", "source")) > 0.99


def test_dropped_pictures_become_the_sources_unless_they_came_mixed(user, tmp_path):
    usual = user.window.workspace.signals.height()
    user.drop(ROCKET)
    assert user.run.scene.source_names == ("rocket", "Coffee")
    user.drop(ASTRONAUT)
    user.drop(CAT)
    user.finish()
    assert likeness(on_screen(user, "Outputs"), (ROCKET, ASTRONAUT, CAT)) > 0.97
    (tmp_path / "bad.png").write_text("not a picture")
    user.drop(tmp_path / "bad.png")
    assert "bad.png: not a picture" in user.message and len(user.run.settings.sources) == 3

    paths = [tmp_path / "a.png", tmp_path / "b.png"]
    for path, share in zip(paths, (0.3, 0.65), strict=True):
        Image.blend(Image.open(CAT), Image.open(COFFEE).resize((451, 300)), share).save(path)
    user.drop(*paths)
    buttons = user.banner.findChildren(QAbstractButton)
    user.click(next(each for each in buttons if each.text() == "They are mixed already"))
    user.settle()
    user.finish()
    assert likeness(on_screen(user, "Outputs"), (CAT, COFFEE)) > 0.97
    assert not user.setup.sources.isVisible()
    user.open_preset("cocktail")
    until(user.lanes.isVisible)
    assert abs(user.window.workspace.signals.height() - usual) < 5


def test_choosing_a_picture_turns_a_room_into_a_matrix_and_a_voice_turns_it_back(start):
    user = start("lessons/07-permutation")
    user.files = [picture_path("rocket")]
    user.pick(user.setup.sources.rows[1].choice, "Picture file")
    user.settle()
    assert user.run.scene.source_names == ("Cat", "rocket") and user.run.settings.mixing.kind == "matrix"
    user.click(user.setup.sources.add)
    assert len(on_screen(user, "Mixtures")) == 3
    user.pick(user.setup.sources.rows[0].choice, "French")
    user.settle()
    assert user.run.scene.is_sound and user.lanes.isVisible() and user.setup.mixing.kind.isVisible()
