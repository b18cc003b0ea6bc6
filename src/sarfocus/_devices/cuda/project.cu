// Adds a table's pulses to tiles. _work/tiles.py has the equation.
//
// THREADS take a tile, a few pixels each. They first sort its pixels by range, so that a warp reads neighbouring
// entries whatever the look direction or the terrain. A block's tiles lie at one range and share what they read.
// example: project<float, float, 1, 1, false, false, false, 256, 2>
// example: project<float, float, 3, 1, false, false, false, 128, 2>
// example: project<float, float, 1, 2, true, false, true, 128, 2>
// example: project<float, double, 1, 1, true, true, false, 128, 1>
// example: project<double, double, 3, 2, true, true, true, 128, 1>
#include "echoes.cuh"

constexpr int WARP = 32;

// details: [tile, plane, pixel]. sums: [slice, tile, pixel]. steps: to the next row and column, where there are no planes.
struct Tiles {
    const Tile *records;
    const void *details;
    void *sums;
    int64 count, planes, column_bits;
    Vector<double> steps[2];

    __device__ bool are_level() const { return !planes && !steps[0].z && !steps[1].z; }
};

template <typename Offset>
__device__ inline Pixel<Offset> pixel_at(const Tiles &tiles, const Tile &tile, const Offset *details, int place) {
    Vector<Offset> offset;
    if (tiles.planes) {
        offset = {details[place], details[TILE_PIXELS + place], details[2 * TILE_PIXELS + place]};
    } else {
        const int rows = tile.rows, columns = tile.columns, bits = tiles.column_bits;
        const double row = min(place >> bits, rows - 1) - 0.5 * (rows - 1);
        const double column = min(place & ((1 << bits) - 1), columns - 1) - 0.5 * (columns - 1);
        const Vector<double> down = tiles.steps[0], across = tiles.steps[1];
        offset = {Offset(row * down.x + column * across.x), Offset(row * down.y + column * across.y),
                  Offset(row * down.z + column * across.z)};
    }
    return {offset.x, offset.y, offset.z, dot(offset, offset)};
}

// A counting sort of the tile's places by range from this pulse. No pixel's value depends on the order.
template <int THREADS, typename Offset>
__device__ inline void sort_by_range(const Tiles &tiles, const Tile &tile, const Offset *details, const Pulse &pulse,
                                     int *counts, unsigned short *places) {
    constexpr int EACH = TILE_PIXELS / THREADS;
    Vector<float> slope = {0, 0, 0};
    float curve = 0;
    for (const Vector<double> &antenna : pulse.antenna) {
        const Vector<float> sight = scaled<float>(tile.centre - antenna, 1);
        const float scale = inverse_root(dot(sight, sight) + 1e-12f) * (TILE_PIXELS / 4) / (float(tile.radius) + 1e-12f);
        slope = {slope.x + sight.x * scale, slope.y + sight.y * scale, slope.z + sight.z * scale};
        curve += scale / 2;
    }
    int *mine = counts + threadIdx.x * EACH, *totals = counts + TILE_PIXELS, keys[EACH], total = 0;
    for (int k = 0; k < EACH; ++k) mine[k] = 0;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
        const Pixel<Offset> pixel = pixel_at(tiles, tile, details, k * THREADS + threadIdx.x);
        const float key = pixel.along({slope.x, slope.y, slope.z}, curve * pixel.square + TILE_PIXELS / 2);
        keys[k] = fminf(fmaxf(key, 0), TILE_PIXELS - 1);
        atomicAdd(counts + keys[k], 1);
    }
    __syncthreads();
    for (int k = 0; k < EACH; ++k) total += mine[k];
    int so_far = total;
    for (int step = 1; step < WARP; step *= 2) {
        const int earlier = __shfl_up_sync(~0u, so_far, step);
        if (threadIdx.x % WARP >= step) so_far += earlier;
    }
    if (threadIdx.x % WARP == WARP - 1) totals[threadIdx.x / WARP] = so_far;
    __syncthreads();
    total = so_far - total;
    for (int earlier = 0; earlier < threadIdx.x / WARP; ++earlier) total += totals[earlier];
    for (int k = 0; k < EACH; ++k) {
        const int count = mine[k];
        mine[k] = total;
        total += count;
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < EACH; ++k) places[atomicAdd(counts + keys[k], 1)] = k * THREADS + threadIdx.x;
    __syncthreads();
}

// For views in shared memory that are all of one kind. The ports of the register file bound these loops, since a
// product and sum of three registers takes two cycles.
template <Kind KIND, int DEGREE, typename Sums, typename AnyView, typename Offset, int COUNT>
__device__ inline void add_alike(Sums &sums, const AnyView *views, int count, const Pixel<Offset> (&pixels)[COUNT], bool is_level) {
    if (is_level) {
#pragma unroll 2
        for (int pulse = 0; pulse < count; ++pulse) add_plain<KIND, true, DEGREE>(sums, read_whole(views[pulse]), pixels);
    } else {
#pragma unroll(COUNT <= 4 ? 4 : 2)
        for (int pulse = 0; pulse < count; ++pulse) add_plain<KIND, false, DEGREE>(sums, read_whole(views[pulse]), pixels);
    }
}

