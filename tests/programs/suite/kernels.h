// Kernels of many kinds, written as CUDA programmers write them and not tuned for either compiler.
#pragma once
#include "portable.h"

__device__ inline float warp_sum(float value) {
    for (int mask = 16; mask > 0; mask /= 2) value += SHUFFLE_XOR(value, mask);
    return value;
}

__device__ inline float warp_max(float value) {
    for (int mask = 16; mask > 0; mask /= 2) value = fmaxf(value, SHUFFLE_XOR(value, mask));
    return value;
}

// Dense algebra

KERNEL saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = a * x[i] + y[i];
}

KERNEL gemv(int columns, const float *__restrict__ a, const float *__restrict__ x, float *y) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int j = threadIdx.x; j < columns; j += 32) sum += a[row * columns + j] * x[j];
    sum = warp_sum(sum);
    if (threadIdx.x == 0) y[row] = sum;
}

KERNEL gemm_naive(int n, const double *a, const double *b, double *c) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n || column >= n) return;
    double sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

KERNEL gemm_shared(int n, const float *a, const float *b, float *c) {
    __shared__ float left[16][16], right[16][16];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

KERNEL __launch_bounds__(256) gemm_registers(int n, const float *a, const float *b, float *c) {
    __shared__ float left[16][64], right[16][64];
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    float sums[4][4] = {};
    for (int start = 0; start < n; start += 16) {
        for (int i = 0; i < 4; i++) {
            left[x][y + 16 * i] = a[(blockIdx.y * 64 + y + 16 * i) * n + start + x];
            right[y][x + 16 * i] = b[(start + y) * n + blockIdx.x * 64 + x + 16 * i];
        }
        __syncthreads();
#pragma unroll
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sums[i][j] += left[k][y * 4 + i] * right[k][x * 4 + j];
        __syncthreads();
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) c[(blockIdx.y * 64 + y * 4 + i) * n + blockIdx.x * 64 + x * 4 + j] = sums[i][j];
}

KERNEL transpose(int n, const float *from, float *to) {
    __shared__ float tile[32][33];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8) tile[threadIdx.y + j][threadIdx.x] = from[(y + j) * n + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x, y = blockIdx.x * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8) to[(y + j) * n + x] = tile[threadIdx.x][threadIdx.y + j];
}

KERNEL tensor_tiles(int n, const __half *a, const __half *b, float *c) {
    int row = (blockIdx.y * blockDim.y + threadIdx.y) * 16, column = blockIdx.x * 32;
    Tile first, second;
    for (int k = 0; k < n; k += 16) {
        first.add(a + row * n + k, b + column * n + k, n);
        second.add(a + row * n + k, b + (column + 16) * n + k, n);
    }
    first.store(c + row * n + column, n);
    second.store(c + row * n + column + 16, n);
}

// Sparse algebra

KERNEL spmv_rows(int rows, const int *starts, const int *columns, const float *values, const float *x, float *y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * x[columns[i]];
    y[row] = sum;
}

KERNEL spmv_warps(int rows, const int *starts, const int *columns, const float *values, const float *x, float *y) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= rows) return;
    float sum = 0;
    for (int i = starts[row] + lane; i < starts[row + 1]; i += 32) sum += values[i] * x[columns[i]];
    for (int by = 16; by > 0; by /= 2) sum += SHUFFLE_DOWN(sum, by);
    if (lane == 0) y[row] = sum;
}

KERNEL scatter_add(int n, const int *places, const float *values, float *sums) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&sums[places[i]], values[i]);
}

// Reductions and scans

KERNEL reduce_tree(int n, const float *values, float *sums) {
    extern __shared__ float partial[];
    unsigned i = blockIdx.x * blockDim.x * 2 + threadIdx.x;
    partial[threadIdx.x] = (i < n ? values[i] : 0) + (i + blockDim.x < n ? values[i + blockDim.x] : 0);
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
        __syncthreads();
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

KERNEL layer_norm(int width, const float *__restrict__ x, const float *__restrict__ scale, float *__restrict__ y) {
    __shared__ float sums[32], squares[32];
    x += size_t(blockIdx.x) * width, y += size_t(blockIdx.x) * width;
    float sum = 0, square = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x) sum += x[i], square += x[i] * x[i];
    sum = warp_sum(sum), square = warp_sum(square);
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    if (lane == 0) sums[warp] = sum, squares[warp] = square;
    __syncthreads();
    float mean = warp_sum(lane < blockDim.x / 32 ? sums[lane] : 0) / width;
    float factor = rsqrtf(warp_sum(lane < blockDim.x / 32 ? squares[lane] : 0) / width - mean * mean + 1e-5f);
    for (int i = threadIdx.x; i < width; i += blockDim.x) y[i] = (x[i] - mean) * factor * scale[i];
}

