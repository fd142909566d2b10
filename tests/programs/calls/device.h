// The frame of the Driver API tests, for programs that use the runtime too.
#pragma once
#include <cuda_runtime.h>

#include "../driver/cases.h"

#define RUN(call) printf("%s -> %s\n", #call, cudaGetErrorName(call))

inline void finish() { printf("finished -> %s\n", cudaGetErrorName(cudaDeviceSynchronize())); }

template <class T> T *managed(size_t count) {
    T *memory = nullptr;
    cudaMallocManaged(&memory, count * sizeof(T));
    memset(memory, 0, count * sizeof(T));
    return memory;
}