// The block is [THREADS, GROUP]. The grid is [groups of the `chosen` tiles, slices of the table's pulses].
template <typename Real, typename Offset, int DEGREE, int ANTENNAS, bool BEAM, bool SWEEPS, bool VARIED, int THREADS, int GROUP>
__global__ void __launch_bounds__(THREADS * GROUP, (sizeof(Offset) == sizeof(float) ? 4 : 2) / GROUP)
    project(const Tiles tiles, const Table table, const Window window, const int *chosen, int64 chosen_count) {
    constexpr int EACH = TILE_PIXELS / THREADS;
    using Seen = View<Offset, ANTENNAS, BEAM, SWEEPS>;
    __shared__ Seen all_views[GROUP][THREADS];
    __shared__ unsigned short all_places[GROUP][TILE_PIXELS];
    const auto tile_of = [&](int member) { return chosen[min((int)blockIdx.x * GROUP + member, (int)chosen_count - 1)]; };

    int64 first = table.stop_pulse, stop = table.first_pulse;
    for (int member = 0; member < GROUP; ++member) {
        first = min(first, tiles.records[tile_of(member)].first_pulse);
        stop = max(stop, tiles.records[tile_of(member)].stop_pulse);
    }
    const int64 pulses = table.stop_pulse - table.first_pulse;
    first = max(first, table.first_pulse + pulses * blockIdx.y / gridDim.y);
    stop = min(stop, table.first_pulse + pulses * (blockIdx.y + 1) / gridDim.y);
    if (first >= stop) return;

    const int64 index = tile_of(threadIdx.y);
    const Tile &tile = tiles.records[index];
    const Offset *details = (const Offset *)tiles.details + index * tiles.planes * TILE_PIXELS;
    Seen *views = all_views[threadIdx.y];
    sort_by_range<THREADS>(tiles, tile, details, table.pulses[(first + stop) / 2], (int *)views, all_places[threadIdx.y]);
    const unsigned short *places = all_places[threadIdx.y] + threadIdx.x / WARP * WARP * EACH + threadIdx.x % WARP;
    Pixel<Offset> pixels[EACH];
    Complex<Real> sums[EACH];
#pragma unroll
    for (int k = 0; k < EACH; ++k) {
        pixels[k] = pixel_at(tiles, tile, details, places[k * WARP]);
        sums[k] = {0, 0};
    }

    for (int64 start = first; start < stop; start += THREADS) {
        const int count = min((int64)THREADS, stop - start);
        Seen &own = views[threadIdx.x];
        if (threadIdx.x < count) {
            see(tile, table, start + threadIdx.x, sizeof(Entry<Real, DEGREE>), window, own);
            if (own.kind < FULL) own.address -= ROUNDER_BITS<Offset> * (int64)sizeof(Entry<Real, DEGREE>);
        }
        const auto are_all = [&](Kind kind) { return __syncthreads_and(threadIdx.x >= count || own.kind == kind); };
        if (are_all(FAR) && !SWEEPS) {
            add_alike<FAR, DEGREE>(sums, views, count, pixels, !VARIED && tiles.are_level());
        } else if (!SWEEPS && are_all(MIDWAY)) {
            add_alike<MIDWAY, DEGREE>(sums, views, count, pixels, !VARIED && tiles.are_level());
        } else {
            for (int pulse = 0; pulse < count; ++pulse) {
                const Seen &view = views[pulse];
                if (!SWEEPS && view.kind == NEAR) {
                    add_plain<NEAR, false, DEGREE>(sums, view, pixels);
                } else if (!SWEEPS && view.kind == MIDWAY) {
                    add_plain<MIDWAY, false, DEGREE>(sums, view, pixels);
                } else if (!SWEEPS && view.kind == FAR) {
                    add_plain<FAR, false, DEGREE>(sums, view, pixels);
                } else if (view.kind == FULL) {
                    Traits<Offset> traits = {0, Offset(tile.least_sine[0]), Offset(tile.greatest_sine[0])};
#pragma unroll
                    for (int k = 0; k < EACH; ++k) {
                        if constexpr (VARIED) {
                            const Offset *own_traits = details + 3 * TILE_PIXELS + places[k * WARP];
                            traits = {own_traits[0], own_traits[TILE_PIXELS], own_traits[2 * TILE_PIXELS]};
                        }
                        add_full<DEGREE, VARIED>(sums[k], view, pixels[k], traits, table, window);
                    }
                }
            }
        }
        __syncthreads();
    }

    if (blockIdx.x * GROUP + threadIdx.y >= chosen_count) return;
    Complex<Real> *totals = (Complex<Real> *)tiles.sums + (blockIdx.y * tiles.count + index) * TILE_PIXELS;
#pragma unroll
    for (int k = 0; k < EACH; ++k) totals[places[k * WARP]] = totals[places[k * WARP]] + sums[k];
}
