// How one pulse sees one tile. That is worked out once, in float64, and leaves each pixel a few small terms.
#pragma once
#include "tiles.cuh"

// FAR: two terms of a series give the range. MIDWAY: four do. NEAR: a square root does. FULL: pixels may also be past
// the edge of the beam or of the table, or have terms of their own.
enum Kind { FAR, MIDWAY, NEAR, FULL, UNSEEN };

// Let d run from an antenna to the tile's centre, p be a pixel's offset from there, and K the radians that a metre of
// this leg adds. With u = 2d.p + p.p and v = -u/(4d.d), the angle K (|d + p| - |d|) is -2K|d| (v + v^2 + 2v^3 + 5v^4 ...).
// FAR has towards = 2d, and the angle scale u + curve u^2.
// MIDWAY has v = towards.p + scale p.p, and curve = -2K|d|.
// Otherwise towards = 2d, curve = |d| and scale = K.
template <typename Offset>
struct Leg {
    Vector<Offset> towards;
    Offset scale, curve;
};

// start + slope.p
template <typename Offset>
struct Plane {
    Vector<Offset> slope;
    Offset start;
};

// polynomial: in the type of the offsets. crossed: whether the beam is a cone about `facing` too, and not on its side.
struct Window {
    const void *polynomial;
    int64 terms, crossed;
};

template <typename Offset, bool PRESENT>
struct BeamTerms {};

// The square of the slant range less p.p, the distance ahead, and the distance outwards.
template <typename Offset>
struct BeamTerms<Offset, true> {
    Plane<Offset> square, ahead, outwards;
};

template <typename Offset, int ANTENNAS, bool PRESENT>
struct SweepTerms {};

// receding: each leg's share of the range rate, times its length. The rest are polynomials in the legs' gain.
template <typename Offset, int ANTENNAS>
struct SweepTerms<Offset, ANTENNAS, true> {
    Plane<Offset> receding[ANTENNAS];
    Offset lead[2], turns[2], turns_per_speed;
};

// Angles are the carrier's, from the middle of the entry `base` of the pulse's row. `address` is that entry's.
template <typename Offset, int ANTENNAS, bool BEAM, bool SWEEPS>
struct alignas(16) View {
    Leg<Offset> legs[ANTENNAS];
    Offset angle;
    int64 address;
    Offset entries_a_radian, radians_an_entry;
    int kind, base;
    Offset turns, turns_a_wrap;
    BeamTerms<Offset, BEAM> beam;
    SweepTerms<Offset, ANTENNAS, SWEEPS> sweep;
};

// A view in shared memory, read 16 bytes at a time. The compiler would read it in smaller parts, which costs 4%.
template <typename AnyView>
__device__ inline AnyView read_whole(const AnyView &shared) {
    int4 words[sizeof(AnyView) / sizeof(int4)];
    unsigned address = __cvta_generic_to_shared(&shared);
#pragma unroll
    for (int4 &word : words) {
        asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w) : "r"(address) : "memory");
        address += sizeof word;
    }
    AnyView view;
    memcpy(&view, words, sizeof view);
    return view;
}

template <typename Offset>
__device__ inline Vector<Offset> scaled(Vector<double> vector, double scale) {
    return {Offset(vector.x * scale), Offset(vector.y * scale), Offset(vector.z * scale)};
}

// Over a distance r, (distance ahead) - s (slant range) changes by at most (1 + |s|) r.
template <typename Offset>
__device__ inline Kind see_beam(const Tile &tile, const Pulse &pulse, bool crossed, BeamTerms<Offset, true> &terms) {
    const Vector<double> sight = tile.centre - pulse.centre;
    const double slant = sqrt(dot(sight, sight)), ahead = dot(sight, pulse.heading), radius = tile.radius;
    const double outwards = dot(pulse.facing, pulse.facing) > 0 ? dot(sight, pulse.facing) : 2 * radius + 1;
    terms.square = {scaled<Offset>(sight, 2), Offset(slant * slant)};
    terms.ahead = {scaled<Offset>(pulse.heading, 1), Offset(ahead)};
    terms.outwards = {scaled<Offset>(pulse.facing, 1), Offset(outwards)};
    const auto in_cone = [&](double along) {
        const auto beyond = [&](double sine, int sign) { return sign * (along - sine * slant) > (1 + fabs(sine)) * radius; };
        if (beyond(tile.greatest_sine[1], 1) || beyond(tile.least_sine[0], -1)) return UNSEEN;
        const double low = tile.least_sine[1], high = tile.greatest_sine[0];
        return (high >= 1 || beyond(high, -1)) && (low <= -1 || beyond(low, 1)) ? FAR : FULL;
    };
    const Kind first = in_cone(ahead), second = crossed ? in_cone(outwards) : outwards < -radius ? UNSEEN : outwards > radius ? FAR : FULL;
    return first > second ? first : second;
}

