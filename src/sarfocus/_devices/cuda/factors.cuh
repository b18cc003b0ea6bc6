// The factor of a Multiply, for the few samples that a thread holds. factors.py lays out the same fields.
#pragma once
#include "complex.cuh"

// f[line, sample] = sum over terms of by_line[term, line] * by_sample[term, sample]
struct Terms {
    int64 rank;
    const double *by_line;
    int64 line_pitch;
    const double *by_sample;
    int64 sample_pitch;
};

// A null pointer, or a rank of zero, is an absent factor. The taper is 1 all along the spared lines.
template <typename Real>
struct Factor {
    Terms turns;
    const Complex<Real> *by_line;
    const Complex<Real> *by_sample;
    Terms position;
    const Real *window;
    int64 window_terms;
    double bins;
    int64 first_spared_line, spared_lines;
};

// Which factors a kernel is compiled for. With ANY_RANK it looks, as it runs, which of them are there.
constexpr int ANY_RANK = -1;

template <int RANK, bool BY_LINE, bool BY_SAMPLE, bool TAPERS>
struct Has {
    static constexpr int rank = RANK;
    static constexpr bool by_line = BY_LINE, by_sample = BY_SAMPLE, tapers = TAPERS;
};

template <int RANK = ANY_RANK, int COUNT>
__device__ inline void evaluate(const Terms &terms, const int (&line)[COUNT], const int (&sample)[COUNT],
                                double (&total)[COUNT]) {
#pragma unroll
    for (int each = 0; each < COUNT; ++each) total[each] = 0;
    const double *by_line = terms.by_line, *by_sample = terms.by_sample;
#pragma unroll(RANK > 0 ? RANK : 1)
    for (int term = 0; term < (RANK == ANY_RANK ? (int)terms.rank : RANK); ++term) {
#pragma unroll
        for (int each = 0; each < COUNT; ++each) total[each] += __ldg(by_line + line[each]) * __ldg(by_sample + sample[each]);
        by_line += terms.line_pitch;
        by_sample += terms.sample_pitch;
    }
}

template <typename Real, int COUNT>
__device__ inline void taper(Complex<Real> (&value)[COUNT], const double (&position)[COUNT], const Real *window,
                             int window_terms, Real bins) {
    Real margin[COUNT], argument[COUNT], weight[COUNT];
#pragma unroll
    for (int each = 0; each < COUNT; ++each) {
        margin[each] = (Real)(0.5 - fabs(position[each]));
        const Real inside = Real(0.5) - fmax(margin[each], Real(0));
        argument[each] = 8 * inside * inside - 1;
        weight[each] = 0;
    }
#pragma unroll 1
    for (int term = 0; term < window_terms; ++term) {
#pragma unroll
        for (int each = 0; each < COUNT; ++each) weight[each] = weight[each] * argument[each] + window[term];
    }
#pragma unroll
    for (int each = 0; each < COUNT; ++each) {
        const Real edge = fmin(fmax(margin[each] * bins + Real(0.5), Real(0)), Real(1));
        value[each] = value[each] * (weight[each] * edge);
    }
}

template <typename Factors = Has<ANY_RANK, true, true, true>, typename Real, int COUNT>
__device__ __forceinline__ void multiply(Complex<Real> (&value)[COUNT], const Factor<Real> &factor, const int (&line)[COUNT],
                                         const int (&sample)[COUNT]) {
    double total[COUNT];
    constexpr bool KNOWN = Factors::rank != ANY_RANK;
    if (KNOWN ? Factors::rank : factor.turns.rank) {
        evaluate<Factors::rank>(factor.turns, line, sample, total);
#pragma unroll
        for (int each = 0; each < COUNT; ++each) value[each] = value[each] * phasor<Real>(total[each]);
    }
    if (KNOWN ? Factors::by_line : factor.by_line != nullptr) {
#pragma unroll
        for (int each = 0; each < COUNT; ++each) value[each] = value[each] * factor.by_line[line[each]];
    }
    if (KNOWN ? Factors::by_sample : factor.by_sample != nullptr) {
#pragma unroll
        for (int each = 0; each < COUNT; ++each) value[each] = value[each] * factor.by_sample[sample[each]];
    }
    bool spared = true;
#pragma unroll
    for (int each = 0; each < COUNT; ++each) {
        spared &= (unsigned)(line[each] - (int)factor.first_spared_line) < (unsigned)factor.spared_lines;
    }
    if (Factors::tapers && factor.window_terms && !spared) {
        evaluate(factor.position, line, sample, total);
        taper(value, total, factor.window, (int)factor.window_terms, (Real)factor.bins);
    }
}
