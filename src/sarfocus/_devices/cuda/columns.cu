// A transform down columns, between two moves, in two trips over memory and with no transpose.
//
// A length of M * groups is `groups` transforms of M rows that lie `groups` apart, a twiddle, and then the same with
// the two numbers exchanged. Each trip is this kernel. A warp runs along a row, so all its accesses are contiguous. A
// block takes WIDTH columns of one group, as M = FIRST * SECOND, with one exchange through shared memory.
//
// example: columns<float, signed char, 2, 16, 8, 32, 3, false, false, Needs<true, true, false, true, Has<0, false, true, false>>>
// example: columns<float, float, 2, 12, 10, 32, 2, true, true, Needs<true, false, true, false, Has<2, true, true, true>>>
// example: columns<double, double, 2, 8, 8, 16, 2, true, true, Copies>
#include "butterflies.cuh"
#include "ends.cuh"

// The first trip makes `move` as it reads, and the last as it writes. Pitches count samples.
template <typename Real, typename Stored, int COMPONENTS, int FIRST, int SECOND, int WIDTH, int RESIDENT_BLOCKS,
          bool INVERSE, bool IS_LAST, typename Need>
__global__ void __launch_bounds__(WIDTH *SECOND, RESIDENT_BLOCKS)
    columns(const Move<Real> move, const Complex<Real> *roots, const Encoding<Real> encoding,
            const StoredSample<Stored, COMPONENTS> *source, int64 source_pitch, Complex<Real> *target,
            int64 target_pitch, int64 first_line, int64 lines) {
    __shared__ Complex<Real> exchange[FIRST][SECOND][WIDTH];
    const int x = threadIdx.x, y = threadIdx.y, group = blockIdx.y, groups = gridDim.y;
    // Threads past the edge repeat the edge's work, and write what it writes.
    const int column = min((int)blockIdx.x * WIDTH + x, (int)lines - 1), line = (int)first_line + column;
    const Line<const StoredSample<Stored, COMPONENTS>, false> read = {source + column, unsigned(source_pitch * sizeof *source), line};
    const Line<Complex<Real>, false> written = {target + column, unsigned(target_pitch * sizeof *target), line};

    Complex<Real> value[FIRST];
    if constexpr (IS_LAST) {
#pragma unroll
        for (int n = 0; n < FIRST; ++n) value[n] = converted<Real>(read[group + groups * (y + SECOND * n)]);
    } else {
        gather<Need>(value, move, encoding, read, group + groups * y, groups * SECOND);
        swap_parts<INVERSE>(value);
    }
    transform(value);
    twiddle(value, roots, 0, groups * y);
#pragma unroll
    for (int k = 0; k < FIRST; ++k) exchange[k][y][x] = value[k];
    __syncthreads();

#pragma unroll 1
    for (int k = y; k < FIRST; k += SECOND) {
        Complex<Real> result[SECOND];
#pragma unroll
        for (int n = 0; n < SECOND; ++n) result[n] = exchange[k][n][x];
        transform(result);
        if constexpr (IS_LAST) {
            swap_parts<INVERSE>(result);
            scatter<Need>(result, move, written, group + groups * k, groups * FIRST);
        } else {
            twiddle(result, roots, group * k, group * FIRST);
#pragma unroll
            for (int m = 0; m < SECOND; ++m) written[(group * SECOND + m) * FIRST + k] = result[m];
        }
    }
}
