// The implicit order between the legacy default stream and blocking streams.
//
// The first stream is held up by a kernel that spins until the host lets it go, and then stores 1.
// The second stream copies that word. In order, the copy sees 1. Out of order, it runs at once and
// sees 0, which the pairs with a non-blocking stream show to be observable.
#include <unistd.h>

#include "check.h"

__global__ void store_when_released(volatile int *released, int *word) {
    while (!*released) {}
    *word = 1;
}

__global__ void copy(const int *word, volatile int *seen) { *seen = *word; }

static int *word;
static volatile int *released, *seen;

static int race(cudaStream_t first, cudaStream_t second, bool by_kernel, int patience_ms) {
    CUDA(cudaMemset(word, 0, sizeof(int)));
    CUDA(cudaDeviceSynchronize());
    *released = 0;
    *seen = -1;
    store_when_released<<<1, 1, 0, first>>>(released, word);
    if (by_kernel)
        copy<<<1, 1, 0, second>>>(word, seen);
    else
        CUDA(cudaMemcpyAsync((void *)seen, word, sizeof(int), cudaMemcpyDeviceToHost, second));
    for (int waited = 0; waited < patience_ms && *seen == -1; waited++) usleep(1000);
    *released = 1;
    CUDA(cudaDeviceSynchronize());
    return *seen;
}

int main() {
    cudaStream_t created, non_blocking;
    CUDA(cudaMalloc(&word, sizeof(int)));
    CUDA(cudaMallocHost((void **)&released, sizeof(int)));
    CUDA(cudaMallocHost((void **)&seen, sizeof(int)));
    // Loading a kernel may wait for the GPU, so both are loaded before anything spins.
    *released = 1;
    store_when_released<<<1, 1>>>(released, word);
    copy<<<1, 1>>>(word, seen);
    CUDA(cudaStreamSynchronize(cudaStreamPerThread));
    CUDA(cudaStreamCreate(&created));
    CUDA(cudaStreamCreateWithFlags(&non_blocking, cudaStreamNonBlocking));

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    cudaStream_t per_thread = nullptr, legacy = cudaStreamLegacy;
#else
    cudaStream_t per_thread = cudaStreamPerThread, legacy = nullptr;
#endif
    for (bool by_kernel : {true, false}) {
        REQUIRE(race(legacy, per_thread, by_kernel, 300) == 1);
        REQUIRE(race(per_thread, legacy, by_kernel, 300) == 1);
        REQUIRE(race(legacy, created, by_kernel, 300) == 1);
        REQUIRE(race(created, legacy, by_kernel, 300) == 1);
        REQUIRE(race(legacy, non_blocking, by_kernel, 60000) == 0);
        REQUIRE(race(non_blocking, legacy, by_kernel, 60000) == 0);
        REQUIRE(race(per_thread, created, by_kernel, 60000) == 0);
    }
    puts("streams keep their order");
}
