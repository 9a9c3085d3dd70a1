"""Running a plug-in's code, which registers its algorithms. Nothing else in the package runs users' text."""

import ast
import linecache
import sys
import threading
import tokenize
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from bssworkbench.algorithms import registry
from bssworkbench.algorithms.own.mistakes import CodeError, interruptible, reported
from bssworkbench.algorithms.registry import ALGORITHMS, PLUGINS, Plugin
from bssworkbench.base.errors import InputError, MissingFileError

MAX_CODE_BYTES = 2**20
_REGISTERING = ("rule", "separator", "register")
_lock = threading.RLock()


def read_plugin(path: Path) -> Plugin:
    """A Python file's text, decoded as Python itself would. Nothing is run."""
    if not path.is_file():
        raise MissingFileError(path)
    try:
        if path.stat().st_size > MAX_CODE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_CODE_BYTES // 2**20} MB for a plug-in")
        with tokenize.open(path) as file:
            return Plugin.of(path.name, file.read())
    except (SyntaxError, UnicodeDecodeError):
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def seems_to_register(plugin: Plugin) -> bool:
    """Whether the code mentions a way to add an algorithm, outside its strings. Nothing is run."""
    try:
        nodes = list(ast.walk(ast.parse(plugin.code)))
    except (SyntaxError, ValueError, RecursionError):
        return True  # loading runs nothing either, and reports the line
    return any(getattr(node, "attr", getattr(node, "id", "")) in _REGISTERING for node in nodes)


def load(plugin: Plugin, folder: Path | None = None) -> list[str]:
    """Run the code, unless it has been, and return its algorithms' names. After an error, none is added.

    The code can import modules from `folder`.
    """
    with _lock:
        if plugin.version not in PLUGINS:
            if folder and str(folder.absolute()) not in sys.path:
                sys.path.append(str(folder.absolute()))
            PLUGINS[plugin.version] = _registered_by(plugin)
        ALGORITHMS.update(PLUGINS[plugin.version])
        return list(PLUGINS[plugin.version])


def _registered_by(plugin: Plugin) -> dict[str, registry.Entry]:
    module, filename = ModuleType(f"bssworkbench_plugin_{plugin.version}"), plugin.filename
    sys.modules[module.__name__] = module  # dataclasses look for it there
    linecache.cache[filename] = (len(plugin.code), None, plugin.code.splitlines(keepends=True), filename)
    with registry.recording() as names, reported(filename), interruptible(filename):
        exec(compile(plugin.code, filename, "exec", dont_inherit=True), vars(module))
        if not names:
            cause = 'it adds no algorithm; put @bssworkbench.rule("my-rule") on the line above the function'
            raise CodeError(cause, filename, None)
        return {name: (replace(registry.method(name), plugin=plugin), ALGORITHMS[name][1]) for name in names}
