import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from bssworkbench import InputError, WorkbenchError
from bssworkbench.base.cancel import Cancelled
from bssworkbench.base.saving import write_text
from bssworkbench.export.folder import MANIFEST, WouldOverwrite, check_folder, write_folder

OLD = dict.fromkeys(["source-1.wav", "source-2.wav", "source-3.wav", "run-2/source-1.wav"], "old")
NEW = dict.fromkeys(["source-1.wav", "source-2.wav", "run-1/source-1.wav"], "new")


def export(folder, texts, overwrite=True, inputs=()):
    files = {name: lambda path, text=text: path.write_text(text) for name, text in texts.items()}
    write_folder(folder, files, overwrite, inputs)


def put(folder, texts):
    for name, text in texts.items():
        write_text(folder / name, text)


def contents(folder):
    """Every file but the manifest, hidden ones included, and every empty folder."""
    paths = [path for path in folder.rglob("*") if path.is_file() or not any(path.iterdir())]
    found = {path.relative_to(folder).as_posix(): path.is_file() and path.read_text() for path in paths}
    return {name: text for name, text in found.items() if name != MANIFEST}


def test_an_earlier_export_goes_only_with_consent_and_then_all_of_it_goes(tmp_path):
    own = dict.fromkeys(["notes.txt", "source-9.wav"], "mine")
    export(tmp_path, OLD | {"any-name.csv": "old"})
    put(tmp_path, own)
    with pytest.raises(WouldOverwrite, match="already holds"):
        export(tmp_path, {"other.wav": "new"}, overwrite=False)
    export(tmp_path, NEW)
    assert contents(tmp_path) == NEW | own


def test_a_file_that_the_user_has_since_changed_is_not_removed(tmp_path):
    export(tmp_path, OLD)
    put(tmp_path, {"source-3.wav": "cut"})
    export(tmp_path, NEW)
    assert contents(tmp_path) == NEW | {"source-3.wav": "cut"}


@pytest.mark.parametrize("manifest", [None, "", "[1]", '{"files": 3}', "\0\0", "[" * 100_000], ids=range(6))
def test_without_a_sound_manifest_only_an_export_s_audio_and_demixer_go(tmp_path, manifest):
    """As in a folder written by version 0.1."""
    own = dict.fromkeys(["results.json", "source-of-noise.wav", "run-2/notes.txt"], "mine")
    put(tmp_path, OLD | own | {"demixer.npz": "old"} | ({} if manifest is None else {MANIFEST: manifest}))
    with pytest.raises(WouldOverwrite):
        export(tmp_path, {"other.wav": "new"}, overwrite=False)
    export(tmp_path, NEW)
    assert contents(tmp_path) == NEW | own


def test_a_manifest_cannot_name_a_file_outside_its_folder(tmp_path):
    export(tmp_path / "out", {"a.wav": "same"})
    put(tmp_path, {"thesis.txt": "same"})
    manifest = json.loads((tmp_path / "out" / MANIFEST).read_text())
    manifest["files"] = dict.fromkeys(
        ["../thesis.txt", str(tmp_path / "thesis.txt")], manifest["files"]["a.wav"]
    )
    put(tmp_path / "out", {MANIFEST: json.dumps(manifest)})
    export(tmp_path / "out", NEW)
    assert (tmp_path / "thesis.txt").read_text() == "same"


@pytest.mark.parametrize("name", ["source-1.wav", "source-3.wav"])
@pytest.mark.parametrize("write", [put, export])
def test_an_input_is_never_replaced_or_removed(tmp_path, name, write):
    write(tmp_path, OLD)
    with pytest.raises(InputError, match="is an input"):
        export(tmp_path, NEW, inputs=[tmp_path / name])
    assert contents(tmp_path) == OLD


def test_the_demixer_being_applied_and_its_mixture_stay_until_the_next_export(tmp_path):
    used = dict.fromkeys(["demixer.npz", "demixer.mat", "mixture.wav"], "old")
    export(tmp_path, OLD | used)
    export(tmp_path, NEW, inputs=[tmp_path / "demixer.npz", tmp_path / "mixture.wav"])
    assert contents(tmp_path) == NEW | used
    export(tmp_path, NEW)
    assert contents(tmp_path) == NEW


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), Cancelled()])
def test_a_failure_half_way_changes_nothing(tmp_path, failure):
    def fail(scratch):
        raise failure

    export(tmp_path, OLD)
    for folder in (tmp_path, tmp_path / "new" / "deeper"):
        with pytest.raises((WorkbenchError, Cancelled)):
            write_folder(folder, {"source-1.wav": Path.touch, "source-2.wav": fail}, True, [])
    assert contents(tmp_path) == OLD


