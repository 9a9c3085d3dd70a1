import importlib
import os
import sys
import time

import numba
import pytest

HEAD = "from bssworkbench.dsp.kernel import kernel\nfrom numba import extending, njit\n"
CALLER = (
    "import callee\nfrom callee import step\n@kernel\ndef run(x): return step(x)\ndef go(): return run(1.0)"
)
# The callee's text, with {} for the number that it adds, and the caller's.
CALLS = {
    "kernel": ("@kernel\ndef step(x): return x + {}", CALLER),
    "subroutine": ("@extending.register_jitable\ndef step(x): return x + {}", CALLER),
    "inlined": ("@njit(inline='always')\ndef step(x): return x + {}", CALLER),
    "default": ("@kernel\ndef step(x, k={}): return x + k", CALLER),
    "overload": (
        "def step(x): pass\n@extending.overload(step)\ndef _(x): return lambda x: x + {}",
        CALLER,
    ),
    "attribute": ("@kernel\ndef step(x): return x + {}", CALLER.replace("return step", "return callee.step")),
    "constant": ("step = {}", CALLER.replace("step(x)", "x + step")),
    "array": ("import numpy\nstep = numpy.full(2000, {})", CALLER.replace("step(x)", "x + step[1000]")),
    "closure": (
        "@kernel\ndef step(x): return x + {}",
        "import callee\ndef make(rule): return kernel(lambda x: rule(x))\n"
        "run = make(callee.step)\ndef go(): return run(1.0)",
    ),
    "argument": (
        "@kernel\ndef step(x): return x + {}",
        "import callee\n@kernel\ndef run(rule, x): return rule(x)\ndef go(): return run(callee.step, 1.0)",
    ),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def load(tmp_path, monkeypatch, folder):
    """Write both modules and import them afresh, as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load(callee, caller=CALLER):
        for name, text in {"callee": callee, "caller": caller}.items():
            (tmp_path / f"{name}.py").write_text(HEAD + text)
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        return importlib.import_module("caller")

    yield load
    del sys.modules["callee"], sys.modules["caller"]


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.mark.parametrize("kind", CALLS)
def test_a_kernel_is_compiled_again_only_when_what_it_uses_changes(load, kind):
    callee, caller = CALLS[kind]
    for added, cached in [(1, False), (1, True), (2, False), (2, True)]:
        module = load(callee.format(added), caller)
        assert module.go() == 1 + added
        assert bool(module.run.stats.cache_hits) == cached


def test_an_edit_to_another_kernel_costs_nothing(load):
    callee = CALLS["kernel"][0].format(1)
    load(callee).go()
    module = load(callee, CALLER + "\n@kernel\ndef other(): pass")
    assert module.go() == 2
    assert module.run.stats.cache_hits


def test_a_kernel_compiled_before_its_constant_changed_does_not_spoil_the_cache(load):
    callee = "K = {}\n@kernel\ndef step(x): return x + K"
    module = load(callee.format(1))
    module.step(1.0)
    module.callee.K = 2  # as in a notebook: `step` keeps the 1
    module.go()
    assert load(callee.format(2)).go() == 3


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:500] + bytes(200) + b[700:]],
    ids=["emptied", "truncated", "garbled"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(load, folder, damage):
    callee = CALLS["kernel"][0].format(1)
    load(callee).go()
    for path in files(folder):
        path.write_bytes(damage(path.read_bytes()))
    for cached in (False, True):
        module = load(callee)
        assert module.go() == 2
        assert bool(module.run.stats.cache_hits) == cached


def test_kernels_run_where_nothing_can_be_cached(load, folder):
    folder.touch()
    assert load(CALLS["kernel"][0].format(1)).go() == 2


def test_paths_are_short_and_unused_files_go(load, folder):
    callee = CALLS["kernel"][0]
    load(callee.format(1)).go()
    old = set(files(folder))
    assert max(len(str(path.relative_to(folder))) for path in old) < 60
    for path in old:
        os.utime(path, (time.time() - 365 * 86400,) * 2)
    load(callee.format(2)).go()
    assert len(files(folder)) == len(old)
    assert not old & set(files(folder))
