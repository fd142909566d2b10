// Checks for programs that use the CUDA runtime. A failure is printed, and ends the program.
#pragma once
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#define REQUIRE(condition)                                        \
    do {                                                          \
        if (!(condition)) {                                       \
            printf("line %d: %s is false\n", __LINE__, #condition); \
            exit(1);                                              \
        }                                                         \
    } while (0)

#define CUDA(call)                                                             \
    do {                                                                       \
        if (cudaError_t status = (call)) {                                     \
            printf("line %d: %s: %s\n", __LINE__, #call, cudaGetErrorName(status)); \
            exit(1);                                                           \
        }                                                                      \
    } while (0)
