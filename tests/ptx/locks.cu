// Threads that wait for others of their own warp.
#include <cuda/atomic>
#include <cuda/semaphore>

#define KERNEL(name) \
    extern "C" __global__ void name(const unsigned *in, unsigned *out, unsigned *scratch)

// Loses updates unless one thread runs it at a time.
__device__ void add_unsafely(volatile unsigned *sum, unsigned term) { *sum = *sum + term; }

// launch spin_lock grid=2 block=70
KERNEL(spin_lock) {
    while (atomicCAS(scratch, 0, 1)) {}
    __threadfence();
    add_unsafely(out, in[threadIdx.x]);
    __threadfence();
    atomicExch(scratch, 0);
}

// The form that works in lock step, until a compiler moves the section out of the loop.
// launch section_in_the_loop block=64
KERNEL(section_in_the_loop) {
    for (bool done = false; !done;) {
        if (atomicExch(scratch, 1) == 0) {
            add_unsafely(out, in[threadIdx.x]);
            __threadfence();
            *(volatile unsigned *)scratch = 0;
            done = true;
        }
    }
}

__device__ __noinline__ void lock(unsigned *word) {
    while (atomicOr(word, 1) & 1) __nanosleep(20);
    __threadfence_block();
}

__device__ __noinline__ void unlock(unsigned *word) {
    __threadfence_block();
    atomicAnd(word, ~1u);
}

// Locks in shared memory, taken in callees, between barriers and before a shuffle.
// launch buckets block=96
KERNEL(buckets) {
    __shared__ unsigned locks[5], sums[5];
    unsigned t = threadIdx.x, v = in[t];
    if (t < 5) locks[t] = sums[t] = 0;
    for (unsigned round = 0; round < in[200] % 2 + 2; round++) {
        __syncthreads();
        for (unsigned i = 0; i < t % 3; i++) {
            unsigned bucket = (v >> 4 * i) % 5;
            lock(&locks[bucket]);
            add_unsafely(&sums[bucket], v);
            unlock(&locks[bucket]);
        }
        v += __shfl_xor_sync(~0u, v, 3);
        __syncthreads();
        v ^= sums[t % 5];
    }
    out[t] = v;
}

// launch tickets block=40
KERNEL(tickets) {
    cuda::atomic_ref<unsigned, cuda::thread_scope_device> next(scratch[0]), serving(scratch[1]);
    unsigned ticket = next.fetch_add(1, cuda::memory_order_relaxed);
    while (serving.load(cuda::memory_order_acquire) != ticket) {}
    out[0] += in[threadIdx.x];
    serving.store(ticket + 1, cuda::memory_order_release);
}

// Each thread waits for the result of the one above it.
// launch chain block=45
KERNEL(chain) {
    volatile unsigned *results = out;
    unsigned t = threadIdx.x, above = 1;
    if (t + 1 < blockDim.x) while (!(above = results[t + 1])) {}
    results[t] = above * 3 + in[t] | 1;
}

// The two arms of a branch take turns, so neither can run first. Rows of the block share a warp.
// launch ping_pong block=8,2
KERNEL(ping_pong) {
    volatile unsigned *turn = scratch, *value = out;
    if (threadIdx.y == 0) {
        for (unsigned i = 0; i < 6; i += 2) {
            while (*turn != i) {}
            value[threadIdx.x] = value[threadIdx.x] * 3 + in[threadIdx.x];
            __threadfence();
            __syncwarp(0xff);
            if (threadIdx.x == 0) *turn = i + 1;
        }
    } else {
        for (unsigned i = 1; i < 6; i += 2) {
            while (*turn != i) {}
            value[threadIdx.x] = value[threadIdx.x] ^ value[threadIdx.x] >> 7;
            __threadfence();
            __syncwarp(0xff00);
            if (threadIdx.x == 0) *turn = i + 1;
        }
    }
}

// A lock with a bounded number of tries, by compare-and-swap through libcu++.
// launch bounded block=33
KERNEL(bounded) {
    cuda::atomic_ref<unsigned, cuda::thread_scope_block> word(*scratch);
    for (unsigned tries = 0, expected = 0; !word.compare_exchange_weak(expected, 1); expected = 0) {
        if (++tries == 1000000) return;
    }
    out[0] += in[threadIdx.x];
    word.store(0);
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> binary(1);
__device__ cuda::counting_semaphore<cuda::thread_scope_device, 100> counting(3);

// launch semaphores block=36
KERNEL(semaphores) {
    binary.acquire();
    out[0] += in[threadIdx.x];
    binary.release();
    counting.acquire();
    if (atomicAdd(scratch, 1) < 3) atomicAdd(out + 1, in[threadIdx.x]);
    atomicSub(scratch, 1);
    counting.release();
}

// A table whose slots are locked while they are filled: the address moves on only at times.
// launch hash_table block=64
KERNEL(hash_table) {
    const unsigned EMPTY = 0, BUSY = 1;
    volatile unsigned *counts = scratch + 64;
    unsigned key = in[threadIdx.x] % 11 + 2, slot = key % 3;
    while (true) {
        unsigned found = atomicCAS(&scratch[slot], EMPTY, BUSY);
        if (found == EMPTY) {
            counts[slot] = key * 1000;
            __threadfence();
            atomicExch(&scratch[slot], key);
            break;
        }
        if (found == key) break;
        if (found != BUSY) slot++;
    }
    atomicAdd(scratch + 64 + slot, 1);
    __syncthreads();
    out[threadIdx.x] = counts[slot];
}
