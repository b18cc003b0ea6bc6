// What one pulse adds to one pixel. Products and sums are spelt out, so that every caller rounds alike.
#pragma once
#include "views.cuh"

// An offset from the tile's centre, and the square of its length.
template <typename Offset>
struct Pixel {
    Offset x, y, z, square;

    // LEVEL: z is known to be zero.
    template <bool LEVEL = false>
    __device__ Offset along(Vector<Offset> slope, Offset start) const {
        return fma(slope.x, x, fma(slope.y, y, LEVEL ? start : fma(slope.z, z, start)));
    }

    __device__ Offset on(Plane<Offset> plane) const { return along(plane.slope, plane.start); }
};

__device__ inline double inverse_root(double square) { return rsqrt(square); }

__device__ inline float inverse_root(float square) {
    float result;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(square));
    return result;
}

// |d + p| - |d|, from a rough root and one of Newton's steps, and 1/|d + p|.
template <typename Offset>
__device__ inline Offset gained(const Leg<Offset> &leg, const Pixel<Offset> &pixel, Offset &inverse) {
    const Offset length = leg.curve, gain = pixel.along(leg.towards, pixel.square);
    const Offset least = fma(length * length, Offset(sizeof(Offset) == sizeof(float) ? 1e-8 : 1e-17), Offset(1e-30));
    const Offset square = fmax(fma(length, length, gain), least);
    inverse = inverse_root(square);
    const Offset rough = fma(square, inverse, -length);
    return fma(fma(-rough, rough, fma(-2 * length, rough, gain)) * Offset(0.5), inverse, rough);
}

template <Kind KIND, bool LEVEL, typename Offset, typename AnyView>
__device__ inline Offset angle_of(const AnyView &view, const Pixel<Offset> &pixel) {
    Offset angle = view.angle, inverse;
#pragma unroll
    for (const Leg<Offset> &leg : view.legs) {
        if constexpr (KIND == FAR) {
            const Offset u = pixel.template along<LEVEL>(leg.towards, pixel.square);
            angle = fma(u, fma(u, leg.curve, leg.scale), angle);
        } else if constexpr (KIND == MIDWAY) {
            const Offset v = pixel.template along<LEVEL>(leg.towards, leg.scale * pixel.square), first = leg.curve;
            angle = fma(v, fma(v, fma(v, fma(v, 5 * first, 2 * first), first), first), angle);
        } else {
            angle = fma(gained(leg, pixel, inverse), leg.scale, angle);
        }
    }
    return angle;
}

// Adding ROUNDER rounds to a whole number and leaves it in the low bits, at an eighth of a conversion's cost.
template <typename Offset>
constexpr Offset ROUNDER = sizeof(Offset) == sizeof(float) ? 12582912.0 : 6755399441055744.0;
template <typename Offset>
constexpr int ROUNDER_BITS = sizeof(Offset) == sizeof(float) ? 0x4B400000 : 0;

// A pixel's entry, in steps from the view's plus ROUNDER_BITS, and its angle from that entry's middle.
template <Kind KIND, bool LEVEL, typename Real, typename Offset, typename AnyView>
__device__ inline int read_plain(const AnyView &view, const Pixel<Offset> &pixel, Real &from_middle) {
    const Offset angle = angle_of<KIND, LEVEL>(view, pixel), rounded = fma(angle, view.entries_a_radian, ROUNDER<Offset>);
    from_middle = fma(ROUNDER<Offset> - rounded, view.radians_an_entry, angle);
    return sizeof(Offset) == sizeof(float) ? __float_as_int(rounded) : __double2loint(rounded);
}

// exp(j phase)
template <typename Real>
__device__ inline Complex<Real> turned(Real phase) {
    Complex<Real> result;
    if constexpr (sizeof(Real) == sizeof(float)) {
        __sincosf(phase, &result.imaginary, &result.real);
    } else {
        sincospi(phase * (2 / TWO_PI), &result.imaginary, &result.real);
    }
    return result;
}

// sum += weight * entry(angle) * exp(j phase)
template <bool WEIGHTED, typename Real, int DEGREE>
__device__ inline void accumulate(Complex<Real> &sum, const Entry<Real, DEGREE> entry, Real angle, Real phase, Real weight) {
    Complex<Real> value = entry.powers[DEGREE];
#pragma unroll
    for (int power = DEGREE - 1; power >= 0; --power) {
        value = {fma(value.real, angle, entry.powers[power].real), fma(value.imaginary, angle, entry.powers[power].imaginary)};
    }
    if constexpr (WEIGHTED) value = value * weight;
    const auto [cosine, sine] = turned(phase);
    sum.real = fma(value.real, cosine, fma(-value.imaginary, sine, sum.real));
    sum.imaginary = fma(value.real, sine, fma(value.imaginary, cosine, sum.imaginary));
}

// An address as a plain number costs one instruction a pixel. An index into the table would cost eight.
template <typename Read>
__device__ inline Read entry_at(int64 address, int index) {
    return *(const Read *)__cvta_global_to_generic(address + index * (int64)sizeof(Read));
}

