"""The innermost loops of a convolution in 16-bit integers, as Numba intrinsics.

One x86 instruction multiplies and adds twice as many such integers as floats, but Numba's vectoriser never
picks it. So these loops are spelled out in vectors, which LLVM fits to the CPU at hand.
"""

from typing import Any

import cv2
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_AVX2, _AVX512BW = 11, 14  # OpenCV's codes, which its Python module does not name
IS_FAST = cv2.checkHardwareSupport(_AVX2)
CHANNELS = 16
PLACES = 8 if cv2.checkHardwareSupport(_AVX512BW) else 4
"""So many sums of CHANNELS fit in the registers."""

_SHORT, _INT = ir.IntType(16), ir.IntType(32)
_SHORTS, _INTS = ir.VectorType(_SHORT, CHANNELS), ir.VectorType(_INT, CHANNELS)
_PAIRS, _PRODUCTS = ir.VectorType(_SHORT, 2 * CHANNELS), ir.VectorType(_INT, 2 * CHANNELS)
_ZEROS = _INTS(None)
_EVEN, _ODD = range(0, 2 * CHANNELS, 2), range(1, 2 * CHANNELS, 2)


def _convolution(depthwise: bool) -> Any:
    @intrinsic
    def convolve(
        _: Any, source: Any, starts: Any, taps: Any, weights: Any, ends: Any, target: Any, pitch: Any
    ) -> Any:
        """Write CHANNELS outputs for each of `starts`, a multiple of PLACES, `pitch` apart in `target`.

        An output sums the pairs at `source[start + tap]` times `weights` (taps, CHANNELS, 2); a depthwise one
        reads its own channel there, and its second weights are 0. `ends` are the biases, then the shifts.
        An int16 target gets the sums shifted and rectified; their bitwise OR comes back, to show overflow.
        """

        def emit(context: Any, code: ir.IRBuilder, signature: Any, values: list[Any]) -> Any:
            typed = zip(signature.args[:-1], values, strict=False)
            arrays = (context.make_array(kind)(context, code, value) for kind, value in typed)
            return _emit(code, depthwise, target.dtype == types.int16, values[-1], *arrays)

        return types.int32(source, starts, taps, weights, ends, target, pitch), emit

    return convolve


def _emit(code: ir.IRBuilder, depthwise: bool, rectified: bool, pitch: Any, *arrays: Any) -> Any:
    source, starts, taps, weights, ends, target = arrays
    whole = pitch.type

    def at(data: Any, index: Any, kind: Any) -> Any:
        return code.bitcast(code.gep(data, [index]), kind.as_pointer())

    def load(data: Any, index: Any, kind: Any) -> Any:
        return code.load(at(data, index, kind), align=2)

    def pick(vector: Any, lanes: Any) -> Any:
        return code.shuffle_vector(vector, vector, _INTS(list(lanes)))

    def products(row: Any, tap: Any, factors: Any) -> Any:
        if depthwise:
            return code.mul(code.sext(load(row, tap, _SHORTS), _INTS), code.sext(pick(factors, _EVEN), _INTS))
        pair = pick(code.insert_element(_ZEROS, load(row, tap, _INT), _INT(0)), [0] * CHANNELS)
        both = code.mul(code.sext(code.bitcast(pair, _PAIRS), _PRODUCTS), code.sext(factors, _PRODUCTS))
        return code.add(pick(both, _EVEN), pick(both, _ODD))

    biases, shifts = (load(ends.data, whole(n * CHANNELS), _INTS) for n in (0, 1))
    seen = cgutils.alloca_once_value(code, _ZEROS)
    sums = [cgutils.alloca_once(code, _INTS) for _ in range(PLACES)]
    with cgutils.for_range_slice(code, whole(0), starts.nitems, whole(PLACES)) as (first, _):
        places = [code.add(first, whole(n)) for n in range(PLACES)]
        rows = [code.gep(source.data, [load(starts.data, place, whole)]) for place in places]
        for total in sums:
            code.store(biases, total)
        with cgutils.for_range(code, taps.nitems) as loop:
            tap = load(taps.data, loop.index, whole)
            factors = load(weights.data, code.mul(loop.index, whole(2 * CHANNELS)), _PAIRS)
            for row, total in zip(rows, sums, strict=True):
                code.store(code.add(code.load(total), products(row, tap, factors)), total)
        for place, total in zip(places, sums, strict=True):
            output = code.load(total)
            if rectified:
                output = code.ashr(code.select(code.icmp_signed(">", output, _ZEROS), output, _ZEROS), shifts)
                code.store(code.or_(code.load(seen), output), seen)
                output = code.trunc(output, _SHORTS)
            code.store(output, at(target.data, code.mul(place, pitch), output.type), align=2)
    either = cgutils.get_or_insert_function(
        code.module, ir.FunctionType(_INT, [_INTS]), f"llvm.vector.reduce.or.v{CHANNELS}i32"
    )
    return code.call(either, [code.load(seen)])


convolve, convolve_depthwise = _convolution(False), _convolution(True)
