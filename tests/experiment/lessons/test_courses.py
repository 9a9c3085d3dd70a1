"""Packing a folder of lessons, and opening packs: sound, damaged, oversized, or reaching outside."""

import shutil
import zipfile

import numpy as np
import pytest
import soundfile

from bssworkbench.api import load_experiment
from bssworkbench.base.errors import InputError
from bssworkbench.experiment.lessons import courses
from bssworkbench.experiment.lessons.courses import course_in, open_course, pack, unpack
from bssworkbench.experiment.lessons.steps import step_experiment
from bssworkbench.experiment.own_code.embedded_code import CodeNotLoaded
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.experiment.scene import build_scene
from tests.experiment.lessons.test_steps import LESSON, SAVED


def reading(name):
    return f"format = 2\nalgorithm.name = 'jade'\nrecording.files = ['{name}']\n"


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.fixture
def folder(tmp_path):
    """Two lessons, which read two different files of one name: one of them only in a step."""
    folder = tmp_path / "work" / "week"
    folder.mkdir(parents=True)
    for seed, place in enumerate((folder, folder.parent)):
        soundfile.write(place / "take.wav", np.random.default_rng(seed).uniform(-0.5, 0.5, (8000, 2)), 16_000)
    (folder / "10 é.toml").write_text(reading("take.wav"))
    sources = "[{kind = 'file', path = '../take.wav'}, {kind = 'voice', name = 'french'}]"
    (folder / "2.toml").write_text(f"{LESSON}duration = 0.5\nsteps = [{{sources = {sources}}}]")
    (folder / "pyproject.toml").write_text("[project]\nname = 'other'")
    return folder


def mixtures(course):
    lessons = map(load_experiment, course.lessons)
    return [build_scene(step_experiment(each, len(each.steps))).x for each in lessons]


def test_a_packed_course_gives_the_same_sound_once_its_folder_has_gone(folder, tmp_path):
    before = mixtures(course_in(folder))
    assert pack(course_in(folder), tmp_path / "Week 1.bsscourse") == 2
    shutil.rmtree(folder.parent)
    with open_course(tmp_path / "Week 1.bsscourse") as course:
        assert (course.title, [path.stem for path in course.lessons]) == ("Week 1", ["2", "10 é"])
        for old, new in zip(before, mixtures(course), strict=True):
            np.testing.assert_array_equal(old, new)


def test_the_bundled_lessons_pack_with_their_data_and_keep_their_format(tmp_path):
    with open_course("lessons") as course:
        pack(course, tmp_path / "a.bsscourse")
    unpacked = unpack(tmp_path / "a.bsscourse", tmp_path)
    assert len(unpacked.lessons) == sum(name.startswith("lessons/") for name in preset_paths())
    for old, new in zip(
        map(load_experiment, course.lessons), map(load_experiment, unpacked.lessons), strict=True
    ):
        assert old.changed(recording=new.recording) == new
        assert [path.read_bytes() for path in old.files] == [path.read_bytes() for path in new.files]


def test_code_is_packed_and_unpacked_without_being_run(folder, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    (folder / "1.toml").write_text(f"{LESSON}[[plugins]]\ncode = '''{code}'''")
    pack(course_in(folder), tmp_path / "a.bsscourse")
    with pytest.raises(CodeNotLoaded):
        load_experiment(unpack(tmp_path / "a.bsscourse", tmp_path).lessons[0])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (reading("gone.wav"), "3.toml: .*gone.wav: no such file"),
        (LESSON + "titel = 'a'", "3.toml: unknown key"),
        ("[", "3.toml: not valid TOML"),
    ],
)
def test_a_faulty_lesson_stops_the_packing_and_the_old_pack_stays(text, message, folder, tmp_path):
    (folder / "3.toml").write_text(text)
    (tmp_path / "a.bsscourse").write_text("old")
    with pytest.raises(InputError, match=message):
        pack(course_in(folder), tmp_path / "a.bsscourse")
    assert (tmp_path / "a.bsscourse").read_text() == "old"


@pytest.mark.parametrize("name", ["../a.wav", "files/../../a.wav", "{}/a.wav", "C:/a.wav", r"..\a.wav"])
def test_a_pack_that_names_a_path_outside_itself_is_refused(name, tmp_path):
    name = name.format(tmp_path)
    for members in ({"1.toml": LESSON, name: "x"}, {"1.toml": reading(name)}):
        with pytest.raises(InputError, match=r"a\.bsscourse: .*outside the course"):
            unpack(zipped(tmp_path / "a.bsscourse", members), tmp_path / "store")
    assert [path.name for path in tmp_path.iterdir()] == ["a.bsscourse"]


def test_an_oversized_pack_is_refused_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(courses, "MAX_COURSE_BYTES", 2**20)
    small = zipped(tmp_path / "a.bsscourse", {"1.toml": reading("a.wav"), "a.wav": bytes(2**21)})
    assert small.stat().st_size < 2**14
    with pytest.raises(InputError, match="more than the limit"):
        unpack(small, tmp_path / "store")
    assert not (tmp_path / "store").exists()


def test_a_damaged_pack_is_refused_or_opens_whole(folder, tmp_path):
    path = tmp_path / "a.bsscourse"
    pack(course_in(folder), path)
    whole, refused = path.read_bytes(), 0

    def contents(store):
        return sorted(each.read_bytes() for each in unpack(path, store).lessons[0].parent.rglob("*.*"))

    expected = contents(tmp_path / "whole")
    places = [*range(0, len(whole), 5003), *range(len(whole) - 300, len(whole), 7)]
    flipped = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in places]
    for number, damaged in enumerate([b"", whole[:-1000], *flipped]):
        path.write_bytes(damaged)
        try:
            assert contents(tmp_path / str(number)) == expected
        except InputError as error:
            refused += str(error).startswith("a.bsscourse")
    assert refused > 20


def test_a_lesson_and_a_course_that_were_saved_in_format_2_open_whole(tmp_path):
    for path in (SAVED / "format-2-lesson.toml", *unpack(SAVED / "format-2.bsscourse", tmp_path).lessons):
        lesson = load_experiment(path)
        assert (lesson.steps[0].answer, lesson.steps[0].run) == ("No: $y = Wx$.", "at-once")
        assert [step_experiment(lesson, number).algorithm.name for number in (1, 2)] == [
            "pca",
            "natural-gradient",
        ]
        assert step_experiment(lesson, 2).mixing.kind == "room"
