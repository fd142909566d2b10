// libcu++'s barriers and pipelines, and cooperative groups in divergent code.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_pipeline.h>

#pragma nv_diag_suppress static_var_with_dynamic_init

namespace cg = cooperative_groups;
using Barrier = cuda::barrier<cuda::thread_scope_block>;

#define KERNEL(name) \
    extern "C" __global__ void name(const unsigned *in, unsigned *out, unsigned *scratch)

// Threads drop out one after another, and the rest arrive in two arms.
// launch barrier_phases block=72
KERNEL(barrier_phases) {
    __shared__ Barrier barrier;
    __shared__ unsigned values[2][72];
    unsigned t = threadIdx.x, v = in[t];
    if (t == 0) init(&barrier, blockDim.x);
    __syncthreads();
    for (unsigned round = 0; round < 4; round++) {
        unsigned left = 72 - 10 * (round + 1);
        if (t >= left) {
            barrier.arrive_and_drop();
            break;
        }
        values[round % 2][t] = v;
        if (v & 1) {
            barrier.arrive_and_wait();
        } else {
            auto token = barrier.arrive();
            v *= 3;
            barrier.wait(cuda::std::move(token));
        }
        v += values[round % 2][(t + 29) % left];
    }
    out[t] = v;
}

// launch copies block=64
KERNEL(copies) {
    __shared__ Barrier barrier;
    __shared__ alignas(16) unsigned a[256], b[100], c[128];
    auto block = cg::this_thread_block();
    unsigned t = threadIdx.x;
    if (t == 0) init(&barrier, blockDim.x);
    block.sync();
    cuda::memcpy_async(block, a, in, cuda::aligned_size_t<16>(sizeof a), barrier);
    barrier.arrive_and_wait();
    cg::memcpy_async(block, b, in + 301, sizeof b);
    cg::wait(block);
    __pipeline_memcpy_async(c + 2 * t, in + 500 + 2 * t, 8, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[t] = a[255 - 3 * t] + b[99 - t] + c[2 * t] + c[2 * t + 1];
}

// Producers and consumers share each warp.
// launch partitioned_pipeline block=64
KERNEL(partitioned_pipeline) {
    __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
    __shared__ unsigned stages[2][32];
    unsigned t = threadIdx.x, sum = 0;
    auto role = t % 2 ? cuda::pipeline_role::producer : cuda::pipeline_role::consumer;
    auto pipeline = cuda::make_pipeline(cg::this_thread_block(), &state, role);
#pragma unroll 1
    for (unsigned batch = 0; batch < 5; batch++) {
        if (t % 2) {
            pipeline.producer_acquire();
            cuda::memcpy_async(&stages[batch % 2][t / 2], in + 32 * batch + t / 2, 4, pipeline);
            pipeline.producer_commit();
        } else {
            pipeline.consumer_wait();
            sum = sum * 3 + stages[batch % 2][31 - t / 2];
            pipeline.consumer_release();
        }
    }
    out[t] = sum;
}

template <class Group> __device__ __noinline__ unsigned blend(const Group &group, unsigned v) {
    return v * 3 + group.shfl(v, (group.thread_rank() + 1) % group.size());
}

// Tiles go round a loop as often as each likes, and their lanes divide within it.
// launch divergent_tiles block=64
KERNEL(divergent_tiles) {
    auto block = cg::this_thread_block();
    auto tile = cg::tiled_partition<8>(block);
    __shared__ unsigned values[64];
    unsigned t = threadIdx.x, v = in[t];
    for (unsigned i = 0; i <= t / 8 % 3; i++) {
        if (v & 8) v = blend(tile, v) + 1;
        else v = blend(tile, ~v) >> 1;
    }
    if (v & 1) {
        values[t] = v;
        block.sync();
        v = values[63 - t] + cg::reduce(tile, v, cg::plus<unsigned>());
    } else {
        values[t] = v / 3;
        block.sync();
        v = values[t ^ 33] - cg::reduce(tile, v >> 1, cg::plus<unsigned>());
    }
    out[t] = v;
}

// The members of a partition meet in different rounds.
// launch divergent_partitions block=64
KERNEL(divergent_partitions) {
    unsigned t = threadIdx.x, v = in[t];
    auto group = cg::binary_partition(cg::tiled_partition<32>(cg::this_thread_block()), v & 1);
#pragma unroll 1
    for (unsigned round = 0; round < 4; round++) {
        if (round == t % 4) v += group.shfl(v, 0) + group.ballot(v & 2);
        v = v * 5 + round;
    }
    out[t] = v;
}
