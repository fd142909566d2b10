// An ordinary program on the CUDA runtime: properties, memory, module variables, launches, events,
// a second thread and a reset. Every result is checked against the host's arithmetic.
#include <unistd.h>

#include <thread>
#include <vector>

#include "check.h"

__device__ int total = 5;
__constant__ int weights[4];

struct Line {
    char tag;
    double slope;
    short offset;
};

__global__ void evaluate(Line line, const float *x, double *y, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] = line.slope * x[i] + line.offset + line.tag;
}

// The two kernels below share both variables.
__global__ void accumulate() {
    extern __shared__ int parts[];
    parts[threadIdx.x] = weights[threadIdx.x % 4] * threadIdx.x;
    __syncthreads();
    if (threadIdx.x == 0)
        for (int i = 0; i < blockDim.x; i++) total += parts[i];
}

__global__ void report(int *out) { *out = total * weights[3]; }

static void check_arithmetic() {
    const int count = 10007;
    std::vector<float> x(count);
    std::vector<double> y(count);
    for (int i = 0; i < count; i++) x[i] = i - 5000;
    float *device_x;
    double *device_y;
    cudaStream_t stream;
    cudaEvent_t done;
    CUDA(cudaStreamCreate(&stream));
    CUDA(cudaEventCreate(&done));
    CUDA(cudaMalloc(&device_x, count * sizeof(float)));
    CUDA(cudaMalloc(&device_y, count * sizeof(double)));
    CUDA(cudaMemcpy(device_x, x.data(), count * sizeof(float), cudaMemcpyHostToDevice));
    evaluate<<<(count + 80) / 81, 81, 0, stream>>>({3, 0.25, -40}, device_x, device_y, count);
    CUDA(cudaGetLastError());
    CUDA(cudaEventRecord(done, stream));
    CUDA(cudaEventSynchronize(done));
    CUDA(cudaMemcpy(y.data(), device_y, count * sizeof(double), cudaMemcpyDefault));
    for (int i = 0; i < count; i++) REQUIRE(y[i] == 0.25 * x[i] - 37);
    CUDA(cudaFree(device_x));
    CUDA(cudaFree(device_y));
    CUDA(cudaEventDestroy(done));
    CUDA(cudaStreamDestroy(stream));
}

static void check_variables() {
    const int host_weights[4] = {1, -2, 3, 7};
    int expected = 5, seen, *out;
    for (int i = 0; i < 100; i++) expected += 2 * host_weights[i % 4] * i;
    CUDA(cudaMallocHost(&out, sizeof(int)));
    CUDA(cudaMemcpyToSymbol(weights, host_weights, sizeof host_weights));
    for (int round = 0; round < 2; round++) accumulate<<<1, 100, 100 * sizeof(int)>>>();
    report<<<1, 1>>>(out);
    CUDA(cudaMemcpyFromSymbol(&seen, total, sizeof seen));
    REQUIRE(seen == expected);
    REQUIRE(*out == expected * 7);
    CUDA(cudaFreeHost(out));
}

int main() {
    cudaDeviceProp properties;
    cudaFuncAttributes attributes;
    int blocks;
    CUDA(cudaGetDeviceProperties(&properties, 0));
    REQUIRE(properties.warpSize == 32 && properties.multiProcessorCount > 0 && properties.name[0]);
#ifdef LEAVE_FOLDER
    REQUIRE(chdir("/") == 0);
#endif
    CUDA(cudaFuncGetAttributes(&attributes, evaluate));
    REQUIRE(attributes.maxThreadsPerBlock == 1024 && attributes.ptxVersion == 75);
    CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, evaluate, 256, 0));
    REQUIRE(blocks > 0);

    std::thread(check_arithmetic).join();
    check_variables();
    // A reset gives the variables their initial values again.
    CUDA(cudaDeviceReset());
    check_variables();
    check_arithmetic();
    puts("all results are right");
}
