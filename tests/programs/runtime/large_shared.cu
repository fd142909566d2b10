// A kernel with more shared memory than a Radeon has, but no more than a GPU of capability 8.6.
#include <vector>

#include "check.h"

constexpr int WORDS = 90 * 256, THREADS = 96, BLOCKS = 140;

// Through a generic pointer, in a function of its own.
__device__ __noinline__ unsigned mirrored(const unsigned* words, int index) { return __isShared(words) ? words[WORDS - 1 - index] : 0; }

__global__ void mix(unsigned* out) {
    extern __shared__ unsigned words[];
    __shared__ unsigned total;
    unsigned size;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size));
    if (threadIdx.x == 0) total = size;
    for (int i = threadIdx.x; i < WORDS; i += THREADS) words[i] = i * (blockIdx.x + 1);
    __syncthreads();
    if (threadIdx.x % 3 == 2) return;
    unsigned sum = 0;
    for (int i = threadIdx.x; i < WORDS; i += 17 * THREADS) sum += mirrored(words, i) ^ i;
    atomicAdd(&total, sum);
    if (__syncthreads_count(1) && threadIdx.x == 0) out[blockIdx.x] = total;
}

int main() {
    unsigned* out;
    CUDA(cudaMalloc(&out, BLOCKS * sizeof *out));
    REQUIRE(cudaFuncSetAttribute(mix, cudaFuncAttributeMaxDynamicSharedMemorySize, 100 << 10) == cudaErrorInvalidValue);
    cudaGetLastError();
    CUDA(cudaFuncSetAttribute(mix, cudaFuncAttributeMaxDynamicSharedMemorySize, WORDS * 4));
    // There are more blocks than the pool has slots, so each must give its slot back.
    mix<<<BLOCKS, THREADS, WORDS * 4>>>(out);
    std::vector<unsigned> found(BLOCKS);
    CUDA(cudaMemcpy(found.data(), out, BLOCKS * sizeof *out, cudaMemcpyDeviceToHost));
    for (unsigned block = 0; block < BLOCKS; block++) {
        unsigned total = WORDS * 4;
        for (int thread = 0; thread < THREADS; thread++)
            for (int i = thread; i < WORDS && thread % 3 != 2; i += 17 * THREADS) total += (WORDS - 1 - i) * (block + 1) ^ i;
        REQUIRE(found[block] == total);
    }
    puts("all results are right");
}
