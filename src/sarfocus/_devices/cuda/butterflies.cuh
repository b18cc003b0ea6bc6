// Short transforms in one thread's registers. All are forward: an inverse is the same between two swaps of the parts.
#pragma once
#include "complex.cuh"

// exp(-j 2 pi k / LENGTH), worked out by the compiler, from the series about the nearer of 0 and a whole turn.
template <typename Real, int LENGTH>
struct Roots {
    Complex<Real> of[LENGTH] = {};

    __device__ constexpr Roots() {
        for (int k = 0; k < LENGTH; ++k) {
            const double angle = -6.283185307179586 * (2 * k > LENGTH ? k - LENGTH : k) / LENGTH;
            double cosine = 1, sine = 1;
            for (int order = 30; order > 0; order -= 2) {
                cosine = 1 - cosine * angle * angle / (order * (order - 1));
                sine = 1 - sine * angle * angle / (order * (order + 1));
            }
            of[k] = {(Real)cosine, (Real)(sine * angle)};
        }
    }
};

template <typename Real>
__device__ inline Complex<Real> times_minus_j(Complex<Real> a) {
    return {a.imaginary, -a.real};
}

// a exp(-j 2 pi k / LENGTH), for a k below LENGTH that unrolling makes a constant.
template <int LENGTH, typename Real>
__device__ __forceinline__ Complex<Real> rotated(Complex<Real> a, int k) {
    constexpr Roots<Real, LENGTH> roots;
    return k == 0 ? a : 4 * k == LENGTH ? times_minus_j(a) : a * roots.of[k];
}

template <bool SWAPS, typename Real, int COUNT>
__device__ __forceinline__ void swap_parts(Complex<Real> (&value)[COUNT]) {
    if constexpr (SWAPS) {
#pragma unroll
        for (int each = 0; each < COUNT; ++each) value[each] = {value[each].imaginary, value[each].real};
    }
}

// In natural order, for a LENGTH with no prime factor above 5.
template <typename Real, int LENGTH>
__device__ __forceinline__ void transform(Complex<Real> (&x)[LENGTH]) {
    if constexpr (LENGTH == 2) {
        const Complex<Real> difference = x[0] - x[1];
        x[0] = x[0] + x[1], x[1] = difference;
    } else if constexpr (LENGTH == 3) {
        const Complex<Real> sum = x[1] + x[2], even = x[0] + sum * Real(-0.5);
        const Complex<Real> odd = times_minus_j(x[1] - x[2]) * Real(0.8660254037844386);
        x[0] = x[0] + sum, x[1] = even + odd, x[2] = even - odd;
    } else if constexpr (LENGTH == 4) {
        const Complex<Real> a = x[0] + x[2], b = x[0] - x[2], c = x[1] + x[3], d = times_minus_j(x[1] - x[3]);
        x[0] = a + c, x[1] = b + d, x[2] = a - c, x[3] = b - d;
    } else if constexpr (LENGTH == 5) {
        constexpr Real COS_72 = 0.30901699437494745, COS_144 = -0.8090169943749475;
        constexpr Real SIN_72 = 0.9510565162951535, SIN_144 = 0.5877852522924731;
        const Complex<Real> a = x[1] + x[4], b = x[2] + x[3];
        const Complex<Real> c = times_minus_j(x[1] - x[4]), d = times_minus_j(x[2] - x[3]);
        const Complex<Real> even_1 = x[0] + a * COS_72 + b * COS_144, odd_1 = c * SIN_72 + d * SIN_144;
        const Complex<Real> even_2 = x[0] + a * COS_144 + b * COS_72, odd_2 = c * SIN_144 - d * SIN_72;
        x[0] = x[0] + a + b, x[1] = even_1 + odd_1, x[2] = even_2 + odd_2, x[3] = even_2 - odd_2, x[4] = even_1 - odd_1;
    } else if constexpr (LENGTH > 5) {
        constexpr int RADIX = LENGTH % 4 == 0 ? 4 : LENGTH % 2 == 0 ? 2 : LENGTH % 3 == 0 ? 3 : 5, REST = LENGTH / RADIX;
        Complex<Real> rest[RADIX][REST];
#pragma unroll
        for (int n = 0; n < REST; ++n) {
            Complex<Real> few[RADIX];
#pragma unroll
            for (int k = 0; k < RADIX; ++k) few[k] = x[n + REST * k];
            transform(few);
#pragma unroll
            for (int k = 0; k < RADIX; ++k) rest[k][n] = rotated<LENGTH>(few[k], n * k);
        }
#pragma unroll
        for (int k = 0; k < RADIX; ++k) {
            transform(rest[k]);
#pragma unroll
            for (int m = 0; m < REST; ++m) x[k + RADIX * m] = rest[k][m];
        }
    }
}

// value[k] *= roots[first + k step], where `roots` are those of unity. Products of three cost less than COUNT lookups.
template <typename Real, int COUNT>
__device__ __forceinline__ void twiddle(Complex<Real> (&value)[COUNT], const Complex<Real> *roots, int first, int step) {
    const Complex<Real> once = roots[step], four_times = roots[COUNT > 4 ? 4 * step : 0];
    Complex<Real> leader = roots[first], root = leader;
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
        if (k % 4) root = root * once;
        else if (k) root = leader = leader * four_times;
        value[k] = value[k] * root;
    }
}
