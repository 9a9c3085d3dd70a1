"""Reading a SIMD vector from any place in an array."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bssworkbench._jit.simd import _FLOATS, _REAL


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The real vector that begins at any flat index of a float32 array. The index is not checked."""
    if array.dtype != types.float32 or array.layout != "C":
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        vector = builder.load(builder.bitcast(first, _FLOATS.as_pointer()), align=4)
        return cgutils.pack_array(builder, [vector])

    return _REAL(array, types.intp), emit
