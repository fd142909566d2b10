// Graphs and a cooperative launch, through the runtime.
#include <vector>

#include "check.h"

const int BLOCKS = 12, THREADS = 64, COUNT = BLOCKS * THREADS;

__global__ void scale(int *values, int factor) { values[blockIdx.x * blockDim.x + threadIdx.x] *= factor; }

// CUDA 11 is installed without the headers that cooperative groups need, so one block does it all.
#if CUDART_VERSION < 12000
const int GROUPS = 1;

__global__ void reverse(int *values) {
    int value = values[threadIdx.x];
    __syncthreads();
    values[COUNT - 1 - threadIdx.x] = value;
}
#else
#include <cooperative_groups.h>
const int GROUPS = BLOCKS;

__global__ void reverse(int *values) {
    auto grid = cooperative_groups::this_grid();
    int value = values[grid.thread_rank()];
    grid.sync();
    values[grid.size() - 1 - grid.thread_rank()] = value;
}
#endif

static int *in, *out;
static cudaStream_t stream;

static cudaGraph_t capture(int factor) {
    int *values;
    void *arguments[] = {&values};
    cudaGraph_t graph;
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CUDA(cudaMallocAsync(&values, COUNT * sizeof(int), stream));
    CUDA(cudaMemcpyAsync(values, in, COUNT * sizeof(int), cudaMemcpyHostToDevice, stream));
    scale<<<BLOCKS, THREADS, 0, stream>>>(values, factor);
    CUDA(cudaLaunchCooperativeKernel((void *)reverse, GROUPS, COUNT / GROUPS, arguments, 0, stream));
    CUDA(cudaMemcpyAsync(out, values, COUNT * sizeof(int), cudaMemcpyDeviceToHost, stream));
    CUDA(cudaFreeAsync(values, stream));
    CUDA(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static void check(cudaGraphExec_t instance, int factor) {
    for (int it = 0; it < COUNT; it++) in[it] = it + factor;
    CUDA(cudaGraphLaunch(instance, stream));
    CUDA(cudaStreamSynchronize(stream));
    for (int it = 0; it < COUNT; it++) REQUIRE(out[it] == in[COUNT - 1 - it] * factor);
}

int main() {
    CUDA(cudaMallocHost(&in, COUNT * sizeof(int)));
    CUDA(cudaMallocHost(&out, COUNT * sizeof(int)));
    CUDA(cudaStreamCreate(&stream));
    cudaGraph_t graph = capture(3);
    cudaGraphExec_t instance;
    CUDA(cudaGraphInstantiateWithFlags(&instance, graph, 0));
    check(instance, 3);

    size_t count = 8;
    std::vector<cudaGraphNode_t> nodes(count);
    CUDA(cudaGraphGetNodes(graph, nodes.data(), &count));
    REQUIRE(count == 6);
    cudaMemcpy3DParms copy;
    CUDA(cudaGraphMemcpyNodeGetParams(nodes[1], &copy));
    REQUIRE(copy.srcPtr.ptr == in && copy.extent.width == COUNT * sizeof(int));
    cudaKernelNodeParams launch;
    CUDA(cudaGraphKernelNodeGetParams(nodes[2], &launch));
    REQUIRE(launch.func == (void *)scale && launch.gridDim.x == BLOCKS && *(int *)launch.kernelParams[1] == 3);
    int factor = 5;
    void *arguments[] = {launch.kernelParams[0], &factor};
    launch.kernelParams = arguments;
    CUDA(cudaGraphExecKernelNodeSetParams(instance, nodes[2], &launch));
    check(instance, 5);

    cudaGraph_t again = capture(7);
#if CUDART_VERSION >= 12000
    cudaGraphExecUpdateResultInfo info;
    CUDA(cudaGraphExecUpdate(instance, again, &info));
#else
    cudaGraphExecUpdateResult result;
    CUDA(cudaGraphExecUpdate(instance, again, &nodes[0], &result));
#endif
    CUDA(cudaGraphDestroy(graph));
    CUDA(cudaGraphDestroy(again));
    check(instance, 7);
    CUDA(cudaGraphExecDestroy(instance));
    puts("all results are right");
}