template <typename Offset, int ANTENNAS, bool BEAM, bool SWEEPS>
__device__ inline void see(const Tile &tile, const Table &table, int64 number, int entry_bytes, Window window,
                           View<Offset, ANTENNAS, BEAM, SWEEPS> &view) {
    view.kind = UNSEEN;
    if (number < tile.first_pulse || number >= tile.stop_pulse) return;
    const Pulse &pulse = table.pulses[number];
    Kind kind = FAR;
    if constexpr (BEAM) kind = see_beam(tile, pulse, window.crossed, view.beam);
    if (kind == UNSEEN) return;

    Vector<double> sights[ANTENNAS];
    double lengths[ANTENNAS], range = -pulse.origin;
    const double share = tile.stretch / ANTENNAS;
    // From this many radii away, the series' third term, or its fifth, is below the rounding of its first.
    const double far = sizeof(Offset) == sizeof(float) ? 2048 : 5e7, midway = sizeof(Offset) == sizeof(float) ? 56 : 8200;
    for (int leg = 0; leg < ANTENNAS; ++leg) {
        sights[leg] = tile.centre - pulse.antenna[leg];
        lengths[leg] = sqrt(dot(sights[leg], sights[leg]));
        range += share * lengths[leg];
        // A tile of one pixel has no radius, and beside an antenna the series' factors would overflow.
        const double radius = fmax(tile.radius, 1e-9);
        if (kind < NEAR && lengths[leg] <= far * radius) kind = lengths[leg] > midway * radius ? MIDWAY : NEAR;
    }
    const double entries_a_metre = pulse.samples_per_m * table.per_sample, length = table.length();
    double position = range * entries_a_metre - table.first * table.per_sample - 0.5;
    const double wraps = table.wraps ? floor(position / length) : 0;
    position -= wraps * length;
    const double base = rint(fmin(fmax(position, -1e9), 1e9));
    const double reach = 1.001 * tile.radius * tile.stretch * entries_a_metre + 2;
    const bool is_inside = base > reach && base + reach < length && reach < (1 << 21) && wraps == 0;
    if (!is_inside || window.terms > 1 || SWEEPS || tile.stretch_spread > 0) kind = FULL;

    // Angles are counted in the rounded width of an entry, so that its rounding does not add up over many.
    const Offset width = table.radians_an_entry(pulse);
    const double radians_a_metre = width * entries_a_metre, scale = radians_a_metre * share;
    for (int leg = 0; leg < ANTENNAS; ++leg) {
        const double half = 0.5 / lengths[leg], to_v = -half * half;
        if (kind == FAR) {
            // The first factor's rounding is taken up by `towards`.
            const Offset first = scale * half;
            view.legs[leg] = {scaled<Offset>(sights[leg], 2 * scale * half / first), first, Offset(first * to_v)};
        } else if (kind == MIDWAY) {
            const Offset first = -2 * scale * lengths[leg];
            view.legs[leg] = {scaled<Offset>(sights[leg], 2 * scale * half / first), Offset(to_v), first};
        } else {
            view.legs[leg] = {scaled<Offset>(sights[leg], 2), Offset(scale), Offset(lengths[leg])};
        }
    }
    view.angle = (position - base) * width;
    view.entries_a_radian = 1 / width;
    view.radians_an_entry = width;
    const int64 entry = (number - table.first_pulse) * table.length() + (int64)base;
    view.address = __cvta_generic_to_global(table.entries) + entry * entry_bytes;
    view.kind = kind;
    if (kind != FULL) return;

    const double turns_a_wrap = pulse.turns_per_m * table.samples / pulse.samples_per_m;
    const double turns = wraps * turns_a_wrap + pulse.turns_per_m2 * range * range;
    view.base = base;
    view.turns = turns - rint(turns);
    view.turns_a_wrap = turns_a_wrap - rint(turns_a_wrap);
    if constexpr (SWEEPS) {
        for (int leg = 0; leg < ANTENNAS; ++leg) {
            const Vector<double> velocity = pulse.velocity[leg];
            view.sweep.receding[leg] = {scaled<Offset>(velocity, -share), Offset(-share * dot(velocity, sights[leg]))};
        }
        view.sweep.lead[0] = (pulse.lead + pulse.lead_per_m * range) * radians_a_metre;
        view.sweep.lead[1] = pulse.lead_per_m * scale;
        view.sweep.turns[0] = 2 * pulse.turns_per_m2 * range * share;
        view.sweep.turns[1] = pulse.turns_per_m2 * share * share;
        view.sweep.turns_per_speed = pulse.turns_per_speed;
    }
}
