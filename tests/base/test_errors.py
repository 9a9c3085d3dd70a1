import importlib
import inspect
import multiprocessing
import pickle
import pkgutil
import re
from pathlib import Path

import pytest

import bssworkbench
from bssworkbench.experiment.own_code.embedded_code import Copy
from bssworkbench.export.folder import WouldOverwrite, write_folder

# A value for each annotation that an error's constructor uses.
ARGUMENTS = {
    Path: Path("out"),
    list[Path]: [Path("out/a.wav")],
    str: "text",
    int: 3,
    float: 0.5,
    int | None: 3,
    list[Copy]: [Copy(code="")],
}


def error_classes():
    for module in pkgutil.walk_packages(bssworkbench.__path__, "bssworkbench."):
        source = Path(module.module_finder.find_spec(module.name).origin).read_text("utf-8")
        if re.search(r"^class \w+\(", source, re.MULTILINE):
            for value in vars(importlib.import_module(module.name)).values():
                if inspect.isclass(value) and issubclass(value, BaseException):
                    yield from [value] if value.__module__ == module.name else []


def test_every_error_survives_pickling():
    classes = list(error_classes())
    assert WouldOverwrite in classes
    for cls in classes:
        own = inspect.isfunction(cls.__init__)
        parameters = list(inspect.signature(cls.__init__).parameters.values())[1:] if own else []
        required = [ARGUMENTS[each.annotation] for each in parameters if each.default is each.empty]
        error = cls(*required) if own else cls("text")
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy), vars(copy)) == (cls, str(error), vars(error))


def test_an_error_in_a_pool_of_processes_reaches_the_caller(tmp_path):
    (tmp_path / "a.wav").touch()
    with multiprocessing.get_context("spawn").Pool(1) as pool, pytest.raises(WouldOverwrite) as caught:
        pool.apply_async(write_folder, (tmp_path, {"a.wav": print}, False, [])).get(timeout=120)
    assert caught.value.paths == [tmp_path / "a.wav"]
