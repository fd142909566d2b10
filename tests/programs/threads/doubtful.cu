// A lock in a recursive function. Here only one thread of each warp takes it, so the kernel works.
#include <cstdio>

__device__ unsigned word, total;

__device__ unsigned visit(unsigned depth) {
    if (depth == 0) return 1;
    while (atomicCAS(&word, 0, 1)) {}
    __threadfence();
    total += depth;
    __threadfence();
    atomicExch(&word, 0);
    return visit(depth - 1) * 3 ^ depth;
}

extern "C" __global__ void descend(unsigned depth) {
    if (threadIdx.x % 32 == 0 && visit(depth) == 0) total = 0;
}

int main() {
    unsigned sum = 0;
    descend<<<1, 64>>>(3);
    cudaError_t status = cudaMemcpyFromSymbol(&sum, total, sizeof sum);
    printf("%s %u\n", cudaGetErrorName(status), sum);
}
