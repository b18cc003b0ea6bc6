"""exp(j2π·turns) on lanes."""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numpy.polynomial import Chebyshev, Polynomial

from sarfocus._devices.cpu.compiling import inlined
from sarfocus._devices.cpu.lanes import Vector, convert, horner, nearest, operation


@cache
def _polynomials(degrees: tuple[int, int]) -> list[list[float]]:
    """cos(2πx) and sin(2πx)/x as polynomials in x², for |x| ≤ ½, highest power first."""
    of_square = (lambda s: np.cos(2 * np.pi * np.sqrt(s)), lambda s: 2 * np.pi * np.sinc(2 * np.sqrt(s)))
    series = [Chebyshev.interpolate(*each, domain=[0, 0.25]) for each in zip(of_square, degrees, strict=True)]
    return [each.convert(kind=Polynomial).coef[::-1].tolist() for each in series]


def _phasor(single_degrees: tuple[int, int]) -> Any:
    @operation
    def cosine_and_sine(typing: Any, turns: Any) -> Any:
        result = types.UniTuple(turns, 2)
        polynomials = _polynomials(single_degrees if turns.element == types.float32 else (11, 11))

        def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            (angle,) = arguments
            square = builder.fmul(angle, angle)
            cosine, sine = (horner(builder, each, square) for each in polynomials)
            return context.make_tuple(builder, result, [cosine, builder.fmul(sine, angle)])

        return result(turns), code

    @inlined
    def phasor(turns: Vector, like: Any) -> Any:
        return cosine_and_sine(convert(turns - nearest(turns), like))

    return phasor


phasor = _phasor((6, 6))
"""phasor(turns, like): cos and sin of any number of turns, good to the rounding of the type of `like`."""

quick_phasor = _phasor((5, 4))
"""The same, with an error of −105 dB in single precision."""


@inlined
def complex_product(real: Vector, imaginary: Vector, other_real: Vector, other_imaginary: Vector) -> Any:
    return real * other_real - imaginary * other_imaginary, real * other_imaginary + imaginary * other_real
