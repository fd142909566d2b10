// Two kernels. With -DMORE it also calls some rarer functions of the runtime,
// and with -DOTHER_UNIT it is the second translation unit of a program.
#include <cuda_runtime.h>

#ifdef OTHER_UNIT
extern "C" __global__ void third(int* out) { *out = 3; }
#else
extern "C" __global__ void first(int* out) { *out = 1; }
extern "C" __global__ void second(int* out) { *out += 1; }

int main() {
    int *out, result = 0;
    cudaMalloc(&out, sizeof result);
    first<<<1, 1>>>(out);
    second<<<1, 1>>>(out);
    cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
#ifdef MORE
    cudaGraph_t graph;
    cudaGraphCreate(&graph, 0);
    void* pooled;
    cudaMallocAsync(&pooled, 4, 0);
    cudaArray_t array;
    cudaChannelFormatDesc format = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    cudaMallocArray(&array, &format, 4, 4);
    cudaExternalMemory_t external;
    cudaExternalMemoryHandleDesc source = {cudaExternalMemoryHandleTypeOpaqueFd};
    cudaImportExternalMemory(&external, &source);
#endif
    return result != 2;
}
#endif
