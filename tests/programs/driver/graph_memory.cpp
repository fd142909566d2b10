// Memory that graphs allocate and free.
#include "graphs.h"

static CUdeviceptr allocation(CUgraph in, size_t size, Nodes after = {}) {
    CUDA_MEM_ALLOC_NODE_PARAMS it{{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}}, nullptr, 0, size};
    MUST(cuGraphAddMemAllocNode(&node, in, after.data(), after.size(), &it));
    return it.dptr;
}

static cuuint64_t bytes(CUgraphMem_attribute attribute) {
    cuuint64_t value;
    MUST(cuDeviceGetGraphMemAttribute(0, attribute, &value));
    return value;
}

CASE(within_one_graph) {
    start_with_graph();
    CUdeviceptr first, second, third;
    begin();
    TRY(cuMemAllocAsync(&first, 4096, stream));
    MUST(cuMemAllocAsync(&second, 4096, stream));
    MUST(cuMemsetD32Async(first, 1, 1024, stream));
    MUST(cuMemcpyDtoDAsync(second, first, 4096, stream));
    TRY(cuMemFreeAsync(first, stream));
    MUST(cuMemAllocAsync(&third, 4096, stream));
    MUST(cuMemsetD32Async(third, 5, 1024, stream));
    MUST(launch(append, 2, stream, second));
    MUST(cuMemcpyDtoHAsync(number, second, 4, stream));
    MUST(cuMemFreeAsync(second, stream));
    MUST(cuMemFreeAsync(third, stream));
    graph = end();
    describe(graph);
    SHOW(third == first);
    CUgraphExec executable = instance(graph), again;
    SHOW(run(executable));
    SHOW(run(executable));
    CUDA_MEM_ALLOC_NODE_PARAMS seen;
    CUdeviceptr freed;
    CUgraph clone;
    Nodes all = nodes_of(graph);
    TRY(cuGraphMemAllocNodeGetParams(all[1], &seen));
    printf("%d %zu %d\n", seen.dptr == second, seen.bytesize, seen.poolProps.location.type);
    TRY(cuGraphMemFreeNodeGetParams(all[4], &freed));
    SHOW(freed == first);
    TRY(cuGraphInstantiate(&again, graph, 0));
    TRY(cuGraphClone(&clone, graph));
    TRY(cuGraphAddChildGraphNode(&node, new_graph(), nullptr, 0, graph));
    TRY(cuGraphDestroyNode(all[2]));
    TRY(cuGraphRemoveDependencies(graph, &all[0], &all[1], nullptr, 1));
    MUST(cuGraphExecDestroy(executable));
    TRY(cuGraphInstantiate(&again, graph, 0));
}

CASE(beyond_its_graph) {
    start_with_graph();
    CUdeviceptr memory = allocation(graph, 64);
    CUgraphNode allocated = node;
    CUDA_MEMSET_NODE_PARAMS fill{memory, 0, 7, 4, 16, 1};
    MUST(cuGraphAddMemsetNode(&node, graph, &allocated, 1, &fill, context));
    CUgraphExec executable = instance(graph);
    TRY(cuMemFree(memory));
    run(executable);
    SHOW(peek(memory));
    TRY(cuGraphLaunch(executable, stream));
    TRY(cuMemFreeAsync(memory, stream));
    TRY(cuGraphLaunch(executable, stream));
    MUST(cuStreamSynchronize(stream));
    TRY(cuMemFree(memory));
    TRY(cuMemFree(memory));

    CUgraph freeing = new_graph();
    TRY(cuGraphAddMemFreeNode(&node, freeing, nullptr, 0, memory));
    CUgraphExec frees = instance(freeing);
    TRY(cuGraphLaunch(frees, stream));
    TRY(cuGraphLaunch(executable, stream));
    TRY(cuGraphLaunch(frees, stream));
    MUST(cuGraphExecDestroy(executable));

    executable = instance(graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
    run(executable);
    TRY(cuGraphLaunch(executable, stream));
    MUST(cuStreamSynchronize(stream));
    MUST(cuGraphExecDestroy(executable));
    MUST(cuGraphDestroy(graph));
    SHOW(peek(memory));
    TRY(cuMemFree(memory));
}

CASE(wrong_nodes) {
    start_with_graph();
    CUDA_MEM_ALLOC_NODE_PARAMS it{{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}}};
    TRY(cuGraphAddMemAllocNode(&node, graph, nullptr, 0, &it));
    it.bytesize = 64, it.poolProps.location.id = 99;
    TRY(cuGraphAddMemAllocNode(&node, graph, nullptr, 0, &it));
    CUdeviceptr memory = allocation(graph, 64);
    CUgraphNode allocated = node;
    TRY(cuGraphAddMemFreeNode(&node, graph, &allocated, 1, cleared(4)));
    TRY(cuGraphAddMemFreeNode(&node, graph, &allocated, 1, memory + 8));
    TRY(cuGraphAddMemFreeNode(&node, graph, &allocated, 1, memory));
    TRY(cuGraphAddMemFreeNode(&node, graph, &allocated, 1, memory));
    TRY(cuGraphAddMemFreeNode(&node, new_graph(), nullptr, 0, memory));
}

CASE(accounts) {
    start_with_graph();
    const size_t size = 64 << 20;
    SHOW(bytes(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT));
    CUdeviceptr memory = allocation(graph, size);
    CUgraphNode allocated = node;
    MUST(cuGraphAddMemFreeNode(&node, graph, &allocated, 1, memory));
    CUgraphExec executable = instance(graph);
    run(executable);
    for (int it = 0; it < 4; it++) SHOW(bytes(CUgraphMem_attribute(it)) == size);
    MUST(cuGraphExecDestroy(executable));
    MUST(cuGraphDestroy(graph));
    TRY(cuDeviceGraphMemTrim(0));
    for (int it = 0; it < 4; it++) SHOW(bytes(CUgraphMem_attribute(it)) == size);
    cuuint64_t zero = 0, one = 1;
    for (int it = 0; it < 5; it++) TRY(cuDeviceSetGraphMemAttribute(0, CUgraphMem_attribute(it), &zero));
    for (int it = 0; it < 4; it++) SHOW(bytes(CUgraphMem_attribute(it)));
    TRY(cuDeviceSetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, &one));
    TRY(cuDeviceGraphMemTrim(99));
}
