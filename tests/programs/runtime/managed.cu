// A `__managed__` variable, which the runtime binds before it has a context.
#include "check.h"

__managed__ int total = 5;

// NVIDIA's driver 580 does not fill in this pointer if it loads the module as a library.
__device__ int factors[2] = {3, 1};
__managed__ int *factor = &factors[1];

__global__ void add(int amount) { atomicAdd(&total, amount * *factor); }

int main() {
    add<<<2, 32>>>(1);
    CUDA(cudaDeviceSynchronize());
    REQUIRE(total == 69);
    total = 100;
    add<<<1, 1>>>(7);
    CUDA(cudaDeviceSynchronize());
    REQUIRE(total == 107);
    puts("all results are right");
}