def test_a_file_or_a_folder_in_the_way_is_named(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "source-1.wav").mkdir()
    with pytest.raises(InputError, match="file is a file, not a folder"):
        export(tmp_path / "file" / "out", NEW)
    with pytest.raises(InputError, match="is a folder"):
        export(tmp_path, NEW)


@pytest.mark.parametrize("name", OLD)
def test_one_file_open_in_another_program_changes_nothing(tmp_path, monkeypatch, name):
    export(tmp_path, OLD)

    def as_on_windows(function):
        def refuse(*paths, **options):
            if tmp_path / name in map(Path, paths):
                raise PermissionError(13, "Access is denied", str(tmp_path / name))
            return function(*paths, **options)

        return refuse

    if os.name != "nt":
        for function in ("replace", "rename", "unlink"):
            monkeypatch.setattr(os, function, as_on_windows(getattr(os, function)))
    with (tmp_path / name).open("rb"), pytest.raises(WorkbenchError) as caught:
        export(tmp_path, NEW)
    assert contents(tmp_path) == OLD
    assert Path(name).name in str(caught.value)


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_exports_at_once_one_fails(tmp_path, overwrite):
    writing, finish = threading.Event(), threading.Event()

    def slow(path):
        writing.set()
        finish.wait(120)
        path.write_text("first")

    with ThreadPoolExecutor() as threads:
        first = threads.submit(write_folder, tmp_path / "out", {"source-1.wav": slow}, overwrite, [])
        try:
            assert writing.wait(120)
            with pytest.raises(WorkbenchError, match="another export"):
                export(tmp_path / "out", NEW, overwrite)
        finally:
            finish.set()
        first.result()
    assert contents(tmp_path / "out") == {"source-1.wav": "first"}


# Exports NEW, and ends without any cleaning up just before it moves a file for the nth time.
KILLED = f"""
import itertools, os, pathlib, sys
from bssworkbench.export.folder import write_folder
calls, replace = itertools.count(), os.replace
os.replace = lambda *paths: os._exit(9) if next(calls) == int(sys.argv[2]) else replace(*paths)
files = dict.fromkeys({list(NEW)}, lambda path: path.write_text("new"))
write_folder(pathlib.Path(sys.argv[1]), files, True, [])
"""


def killed(folder, n_moves):
    code = subprocess.run([sys.executable, "-c", KILLED, folder, str(n_moves)]).returncode
    assert code in (0, 9)
    return code == 9


def test_a_kill_at_any_step_mixes_nothing_and_the_next_export_undoes_it(tmp_path):
    export(tmp_path, OLD)
    n_moves = 0
    while killed(tmp_path, n_moves):
        assert len({text for name, text in contents(tmp_path).items() if text and name[0] != "."}) <= 1
        with pytest.raises(WouldOverwrite):
            check_folder(tmp_path, [], False, [])
        assert contents(tmp_path) == OLD
        n_moves += 1
    assert n_moves >= len(OLD) + len(NEW)
    assert contents(tmp_path) == NEW


def test_undoing_a_killed_export_keeps_a_file_saved_since(tmp_path):
    export(tmp_path, OLD)
    assert killed(tmp_path, len(OLD) + 3)
    put(tmp_path, {"source-1.wav": "mine"})
    check_folder(tmp_path, [], True, [])
    assert contents(tmp_path) == OLD | {"source-1.wav": "mine", "source-1 (earlier).wav": "old"}


@pytest.mark.parametrize("write", [put, export])
def test_abandoned_scratch_files_go_but_not_one_being_written(tmp_path, write):
    stay = {".part-0123abcd.wav": "in use", ".part-two.txt": "mine"}
    put(tmp_path, stay | {".part-89abcdef.wav": "abandoned"})
    for name in (".part-89abcdef.wav", ".part-two.txt"):
        os.utime(tmp_path / name, (time.time() - 7200,) * 2)
    write(tmp_path, NEW)
    assert contents(tmp_path) == NEW | stay
