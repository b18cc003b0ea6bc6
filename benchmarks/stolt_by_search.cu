// Stolt's mapping without its closed inverse: each sample of a row is mapped forwards to an uneven node, and each even
// output searches the row for the two nodes about it. Nodes count from the row's first output.
//
// example: stolt_by_search
extern "C" __global__ void stolt_by_search(const float2 *spectra, const float *nodes, const float *first,
                                           const float *step, float2 *mapped, int length, int count, int first_row) {
    const int sample = blockIdx.x * blockDim.x + threadIdx.x;
    const long long row = first_row + blockIdx.y;
    if (sample >= count) return;
    const float wanted = sample * step[row], *node = nodes + row * length;
    int above = 0;
    while (above < length && node[above] <= wanted) ++above;
    float2 value = {0, 0};
    if (above > 0 && above < length) {
        const float2 low = spectra[row * length + above - 1], high = spectra[row * length + above];
        const float share = (wanted - node[above - 1]) / (node[above] - node[above - 1]);
        const float gain = rsqrtf(first[row] + wanted);
        value = {gain * (low.x + share * (high.x - low.x)), gain * (low.y + share * (high.y - low.y))};
    }
    mapped[row * count + sample] = value;
}
