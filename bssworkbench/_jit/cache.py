"""Compiled kernels on disk, each filed under a hash of everything that its machine code depends on.

numba's own cache looks only at the kernel's file. It misses an edit to a function in another file, never
finds a kernel that takes or closes over another, and fails on a damaged file.
"""

import hashlib
import io
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize, sigutils
from numba.core.registry import cpu_target
from numba.extending import is_jitted
from numba.misc.appdirs import user_cache_dir

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.base.saving import replacing

INLINED = {"forceinline": True, "_nrt": False}  # numba's private _nrt counts references
_MAX_FILES = 2_000
_MAX_UNUSED_SECONDS = 90 * 86_400
_CHECKSUM_BYTES = 32
# Code in these is identified by its name and the versions.
_LIBRARIES = {"numba", "llvmlite", "numpy", "scipy", *sys.stdlib_module_names}
_VERSIONS = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)


def cached_njit(function: Callable[..., Any], **options: Any) -> Any:
    """`numba.njit` with this cache. Nothing is read or hashed until the first call."""
    compiled = numba.njit(no_cfunc_wrapper=True, **options)(function)  # only C callers need that
    if is_jitted(compiled):  # not under NUMBA_DISABLE_JIT
        compiled._cache = _KernelCache(compiled)
    return compiled


def _folder() -> Path:
    return Path(numba.config.CACHE_DIR or user_cache_dir("bssworkbench", appauthor=False)) / "kernel-cache"


class _KernelCache(caching.NullCache):
    """One file for each signature: a SHA-256 checksum, then numba's pickled result."""

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel
        self.first_fingerprint: str | None = None

    def _path(self, arguments: tuple[Any, ...]) -> Path:
        settings = (numba.config.BOUNDSCHECK, int(numba.config.OPT), numba.config.DEBUGINFO_DEFAULT)
        machine = cpu_target.target_context.codegen().magic_tuple()
        return _folder() / f"{Fingerprint(self.kernel, arguments, _VERSIONS, settings, machine)}.bin"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """The compiled kernel, or None, upon which numba compiles it."""
        target_context.refresh()
        arguments = tuple(sigutils.normalize_signature(sig)[0])
        path = self._path(arguments)
        self.first_fingerprint = self.first_fingerprint or str(Fingerprint(self.kernel))
        # The linker's symbol is made from this name. Closures of one function must not share a symbol.
        function = self.kernel.py_func
        function.__qualname__ = f"{function.__code__.co_qualname}_{path.stem[:12]}"
        try:
            content = path.read_bytes()
            checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
            if checksum != hashlib.sha256(payload).digest():
                return None
            reduced = _Unpickler(payload, arguments).load()
        except (OSError, ImportError, AttributeError):  # the last two: it names a module or class that moved
            return None
        with suppress(OSError):
            os.utime(path)  # the time of last use
        return compiler.CompileResult._rebuild(target_context, *reduced)

    def save_overload(self, sig: Any, result: Any) -> None:
        arguments = tuple(sigutils.normalize_signature(sig)[0])
        if result.lifted or result.library.has_dynamic_globals:  # it holds addresses in this process
            return
        if any(map(_outdated, Fingerprint(self.kernel, arguments).kernels)):
            return
        payload = io.BytesIO()
        _Pickler(payload, arguments).dump(result._reduce())
        with suppress(WorkbenchError, OSError):  # without a cache, it is compiled again next time
            with replacing(self._path(arguments)) as scratch:
                scratch.write_bytes(hashlib.sha256(payload.getvalue()).digest() + payload.getvalue())
            _remove_unused()


def _outdated(kernel: Any) -> bool:
    """Whether a global was rebound, as in a notebook, after the kernel was compiled with its old value."""
    first = getattr(kernel._cache, "first_fingerprint", None)
    return first is not None and first != str(Fingerprint(kernel))


def _remove_unused() -> None:
    newest_first = sorted(((path.stat().st_mtime, path) for path in _folder().glob("*.bin")), reverse=True)
    for rank, (used, path) in enumerate(newest_first):
        if rank >= _MAX_FILES or used < time.time() - _MAX_UNUSED_SECONDS:
            path.unlink()


class _Pickler(serialize.NumbaPickler):
    """Saves an argument's type as its position, because the type of a kernel exists only in one process."""

    def __init__(self, file: io.BytesIO, arguments: tuple[Any, ...]) -> None:
        super().__init__(file, protocol=4)
        self.positions = {id(argument): k for k, argument in enumerate(arguments)}

    def persistent_id(self, value: Any) -> int | None:
        return self.positions.get(id(value))


