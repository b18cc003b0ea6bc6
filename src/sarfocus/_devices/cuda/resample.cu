// Resample, Stolt and Regrid, on contiguous rows. resample.py lays out the same fields.
//
// The kernel's weights are polynomials, since a table's lookups would cost more than their arithmetic. Neighbouring
// threads read overlapping taps, which the first-level cache serves.
//
// example: resample<float>
// example: stolt<float>
// example: stolt<double>
// example: regrid<float>
#include "factors.cuh"

constexpr int THREADS = 256, TAPS = 8, POWERS = 8, LINES = 4;

template <typename Real>
struct Polynomials {
    Real coefficient[POWERS][TAPS];
};

// Pitches count samples.
template <typename Real>
struct Rows {
    const Complex<Real> *source;
    int64 source_pitch, source_length;
    Complex<Real> *target;
    int64 target_pitch, length, first_line, lines;
};

// A block of threads takes THREADS samples of LINES rows, which share what depends on the sample alone.
template <typename Real>
__device__ inline bool locate(const Rows<Real> &rows, int &sample, int &first_row) {
    const unsigned tiles_across = ((int)rows.length + THREADS - 1) / THREADS;
    sample = blockIdx.x % tiles_across * THREADS + threadIdx.x;
    first_row = blockIdx.x / tiles_across * LINES;
    return sample < rows.length;
}

template <typename Real>
__device__ inline Complex<Real> interpolate(const Complex<Real> *line, int length, double position,
                                            const Polynomials<Real> &polynomials) {
    const double whole = floor(position), first = whole - (TAPS / 2 - 1);
    Complex<Real> sum = {0, 0};
    if (!(first >= 0 && first <= length - TAPS)) return sum;
    const Complex<Real> *taps = line + (int)first;
    const Real fraction = (Real)(position - whole - 0.5), square = fraction * fraction;
    // The kernel is even, so opposite taps share their even powers and have opposite odd ones.
#pragma unroll
    for (int tap = 0; tap < TAPS / 2; ++tap) {
        Real odd = polynomials.coefficient[0][tap], even = polynomials.coefficient[1][tap];
#pragma unroll
        for (int power = 2; power < POWERS; power += 2) {
            odd = odd * square + polynomials.coefficient[power][tap];
            even = even * square + polynomials.coefficient[power + 1][tap];
        }
        sum = sum + taps[tap] * (even + odd * fraction) + taps[TAPS - 1 - tap] * (even - odd * fraction);
    }
    return sum;
}

struct Shifts {
    double start, turns_per_shift;
    Terms shift;
};

template <typename Real>
__global__ void __launch_bounds__(THREADS)
    resample(const Rows<Real> rows, const Shifts shifts, const Polynomials<Real> polynomials) {
    int column, first_row, line[LINES], sample[LINES];
    if (!locate(rows, column, first_row)) return;
#pragma unroll
    for (int each = 0; each < LINES; ++each) {
        line[each] = (int)rows.first_line + min(first_row + each, (int)rows.lines - 1);
        sample[each] = column;
    }
    double shift[LINES];
    evaluate(shifts.shift, line, sample, shift);
    Complex<Real> value[LINES];
#pragma unroll
    for (int each = 0; each < LINES; ++each) {
        const Complex<Real> *source = rows.source + (line[each] - rows.first_line) * rows.source_pitch;
        value[each] = interpolate(source, rows.source_length, column + shifts.start + shift[each], polynomials);
    }
#pragma unroll
    for (int each = 0; each < LINES; ++each) {
        rows.target[(line[each] - rows.first_line) * rows.target_pitch + column] =
            value[each] * phasor<Real>(shift[each] * shifts.turns_per_shift);
    }
}

struct StoltLine {
    double first, step, along, turns_by_position, turns_by_sample;
};

template <typename Real>
struct Mapping {
    const StoltLine *by_line;
    double origin, sine_scale, sine_centre;
    const Real *window;
    int64 window_terms;
    double bins;
};

template <typename Real>
__global__ void __launch_bounds__(THREADS)
    stolt(const Rows<Real> rows, const Mapping<Real> mapping, const Polynomials<Real> polynomials) {
    int sample, first_row;
    if (!locate(rows, sample, first_row)) return;
    Complex<Real> value[LINES];
    double in_beam[LINES];
#pragma unroll
    for (int each = 0; each < LINES; ++each) {
        const int row = min(first_row + each, (int)rows.lines - 1);
        const StoltLine own = mapping.by_line[rows.first_line + row];
        const double across = sample * own.step + own.first, square = across * across + own.along * own.along;
        const double reciprocal = rsqrt(square), position = square * reciprocal - mapping.origin;
        in_beam[each] = own.along * mapping.sine_scale * reciprocal - mapping.sine_centre;
        value[each] = interpolate(rows.source + row * rows.source_pitch, rows.source_length, position, polynomials) *
                      (phasor<Real>(position * own.turns_by_position + sample * own.turns_by_sample) * rsqrt((Real)across));
    }
    taper(value, in_beam, mapping.window, (int)mapping.window_terms, (Real)mapping.bins);
#pragma unroll
    for (int each = 0; each < LINES; ++each) {
        if (first_row + each < rows.lines) rows.target[(first_row + each) * rows.target_pitch + sample] = value[each];
    }
}

// weights is [tap, sample].
template <typename Real>
struct Band {
    const int *first;
    const Real *weights;
    int64 taps;
};

template <typename Real>
__global__ void __launch_bounds__(THREADS) regrid(const Rows<Real> rows, const Band<Real> band) {
    int sample, first_row;
    if (!locate(rows, sample, first_row)) return;
    Complex<Real> sum[LINES] = {};
    int index = band.first[sample];
#pragma unroll 2
    for (int tap = 0; tap < (int)band.taps; ++tap) {
        const Real weight = band.weights[tap * rows.length + sample];
#pragma unroll
        for (int each = 0; each < LINES; ++each) {
            const int row = min(first_row + each, (int)rows.lines - 1);
            sum[each] = sum[each] + rows.source[row * rows.source_pitch + index] * weight;
        }
        if (++index == rows.source_length) index = 0;
    }
#pragma unroll
    for (int each = 0; each < LINES; ++each) {
        if (first_row + each < rows.lines) rows.target[(first_row + each) * rows.target_pitch + sample] = sum[each];
    }
}
