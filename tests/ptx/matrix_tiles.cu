// Loops over tiles with ldmatrix and mma in inline PTX, as inference libraries write them. The
// inputs are small integers, so every sum is exact.
// except cuda11: that build is for sm_70
// launch tile_loop grid=2 block=64
// launch quantised block=64
// launch attention block=32

#include <cuda_fp16.h>

__device__ void load(unsigned (&x)[4], const void* line) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "l"(line) : "memory");
}

__device__ void load_transposed(unsigned (&x)[4], const void* line) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "r"(unsigned(__cvta_generic_to_shared(line))) : "memory");
}

#define MMA(FORM, KIND, c, a, b)                                                                  \
    asm("mma.sync.aligned." FORM " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
        : KIND(c[0]), KIND(c[1]), KIND(c[2]), KIND(c[3])                                          \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

__device__ void mma(float* c, const unsigned* a, const unsigned* b) {
    MMA("m16n8k16.row.col.f32.f16.f16.f32", "+f", c, a, b);
}

__device__ void mma(int* c, const unsigned* a, const unsigned* b) {
    MMA("m16n8k32.row.col.s32.s8.s8.s32", "+r", c, a, b);
}

__device__ void mma(unsigned* c, const unsigned* a, const unsigned* b) {
    asm("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
        : "+r"(c[0]), "+r"(c[1]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

const int STRIDE = 40;
typedef half Tile[32][STRIDE];

// Fills a tile with -1, 0 and 1.
__device__ void fill(Tile tile, const unsigned char* from) {
    __syncthreads();
    for (int i = threadIdx.x; i < 1024; i += blockDim.x) tile[i / 32][i % 32] = __int2half_rn(from[i] % 3 - 1);
    __syncthreads();
}

// Each warp sums 32 by 16 elements.
extern "C" __global__ void tile_loop(const unsigned char* in, float* out, void*) {
    __shared__ __align__(16) Tile a, b;
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    float sums[2][2][4] = {};
#pragma unroll 1
    for (int tile = 0; tile < 3 + blockIdx.x; tile++) {
        fill(a, in + 2048 * tile);
        fill(b, in + 2048 * tile + 1024);
        for (int k = 0; k < 32; k += 16) {
            unsigned left[4], right[4];
            load(right, &b[16 * warp + lane % 8 + lane / 16 * 8][k + (lane & 8)]);
            for (int m = 0; m < 2; m++) {
                load(left, &a[16 * m + lane % 16][k + lane / 16 * 8]);
                for (int n = 0; n < 2; n++) mma(sums[m][n], left, right + 2 * n);
            }
        }
    }
    for (int i = 0; i < 16; i++) out[(blockIdx.x * 16 + i) * 64 + threadIdx.x] = sums[i / 8][i / 4 % 2][i % 4];
}

// Products of bytes, each from zero, which are scaled and summed as floats.
extern "C" __global__ void quantised(const unsigned* in, float* out, void*) {
    __shared__ __align__(16) unsigned a[32][20], b[32][20];
    __shared__ float scales[32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (int i = threadIdx.x; i < 640; i += 64) a[i / 20][i % 20] = in[i], b[i / 20][i % 20] = in[640 + i];
    if (warp == 0) scales[lane] = in[2000 + lane] % 4;
    __syncthreads();
    unsigned left[2][4];
    for (int k = 0; k < 2; k++) load(left[k], &a[16 * warp + lane % 16][8 * k + lane / 16 * 4]);
    float sums[4][4] = {};
    for (int n = 0; n < 4; n++) {
        for (int k = 0; k < 2; k++) {
            const unsigned* column = &b[8 * n + lane / 4][8 * k + lane % 4];
            unsigned right[2] = {column[0], column[4]};
            int products[4] = {};
            mma(products, left[k], right);
            for (int i = 0; i < 4; i++) sums[n][i] += products[i] * scales[8 * n + lane % 4 * 2 + i % 2];
        }
    }
    for (int i = 0; i < 16; i++) out[i * 64 + threadIdx.x] = sums[i / 4][i % 4];
}

// Scores become the factor of a second product, whose halves are rescaled in each round.
extern "C" __global__ void attention(const unsigned char* in, unsigned* out, void*) {
    __shared__ __align__(16) Tile tile;
    int lane = threadIdx.x;
    unsigned queries[4], left[4], weights[2], sums[2] = {};
    fill(tile, in);
    load(queries, &tile[lane % 8][lane / 8 * 8]);
#pragma unroll 1
    for (int round = 1; round <= 4; round++) {
        fill(tile, in + 1024 * round);
        float scores[4] = {};
        for (int k = 0; k < 2; k++) {
            load(left, &tile[lane % 16][16 * k + lane / 16 * 8]);
            mma(scores, left, queries + 2 * k);
        }
        for (int i = 0; i < 2; i++) {
            unsigned pair;
            asm("cvt.rn.relu.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(scores[2 * i + 1]), "f"(scores[2 * i]));
            asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(weights[i]) : "r"(pair));
            asm("add.f16x2 %0, %0, %0;" : "+r"(sums[i]));
        }
        load_transposed(left, &tile[16 + lane % 8 + lane / 16 * 8][lane & 8]);
        mma(sums, left, weights);
    }
    out[lane] = sums[0], out[32 + lane] = sums[1];
}
