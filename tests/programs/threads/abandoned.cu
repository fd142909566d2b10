// Threads wait for one that fails instead. The argument chooses how they wait.
#include <cstdio>
#include <cstdlib>

__device__ unsigned word;

__global__ void at_a_lock(unsigned failing) {
    while (atomicCAS(&word, 0, 1)) {}
    if (threadIdx.x == failing) __trap();
    atomicExch(&word, 0);
}

__global__ void in_the_other_arm(unsigned failing) {
    if (threadIdx.x % 2) {
        while (!atomicOr(&word, 0)) {}
    } else {
        if (failing < blockDim.x) __trap();
        atomicOr(&word, 1);
    }
    __syncthreads();
    word = 0;
}

__global__ void before_its_turn(unsigned failing) {
    if (threadIdx.x == failing) __trap();
    while (*(volatile unsigned *)&word != threadIdx.x) {}
    *(volatile unsigned *)&word = (threadIdx.x + 1) % blockDim.x;
}

// The thread that the others wait for leaves, whether it fails or gives its signal.
__global__ void on_its_way_out(unsigned failing) {
    if (threadIdx.x == 32) {
        if (failing == 32) __trap();
        atomicExch(&word, failing);
        return;
    }
    while (atomicOr(&word, 0) != failing) {}
}

int main(int, char **arguments) {
    void (*kernels[])(unsigned) = {at_a_lock, in_the_other_arm, before_its_turn, on_its_way_out};
    for (unsigned failing = 64; failing; failing -= 32) {
        kernels[atoi(arguments[1])]<<<1, 64>>>(failing);
        puts(cudaGetErrorName(cudaDeviceSynchronize()));
    }
}
