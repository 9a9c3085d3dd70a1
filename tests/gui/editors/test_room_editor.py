import numpy as np
import pytest
from PySide6.QtCore import QPointF

from bssworkbench.base.colours import colour
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.gui.editors.room_editor import RoomEditor
from bssworkbench.gui.editors.room_items import RoomItem, with_stroke
from bssworkbench.mixing.room import Recorder, RoomMixing

ROOM = RoomMixing()
TALKER = RoomItem("talker", 1)


@pytest.fixture
def scene(host):
    editor, user = host(RoomEditor, ROOM)
    return editor, user, editor.plan.canvas


def at(canvas, x, y):
    return QPointF(*canvas.plan().view.pixel(np.array([x, y])))


def test_a_dragged_talker_emits_on_the_way_and_ignores_stale_values(scene):
    editor, user, canvas = scene

    def midway():
        assert user.edits
        held = canvas.plan().point(TALKER)
        editor.show_value(ROOM)
        assert canvas.plan().point(TALKER) == held

    user.drag(canvas, canvas.plan().point(TALKER), at(canvas, 5, 1), midway)
    assert user.edits[-1].talkers[1] == pytest.approx((5, 1, 1.4), abs=0.04)
    assert user.edits[-1].talkers[0] == ROOM.talkers[0] and editor.item.currentText() == "Talker 2"


def test_a_talker_stops_at_the_walls(scene):
    _, user, canvas = scene
    user.drag(canvas, canvas.plan().point(TALKER), at(canvas, 9, -3))
    assert user.edits[-1].talkers[1] == pytest.approx((5.9, 0.1, 1.4)) and not user.rejections


def test_one_microphone_or_the_whole_array_is_dragged(scene):
    _, user, canvas = scene
    ring = QPointF(0, canvas.plan().radius(RoomItem("array")) - 2)
    user.drag(canvas, at(canvas, 3, 1.9) + ring, at(canvas, 2, 1) + ring)
    first, second = np.array(user.edits[-1].microphones)
    assert second - first == pytest.approx([0.1, 0, 0]) and first == pytest.approx([1.95, 1, 1.2], abs=0.04)
    user.drag(canvas, canvas.plan().point(RoomItem("microphone", 1)), at(canvas, 5, 1))
    np.testing.assert_allclose(user.edits[-1].microphones, [first, (5, 1, 1.2)], atol=0.04)


def test_keys_choose_and_move(scene):
    _, user, canvas = scene
    for key in ("Return", "Up", "Left"):
        user.press(key, canvas)
    assert user.edits[-1].talkers == (ROOM.talkers[0], (3.9, 2.9, 1.4))


def test_the_rt60_slider_jumps_what_is_impossible(host):
    editor, user = host(RoomEditor, ROOM.changed(rt60=0.06))
    for key in ("Left", "Left", "Right"):
        user.press(key, editor.rt60_slider)
    user.type(editor.rt60, "0.02")
    assert [edit.rt60 for edit in user.edits] == [0.05, 0, 0.05] and "impossible" in user.rejections[0]


def test_microphones_size_and_positions(scene):
    editor, user, _ = scene
    user.click(editor.more)
    user.click(editor.details.heading)
    user.pick(editor.item, "Microphone 1")
    user.click(editor.fewer)
    user.type(editor.sides[0], "8")
    user.type(editor.coordinates[2], "2")
    assert user.edits[-1].microphones == ((4.05, 1.9, 2), (4.15, 1.9, 1.2)) and user.edits[-1].size == (
        8,
        5,
        3,
    )
    user.type(editor.sides[1], "0")
    user.type(editor.coordinates[0], "9")
    assert "size" in user.rejections[0] and "outside" in user.rejections[1]


def test_the_directivity_is_drawn_in_the_sources_colour_with_its_null(scene):
    editor, _, canvas = scene
    bare = canvas.grab().toImage()
    editor.plan.show_demixer(FirMatrix.from_matrix([[1, -1]]), 16_000, [2])  # a figure of eight along x
    drawn = canvas.grab().toImage()
    assert canvas.lobes.colours == [colour(2)]
    side, behind = at(canvas, 4.2, 1.8).toPoint(), at(canvas, 3, 0.75).toPoint()
    assert drawn.pixel(side) != bare.pixel(side) and drawn.pixel(behind) == bare.pixel(behind)
    for unusable in (None, FirMatrix.from_matrix(np.eye(3)), FirMatrix.from_matrix([[np.nan, 1]])):
        editor.plan.show_demixer(unusable, 16_000, [0])
        assert canvas.grab().toImage() == bare


