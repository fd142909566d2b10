// One thread passes data to another that has already cached its line, by each kind of acquire.
// Every address is uniform, which tempts LLVM to load through the scalar cache.
#include <cstdio>
#include <initializer_list>

__device__ int data[2], ready, sent, answer;

__device__ void send() {
    while (atomicCAS(&ready, 1, 0) == 0) {}
    data[0] = 7;
    __threadfence();
    atomicExch(&sent, 1);
}

struct ByFence {
    __device__ static void wait() {
        while (atomicCAS(&sent, 1, 0) == 0) {}
        __threadfence();
    }
};

struct ByExchange {
    __device__ static void wait() {
        while (!__nv_atomic_exchange_n(&sent, 0, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_DEVICE)) {}
    }
};

struct ByLoad {
    __device__ static void wait() {
        while (!__nv_atomic_load_n(&sent, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_DEVICE)) {}
    }
};

template <class Acquire> __global__ void pass() {
    if (blockIdx.x == 0) return send();
    atomicExch(&ready, 1 + data[1]);
    Acquire::wait();
    answer = data[0];
}

int main() {
    for (auto kernel : {pass<ByFence>, pass<ByExchange>, pass<ByLoad>}) {
        int value = 0;
        cudaMemcpyToSymbol(data, &value, sizeof value);
        kernel<<<2, 1>>>();
        cudaError_t status = cudaMemcpyFromSymbol(&value, answer, sizeof value);
        printf("%s %d\n", cudaGetErrorName(status), value);
    }
}
