"""Named arrays in NPZ and MAT files. Reading never unpickles, and checks each array as it is asked for."""

import math
import struct
import warnings
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.exceptions import ComplexWarning

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import require_memory

_MAT_HEADER_BYTES, _MAT_COMPRESSED = 128, 15


def read_arrays(path: Path, nested: bool = False) -> dict[str, Any]:
    """As MAT if the name ends in .mat, or else as NPZ. The unpacked size is checked before unpacking.

    MATLAB's cells and structs are read only if `nested`.
    """
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".mat":
                return _read_mat(file, nested)
            require_memory(2 * sum(each.file_size for each in zipfile.ZipFile(file).infolist()), "reading it")
            file.seek(0)
            return dict(np.load(file, allow_pickle=False))
    except InputError:
        raise
    except NotImplementedError:
        raise InputError("MAT files of version 7.3 cannot be read; save it again with -v7") from None
    except Exception as error:  # the readers raise a dozen unrelated types for a damaged file
        raise InputError(f"cannot be read ({error})") from None


def _read_mat(file: BinaryIO, nested: bool) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    skipped = ("function", "opaque", "object") if nested else ("cell", "struct")
    shapes = {name: shape for name, shape, kind in whosmat(file) if kind not in skipped}
    require_memory(16 * sum(map(math.prod, shapes.values())), "reading it")
    if nested:
        require_memory(4 * _unpacked_bytes(file), "reading it")
        # MATLAB stores a whole double as an integer, and it must be written back as a double.
        # SciPy's option for that would drop imaginary parts.
        with suppress(ComplexWarning), warnings.catch_warnings(action="error", category=ComplexWarning):
            return loadmat(file, variable_names=list(shapes), mat_dtype=True)
    return loadmat(file, variable_names=list(shapes))


def _unpacked_bytes(file: BinaryIO) -> int:
    """Of a MAT file's variables, by their tags. SciPy gives a struct's shape, but not what it holds."""
    from scipy.io.matlab import matfile_version

    if matfile_version(file)[0] == 0:  # version 4 has no structs
        return 0
    file.seek(_MAT_HEADER_BYTES - 2)
    tag, total = struct.Struct("<II" if file.read(2) == b"IM" else ">II"), 0
    while len(head := file.read(tag.size)) == tag.size:
        kind, size = tag.unpack(head)
        end = file.tell() + size
        if kind == _MAT_COMPRESSED:
            _, size = tag.unpack(zlib.decompressobj().decompress(file.read(min(size, 4_096)), tag.size))
        total += size
        file.seek(end)
    return total


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """As MAT if the name ends in .mat, or else as NPZ."""
    with path.open("wb") as file:
        if path.suffix.lower() == ".mat":
            from scipy.io import savemat

            # MATLAB rounds any arithmetic that involves an integer, so it gets doubles.
            whole = {key: np.array(v, float) for key, v in arrays.items() if isinstance(v, int | tuple)}
            savemat(file, arrays | whole, long_field_names=True)
        else:
            np.savez(file, **arrays)


@dataclass(frozen=True)
class CheckedArrays:
    """A file's arrays. Compiled code trusts shapes, so each is given only if it has the shape asked for."""

    arrays: dict[str, Any]
    prefix: str = ""  # of every name

    def __contains__(self, name: str) -> bool:
        return self.prefix + name in self.arrays

    def under(self, prefix: str) -> "CheckedArrays":
        """The arrays whose names begin with `prefix`, by the rest of their names."""
        return replace(self, prefix=self.prefix + prefix)

    def _get(self, name: str) -> np.ndarray:
        if name not in self:
            raise InputError(f"it has no '{self.prefix}{name}'")
        return np.asarray(self.arrays[self.prefix + name])

    def text(self, name: str, longest: int = 40) -> str:
        return "".join(map(str, self._get(name).flat[:1]))[:longest]

    def array(self, name: str, *sizes: int | range, kinds: str = "fiu") -> np.ndarray:
        """Finite numbers of NumPy's `kinds`. Each axis has the given size, or one in the given range."""
        array, name = self._get(name), self.prefix + name
        if array.dtype.kind not in kinds or not np.isfinite(array).all():
            raise InputError(f"{name}: should hold finite {'' if 'c' in kinds else 'real '}numbers")
        # MAT files make everything at least 2-D, and MATLAB drops trailing axes of size 1.
        shape = np.atleast_1d(array.squeeze()).shape if len(sizes) == 1 else array.shape
        shape += (1,) * (len(sizes) - len(shape))
        allowed = [size if isinstance(size, range) else range(size, size + 1) for size in sizes]
        if len(shape) != len(sizes) or any(n not in among for n, among in zip(shape, allowed, strict=True)):
            wanted = " × ".join(f"{r[0]}" if len(r) == 1 else f"({r[0]} to {r[-1]:,})" for r in allowed)
            raise InputError(f"{name}: its shape should be {wanted}, not {array.shape}")
        return np.ascontiguousarray(array.reshape(shape), array.dtype if array.dtype.char in "fFD" else float)

    def integers(self, name: str, count: int | range, low: int, high: int) -> tuple[int, ...]:
        values = self.array(name, count)
        if (values % 1).any() or values.min() < low or values.max() > high:
            raise InputError(f"{self.prefix}{name}: should be whole, from {low:,} to {high:,}")
        return tuple(map(int, values))

    def integer(self, name: str, low: int, high: int) -> int:
        return self.integers(name, 1, low, high)[0]
