"""Sixteen numbers as one value, for kernels that keep their sums in registers.

The compiler's own vector loops take longer to set up than a short stretch takes to add.
"""

import operator
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
STRIDE = np.uint64(LANES)  # for loops between unsigned bounds
_FAST = ("reassoc", "contract", "nsz")


class _Lanes(numba.types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"lanes({dtype})")

    @property
    def vector(self) -> Any:
        return ir.VectorType(
            ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType(), LANES
        )


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _converted(context: Any, builder: Any, lanes: _Lanes, kind: Any, value: Any) -> Any:
    if kind == lanes:
        return value
    number, first = context.cast(builder, value, kind, lanes.dtype), ir.IntType(32)(0)
    one = builder.insert_element(lanes.vector(None), number, first)
    return builder.shuffle_vector(one, one, ir.VectorType(first.type, LANES)(None))


def _place(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), _Lanes(kind.dtype).vector.as_pointer())


@intrinsic
def repeated(_context: Any, number: Any) -> Any:
    """Return a float32 or float64 in every lane."""

    def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _converted(context, builder, signature.return_type, number, *given)

    return _Lanes(number)(number), generate


@intrinsic
def load(_context: Any, array: Any, at: Any) -> Any:
    """Return array[at : at + LANES] of a contiguous array."""

    def generate(context: Any, builder: Any, _signature: Any, given: Any) -> Any:
        return builder.load(_place(context, builder, array, *given), align=4)

    return (_Lanes(array.dtype)(array, numba.uint64), generate) if array.layout == "C" else None


@intrinsic
def store(_context: Any, array: Any, at: Any, value: Any) -> Any:
    """Set array[at : at + LANES] of a contiguous array."""

    def generate(context: Any, builder: Any, _signature: Any, given: Any) -> None:
        builder.store(given[2], _place(context, builder, array, *given[:2]), align=4)

    signature = numba.void(array, numba.uint64, _Lanes(array.dtype))
    return (signature, generate) if array.layout == "C" else None


def _lane_by_lane(instruction: Any) -> Any:
    """Make a function of two arguments, either of which may be a plain number."""

    @intrinsic
    def apply(_context: Any, first: Any, second: Any) -> Any:
        lanes = first if isinstance(first, _Lanes) else second

        def generate(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            pairs = zip(signature.args, given, strict=True)
            return instruction(builder, *(_converted(context, builder, lanes, *p) for p in pairs))

        return lanes(first, second), generate

    return apply


def _define(symbol: Any, name: str) -> None:
    apply = _lane_by_lane(lambda builder, *pair: getattr(builder, name)(*pair, flags=_FAST))

    @overload(symbol)
    def find(first: Any, second: Any) -> Any:
        def call(first: Any, second: Any) -> Any:
            return apply(first, second)

        return call if isinstance(first, _Lanes) or isinstance(second, _Lanes) else None


for _name, _instruction in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _define(getattr(operator, _name), _instruction)
larger = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _across_lanes(name: str, flags: tuple[str, ...], *start: float) -> Any:
    @intrinsic
    def apply(_context: Any, lanes: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, given: Any) -> Any:
            arguments = [*map(lanes.vector.element, start), *given]
            kind = ir.FunctionType(lanes.vector.element, [each.type for each in arguments])
            full = f"llvm.vector.reduce.{name}.v{LANES}f{lanes.dtype.bitwidth}"
            reduce = cgutils.get_or_insert_function(builder.module, kind, full)
            return builder.call(reduce, arguments, fastmath=flags)

        return lanes.dtype(lanes), generate

    return apply


total, largest = _across_lanes("fadd", _FAST, 0.0), _across_lanes("fmax", ("nnan", "nsz"))


def aligned(rows: int, width: int) -> Any:
    """Return an empty float32 array that starts on a cache line, so that no load spans two."""
    room = np.empty(rows * width + LANES, np.float32)
    return room[-room.ctypes.data // 4 % LANES :][: rows * width].reshape(rows, width)
