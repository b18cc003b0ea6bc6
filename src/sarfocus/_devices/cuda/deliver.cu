// Adds up the slices of each tile's sums, and writes its pixels.
// example: deliver<float>
// example: deliver<double>
#include "tiles.cuh"

// sums: [slice, tile, pixel]. With `packed`, the tiles from `first` on go side by side, and otherwise to their places.
template <typename Real>
__global__ void __launch_bounds__(256)
    deliver(const Tile *tiles, const Complex<Real> *sums, int64 slices, int64 count, int64 first, int64 column_bits,
            const Complex<Real> *by_column, Complex<Real> *image, int64 pitch, int64 packed) {
    const Tile &tile = tiles[first + blockIdx.x];
    image += packed ? (int64)blockIdx.x << column_bits : tile.row * pitch + tile.column;
    Real spoiler = 0;
    for (int place = threadIdx.x; place < TILE_PIXELS; place += blockDim.x) {
        const int row = place >> column_bits, column = place & ((1 << column_bits) - 1);
        if (row >= tile.rows || column >= tile.columns) continue;
        Complex<Real> sum = {0, 0};
        for (int64 slice = 0; slice < slices; ++slice) sum = sum + sums[(slice * count + first + blockIdx.x) * TILE_PIXELS + place];
        image[row * pitch + column] = sum = sum * by_column[tile.column + column];
        spoiler += 0 * sum.real + 0 * sum.imaginary;
    }
    // A pixel that is not finite spoils the tile's first too, where it is looked for.
    __syncthreads();
    if (spoiler != 0) *image = {spoiler, spoiler};
}
