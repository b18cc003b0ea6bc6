// A transform along rows between two moves, or a transform, a factor and the way back, in one trip over memory.
//
// A block takes a row, as PARTS * FIRST * SECOND * THIRD. Each stage works in place in shared memory, and leaves its
// output's digit where its input's was. The way back is the same stages in reverse, so nothing is ever put in order,
// and the factor is applied in registers. A row too long for shared memory goes through it in parts, one for each
// remainder of the frequency modulo PARTS. The other parts wait in the threads' local memory, which stays in the cache.
//
// example: rows<float, float, 2, 1, 32, 16, 16, 2, false, true, Copies, Has<1, true, true, true>, Copies>
// example: rows<float, short, 1, 2, 16, 9, 10, 2, true, false, Needs<true, false, true, true, Copies>, Copies, Copies>
// example: rows<double, double, 2, 2, 16, 8, 8, 2, false, true, Copies, Copies, Needs<true, true, false, false, Copies>>
#include "butterflies.cuh"
#include "ends.cuh"

extern __shared__ __align__(16) char shared_bytes[];

// The transforms of length PARTS across the parts, with their share of the twiddle. A thread holds every THREADSth
// sample of a row, and `spread` is every PARTSth of those, from the `offset`th.
template <int PARTS, bool BACK, typename Real, int FIRST>
__device__ __forceinline__ void across_parts(Complex<Real> (&spread)[FIRST], int offset) {
#pragma unroll
    for (int each = 0; each < FIRST / PARTS; ++each) {
        Complex<Real> few[PARTS];
        const int n = offset + each * PARTS;
#pragma unroll
        for (int part = 0; part < PARTS; ++part) {
            few[part] = rotated<PARTS * FIRST>(spread[each + part * FIRST / PARTS], BACK ? n * part : 0);
        }
        transform(few);
#pragma unroll
        for (int part = 0; part < PARTS; ++part) {
            spread[each + part * FIRST / PARTS] = rotated<PARTS * FIRST>(few[part], BACK ? 0 : n * part);
        }
    }
}

template <int FIRST, int SECOND, int THIRD, int PLANE, bool BACK, typename Real>
__device__ __forceinline__ void second_stage(Complex<Real> *shared, const Complex<Real> *twiddles) {
    __syncthreads();
#pragma unroll 1
    for (unsigned job = threadIdx.x; job < FIRST * THIRD; job += SECOND * THIRD) {
        Complex<Real> value[SECOND], *own = shared + job % FIRST * PLANE + job / FIRST;
        const Complex<Real> *root = twiddles + job / FIRST * SECOND;
#pragma unroll
        for (int n = 0; n < SECOND; ++n) value[n] = BACK && n ? own[n * THIRD] * root[n] : own[n * THIRD];
        transform(value);
#pragma unroll
        for (int k = 0; k < SECOND; ++k) own[k * THIRD] = !BACK && k ? value[k] * root[k] : value[k];
    }
    __syncthreads();
}

// With RETURNS, `between` is the factor, its samples in order of part.
template <typename Real, typename Stored, int COMPONENTS, int PARTS, int FIRST, int SECOND, int THIRD,
          int RESIDENT_BLOCKS, bool INVERSE, bool RETURNS, typename NeedIn, typename Between, typename NeedOut>
__global__ void __launch_bounds__(SECOND *THIRD, RESIDENT_BLOCKS)
    rows(const Move<Real> in, const Factor<Real> between, const Move<Real> out, const Complex<Real> *roots,
         const Encoding<Real> encoding, const StoredSample<Stored, COMPONENTS> *source, int64 source_pitch,
         Complex<Real> *target, int64 target_pitch, int64 first_line) {
    // An odd pitch puts the first digit's values in different banks.
    constexpr int THREADS = SECOND * THIRD, PLANE = THREADS | 1, SHARE = FIRST / PARTS;
    Complex<Real> *twiddles = (Complex<Real> *)shared_bytes, *shared = twiddles + THREADS;
    const int thread = threadIdx.x, line = (int)first_line + blockIdx.x;
    const Line<const StoredSample<Stored, COMPONENTS>, true> read = {source + blockIdx.x * source_pitch, 0, line};
    const Line<Complex<Real>, true> written = {target + blockIdx.x * target_pitch, 0, line};
    twiddles[thread] = roots[thread / SECOND * (thread % SECOND) * PARTS * FIRST];

    Complex<Real> value[FIRST], waiting[PARTS][FIRST];
#pragma unroll
    for (int offset = 0; offset < PARTS; ++offset) {
        Complex<Real> spread[FIRST];
        gather<NeedIn>(spread, in, encoding, read, thread + offset * THREADS, PARTS * THREADS);
        swap_parts<INVERSE>(spread);
        across_parts<PARTS, false>(spread, offset);
#pragma unroll
        for (int each = 0; each < FIRST; ++each) {
            const int n = offset + each % SHARE * PARTS;
            if (each < SHARE) value[n] = spread[each];
            else waiting[each / SHARE - 1][n] = spread[each];
        }
    }

#pragma unroll 1
    for (int part = 0; part < PARTS; ++part) {
        transform(value);
        twiddle(value, roots, part * thread, PARTS * thread);
#pragma unroll
        for (int k = 0; k < FIRST; ++k) shared[k * PLANE + thread] = value[k];
        second_stage<FIRST, SECOND, THIRD, PLANE, false>(shared, twiddles);

#pragma unroll 1
        for (unsigned job = thread; job < FIRST * SECOND; job += THREADS) {
            Complex<Real> bin[THIRD], *own = shared + job % FIRST * PLANE + job / FIRST * THIRD;
#pragma unroll
            for (int n = 0; n < THIRD; ++n) bin[n] = own[n];
            transform(bin);
            swap_parts<INVERSE>(bin);
            if constexpr (RETURNS) {
                int sample[THIRD];
#pragma unroll
                for (int k = 0; k < THIRD; ++k) sample[k] = (int)job + (part * THIRD + k) * FIRST * SECOND;
                multiply_line<Between, 16>(bin, between, line, sample);
                swap_parts<!INVERSE>(bin);
                transform(bin);
#pragma unroll
                for (int n = 0; n < THIRD; ++n) own[n] = bin[n];
            } else {
                scatter<NeedOut>(bin, out, written, part + PARTS * job, PARTS * FIRST * SECOND);
            }
        }

        if constexpr (RETURNS) {
            second_stage<FIRST, SECOND, THIRD, PLANE, true>(shared, twiddles);
#pragma unroll
            for (int k = 0; k < FIRST; ++k) value[k] = shared[k * PLANE + thread];
            twiddle(value, roots, part * thread, PARTS * thread);
            transform(value);
        }
        if (part == PARTS - 1) break;
#pragma unroll
        for (int n = 0; n < FIRST; ++n) {
            const Complex<Real> next = waiting[part][n];
            if (RETURNS) waiting[part][n] = value[n];
            value[n] = next;
        }
        if (!RETURNS) __syncthreads();
    }

    if constexpr (RETURNS) {
#pragma unroll
        for (int offset = 0; offset < PARTS; ++offset) {
            Complex<Real> spread[FIRST];
#pragma unroll
            for (int each = 0; each < FIRST; ++each) {
                const int n = offset + each % SHARE * PARTS;
                spread[each] = each / SHARE == PARTS - 1 ? value[n] : waiting[each / SHARE][n];
            }
            across_parts<PARTS, true>(spread, offset);
            swap_parts<!INVERSE>(spread);
            scatter<NeedOut>(spread, out, written, thread + offset * THREADS, PARTS * THREADS);
        }
    }
}