KERNEL scan_warps(const int *values, int *sums) {
    __shared__ int totals[32];
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32, sum = values[i];
    for (int by = 1; by < 32; by *= 2) {
        int below = SHUFFLE_UP(sum, by);
        if (lane >= by) sum += below;
    }
    if (lane == 31) totals[warp] = sum;
    __syncthreads();
    for (int earlier = 0; earlier < warp; earlier++) sum += totals[earlier];
    sums[i] = sum;
}

KERNEL compact(int n, const int *values, int *kept, int *counts) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
    int value = i < n ? values[i] : 0;
    unsigned wanted = BALLOT(value % 3 == 1);
    if (wanted >> lane & 1) kept[i - lane + __popc(wanted & ((1u << lane) - 1))] = value;
    if (lane == 0) counts[i / 32] = __popc(wanted);
}

KERNEL histogram(int n, const unsigned char *bytes, unsigned *bins) {
    __shared__ unsigned own[256];
    for (int i = threadIdx.x; i < 256; i += blockDim.x) own[i] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[bytes[i]], 1);
    __syncthreads();
    for (int i = threadIdx.x; i < 256; i += blockDim.x) atomicAdd(&bins[i], own[i]);
}

// Stencils and particles

KERNEL jacobi(int width, int height, const float *from, float *to) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * width + x;
    if (x > 0 && y > 0 && x < width - 1 && y < height - 1)
        to[i] = 0.25f * (from[i - 1] + from[i + 1] + from[i - width] + from[i + width]);
}

KERNEL convolve(int size, const float *__restrict__ image, const float *__restrict__ filter, float *__restrict__ out) {
    __shared__ float tile[20][20];
    for (int i = threadIdx.y * 16 + threadIdx.x; i < 400; i += 256) {
        int x = min(max(int(blockIdx.x) * 16 + i % 20 - 2, 0), size - 1);
        int y = min(max(int(blockIdx.y) * 16 + i / 20 - 2, 0), size - 1);
        tile[i / 20][i % 20] = image[y * size + x];
    }
    __syncthreads();
    float sum = 0;
    for (int y = 0; y < 5; y++)
        for (int x = 0; x < 5; x++) sum += tile[threadIdx.y + y][threadIdx.x + x] * filter[y * 5 + x];
    out[(blockIdx.y * 16 + threadIdx.y) * size + blockIdx.x * 16 + threadIdx.x] = sum;
}

KERNEL n_body(int n, const float4 *bodies, float4 *forces) {
    __shared__ float4 others[128];
    float4 own = bodies[blockIdx.x * blockDim.x + threadIdx.x], force = {0, 0, 0, 0};
    for (int start = 0; start < n; start += blockDim.x) {
        others[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < blockDim.x; j++) {
            float x = others[j].x - own.x, y = others[j].y - own.y, z = others[j].z - own.z;
            float inverse = rsqrtf(x * x + y * y + z * z + 0.5f), pull = others[j].w * inverse * inverse * inverse;
            force.x += x * pull, force.y += y * pull, force.z += z * pull;
        }
        __syncthreads();
    }
    forces[blockIdx.x * blockDim.x + threadIdx.x] = force;
}

// Sorting and searching

KERNEL bitonic_sort(unsigned *keys) {
    extern __shared__ unsigned run[];
    unsigned i = threadIdx.x;
    run[i] = keys[blockIdx.x * blockDim.x + i];
    __syncthreads();
    for (unsigned size = 2; size <= blockDim.x; size *= 2)
        for (unsigned step = size / 2; step > 0; step /= 2) {
            unsigned other = i ^ step;
            if (other > i) {
                unsigned low = run[i], high = run[other];
                if ((low > high) == !(i & size)) run[i] = high, run[other] = low;
            }
            __syncthreads();
        }
    keys[blockIdx.x * blockDim.x + i] = run[i];
}

KERNEL binary_search(int n, const int *sorted, const int *wanted, int *places) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, key = wanted[i], low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (sorted[middle] < key) low = middle + 1;
        else high = middle;
    }
    places[i] = low;
}

// A small array that is indexed by data.
KERNEL count_digits(int each, const unsigned *keys, int *commonest) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, counts[8] = {}, best = 0;
    for (int j = 0; j < each; j++) counts[keys[j * gridDim.x * blockDim.x + i] >> 7 & 7]++;
    for (int digit = 0; digit < 8; digit++) best = max(best, counts[digit] * 8 + digit);
    commonest[i] = best;
}

