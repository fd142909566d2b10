// Matrix products through nvcuda::wmma. The inputs are small integers, so every sum is exact.
// launch gemm grid=2,2 block=64,2
// launch gemm_in_halves grid=2 block=32
// launch two_products block=32

#include <mma.h>

using namespace nvcuda::wmma;

// Fills shared memory with numbers from -2 to 1.
__device__ void fill(half* to, const unsigned char* from, int count) {
    int threads = blockDim.x * blockDim.y;
    for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < count; i += threads)
        to[i] = __int2half_rn(from[i] % 4 - 2);
    __syncthreads();
}

// 64 by 64 by 96, with a tile for each warp. Then the result is scaled and added to a constant.
extern "C" __global__ void gemm(const unsigned char* in, float* out, void*) {
    const int stride = 40;
    __shared__ __align__(32) half a[32 * stride], b[32 * stride];
    int row = threadIdx.x / 32 * 16, column = threadIdx.y * 16;
    fragment<accumulator, 16, 16, 16, float> sum, bias;
    fill_fragment(sum, 0.0f);
    fill_fragment(bias, 1.5f);
#pragma unroll 1
    for (int tile = 0; tile < 3; tile++) {
        fill(a, in + 1280 * (3 * blockIdx.x + tile), 32 * stride);
        fill(b, in + 1280 * (3 * blockIdx.y + tile + 6), 32 * stride);
        for (int k = 0; k < 32; k += 16) {
            fragment<matrix_a, 16, 16, 16, half, row_major> left;
            fragment<matrix_b, 16, 16, 16, half, row_major> right;
            load_matrix_sync(left, a + row * stride + k, stride);
            load_matrix_sync(right, b + k * stride + column, stride);
            mma_sync(sum, left, right, sum);
        }
        __syncthreads();
    }
    for (int i = 0; i < sum.num_elements; i++) sum.x[i] = 0.25f * sum.x[i] + bias.x[i];
    float* corner = out + (32 * blockIdx.x + row) * 64 + 32 * blockIdx.y + column;
    store_matrix_sync(corner, sum, 64, mem_row_major);
}

// A wide shape, with factors in global memory and a depth that the compiler cannot know.
extern "C" __global__ void gemm_in_halves(const unsigned char* in, half* out, half* scratch) {
    half* own = scratch + 4096 * blockIdx.x;
    fill(own, in + 4096 * blockIdx.x, 4096);
    fragment<accumulator, 8, 32, 16, half> sum;
    load_matrix_sync(sum, own, 32, mem_row_major);
    for (int k = 0; k < 48 + 32 * blockIdx.x; k += 16) {
        fragment<matrix_a, 8, 32, 16, half, col_major> left;
        fragment<matrix_b, 8, 32, 16, half, col_major> right;
        load_matrix_sync(left, own + 8 * k, 8);
        load_matrix_sync(right, own + 1024 + k, 96);
        mma_sync(sum, left, right, sum);
    }
    store_matrix_sync(out + 256 * blockIdx.x, sum, 8, mem_col_major);
}

// As attention does it: one product's sum becomes the next one's factor without leaving its
// registers, and rows are masked by their place in them.
extern "C" __global__ void two_products(const unsigned char* in, float* out, void*) {
    __shared__ __align__(32) half tile[768];
    fill(tile, in, 768);
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, col_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    load_matrix_sync(left, tile, 16);
    load_matrix_sync(right, tile + 256, 16);
    fill_fragment(sum, 0.0f);
    mma_sync(sum, left, right, sum);
    for (int i = 0; i < left.num_elements; i++) {
        int row = threadIdx.x / 4 + (i & 2) * 4;
        left.x[i] = __float2half(row % 3 ? fmaxf(sum.x[i % 8], 0.0f) : 0.0f);
    }
    load_matrix_sync(right, tile + 512, 16);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(out, sum, 16, mem_row_major);
}
