// The adjoint of project.cu and tabulate.cu: tiles into a table, and that table to profiles. The geometry is theirs.
//
// A thread takes one pulse through all of a tile's pixels. They come sorted by range, so a run of them falls in one
// entry, and is summed in registers before a single atomic addition. No sum depends on that order but for rounding.
// example: spread<float, float, 3, 1, false, false, false>
// example: spread<float, float, 3, 2, true, false, true>
// example: spread<float, double, 3, 1, true, true, false>
// example: spread<double, double, 3, 2, true, true, true>
// example: spread<float, float, 1, 1, false, false, false>
// example: untabulate<float, 1, 12, 8>
// example: untabulate<float, 3, 12, 1>
// example: untabulate<float, 3, 12, 4>
// example: untabulate<double, 3, 16, 4>
#include "project.cu"

constexpr int PULSES = 128, STAGED = 256, SAMPLES = 128;

template <typename Real, int DEGREE>
__device__ inline void add_to_table(Entry<Real, DEGREE> *entry, const Entry<Real, DEGREE> &sums) {
#if __CUDA_ARCH__ >= 900
    if constexpr (sizeof(Real) == sizeof(float) && DEGREE % 2) {
#pragma unroll
        for (int power = 0; power <= DEGREE; power += 2) {
            const Complex<Real> low = sums.powers[power], high = sums.powers[power + 1];
            asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(entry->powers + power)),
                         "f"(low.real), "f"(low.imaginary), "f"(high.real), "f"(high.imaginary));
        }
    } else
#endif
    {
#pragma unroll
        for (int power = 0; power <= DEGREE; ++power) add_atomically(entry->powers + power, sums.powers[power]);
    }
}

// The sums of value * exp(-j phase) * angle^power over the latest pixels, which all fell `step` entries from `address`.
template <typename Real, int DEGREE>
struct Run {
    int64 address;
    int step;
    Entry<Real, DEGREE> sums;

    __device__ void end() {
        add_to_table((Entry<Real, DEGREE> *)__cvta_global_to_generic(address) + step, sums);
        sums = {};
    }

    __device__ void add(int own_step, Complex<Real> value, Real angle, Real phase) {
        value = value * turned(-phase);
        if (own_step != step) end();
        step = own_step;
        sums.powers[0] = sums.powers[0] + value;
        Real factor = angle;
#pragma unroll
        for (int power = 1; power <= DEGREE; ++power, factor *= angle) sums.powers[power] = sums.powers[power] + value * factor;
    }
};

template <Kind KIND, typename Real, int DEGREE, typename Offset, typename AnyView>
__device__ inline void spread_plain(Run<Real, DEGREE> &run, const AnyView &view, const Pixel<Offset> *pixels,
                                    const Complex<Real> *values) {
    constexpr int AT_ONCE = 4;
    for (int start = 0; start < STAGED; start += AT_ONCE) {
        int steps[AT_ONCE];
        Real angles[AT_ONCE];
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k) {
            const Pixel<Offset> pixel = pixels[start + k];
            steps[k] = read_plain<KIND, false>(view, pixel, angles[k]) - ROUNDER_BITS<Offset>;
        }
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k) run.add(steps[k], values[start + k], angles[k], angles[k]);
    }
}

// image: [row, pitch]. by_column: as in _work/tiles.py.
template <typename Real>
struct Map {
    const Complex<Real> *image, *by_column;
    int64 pitch;
};

