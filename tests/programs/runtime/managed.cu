// A `__managed__` variable, which the runtime binds before it has a context.
#include "check.h"

__managed__ int total = 5;

__global__ void add(int amount) { atomicAdd(&total, amount); }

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
