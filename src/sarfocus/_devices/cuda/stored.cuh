// Turns stored numbers into echoes as they are read. factors.py lays out the same fields.
#pragma once
#include "complex.cuh"

template <typename Stored, int COMPONENTS>
struct alignas(COMPONENTS * sizeof(Stored)) StoredSample {
    static constexpr int components = COMPONENTS;
    Stored component[COMPONENTS];
};

template <typename Real>
struct Encoding {
    int64 is_plain;
    double offset;
    double quadrature_sign;
    const Real *gain;
    const Complex<Real> *background;
};

template <typename Real, typename Stored, int COMPONENTS>
__device__ inline Complex<Real> converted(StoredSample<Stored, COMPONENTS> stored) {
    return {(Real)stored.component[0], COMPONENTS == 2 ? (Real)stored.component[COMPONENTS - 1] : 0};
}

template <int COMPONENTS, typename Real>
__device__ inline Complex<Real> decoded(Complex<Real> echo, const Encoding<Real> &encoding, int pulse, int sample) {
    echo.real -= (Real)encoding.offset;
    if (COMPONENTS == 2) echo.imaginary = (echo.imaginary - (Real)encoding.offset) * (Real)encoding.quadrature_sign;
    if (encoding.gain) echo = echo * encoding.gain[pulse];
    if (encoding.background) echo = echo - encoding.background[sample];
    return echo;
}

template <typename Real, typename Stored, int COMPONENTS>
__device__ inline Complex<Real> decode(StoredSample<Stored, COMPONENTS> stored, const Encoding<Real> &encoding,
                                       int pulse, int sample) {
    const Complex<Real> echo = converted<Real>(stored);
    return encoding.is_plain ? echo : decoded<COMPONENTS>(echo, encoding, pulse, sample);
}