class _Unpickler(pickle.Unpickler):
    def __init__(self, payload: bytes, arguments: tuple[Any, ...]) -> None:
        super().__init__(io.BytesIO(payload))
        self.arguments = arguments

    def persistent_load(self, position: int) -> Any:
        return self.arguments[position]


class Fingerprint:
    """A hash of some values and, for functions, of all the code and constants that they reach."""

    def __init__(self, *values: Any) -> None:
        self.kernels: list[Any] = []  # those that were reached
        self._hash = hashlib.sha256()
        self._visited: dict[int, tuple[int, Any]] = {}  # by id: the order of the visit, and the value
        self._files: set[str] = set()
        self._add(values)

    def __str__(self) -> str:
        return self._hash.hexdigest()[:32]

    def _add(self, value: Any) -> None:
        self._hash.update(f"<{type(value).__name__}>".encode())
        if value is None or isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype):
            self._hash.update(repr(value).encode())
            return
        self._hash.update(b"(")
        for part in self._parts(value):
            self._add(part)
        self._hash.update(b")")

    def _parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, tuple | list):
            yield from (*getattr(value, "_fields", ()), *value)
        elif isinstance(value, set | frozenset):
            yield from sorted(value, key=repr)
        elif isinstance(value, dict):
            yield from value.items()
        elif isinstance(value, np.ndarray):
            yield from (value.dtype, value.shape, value.strides, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, CodeType):
            yield from (value.co_qualname, value.co_code, value.co_exceptiontable, value.co_consts)
            yield from (value.co_names, value.co_varnames, value.co_argcount)
        elif isinstance(value, numba.types.Dispatcher):
            yield value.dispatcher
        elif isinstance(value, numba.types.BaseTuple):
            yield from (getattr(value, "instance_class", None), *value.types)
        elif isinstance(value, numba.types.Omitted):
            yield value.value
        elif isinstance(value, numba.types.Type):
            yield from (str(value), type(value))
        elif isinstance(value, ModuleType):
            yield value.__name__
        elif id(value) in self._visited:
            yield self._visited[id(value)][0]
        else:
            self._visited[id(value)] = len(self._visited), value
            yield from self._definition(value)

    def _definition(self, value: Any) -> Iterator[Any]:
        """What defines a kernel, function, class or other object."""
        if is_jitted(value):
            self.kernels.append(value)
            yield from (value.targetoptions, value.locals, *_references(value.py_func))
            return
        module = getattr(value, "__module__", None) or type(value).__module__
        yield from (module, getattr(value, "__name__", None))
        if is_library(module) and not is_own_function(value):
            return
        # Extensions of numba register their code as their file is imported, so all of the file counts.
        file = getattr(sys.modules.get(module), "__file__", None)
        if file and file not in self._files:
            self._files.add(file)
            with suppress(OSError):
                yield hashlib.sha256(Path(file).read_bytes()).digest()
        if isinstance(value, type):
            yield getattr(value, "_fields", None)
            yield {name: member.value for name, member in getattr(value, "__members__", {}).items()}
        elif isinstance(value, FunctionType):
            yield from _references(value)
            with suppress(ValueError):  # numba does not know the function
                templates = cpu_target.typing_context.resolve_value_type(value).templates
                yield [getattr(template, "_overload_func", None) for template in templates]
        else:  # an intrinsic or a vectorised function, or a member of an enumeration
            yield from (getattr(value, "__wrapped__", None), getattr(value, "_value_", None))


def is_own_function(value: Any) -> bool:
    """Whether it is a Python function from outside those libraries. One made by exec may have no module."""
    return isinstance(value, FunctionType) and (
        value.__module__ in (None, "builtins") or not is_library(value.__module__)
    )


def is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _references(function: Any) -> Iterator[Any]:
    """A function's code, and every value that it names: defaults, closed-over variables and globals."""
    yield from (function.__module__, function.__code__, function.__defaults__, function.__kwdefaults__)
    names = sorted(_names(function.__code__))
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__globals__[name] for name in names if name in function.__globals__]
    modules = set()
    for value in values:  # the list grows, for `module.name`
        yield value
        if isinstance(value, ModuleType) and not is_library(value.__name__) and value not in modules:
            modules.add(value)
            values += [vars(value)[name] for name in names if name in vars(value)]


def _names(code: CodeType) -> set[str]:
    """The global and attribute names in some code and in the functions defined within it."""
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))
