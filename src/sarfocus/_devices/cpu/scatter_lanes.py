"""Lanes added to memory at indices of their own, one lane after another, so that two may share an index.

An addition waits for any earlier one that it overlaps. Callers therefore give neighbouring lanes distant indices.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from sarfocus._devices.cpu.lanes import WIDTH, Lanes, operation, shuffle
from sarfocus._devices.cpu.memory_lanes import element_address
from sarfocus._model.interpolation import TAPS, polynomials

_CONTRACT = ("contract",)


def _add_at(context: Any, builder: Any, memory: Any, value: Any, index: Any, addend: Any) -> None:
    """LLVM code for memory[index : index + len(addend)] += addend."""
    address = builder.bitcast(element_address(context, builder, memory, value, index), addend.type.as_pointer())
    builder.store(builder.fadd(builder.load(address, align=1), addend, flags=_CONTRACT), address, align=1)


def _lane(builder: Any, indices: Any, lane: int) -> Any:
    return builder.zext(builder.extract_element(indices, ir.IntType(32)(lane)), ir.IntType(64))


def _zipped(builder: Any, vectors: list[Any]) -> Any:
    """One vector with the first lane of each of these, then the second of each, and so on."""
    if len(vectors) == 1:
        return vectors[0]
    half = len(vectors) // 2
    left, right = _zipped(builder, vectors[:half]), _zipped(builder, vectors[half:])
    picks = [start + lane * half + each for lane in range(WIDTH) for start in (0, WIDTH * half) for each in range(half)]
    return shuffle(builder, left, right, picks)


@operation
def add_moments(typing: Any, memory: Any, start: Any, entries: Any, fraction: Any, value: Any, powers: Any) -> Any:
    """For each lane, add value·fraction^p to the complex number p of its entry, for p below an even len(powers).

    The entries lie end to end from memory[start]. `value` is a pair of real and imaginary parts.
    """
    size = 2 * len(powers)
    group = size & -size

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, first, indices, argument, pair, _ = arguments
        parts = [builder.extract_value(pair, part) for part in (0, 1)]
        while len(parts) < size:
            parts.append(builder.fmul(parts[-2], argument))
        indices = builder.mul(indices, ir.Constant(indices.type, [size] * WIDTH))
        for offset in range(0, size, group):
            zipped, base = _zipped(builder, parts[offset : offset + group]), builder.add(first, first.type(offset))
            for lane in range(WIDTH):
                addend = shuffle(builder, zipped, zipped, range(lane * group, (lane + 1) * group))
                _add_at(context, builder, memory, array, builder.add(base, _lane(builder, indices, lane)), addend)

    return types.none(memory, types.int64, Lanes(types.int32), fraction, value, powers), code


@operation
def add_taps(typing: Any, memory: Any, first: Any, fraction: Any, real: Any, imaginary: Any) -> Any:
    """For each lane, add its value to the eight complex numbers from the `first`th, times the kernel's weights."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, firsts, fractions, reals, imaginaries = arguments
        highest, *rest = (ir.Constant(fractions.type, np.repeat(row, 2).tolist()) for row in polynomials())
        for lane in range(WIDTH):
            weights, argument = highest, shuffle(builder, fractions, fractions, [lane] * WIDTH)
            for constant in rest:
                weights = builder.fadd(builder.fmul(weights, argument, flags=_CONTRACT), constant, flags=_CONTRACT)
            value, index = (
                shuffle(builder, reals, imaginaries, [lane, lane + WIDTH] * TAPS),
                _lane(builder, firsts, lane),
            )
            addend = builder.fmul(value, weights, flags=_CONTRACT)
            _add_at(context, builder, memory, array, builder.add(index, index), addend)

    return types.none(memory, Lanes(types.int32), fraction, fraction, fraction), code


@operation
def pair_sums(typing: Any, lanes: Any) -> Any:
    """The sum of the even lanes and that of the odd ones: the sum of eight complex numbers."""
    result = types.UniTuple(lanes.element, 2)

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (vector,) = arguments
        while (half := vector.type.count // 2) > 1:
            vector = builder.fadd(*(shuffle(builder, vector, vector, range(each, each + half)) for each in (0, half)))
        return context.make_tuple(builder, result, [builder.extract_element(vector, ir.IntType(32)(i)) for i in (0, 1)])

    return result(lanes), code
