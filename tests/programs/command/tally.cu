// Two kernels that share variables, one of which points to another. Prints `out`.
#include <cstdio>

__constant__ int weights[4] = {2, 3, 5, 7};
__device__ int totals[4];
__device__ int* last = &totals[3];

extern "C" __global__ void weigh(char bias, long long factor) {
    totals[threadIdx.x] += weights[threadIdx.x] * factor + bias;
}

extern "C" __global__ void collect(int* out) {
    out[threadIdx.x] = totals[threadIdx.x] + *last;
}

int main() {
    int *out, values[4];
    cudaMalloc(&out, sizeof values);
    weigh<<<1, 4>>>(1, 10);
    collect<<<1, 4>>>(out);
    cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost);
    if (cudaError_t status = cudaGetLastError()) return std::printf("error %d", status), 1;
    for (int value : values) std::printf("%d ", value);
}
