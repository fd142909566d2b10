// malloc and free in kernels.
#include "device.h"
#include "../driver/kernels.h"

__global__ void take(char **blocks, size_t size, size_t step) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    size += thread % 13 * step;
    char *block = blocks[thread] = (char *)malloc(size);
    for (size_t i = 0; block && i < size; i += 1 + size / 50) block[i] = thread + i;
}

// Counts the blocks that exist, and those that are aligned and unharmed.
__global__ void give(char **blocks, size_t size, size_t step, int *counts) {
    int thread = blockIdx.x * blockDim.x + threadIdx.x;
    size += thread % 13 * step;
    char *block = blocks[thread];
    bool sound = block && (size_t)block % 16 == 0;
    for (size_t i = 0; block && i < size; i += 1 + size / 50) sound &= block[i] == char(thread + i);
    atomicAdd(&counts[0], block != nullptr), atomicAdd(&counts[1], sound);
    free(block);
}

static int round_trip(int threads, size_t size, size_t step = 0) {
    char **blocks = managed<char *>(threads);
    int *counts = managed<int>(2), block = std::min(threads, 128);
    take<<<threads / block, block>>>(blocks, size, step);
    give<<<threads / block, block>>>(blocks, size, step, counts);
    return cudaDeviceSynchronize() == cudaSuccess && counts[0] == counts[1] ? counts[0] : -1;
}

CASE(blocks_outlive_their_kernel) {
    SHOW(round_trip(1024, 1));
    SHOW(round_trip(1024, 3, 101));
    SHOW(round_trip(32, 100000));
    SHOW(round_trip(1, 6 << 20));
}

CASE(a_full_heap_gives_null_and_recovers) {
    SHOW(round_trip(1, 64 << 20));
    SHOW(round_trip(1, ~size_t(0) >> 1));
    for (int i = 0; i < 3; i++) {
        int blocks = round_trip(32, 1 << 20);
        SHOW(blocks >= 4 && blocks <= 8);
    }
    SHOW(round_trip(1024, 2000));
}

// Each thread keeps a few blocks and keeps replacing them, so far more is taken than the heap holds.
__global__ void churn(int *failures) {
    unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, random = thread, *kept[4] = {};
    for (int round = 0; round < 100; round++) {
        random = random * 1664525 + 1013904223;
        unsigned *&block = kept[random >> 30], words = 2 + (random >> 8) % 1500;
        if (block && block[block[0] - 1] != thread) atomicAdd(failures, 1);
        delete[] block;
        block = new unsigned[words];
        if (block) block[0] = words, block[words - 1] = thread;
        else atomicAdd(failures, 1);
    }
    for (unsigned *block : kept) delete[] block;
}

CASE(freed_memory_is_used_again) {
    int *failures = managed<int>(1);
    churn<<<4, 64>>>(failures);
    finish();
    SHOW(*failures);
    SHOW(round_trip(1, 6 << 20));
}

__global__ void take_aligned(int *wrong) {
    size_t align = size_t(16) << threadIdx.x % 8;
    void *block = __nv_aligned_device_malloc(100, align);
    if (!block || (size_t)block % align) atomicAdd(wrong, 1);
    free(block);
    if (__nv_aligned_device_malloc(8, 3) || __nv_aligned_device_malloc(8, 0) || !malloc(0)) atomicAdd(wrong, 1);
}

CASE(aligned_blocks) {
    int *wrong = managed<int>(1);
    take_aligned<<<1, 64>>>(wrong);
    finish();
    SHOW(*wrong);
}

CASE(modules_share_the_heap) {
    char **blocks = managed<char *>(1);
    CUfunction release = function(load(R"(.version 7.0 .target sm_70 .address_size 64
        .extern .func free(.param .b64 block);
        .entry release(.param .u64 blocks) {
            .reg .b64 a;
            ld.param.u64 a, [blocks]; ld.u64 a, [a]; call free, (a);
        })"), "release");
    for (int i = 0; i < 3; i++) {
        void *arguments[] = {&blocks};
        take<<<1, 1>>>(blocks, 5 << 20, 0);
        MUST(cuLaunchKernel(release, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
        finish();
        SHOW(*blocks != nullptr);
    }
}

CASE(the_limit) {
    size_t size;
    RUN(cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize));
    SHOW(size);
    RUN(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 64 << 20));
    RUN(cudaDeviceGetLimit(&size, cudaLimitMallocHeapSize));
    SHOW(size);
    SHOW(round_trip(1, 40 << 20));
    RUN(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 128 << 20));
    RUN(cudaDeviceReset());
    RUN(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 16 << 20));
    SHOW(round_trip(1, 40 << 20));
}
