// Bulk copies, and what a block may do as a cluster of one. The host computes the answers as PTX's
// manual defines them. Built for sm_90 it leaves out what needs sm_100.
#include <cstdint>
#include <cstdio>
#include <vector>

constexpr int BLOCKS = 5, THREADS = 96, TILE = 1024;

static __device__ unsigned in_shared(void *pointer) { return __cvta_generic_to_shared(pointer); }

static __device__ void wait(uint64_t *barrier, unsigned parity) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again; }"
                 :: "r"(in_shared(barrier)), "r"(parity) : "memory");
}

static __device__ void expect(uint64_t *barrier, unsigned bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(in_shared(barrier)), "r"(bytes) : "memory");
}

static __device__ void sync_cluster() {
    asm volatile("fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Each tile has its own size, and its last two chunks are written through a mask.
static __host__ __device__ unsigned size_of(int tile) { return TILE - 48 * tile; }
static __host__ __device__ uint16_t mask_of(int tile) { return 0x8421 + 0x1357 * tile; }

extern "C" __global__ void reverse(const uint8_t *in, uint8_t *out) {
    __shared__ alignas(16) uint8_t loaded[TILE], reversed[TILE], response[16];
    __shared__ uint64_t barriers[2];
    if (threadIdx.x < 2) asm volatile("mbarrier.init.shared.b64 [%0], 1;" :: "r"(in_shared(barriers + threadIdx.x)) : "memory");
    sync_cluster();

    const bool is_alone = !__clusterDimIsSpecified() && __clusterSizeInBlocks() == 1 && !__clusterRelativeBlockRank() &&
                          __clusterDim().x == 1 && !__clusterRelativeBlockIdx().x && __clusterGridDimInClusters().x == BLOCKS;
    if (!is_alone) return;

    // A block goes on with the tile of any block whose launch it can cancel.
    for (unsigned tile = __clusterIdx().x, parity = 0;; parity ^= 1) {
        const unsigned size = size_of(tile), at = in_shared(loaded), barrier = in_shared(barriers);
        if (threadIdx.x == 37) expect(barriers, size);
        asm volatile("{ .reg .pred p; .reg .b64 policy; setp.eq.u32 p, %4, 37; createpolicy.fractional.L2::evict_first.b64 policy;\n"
                     "@p cp.async.bulk.prefetch.L2.global [%1], 32;\n"
                     "@p cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1], 32, [%3];\n"
                     "@p cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0+32], [%1+32], %2, [%3], policy; }"
                     :: "r"(at), "l"(in + tile * TILE), "r"(size - 32), "r"(barrier), "r"(threadIdx.x) : "memory");
        wait(barriers, parity);
        for (int i = threadIdx.x; i < size; i += THREADS) reversed[i] = loaded[size - 1 - i];
        sync_cluster();
        if (threadIdx.x == 70) {
            uint8_t *to = out + tile * TILE;
            asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                         :: "l"(to), "r"(in_shared(reversed)), "r"(size - 32) : "memory");
#if __CUDA_ARCH__ >= 1000
            asm volatile("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%0], [%1], 32, %2;"
                         :: "l"(to + size - 32), "r"(in_shared(reversed + size - 32)), "h"(mask_of(tile)) : "memory");
#else
            for (int i = size - 32; i < size; i++)
                if (mask_of(tile) >> i % 16 & 1) to[i] = reversed[i];
#endif
            asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
        }
        unsigned is_cancelled = 0;
#if __CUDA_ARCH__ >= 1000
        if (threadIdx.x == 0) {
            expect(barriers + 1, sizeof response);
            asm volatile("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [%0], [%1];"
                         :: "r"(in_shared(response)), "r"(in_shared(barriers + 1)) : "memory");
        }
        wait(barriers + 1, parity);
        asm volatile("{ .reg .b128 r; .reg .pred p; ld.shared.b128 r, [%2];\n"
                     "clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, r; selp.u32 %0, 1, 0, p;\n"
                     "@p clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %1, r; }"
                     : "=r"(is_cancelled), "+r"(tile) : "r"(in_shared(response)) : "memory");
#endif
        sync_cluster();
        if (!is_cancelled) return;
    }
}

int main() {
    std::vector<uint8_t> in(BLOCKS * TILE), expected(in.size(), 0xee), found(in.size());
    for (size_t i = 0; i < in.size(); i++) in[i] = (i * i + i / 7) % 199;
    for (int tile = 0; tile < BLOCKS; tile++)
        for (int i = 0, size = size_of(tile); i < size; i++)
            if (i < size - 32 || mask_of(tile) >> i % 16 & 1) expected[tile * TILE + i] = in[tile * TILE + size - 1 - i];

    uint8_t *on_in, *on_out;
    cudaMalloc(&on_in, in.size());
    cudaMalloc(&on_out, in.size());
    cudaMemcpy(on_in, in.data(), in.size(), cudaMemcpyHostToDevice);
    cudaMemset(on_out, 0xee, in.size());
    reverse<<<BLOCKS, THREADS>>>(on_in, on_out);
    cudaMemcpy(found.data(), on_out, in.size(), cudaMemcpyDeviceToHost);
    std::printf("status %d, %s\n", cudaGetLastError(), found == expected ? "right" : "wrong");
}
