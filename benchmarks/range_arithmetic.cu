// One plain back-projection kernel, a thread a pixel, with the range worked out in each of four ways.
// example: range_arithmetic<0>
// example: range_arithmetic<1>
// example: range_arithmetic<2>
// example: range_arithmetic<3>

enum Method { FLOAT64, FLOAT32, FIXED_POINT, TILE_RELATIVE };
constexpr int THREADS = 256;

struct Scene {
    long long pulses, samples, rows, columns;
    // unit: the length that is 1 in fixed point, and longer than any range.
    double step, first_range, samples_per_m, turns_per_m, unit;
};

struct Shared {
    double x, y, z;
    float single[3], length, position, turns;
    int fixed[3], base;
};

// profiles: [pulse, sample, 2], read linearly. antennas: [pulse, 3], from the first pixel. Blocks are 16 x 16.
template <int METHOD>
__global__ void range_arithmetic(Scene scene, const float *profiles, const double *antennas, double *image) {
    __shared__ Shared shared[THREADS];
    const int column = blockIdx.x * 16 + threadIdx.x % 16, row = blockIdx.y * 16 + threadIdx.x / 16;
    const double x = column * scene.step, y = row * scene.step, to_fixed = (1 << 30) / scene.unit;
    const double centre_x = (blockIdx.x * 16 + 7.5) * scene.step, centre_y = (blockIdx.y * 16 + 7.5) * scene.step;
    const int fixed_x = rint(x * to_fixed), fixed_y = rint(y * to_fixed);
    const float single_x = x, single_y = y, offset_x = x - centre_x, offset_y = y - centre_y;
    const float samples_per_m = scene.samples_per_m, turns_per_m = scene.turns_per_m, first_range = scene.first_range;
    double real = 0, imaginary = 0;
    for (int start = 0; start < scene.pulses; start += THREADS) {
        const int count = min(THREADS, (int)scene.pulses - start);
        __syncthreads();
        if (threadIdx.x < count) {
            const double *antenna = antennas + 3 * (start + threadIdx.x);
            Shared own = {antenna[0], antenna[1], antenna[2]};
            for (int axis = 0; axis < 3; ++axis) {
                own.single[axis] = antenna[axis];
                own.fixed[axis] = rint(antenna[axis] * to_fixed);
            }
            if (METHOD == TILE_RELATIVE) {
                const double dx = centre_x - own.x, dy = centre_y - own.y, range = sqrt(dx * dx + dy * dy + own.z * own.z);
                const double position = (range - scene.first_range) * scene.samples_per_m, turns = range * scene.turns_per_m;
                own.single[0] = 2 * dx;
                own.single[1] = 2 * dy;
                own.length = range;
                own.base = position;
                own.position = position - own.base;
                own.turns = turns - rint(turns);
            }
            shared[threadIdx.x] = own;
        }
        __syncthreads();
        float part_real = 0, part_imaginary = 0;
        for (int pulse = 0; pulse < count; ++pulse) {
            const Shared &seen = shared[pulse];
            const float *profile = profiles + 2 * (start + pulse) * scene.samples;
            if constexpr (METHOD == FLOAT64 || METHOD == FIXED_POINT) {
                double range = sqrt((x - seen.x) * (x - seen.x) + (y - seen.y) * (y - seen.y) + seen.z * seen.z);
                if constexpr (METHOD == FIXED_POINT) {
                    const long long dx = fixed_x - seen.fixed[0], dy = fixed_y - seen.fixed[1], dz = seen.fixed[2];
                    range = rint(sqrt((double)(dx * dx + dy * dy + dz * dz))) * (scene.unit / (1 << 30));
                }
                const double position = (range - scene.first_range) * scene.samples_per_m, share = position - floor(position);
                const float *pair = profile + 2 * (int)position;
                const double first = pair[0] + share * (pair[2] - pair[0]), second = pair[1] + share * (pair[3] - pair[1]);
                double sine, cosine;
                sincospi(2 * range * scene.turns_per_m, &sine, &cosine);
                real += first * cosine - second * sine;
                imaginary += first * sine + second * cosine;
            } else {
                float position, turns;
                if constexpr (METHOD == FLOAT32) {
                    const float dx = single_x - seen.single[0], dy = single_y - seen.single[1];
                    const float range = sqrtf(dx * dx + dy * dy + seen.single[2] * seen.single[2]);
                    position = (range - first_range) * samples_per_m;
                    turns = range * turns_per_m;
                } else {
                    const float gain = offset_x * (seen.single[0] + offset_x) + offset_y * (seen.single[1] + offset_y);
                    const float difference = gain / (seen.length + sqrtf(seen.length * seen.length + gain));
                    position = seen.position + difference * samples_per_m;
                    turns = seen.turns + difference * turns_per_m;
                    profile += 2 * seen.base;
                }
                const float whole = floorf(position), share = position - whole, *pair = profile + 2 * (int)whole;
                const float first = pair[0] + share * (pair[2] - pair[0]), second = pair[1] + share * (pair[3] - pair[1]);
                float sine, cosine;
                __sincosf(6.283185307179586f * (turns - rintf(turns)), &sine, &cosine);
                part_real += first * cosine - second * sine;
                part_imaginary += first * sine + second * cosine;
            }
        }
        real += part_real;
        imaginary += part_imaginary;
    }
    if (row < scene.rows && column < scene.columns) {
        image[2 * (row * scene.columns + column)] = real;
        image[2 * (row * scene.columns + column) + 1] = imaginary;
    }
}
