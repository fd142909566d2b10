// Threads that wait for others of their own warp.
#include <cassert>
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

// A queue of waiting threads, each of which spins on a word of its own.
// launch queue_lock block=40
KERNEL(queue_lock) {
    volatile unsigned *next = scratch + 64, *granted = scratch + 128;
    unsigned self = threadIdx.x + 1;
    if (unsigned before = atomicExch(scratch, self)) {
        next[before] = self;
        while (!granted[self]) {}
    }
    __threadfence();
    add_unsafely(out, in[self]);
    __threadfence();
    if (atomicCAS(scratch, self, 0) != self) {
        while (!next[self]) {}
        granted[next[self]] = 1;
    }
}

__device__ __noinline__ unsigned digits(unsigned v) { return v < 10 ? v : v % 10 + 3 * digits(v / 10); }

// The critical section asserts, allocates and recurses.
// launch busy_section block=34
KERNEL(busy_section) {
    lock(scratch);
    assert(++scratch[1] == 1);
    volatile unsigned *cell = (unsigned *)malloc(4);
    *cell = digits(in[threadIdx.x]);
    add_unsafely(out, *cell);
    free((void *)cell);
    scratch[1]--;
    unlock(scratch);
}

__device__ unsigned near(unsigned v) { return v + __shfl_xor_sync(~0u, v, 1); }
__device__ unsigned far(unsigned v) { return v * __shfl_xor_sync(~0u, ~v, 12); }
__device__ unsigned (*blends[])(unsigned) = {near, far};

// The lanes of a shuffle are in different functions, called through one pointer.
// launch pointers block=64
KERNEL(pointers) {
    unsigned v = in[threadIdx.x];
    out[threadIdx.x] = blends[v >> 5 & 1](v);
}

// Each thread looks round a pool of five until it can borrow one.
// launch pool block=48
KERNEL(pool) {
    unsigned slot = threadIdx.x % 5;
    while (atomicCAS(&scratch[slot], 0, 1)) slot = (slot + 1) % 5;
    __threadfence();
    add_unsafely(scratch + 8 + slot, in[threadIdx.x]);
    __threadfence();
    atomicExch(&scratch[slot], 0);
    __syncthreads();
    atomicAdd(out, scratch[8 + threadIdx.x]);
}

// Two locks at once, the lower first.
// launch transfers block=40
KERNEL(transfers) {
    unsigned v = in[threadIdx.x], from = v % 7, to = (from + 1 + v / 7 % 6) % 7;
    lock(&scratch[min(from, to)]);
    lock(&scratch[max(from, to)]);
    add_unsafely(out + from, -v);
    add_unsafely(out + to, v);
    unlock(&scratch[to]);
    unlock(&scratch[from]);
}

// Whichever lanes happen to be together add their count once for each key.
// launch aggregated block=50
KERNEL(aggregated) {
    for (unsigned v = in[threadIdx.x]; v; v >>= 3 + v % 5) {
        if (v & 8) continue;
        unsigned alike = __match_any_sync(__activemask(), v % 3), leader = __ffs(alike) - 1, first;
        if (threadIdx.x % 32 == leader) first = atomicAdd(scratch + v % 3, __popc(alike));
        first = __shfl_sync(alike, first, leader);
        atomicAdd(out + 1024 * (v % 3) + first + __popc(alike & ~(~0u << threadIdx.x % 32)), 1);
    }
}

__device__ __noinline__ void meet(unsigned pair) { asm volatile("bar.sync %0, 64;" ::"r"(pair + 1) : "memory"); }

// A named barrier in a callee, before and after a lock, in a block of several rows.
// launch pairs_of_warps block=16,4,2
KERNEL(pairs_of_warps) {
    __shared__ unsigned locks[2], sums[2];
    unsigned pair = threadIdx.z, t = pair * 64 + threadIdx.y * 16 + threadIdx.x;
    if (t % 64 == 37) locks[pair] = sums[pair] = 0;
    meet(pair);
    if (in[t] & 1) {
        lock(&locks[pair]);
        add_unsafely(&sums[pair], in[t]);
        unlock(&locks[pair]);
    }
    __syncwarp();
    meet(pair);
    out[t] = sums[pair];
}