// Hashing

__device__ inline uint32_t rotated(uint32_t word, int by) { return word << by | word >> (32 - by); }

KERNEL sha1(const uint32_t *blocks, uint32_t *digests) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    uint32_t w[16], a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476, e = 0xc3d2e1f0;
    for (int t = 0; t < 16; t++) w[t] = blocks[i * 16 + t];
#pragma unroll
    for (int t = 0; t < 80; t++) {
        if (t >= 16) w[t % 16] = rotated(w[(t - 3) % 16] ^ w[(t - 8) % 16] ^ w[(t - 14) % 16] ^ w[t % 16], 1);
        uint32_t mixed = t < 20 ? ((b & c) | (~b & d)) + 0x5a827999
                         : t < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                         : t < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                  : (b ^ c ^ d) + 0xca62c1d6;
        uint32_t next = rotated(a, 5) + mixed + e + w[t % 16];
        e = d, d = c, c = rotated(b, 30), b = a, a = next;
    }
    digests[i] = a ^ b ^ c ^ d ^ e;
}

KERNEL hash_buckets(int n, unsigned buckets, const uint64_t *keys, unsigned *counts) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uint64_t hash = keys[i];
    hash = (hash ^ hash >> 30) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ hash >> 27) * 0x94d049bb133111eb;
    atomicAdd(&counts[unsigned(hash ^ hash >> 31) % buckets], 1);
}

// Neural networks

struct Nibbles {
    float scale;
    int words[4];
};

struct Bytes {
    float scale;
    int words[8];
};

KERNEL quantised_dot(int groups, const Nibbles *__restrict__ weights, const Bytes *__restrict__ x, float *y) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int group = threadIdx.x; group < groups; group += 32) {
        const Nibbles &w = weights[row * groups + group];
        int whole = 0;
        for (int i = 0; i < 4; i++) {
            whole = DOT4(w.words[i] & 0x0f0f0f0f, x[group].words[i], whole);
            whole = DOT4(w.words[i] >> 4 & 0x0f0f0f0f, x[group].words[i + 4], whole);
        }
        sum += w.scale * x[group].scale * whole;
    }
    sum = warp_sum(sum);
    if (threadIdx.x == 0) y[row] = sum;
}

KERNEL scale_bias_half(int channels, int area, const __half2 *x, const __half2 *scale, const __half2 *bias, __half2 *y) {
    int channel = blockIdx.x * blockDim.x + threadIdx.x, place = blockIdx.y * blockDim.y + threadIdx.y;
    if (channel >= channels || place >= area) return;
    int i = (blockIdx.z * area + place) * channels + channel;
    y[i] = __hfma2(x[i], scale[channel], bias[channel]);
}

KERNEL gelu(size_t n, const float *x, float *y) {
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < n; i += size_t(gridDim.x) * blockDim.x)
        y[i] = 0.5f * x[i] * (1 + tanhf(0.7978846f * (x[i] + 0.044715f * x[i] * x[i] * x[i])));
}

KERNEL softmax(int width, const float *x, float *y) {
    int row = blockIdx.x * blockDim.y + threadIdx.y;
    x += row * width, y += row * width;
    float most = -INFINITY, sum = 0;
    for (int i = threadIdx.x; i < width; i += 32) most = fmaxf(most, x[i]);
    most = warp_max(most);
    for (int i = threadIdx.x; i < width; i += 32) sum += expf(x[i] - most);
    sum = warp_sum(sum);
    for (int i = threadIdx.x; i < width; i += 32) y[i] = expf(x[i] - most) / sum;
}

// A warp takes one query, with 64 numbers to a head, and rescales its sums as it goes.
KERNEL attention(int length, const float2 *__restrict__ q, const float2 *__restrict__ k, const float2 *__restrict__ v,
                 float2 *out) {
    int query = blockIdx.x * blockDim.y + threadIdx.y, lane = threadIdx.x;
    float2 own = q[query * 32 + lane], sum = {0, 0};
    float most = -INFINITY, total = 0;
    for (int key = 0; key < length; key++) {
        float2 other = k[key * 32 + lane], value = v[key * 32 + lane];
        float score = warp_sum(own.x * other.x + own.y * other.y) * 0.125f, next = fmaxf(most, score);
        float fade = __expf(most - next), weight = __expf(score - next);
        total = total * fade + weight, most = next;
        sum.x = sum.x * fade + weight * value.x, sum.y = sum.y * fade + weight * value.y;
    }
    out[query * 32 + lane] = make_float2(sum.x / total, sum.y / total);
}
