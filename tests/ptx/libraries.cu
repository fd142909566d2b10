// What NVIDIA's device headers turn into, through each nvcc.
// except cuda13-debug: unoptimised, libcu++ calls through function pointers.
#define _CG_ABI_EXPERIMENTAL
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>
#include <cuda_bf16.h>

namespace cg = cooperative_groups;

#define KERNEL(name) \
    extern "C" __global__ void name(const unsigned *in, unsigned *out, unsigned *scratch)

// launch groups block=64
KERNEL(groups) {
    unsigned t = threadIdx.x, v = in[t];
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    auto quad = cg::tiled_partition<4>(warp);
    out[t] = cg::reduce(warp, v, cg::plus<unsigned>());
    out[64 + t] = cg::reduce(quad, (float)(v & 255), cg::greater<float>());
    out[128 + t] = cg::inclusive_scan(warp, v);
    auto alike = cg::labeled_partition(warp, v % 3);
    out[192 + t] = alike.shfl(v, 0) + alike.thread_rank() + alike.shfl_down(v, 0);
    out[256 + t] = cg::reduce(alike, (unsigned long long)v, cg::plus<unsigned long long>()) >> 4;
}

// Tiles of several warps meet in shared memory, which the driver provides from sm_80 on.
// launch large_tiles block=256
KERNEL(large_tiles) {
#if __CUDACC_VER_MAJOR__ >= 12
    auto tile = cg::tiled_partition<128>(cg::this_thread_block());
#else
    __shared__ cg::experimental::block_tile_memory<4> memory;
    auto tile = cg::experimental::tiled_partition<128>(cg::experimental::this_thread_block(memory));
#endif
    unsigned sum = cg::reduce(tile, in[threadIdx.x], cg::plus<unsigned>());
    out[threadIdx.x] = sum + tile.shfl(in[threadIdx.x], 70);
}

// Counts with one atomic for all the lanes that are there, however many that is.
// launch coalesced block=100
KERNEL(coalesced) {
    if (in[threadIdx.x] % 3) return;
    auto group = cg::coalesced_threads();
    unsigned first = 0;
    if (group.thread_rank() == 0) first = atomicAdd(out, group.size());
    out[1 + group.shfl(first, 0) + group.thread_rank()] += 1;
}

// Loops of uneven length, with early exits, before and around warp operations.
// launch reconvergence block=96
KERNEL(reconvergence) {
    __shared__ unsigned values[96];
    unsigned t = threadIdx.x, v = in[t];
    for (unsigned round = 0; round < in[500] % 4 + 3; round++) {
        for (unsigned i = 0; i < t % 5; i++) {
            if (v % 11 == 0) break;
            if (v & 4) continue;
            v = v * 5 + in[v % 256];
        }
        unsigned mask = __ballot_sync(~0u, v & 1);
        if (v & 1) v += __shfl_sync(mask, v, __ffs(mask) - 1);
        values[t] = v;
        __syncwarp();
        v ^= values[t ^ 9] >> 3;
        __syncwarp();
        if (v % 3 == 0) continue;
        v += in[round];
    }
    while (__any_sync(~0u, v > 1000)) v = v > 1000 ? v / 7 : v + 1;
    out[t] = v;
}

// launch atomics grid=3 block=50
KERNEL(atomics) {
    unsigned v = in[blockIdx.x * 50 + threadIdx.x];
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> sum(out[0]), most(out[1]), product(out[2]);
    sum.fetch_add(v, cuda::memory_order_relaxed);
    most.fetch_max(v);
    unsigned seen = product.load(cuda::memory_order_acquire);
    while (!product.compare_exchange_weak(seen, (seen + 1) * (v | 1) - 1)) {}
    cuda::atomic_ref<unsigned long long> wide(*(unsigned long long *)&out[4]);
    wide.fetch_sub(v);
}

// One thread of each block takes a lock that the blocks share.
// launch lock grid=12 block=64
KERNEL(lock) {
    if (threadIdx.x == 0) {
        while (atomicCAS(scratch, 0, 1)) {}
        __threadfence();
    }
    __syncthreads();
    ((volatile unsigned *)out)[threadIdx.x] += in[blockIdx.x * 64 + threadIdx.x];
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) atomicExch(scratch, 0);
}

// launch brain_floats block=100
KERNEL(brain_floats) {
    unsigned t = threadIdx.x;
    __nv_bfloat162 a = __floats2bfloat162_rn((int)in[t] / 1e8f, in[100 + t] / 1e9f);
    __nv_bfloat16 b = __float2bfloat16_rz(in[200 + t] / 3e9f);
    out[t] = __float_as_uint(__low2float(a) - __high2float(a) - __bfloat162float(b));
}

#define EACH(name) *slot++ = name(a, b);

// launch packed_integers block=100
KERNEL(packed_integers) {
    unsigned a = in[threadIdx.x], b = in[100 + threadIdx.x], *slot = out + threadIdx.x * 64;
    if (threadIdx.x % 2) b = b & 0xff00ff00 | a & 0x00ff00ff;
    EACH(__vabsdiffs2) EACH(__vabsdiffs4) EACH(__vabsdiffu2) EACH(__vabsdiffu4) EACH(__vadd2)
    EACH(__vadd4) EACH(__vaddss2) EACH(__vaddss4) EACH(__vaddus2) EACH(__vavgs2) EACH(__vavgs4)
    EACH(__vavgu2) EACH(__vavgu4) EACH(__vcmpeq2) EACH(__vcmpeq4) EACH(__vcmpges2) EACH(__vcmpges4)
    EACH(__vcmpgtu2) EACH(__vcmpgtu4) EACH(__vcmplts4) EACH(__vcmpne4) EACH(__vhaddu2)
    EACH(__vhaddu4) EACH(__vmaxs4) EACH(__vmaxu2) EACH(__vmaxu4) EACH(__vmins2) EACH(__vmins4)
    EACH(__vminu4) EACH(__vsads2) EACH(__vsads4) EACH(__vsadu2) EACH(__vsadu4) EACH(__vseteq4)
    EACH(__vsetles2) EACH(__vsetltu4) EACH(__vsub2) EACH(__vsub4) EACH(__vsubss2) EACH(__vsubss4)
    EACH(__vsubus2) EACH(__vsubus4) EACH(__hadd) EACH(__urhadd) EACH(__mul24) EACH(__mulhi)
    *slot++ = __vabs4(a) ^ __vabsss2(b) ^ __vneg4(a) ^ __vnegss2(b);
}

// launch wide_integers block=64
KERNEL(wide_integers) {
    const unsigned long long *words = (const unsigned long long *)in + threadIdx.x * 3;
    unsigned __int128 a = (unsigned __int128)words[0] << 64 | words[1];
    a = (a * words[2] + (a >> threadIdx.x)) / (words[2] >> threadIdx.x | 1);
    ((ulonglong2 *)out)[threadIdx.x] = make_ulonglong2(a, a >> 64);
}