// Each of the `chosen` tiles has a block for every PULSES of the table's pulses.
template <typename Real, typename Offset, int DEGREE, int ANTENNAS, bool BEAM, bool SWEEPS, bool VARIED>
__global__ void __launch_bounds__(PULSES)
    spread(const Tiles tiles, const Table table, const Window window, const int *chosen, const Map<Real> map) {
    __shared__ int counts[TILE_PIXELS + PULSES];
    __shared__ unsigned short places[TILE_PIXELS];
    __shared__ __align__(16) Pixel<Offset> pixels[STAGED];
    __shared__ __align__(16) Complex<Real> values[STAGED];
    __shared__ Traits<Offset> traits[VARIED ? STAGED : 1];

    const unsigned groups = (table.stop_pulse - table.first_pulse + PULSES - 1) / PULSES;
    const int64 index = chosen[blockIdx.x / groups], first = table.first_pulse + blockIdx.x % groups * PULSES;
    const int64 stop = min(first + PULSES, table.stop_pulse);
    const Tile &tile = tiles.records[index];
    View<Offset, ANTENNAS, BEAM, SWEEPS> view;
    view.kind = UNSEEN;
    if (first + threadIdx.x < stop) see(tile, table, first + threadIdx.x, sizeof(Entry<Real, DEGREE>), window, view);
    if (__syncthreads_and(view.kind == UNSEEN)) return;

    const Offset *details = (const Offset *)tiles.details + index * tiles.planes * TILE_PIXELS;
    sort_by_range<PULSES>(tiles, tile, details, table.pulses[(first + stop) / 2], counts, places);
    Run<Real, DEGREE> run = {view.address, view.kind == FULL ? -view.base : 0, {}};
    for (int start = 0; start < TILE_PIXELS; start += STAGED) {
        for (int each = threadIdx.x; each < STAGED; each += PULSES) {
            const int place = places[start + each], row = place >> tiles.column_bits;
            const int column = place & ((1 << tiles.column_bits) - 1);
            pixels[each] = pixel_at(tiles, tile, details, place);
            values[each] = {0, 0};
            if (row < tile.rows && column < tile.columns) {
                const Complex<Real> factor = map.by_column[tile.column + column];
                values[each] = map.image[(tile.row + row) * map.pitch + tile.column + column] *
                               Complex<Real>{factor.real, -factor.imaginary};
            }
            if constexpr (VARIED) {
                const Offset *own = details + 3 * TILE_PIXELS + place;
                traits[each] = {own[0], own[TILE_PIXELS], own[2 * TILE_PIXELS]};
            }
        }
        __syncthreads();
        if (!SWEEPS && view.kind == FAR) {
            spread_plain<FAR>(run, view, pixels, values);
        } else if (!SWEEPS && view.kind == MIDWAY) {
            spread_plain<MIDWAY>(run, view, pixels, values);
        } else if (!SWEEPS && view.kind == NEAR) {
            spread_plain<NEAR>(run, view, pixels, values);
        } else if (view.kind == FULL) {
            Traits<Offset> own = {0, Offset(tile.least_sine[0]), Offset(tile.greatest_sine[0])};
#pragma unroll 2
            for (int each = 0; each < STAGED; ++each) {
                if constexpr (VARIED) own = traits[each];
                const Reading<Real> reading = read_full<Real, VARIED>(view, pixels[each], own, table, window);
                run.add(reading.step, values[each] * reading.weight, reading.angle, reading.phase);
            }
        }
        __syncthreads();
    }
    if (view.kind != UNSEEN) run.end();
}

// profiles: [row, samples + 2 margin]. weights: [piece, power, tap]. The grid is [runs of SAMPLES, row].
template <typename Real, int DEGREE, int TAPS, int PER_SAMPLE>
__global__ void __launch_bounds__(SAMPLES)
    untabulate(Table table, Complex<Real> *profiles, int64 margin, const Real *weights) {
    constexpr int REACHED = SAMPLES + TAPS - 1;
    __shared__ Complex<Real> moments[PER_SAMPLE][DEGREE + 1][REACHED];
    const Pulse &pulse = table.pulses[table.first_pulse + blockIdx.y];
    const auto *row = (const Entry<Real, DEGREE> *)table.entries + blockIdx.y * table.length();
    const int64 first = (int64)blockIdx.x * SAMPLES - margin - TAPS / 2, length = table.samples + 2 * margin;
    const Real entries_a_radian = 1 / table.radians_an_entry(pulse);
    const double turns_a_sample = pulse.turns_per_m / pulse.samples_per_m;
    for (int each = threadIdx.x; each < REACHED * PER_SAMPLE; each += SAMPLES) {
        const int piece = each % PER_SAMPLE;
        const int64 sample = first + each / PER_SAMPLE;
        Entry<Real, DEGREE> entry = {};
        if (sample >= 0 && sample < table.samples) entry = row[sample * PER_SAMPLE + piece];
        const double turns = pulse.turns + (table.first + sample + (piece + 0.5) / PER_SAMPLE) * turns_a_sample;
        Complex<Real> factor = phasor<Real>(-turns) * Real(pulse.gain);
#pragma unroll
        for (int power = 0; power <= DEGREE; ++power, factor = factor * entries_a_radian) {
            moments[piece][power][each / PER_SAMPLE] = entry.powers[power] * factor;
        }
    }
    __syncthreads();
    Complex<Real> sum = {0, 0};
    for (int piece = 0; piece < PER_SAMPLE; ++piece) {
#pragma unroll
        for (int term = 0; term < (DEGREE + 1) * TAPS; ++term) {
            sum = sum + moments[piece][term / TAPS][threadIdx.x + TAPS - 1 - term % TAPS] * weights[piece * (DEGREE + 1) * TAPS + term];
        }
    }
    const int64 sample = (int64)blockIdx.x * SAMPLES + threadIdx.x;
    if (sample < length) profiles[blockIdx.y * length + sample] = sum;
}
