// Kernels as programs have them, through each nvcc. No result depends on the order of threads,
// on fusing, or on an approximation's last bits.
#include <cooperative_groups.h>
#include <cuda_fp16.h>

#define KERNEL(name) \
    extern "C" __global__ void name(const unsigned *in, unsigned *out, unsigned *scratch)

__device__ unsigned thread_in_block() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__device__ unsigned thread_in_grid() { return blockIdx.x * blockDim.x + threadIdx.x; }

// launch block_sum grid=4 block=81,3 shared=972
// launch block_sum grid=2 block=1024 shared=4096
KERNEL(block_sum) {
    extern __shared__ unsigned sums[];
    unsigned t = thread_in_block(), n = blockDim.x * blockDim.y;
    sums[t] = in[blockIdx.x * n + t];
    for (unsigned stride = 1; stride < n; stride *= 2) {
        __syncthreads();
        if (t % (2 * stride) == 0 && t + stride < n) sums[t] += sums[t + stride];
    }
    if (t == 0) out[blockIdx.x] = sums[0];
}

// launch early_return block=200
KERNEL(early_return) {
    __shared__ unsigned values[150];
    if (threadIdx.x >= 150) return;
    values[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = values[149 - threadIdx.x];
}

// What a thread does before it returns comes before the barrier that it misses.
// launch work_before_return block=128
KERNEL(work_before_return) {
    __shared__ unsigned values[128];
    unsigned t = threadIdx.x;
    if (t >= 100) {
        values[t] = 7;
        return;
    }
    if (in[t] % 5) {
        values[t] = in[t];
        for (unsigned round = 0; round < 3; round++) {
            __syncthreads();
            unsigned other = values[127 - t];
            __syncthreads();
            if (other % 7 == round) {
                for (unsigned i = 0; i <= t % 3; i++) values[t] = values[t] * 3 + in[i];
                return;
            }
            values[t] += other;
        }
        out[t] = values[t];
    } else {
        values[t] = in[t + 128] / 3;
    }
}

// launch block_votes block=70
KERNEL(block_votes) {
    unsigned v = in[threadIdx.x];
    int count = __syncthreads_count(v & 1), all = __syncthreads_and(v), any = __syncthreads_or(!v);
    out[threadIdx.x] = count * 4 + !!all * 2 + !!any;
}

// launch matrix_product grid=2,2 block=16,16
KERNEL(matrix_product) {
    __shared__ float a[16][16], b[16][17];
    int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
    float sum = 0;
    for (int tile = 0; tile < 32; tile += 16) {
        a[y][x] = (int)in[row * 32 + tile + x] >> 24;
        b[y][x] = in[1024 + (tile + y) * 32 + column] & 255;
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += a[y][k] * b[k][x];
        __syncthreads();
    }
    out[row * 32 + column] = __float_as_uint(sum);
}

// launch histogram grid=6 block=100
KERNEL(histogram) {
    __shared__ unsigned bins[16];
    if (threadIdx.x < 16) bins[threadIdx.x] = 0;
    __syncthreads();
    unsigned v = in[thread_in_grid()];
    atomicAdd(&bins[v % 16], 1);
    __syncthreads();
    if (threadIdx.x < 16) atomicAdd(&out[threadIdx.x], bins[threadIdx.x]);
    atomicAdd((float *)&out[16], (float)(v & 255));
    atomicAdd((double *)&out[18], (double)v);
    atomicAdd((unsigned long long *)&out[20], v);
    atomicMin((int *)&out[22], (int)v);
    atomicXor(&out[23], v);
    atomicAdd((__half *)&out[24] + v % 3, __float2half(1));
}

__device__ unsigned blocks_done;

// launch last_block_sums grid=20 block=32
KERNEL(last_block_sums) {
    unsigned v = in[thread_in_grid()];
    for (int offset = 16; offset; offset /= 2) v += __shfl_down_sync(~0u, v, offset);
    if (threadIdx.x) return;
    volatile unsigned *partial = scratch;
    partial[blockIdx.x] = v;
    __threadfence();
    if (atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1)
        for (unsigned block = 0; block < gridDim.x; block++) out[0] += partial[block];
}

// launch tiles block=96
KERNEL(tiles) {
    namespace cg = cooperative_groups;
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    unsigned v = in[threadIdx.x] & 0xffff;
    for (int offset = 1; offset < 8; offset *= 2) {
        unsigned below = tile.shfl_up(v, offset);
        if (tile.thread_rank() >= offset) v += below;
    }
    tile.sync();
    out[threadIdx.x] = v ^ tile.ballot(v & 1) << 24;
}

// launch local_sort grid=2 block=40
KERNEL(local_sort) {
    unsigned short values[24];
    unsigned t = thread_in_grid(), n = 1 + t % 24, hash = 0;
    for (unsigned i = 0; i < n; i++) {
        unsigned short v = in[t * 24 + i];
        unsigned j = i;
        for (; j && values[j - 1] > v; j--) values[j] = values[j - 1];
        values[j] = v;
    }
    for (unsigned i = 0; i < n; i++) hash = hash * 31 + values[i];
    out[t] = hash;
}

struct Mixed {
    char c;
    double d;
    short s[3];
};

__device__ __noinline__ Mixed mix(Mixed m, unsigned index, unsigned *counter) {
    m.s[index % 3] += m.c;
    m.d += threadIdx.x + blockDim.x;
    *counter += index;
    return m;
}

__device__ unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

// launch calls block=45
KERNEL(calls) {
    __shared__ unsigned counters[45];
    unsigned t = threadIdx.x, v = in[t], own = 1;
    counters[t] = 2;
    Mixed m = {(char)v, (double)v, {1, 2, 3}};
    m = mix(m, v, t % 3 == 0 ? &own : t % 3 == 1 ? &counters[t] : &out[100 + t]);
    m = mix(m, t, &own);
    out[t] = m.s[0] * 7 + m.s[1] * 3 + m.s[2] + (unsigned long long)m.d + own + counters[t];
    out[200 + t] = fibonacci(t % 8);
}

__constant__ int primes[6] = {2, 3, 5, 7, 11, 13};
__device__ const char *names[3] = {"one", "three", "seventeen"};

// launch tables block=64
KERNEL(tables) {
    unsigned v = in[threadIdx.x], hash = primes[v % 6];
    for (const char *c = names[v % 3]; *c; c++) hash = hash * 33 + *c;
    switch (v >> 29) {
        case 0: hash = __brev(hash); break;
        case 1: hash = __byte_perm(hash, v, 0x5140); break;
        case 2: hash = __umul64hi(0x123456789abcdefull * v, 0xfedcba987654321ull * hash); break;
        case 3: hash = (0x9e3779b97f4a7c15ull * v) % (hash | 1); break;
        case 4: hash = __vaddus4(hash, v) ^ __vmaxs2(hash, v); break;
        case 5: hash = __funnelshift_l(hash, v, v) + __ffs(v); break;
        default: hash = __dp4a((int)hash, (int)v, 1);
    }
    out[threadIdx.x] = hash;
}

// launch halves block=128
KERNEL(halves) {
    uint4 v = ((const uint4 *)in)[threadIdx.x];
    __half2 a = __floats2half2_rn((int)v.x / 1e8f, (int)v.y / 1e9f);
    __half2 b = __halves2half2(__int2half_rn(v.z % 100), __double2half((int)v.w / 1e7));
    __half2 c = __hfma2(a, b, __lowhigh2highlow(a));
    if (__hgt(__low2half(c), __high2half(b))) c = __hneg2(c);
    ((__half2 *)out)[threadIdx.x] = __shfl_xor_sync(~0u, c, 1);
}

// Each function in double, rounded to float, and whether the float function is within four ulps.
#define BOTH(name, ...) \
    *slot++ = __float_as_uint(expected = name(__VA_ARGS__)); \
    *slot++ = fabsf(name##f(__VA_ARGS__) - expected) <= 4 * 1.2e-7f * fabsf(expected);

// launch mathematics block=128
KERNEL(mathematics) {
    double x = (int)in[threadIdx.x] >> 12;
    x /= 1 << 16;
    double large = x * 1048576, positive = fabs(x) + 0.5;
    unsigned *slot = out + threadIdx.x * 32;
    float expected;
    BOTH(sin, x) BOTH(cos, large) BOTH(tan, x) BOTH(atan2, x, positive) BOTH(exp, x)
    BOTH(log, positive) BOTH(log1p, positive) BOTH(pow, positive, x) BOTH(tanh, x) BOTH(erf, x)
    BOTH(cbrt, x) BOTH(rsqrt, positive) BOTH(fmod, large, positive) BOTH(hypot, x, large)
    BOTH(round, x)
    *slot = __float_as_uint(sin(large * 1e12));
}
