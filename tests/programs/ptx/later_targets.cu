// One plain kernel, among kernels that use what only a later GPU has. The names of those begin with `later`.
#include <cstdint>

#define KERNEL extern "C" __global__ void

KERNEL plain(unsigned *out) { out[threadIdx.x] = threadIdx.x * threadIdx.x + __CUDA_ARCH__; }

static __device__ unsigned in_shared(void *pointer) { return __cvta_generic_to_shared(pointer); }

KERNEL __cluster_dims__(2, 1, 1) later_cluster(unsigned *out) {
    __shared__ unsigned word;
    unsigned other;
    asm volatile("barrier.cluster.arrive.release.aligned; barrier.cluster.wait.acquire.aligned;");
    asm("mapa.shared::cluster.u32 %0, %1, 1;" : "=r"(other) : "r"(in_shared(&word)));
    asm volatile("ld.shared::cluster.u32 %0, [%1];" : "=r"(*out) : "r"(other));
}

KERNEL __block_size__((32, 1, 1), (2, 1, 1)) later_blocks_are_clusters(unsigned *out) {
    asm volatile("getctarank.u64 %0, %1;" : "=r"(*out) : "l"(out));
}

struct alignas(64) TensorMap { uint64_t words[16]; };

// In a function of its own, so that the kernel fails for what it calls.
static __device__ __noinline__ void copy_tile(const TensorMap *map, void *tile, void *barrier) {
    asm volatile("cp.async.bulk.tensor.2d.shared::cta.global.tile.mbarrier::complete_tx::bytes [%0], [%1, {%3, %3}], [%2];"
                 :: "r"(in_shared(tile)), "l"(map), "r"(in_shared(barrier)), "r"(threadIdx.x) : "memory");
}

KERNEL __launch_bounds__(128, 1, 4) later_tensor_copy(const __grid_constant__ TensorMap map) {
    __shared__ alignas(128) char tile[1024];
    __shared__ uint64_t barrier;
    copy_tile(&map, tile, &barrier);
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
KERNEL later_warpgroup(float *out, uint64_t a, uint64_t b) {
    asm volatile("{ .reg .pred p; setp.ne.b64 p, %4, 0; wgmma.fence.sync.aligned;\n"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, p, 1, -1, 0, 1;\n"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; }"
                 : "+f"(out[0]), "+f"(out[1]), "+f"(out[2]), "+f"(out[3]) : "l"(a), "l"(b));
}
#endif

#ifdef __CUDA_ARCH_FEAT_SM100_ALL
KERNEL later_tensor_memory(unsigned *out, uint64_t a, uint64_t b) {
    __shared__ unsigned address;
    asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;" :: "r"(in_shared(&address)) : "memory");
    asm volatile("tcgen05.mma.cta_group::1.kind::f16.collector::a::fill [%0], %1, %2, %3, {%3, %3, %3, %3}, 1;"
                 :: "r"(address), "l"(a), "l"(b), "r"(*out));
    asm volatile("tcgen05.cp.cta_group::1.64x128b.warpx2::02_13 [%0], %1;" :: "r"(address), "l"(a));
    asm volatile("tcgen05.ld.sync.aligned.16x32bx2.x1.b32 {%0}, [%1], 2; tcgen05.wait::ld.sync.aligned;" : "=r"(*out) : "r"(address));
}
#endif

#if __CUDA_ARCH__ >= 1000
KERNEL __cluster_dims__(2, 1, 1) later_launch_control(unsigned *out, uint64_t a) {
    asm volatile("{ .reg .b128 t; mov.b128 t, {%1, %1};\n"
                 "clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {%0, _, _, _}, t; }" : "=r"(*out) : "l"(a));
}
#endif

#ifdef __CUDA_ARCH_FEAT_SM120_ALL
KERNEL later_block_scale(float *out, unsigned a) {
    asm volatile("mma.sync.aligned.m16n8k64.row.col.kind::mxf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue8m0 "
                 "{%0, %1, %2, %3}, {%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3}, %4, {0, 0}, %4, {0, 0};"
                 : "+f"(out[0]), "+f"(out[1]), "+f"(out[2]), "+f"(out[3]) : "r"(a));
}
#endif
