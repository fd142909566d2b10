// What the tests of graphs share. Their work writes decimal digits, so a number shows what ran and in which order.
#pragma once
#include <algorithm>
#include <utility>

#include "kernels.h"

inline const char DIGITS[] = R"(
.version 7.0
.target sm_70
.address_size 64

// *number = *number * 10 + digit
.visible .entry append(.param .u32 digit, .param .u64 number) {
    .reg .b32 %r<3>; .reg .b64 %a;
    ld.param.u32 %r0, [digit]; ld.param.u64 %a, [number];
    ld.u32 %r1, [%a]; mad.lo.u32 %r2, %r1, 10, %r0; st.u32 [%a], %r2;
    ret;
}

// *number += amount, in each thread
.visible .entry add(.param .u32 amount, .param .u64 number) {
    .reg .b32 %r; .reg .b64 %a;
    ld.param.u32 %r, [amount]; ld.param.u64 %a, [number];
    red.add.u32 [%a], %r;
    ret;
}
)";

inline CUcontext context;
inline CUstream stream, other;
inline CUfunction append, add;
inline CUgraph graph;
inline CUgraphNode node;
// Pinned, so that host functions can append too.
inline unsigned *number;

inline CUgraph new_graph() {
    CUgraph made;
    MUST(cuGraphCreate(&made, 0));
    return made;
}

inline CUevent new_event(unsigned flags = 0) {
    CUevent made;
    MUST(cuEventCreate(&made, flags));
    return made;
}

inline void start_with_graph() {
    context = start();
    CUmodule module = load(DIGITS);
    append = function(module, "append"), add = function(module, "add");
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    MUST(cuMemAllocHost((void **)&number, 64));
    memset(number, 0, 64);
    graph = new_graph();
}

// The parameters of a kernel node. They last until the next call.
inline CUDA_KERNEL_NODE_PARAMS *call(CUfunction kernel, unsigned value, CUdeviceptr at = CUdeviceptr(number), unsigned threads = 1) {
    static unsigned first;
    static CUdeviceptr second;
    static void *arguments[] = {&first, &second};
    static CUDA_KERNEL_NODE_PARAMS it;
    first = value, second = at;
    return &(it = {kernel, 1, 1, 1, threads, 1, 1, 0, arguments});
}

// As `zeroed`, for streams that do not wait for the legacy one.
inline CUdeviceptr cleared(size_t size) {
    CUdeviceptr memory = zeroed(size);
    MUST(cuCtxSynchronize());
    return memory;
}

inline CUresult launch(CUfunction kernel, unsigned value, CUstream on, CUdeviceptr at = CUdeviceptr(number)) {
    return cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, on, call(kernel, value, at)->kernelParams, nullptr);
}

inline void append_on_host(void *digit) { *number = *number * 10 + unsigned(size_t(digit)); }

inline CUDA_MEMCPY3D copy_of(CUdeviceptr to, CUdeviceptr from, size_t size) {
    CUDA_MEMCPY3D it{};
    it.srcMemoryType = it.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    it.dstDevice = to, it.srcDevice = from, it.WidthInBytes = size, it.Height = it.Depth = 1;
    return it;
}

using Nodes = std::vector<CUgraphNode>;

inline CUgraphNode digit(CUgraph in, unsigned value, Nodes after = {}) {
    CUgraphNode made;
    MUST(cuGraphAddKernelNode(&made, in, after.data(), after.size(), call(append, value)));
    return made;
}

inline CUgraphNode empty(CUgraph in, Nodes after = {}) {
    CUgraphNode made;
    MUST(cuGraphAddEmptyNode(&made, in, after.data(), after.size()));
    return made;
}

inline Nodes nodes_of(CUgraph of) {
    size_t count;
    MUST(cuGraphGetNodes(of, nullptr, &count));
    Nodes all(count);
    if (count) MUST(cuGraphGetNodes(of, all.data(), &count));
    return all;
}

// A node's place in its graph, or -1.
inline int place(CUgraph in, CUgraphNode of) {
    Nodes all = nodes_of(in);
    size_t found = std::find(all.begin(), all.end(), of) - all.begin();
    return found < all.size() ? found : -1;
}

// Prints each node's type, and the places of its dependencies.
inline void describe(CUgraph of) {
    printf("graph:");
    for (CUgraphNode it : nodes_of(of)) {
        CUgraphNodeType type;
        CUgraphNode before[16];
        CUgraphEdgeData data[16];
        size_t count = 16;
        MUST(cuGraphNodeGetType(it, &type));
        MUST(cuGraphNodeGetDependencies(it, before, data, &count));
        printf(" type %d after [", type);
        for (size_t index = 0; index < count; index++) printf(index ? " %d" : "%d", place(of, before[index]));
        printf("];");
    }
    printf("\n");
}

inline CUgraphExec instance(CUgraph of, unsigned long long flags = 0) {
    CUgraphExec made;
    MUST(cuGraphInstantiate(&made, of, flags));
    return made;
}

// The number that one launch writes.
inline unsigned run(CUgraphExec executable, CUstream on = stream) {
    *number = 0;
    MUST(cuGraphLaunch(executable, on));
    MUST(cuStreamSynchronize(on));
    return *number;
}

inline unsigned run(CUgraph of) {
    CUgraphExec executable = instance(of);
    unsigned result = run(executable);
    MUST(cuGraphExecDestroy(executable));
    return result;
}

inline void begin(CUstream on = stream, CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL) { MUST(cuStreamBeginCapture(on, mode)); }

inline CUgraph end(CUstream on = stream) {
    CUgraph made;
    MUST(cuStreamEndCapture(on, &made));
    return made;
}
