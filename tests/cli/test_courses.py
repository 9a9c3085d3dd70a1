import pytest

from bssworkbench.cli import main
from bssworkbench.experiment.lessons.courses import open_course
from tests.experiment.lessons.test_steps import LESSON


def status(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(arguments))
    return ended.value.code


def test_pack_names_the_file_after_the_folder_and_does_not_replace_it_unasked(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "Week 1.5").mkdir()
    (tmp_path / "Week 1.5" / "a.toml").write_text(LESSON)
    assert [status("pack", "Week 1.5", *more) for more in ([], [], ["--overwrite"])] == [0, 1, 0]
    assert "add --overwrite" in capsys.readouterr().err
    with open_course("Week 1.5.bsscourse") as course:
        assert (course.title, [path.name for path in course.lessons]) == ("Week 1.5", ["a.toml"])