// For a thread's pixels, when all of the tile is inside the beam and the table. Every load starts before any is used.
// The view's address is less ROUNDER_BITS entries.
template <Kind KIND, bool LEVEL, int DEGREE, typename Real, typename Offset, typename AnyView, int COUNT>
__device__ inline void add_plain(Complex<Real> (&sums)[COUNT], const AnyView &view, const Pixel<Offset> (&pixels)[COUNT]) {
    Entry<Real, DEGREE> entries[COUNT];
    Real angles[COUNT];
#pragma unroll
    for (int k = 0; k < COUNT; ++k) {
        entries[k] = entry_at<Entry<Real, DEGREE>>(view.address, read_plain<KIND, LEVEL>(view, pixels[k], angles[k]));
    }
#pragma unroll
    for (int k = 0; k < COUNT; ++k) accumulate<false>(sums[k], entries[k], angles[k], angles[k], Real(1));
}

// A pixel's own stretch, as a share of the tile's, and the edges of its beam.
template <typename Offset>
struct Traits {
    Offset stretch, least_sine, greatest_sine;
};

template <typename Offset>
__device__ inline Offset cone_weight(Offset along, Traits<Offset> traits, Window window) {
    const Offset sine = fmin(fmax(along, Offset(-1)), Offset(1));
    Offset weight = 1;
    if (window.terms > 1) {
        const Offset position = (sine - traits.least_sine) / (traits.greatest_sine - traits.least_sine) - Offset(0.5);
        const Offset argument = 8 * position * position - 1, *polynomial = (const Offset *)window.polynomial;
        weight = 0;
        for (int term = 0; term < (int)window.terms; ++term) weight = fma(weight, argument, polynomial[term]);
    }
    return sine >= traits.least_sine && sine <= traits.greatest_sine ? weight : 0;
}

template <typename Offset>
__device__ inline Offset beam_weight(const BeamTerms<Offset, true> &beam, const Pixel<Offset> &pixel, Traits<Offset> traits,
                                     Window window) {
    const Offset inverse = inverse_root(fmax(pixel.on(beam.square) + pixel.square, Offset(1e-30)));
    const Offset weight = cone_weight(pixel.on(beam.ahead) * inverse, traits, window), outwards = pixel.on(beam.outwards);
    if (window.crossed) return weight * cone_weight(outwards * inverse, traits, window);
    return outwards > 0 ? weight : 0;
}

// A pixel's entry, in steps from the view's `base`, its angle from that entry's middle, and its factor.
template <typename Real>
struct Reading {
    int step;
    Real angle, phase, weight;
};

template <typename Real, bool VARIED, typename Offset, int ANTENNAS, bool BEAM, bool SWEEPS>
__device__ inline Reading<Real> read_full(const View<Offset, ANTENNAS, BEAM, SWEEPS> &view, const Pixel<Offset> &pixel,
                                          Traits<Offset> traits, const Table &table, Window window) {
    Offset angle = view.angle, turns = view.turns, difference = 0, speed = 0, weight = 1, inverse;
#pragma unroll
    for (int leg = 0; leg < ANTENNAS; ++leg) {
        Offset gain = gained(view.legs[leg], pixel, inverse);
        if constexpr (VARIED) gain = fma(traits.stretch, gain + view.legs[leg].curve, gain);
        if constexpr (SWEEPS) speed = fma(pixel.on(view.sweep.receding[leg]), inverse, speed);
        angle = fma(gain, view.legs[leg].scale, angle);
        difference += gain;
    }
    if constexpr (SWEEPS) {
        // Doppler moves the echo along the profile, but must leave the carrier's phase as it was.
        const auto &sweep = view.sweep;
        const Offset shift = speed * fma(difference, sweep.lead[1], sweep.lead[0]);
        angle += shift;
        turns += difference * fma(difference, sweep.turns[1], sweep.turns[0]) + speed * sweep.turns_per_speed;
        turns -= shift * Offset(1 / TWO_PI);
    }
    if constexpr (BEAM) weight = beam_weight(view.beam, pixel, traits, window);
    const Offset steps = rint(angle * view.entries_a_radian), length = table.length();
    angle = fma(-steps, view.radians_an_entry, angle);
    Offset index = steps + view.base;
    if (table.wraps) {
        const Offset wraps = floor((index + Offset(0.5)) * (1 / length));
        index = fmin(fmax(fma(-wraps, length, index), Offset(0)), length - 1);
        turns = fma(wraps, view.turns_a_wrap, turns);
    }
    if (!(index >= 0 && index < length)) index = weight = 0;
    return {(int)index - view.base, Real(angle), Real(fma(turns - rint(turns), Offset(TWO_PI), angle)), Real(weight)};
}

template <int DEGREE, bool VARIED, typename Real, typename Offset, typename AnyView>
__device__ inline void add_full(Complex<Real> &sum, const AnyView &view, const Pixel<Offset> &pixel, Traits<Offset> traits,
                                const Table &table, Window window) {
    const Reading<Real> reading = read_full<Real, VARIED>(view, pixel, traits, table, window);
    const auto entry = entry_at<Entry<Real, DEGREE>>(view.address, reading.step);
    accumulate<true>(sum, entry, reading.angle, reading.phase, reading.weight);
}
