// A grid of more than 2^32 threads, which HIP cannot launch in one piece.
#include "check.h"

// The first thread of every millionth block notes where it believes it is.
__global__ void mark(unsigned *marks) {
    if (threadIdx.x == 0 && blockIdx.x % 1000000 == 0) marks[blockIdx.x / 1000000] = blockIdx.x + gridDim.x;
}

int main() {
    const unsigned blocks = 5000001;
    unsigned *marks;
    CUDA(cudaMallocHost(&marks, 6 * sizeof(unsigned)));
    mark<<<blocks, 1024>>>(marks);
    CUDA(cudaGetLastError());
    CUDA(cudaDeviceSynchronize());
    for (unsigned i = 0; i < 6; i++) REQUIRE(marks[i] == i * 1000000 + blocks);
    puts("every block knows its place");
}