def test_one_click_gives_each_talker_a_microphone_that_goes_with_them(scene):
    editor, user, canvas = scene
    user.click(editor.close_microphones.box)
    user.type(editor.close_microphones.field, "0.3")
    user.drag(canvas, canvas.plan().point(TALKER), at(canvas, 5, 1))
    room = user.edits[-1]
    assert room.talkers[1] == pytest.approx((5, 1, 1.4), abs=0.04)
    assert np.linalg.norm(np.subtract(room.positions, room.talkers), axis=1) == pytest.approx(0.3)
    editor.plan.show_demixer(FirMatrix.from_matrix([[1, -1]]), 16_000, [0])
    assert canvas.lobes is None and not editor.plan.frequency.isVisible() and not editor.more.isEnabled()
    user.click(editor.close_microphones.box)
    assert user.edits[-1].positions == ROOM.microphones and not editor.close_microphones.field.isVisible()


def test_noise_is_under_a_fold_is_drawn_and_remembers_its_level(scene):
    editor, user, canvas = scene
    assert not editor.noise.isVisible()
    user.click(editor.noise_and_recorders.heading)
    quiet = canvas.grab().toImage()
    user.click(editor.noise.box)
    assert canvas.grab().toImage() != quiet
    for text in ("0", "99"):
        user.type(editor.noise.field, text)
    for _ in range(2):
        user.click(editor.noise.box)
    assert [edit.diffuse_noise_db for edit in user.edits] == [-10, 0, None, 0] and "20" in user.rejections[0]


def test_recorders_are_shown_added_edited_and_removed(host):
    editor, user = host(RoomEditor, ROOM.resized(4).with_another_recorder())
    user.click(editor.recorders.add)
    (*_, remove), (_, microphones, start, drift, _) = editor.recorders.rows
    for field, text in ((microphones, "2, 3"), (start, "-1,5"), (drift, "20"), (microphones, "4")):
        user.type(field, text)
    assert "listed twice" in user.rejections[0] and microphones.text() == "2, 3"
    user.click(remove)
    assert user.edits[-1].recorders == (Recorder(microphones=(2, 3), start=-1.5, drift=20),)
    assert not microphones.isVisible()


@pytest.fixture
def walker(host):
    editor, user = host(RoomEditor, ROOM.with_walk(1, path=[[5, 4], [3, 4]]))
    return editor, user, editor.plan.canvas


def path(user):
    return np.array(user.edits[-1].walk_of(1).path)


def test_a_path_is_clicked_and_drawn_and_given_a_speed(scene):
    editor, user, canvas = scene
    walks = editor.walks
    user.click(editor.walking.heading)
    user.pick(walks.talker, "Talker 2")
    assert list(walks.form.rows) == ["sway"]
    user.click(walks.draw)
    user.click(canvas, at(canvas, 5, 4))
    user.drag(canvas, at(canvas, 3, 4), at(canvas, -1, 4))  # along the same line, and through the wall
    np.testing.assert_allclose(path(user), [(5, 4), (0.1, 4)], atol=0.04)
    user.drag(canvas, canvas.plan().point(TALKER), at(canvas, 5, 1))
    np.testing.assert_allclose(path(user), [(5, 1)], atol=0.04)
    user.press("Escape")
    assert not canvas.drawing and user.edits[-1].talkers == ROOM.talkers
    for name, text in (("speed", "1.2"), ("speed", "9"), ("sway", "0.1")):
        user.type(walks.form.rows[name].control, text)
    assert (user.edits[-1].walks[0].speed, user.edits[-1].walks[0].sway) == (1.2, 0.1)
    assert len(user.rejections) == 1 and "speed" in user.rejections[0]
    user.click(walks.clear)
    user.type(walks.form.rows["sway"].control, "0")
    assert user.edits[-1] == ROOM


def test_a_paths_points_are_dragged_typed_and_deleted(walker):
    editor, user, canvas = walker
    user.drag(canvas, at(canvas, 5, 4), at(canvas, 9, 3))
    np.testing.assert_allclose(path(user), [(5.9, 3), (3, 4)], atol=0.04)
    user.click(editor.details.heading)
    user.type(editor.coordinates[1], "7")
    assert "point 1 of their path" in user.rejections[0] and not editor.coordinates[2].isEnabled()
    user.press("Delete", canvas)
    assert path(user).tolist() == [[3, 4]] and editor.walks.talker.currentText() == "Talker 2"


def test_a_curve_drawn_by_hand_keeps_its_shape_in_a_few_points():
    angles = np.linspace(0, 2 * np.pi, 500)
    circle = np.column_stack([3 + np.cos(angles), 2.8 + np.sin(angles)])
    room = with_stroke(ROOM, 1, circle, anew=True, tolerance=0.05)
    assert len(room.walks[0].path) < 20
    assert room.walks[0].length(room.talkers[1]) == pytest.approx(2 * np.pi, rel=0.02)
