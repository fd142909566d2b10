// Graphs that are built by hand: their shape, their nodes, and launching them.
#include "graphs.h"

CASE(making_and_destroying) {
    TRY(cuGraphCreate(&graph, 0));
    MUST(cuInit(0));
    TRY(cuGraphCreate(&graph, 0));
    TRY(cuGraphAddEmptyNode(&node, graph, nullptr, 0));
    TRY(cuGraphDestroy(graph));
    start_with_graph();
    CUgraphExec executable;
    TRY(cuGraphCreate(&graph, 1));
    TRY(cuGraphCreate(nullptr, 0));
    TRY(cuGraphDestroy(nullptr));
    TRY(cuGraphDestroyNode(nullptr));
    TRY(cuGraphExecDestroy(nullptr));
    TRY(cuGraphLaunch(nullptr, stream));
    TRY(cuGraphInstantiate(&executable, nullptr, 0));
    graph = new_graph();
    SHOW(run(graph));
    digit(graph, 2, {digit(graph, 1)});
    executable = instance(graph);
    TRY(cuGraphDestroy(graph));
    TRY(cuGraphUpload(executable, stream));
    SHOW(*number);
    SHOW(run(executable));
    TRY(cuGraphLaunch(executable, nullptr));
    TRY(cuGraphExecDestroy(executable));
    MUST(cuCtxSynchronize());
    SHOW(*number);
}

CASE(edges) {
    start_with_graph();
    CUgraphNode a = digit(graph, 1), b = digit(graph, 2), c = digit(graph, 3), from[4], to[4], stranger = empty(new_graph());
    CUgraphNode earlier[] = {c, a}, later[] = {a, b}, twice[] = {a, a};
    size_t count = 4;
    TRY(cuGraphAddDependencies(graph, earlier, later, nullptr, 2));
    describe(graph);
    SHOW(run(graph));
    TRY(cuGraphGetEdges(graph, from, to, nullptr, &count));
    for (int it = 0; it < 4; it++) printf("%d -> %d\n", place(graph, from[it]), place(graph, to[it]));
    SHOW(count);
    count = 1;
    TRY(cuGraphGetEdges(graph, from, to, nullptr, &count));
    SHOW(count);
    TRY(cuGraphGetEdges(graph, nullptr, nullptr, nullptr, &count));
    SHOW(count);
    TRY(cuGraphGetEdges(graph, from, nullptr, nullptr, &count));
    TRY(cuGraphGetRootNodes(graph, from, &count));
    SHOW(count == 1 && from[0] == c && !from[1]);
    count = 2;
    TRY(cuGraphNodeGetDependentNodes(a, to, nullptr, &count));
    SHOW(count == 1 && to[0] == b);
    count = 0;
    TRY(cuGraphGetNodes(graph, from, &count));
    SHOW(count);
    TRY(cuGraphGetNodes(graph, from, nullptr));
    TRY(cuGraphAddDependencies(graph, &a, &b, nullptr, 1));
    TRY(cuGraphAddDependencies(graph, &a, &a, nullptr, 1));
    TRY(cuGraphAddDependencies(graph, &a, &stranger, nullptr, 1));
    TRY(cuGraphAddDependencies(graph, nullptr, nullptr, nullptr, 0));
    TRY(cuGraphAddDependencies(graph, nullptr, nullptr, nullptr, 1));
    TRY(cuGraphAddEmptyNode(&node, graph, twice, 2));
    TRY(cuGraphAddEmptyNode(&node, graph, &stranger, 1));
    TRY(cuGraphAddEmptyNode(&node, graph, nullptr, 1));
    TRY(cuGraphAddEmptyNode(nullptr, graph, nullptr, 0));
    TRY(cuGraphRemoveDependencies(graph, &b, &a, nullptr, 1));
    TRY(cuGraphRemoveDependencies(graph, &c, &a, nullptr, 1));
    TRY(cuGraphAddDependencies(graph, &b, &c, nullptr, 1));
    SHOW(run(graph));
    TRY(cuGraphDestroyNode(a));
    describe(graph);
    SHOW(run(graph));
}

CASE(edge_data) {
    start_with_graph();
    CUgraphNode a = digit(graph, 1), b = digit(graph, 2), c = empty(graph), from, to;
    CUgraphEdgeData early{CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 0, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC}, wrong{9}, seen{};
    size_t count = 1;
    TRY(cuGraphAddDependencies(graph, &a, &c, &early, 1));
    TRY(cuGraphAddDependencies(graph, &a, &b, &wrong, 1));
    TRY(cuGraphAddDependencies(graph, &a, &b, &early, 1));
    TRY(cuGraphGetEdges(graph, &from, &to, nullptr, &count));
    TRY(cuGraphNodeGetDependencies(b, &from, nullptr, &count));
    TRY(cuGraphGetEdges(graph, &from, &to, &seen, &count));
    SHOW(memcmp(&seen, &early, sizeof seen));
    TRY(cuGraphRemoveDependencies(graph, &a, &b, nullptr, 1));
    TRY(cuGraphRemoveDependencies(graph, &a, &b, &early, 1));
}

CASE(instantiating) {
    start_with_graph();
    CUgraphNode a = digit(graph, 1), b = digit(graph, 2, {a});
    CUgraphExec executable;
    cuuint64_t flags;
    for (unsigned wanted : {0, 1, 2, 8, 16}) {
        CUresult status = cuGraphInstantiate(&executable, graph, wanted);
        if (!status) MUST(cuGraphExecGetFlags(executable, &flags));
        printf("flags %u: %s, %d\n", wanted, name_of(status), status ? -1 : int(flags));
    }
    CUDA_GRAPH_INSTANTIATE_PARAMS how{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD | 1, stream, a, CUDA_GRAPH_INSTANTIATE_ERROR};
    TRY(cuGraphInstantiateWithParams(&executable, graph, &how));
    MUST(cuGraphExecGetFlags(executable, &flags));
    printf("%d %d %d\n", how.result_out, place(graph, how.hErrNode_out), int(flags));
    SHOW(run(executable));
    TRY(cuGraphAddDependencies(graph, &b, &a, nullptr, 1));
    TRY(cuGraphInstantiateWithParams(&executable, graph, &how));
    SHOW(how.result_out);
    MUST(cuGraphRemoveDependencies(graph, &b, &a, nullptr, 1));

    CUresult (*of_cuda_11)(CUgraphExec *, CUgraph, CUgraphNode *, char *, size_t);
    char log[64] = "?";
    MUST(cuGetProcAddress("cuGraphInstantiate", (void **)&of_cuda_11, 11000, 0, nullptr));
    TRY(of_cuda_11(&executable, graph, nullptr, log, sizeof log));
    SHOW(run(executable));
}

CASE(kernel_nodes) {
    start_with_graph();
    CUDA_KERNEL_NODE_PARAMS seen{}, *it = call(add, 3, CUdeviceptr(number), 5);
    it->gridDimY = 2;
    TRY(cuGraphAddKernelNode(&node, graph, nullptr, 0, it));
    call(append, 9);
    SHOW(run(graph));
    TRY(cuGraphKernelNodeGetParams(node, &seen));
    printf("%d %u %u %u %d %d\n", seen.func == add, seen.gridDimY, seen.blockDimX, *(unsigned *)seen.kernelParams[0], !seen.extra, seen.ctx == context);
    // Programs change the list that they were given, and hand it back.
    unsigned amount = 7;
    seen.kernelParams[0] = &amount;
    TRY(cuGraphKernelNodeSetParams(node, &seen));
    SHOW(run(graph));

    struct { unsigned digit; void *number; } packed{4, number};
    size_t size = sizeof packed;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    it = call(append, 0), it->extra = extra;
    TRY(cuGraphKernelNodeSetParams(node, it));
    it->kernelParams = nullptr;
    TRY(cuGraphKernelNodeSetParams(node, it));
    SHOW(run(graph));

    CUlibrary library;
    CUkernel kernel;
    MUST(cuLibraryLoadData(&library, DIGITS, nullptr, nullptr, 0, nullptr, nullptr, 0));
    MUST(cuLibraryGetKernel(&kernel, library, "append"));
    it = call(nullptr, 6), it->kern = kernel;
    TRY(cuGraphKernelNodeSetParams(node, it));
    SHOW(run(graph));
    MUST(cuGraphKernelNodeGetParams(node, &seen));
    printf("%d %d\n", seen.kern == kernel, seen.func != nullptr);
    TRY(cuGraphKernelNodeSetParams(node, call(CUfunction(kernel), 5)));
    SHOW(run(graph));

    TRY(cuGraphAddKernelNode(&node, graph, nullptr, 0, call(append, 1, 0, 2048)));
    TRY(cuGraphAddKernelNode(&node, graph, nullptr, 0, call(append, 1, 0, 0)));
    TRY(cuGraphAddKernelNode(&node, graph, nullptr, 0, call(nullptr, 1)));
    TRY(cuGraphAddKernelNode(&node, graph, nullptr, 0, nullptr));
    TRY(cuGraphKernelNodeGetParams(empty(graph), &seen));
    TRY(cuGraphKernelNodeSetParams(empty(graph), call(append, 1)));
}

CASE(kernel_node_attributes) {
    start_with_graph();
    CUgraphNode a = digit(graph, 1), b = digit(graph, 2, {a});
    CUkernelNodeAttrValue value{}, seen;
    for (int id = 0; id < 18; id++) {
        memset(&seen, 0, sizeof seen);
        CUresult status = cuGraphKernelNodeGetAttribute(a, CUkernelNodeAttrID(id), &seen);
        printf("attribute %d: %s\n", id, name_of(status));
    }
    value.priority = -1;
    TRY(cuGraphKernelNodeSetAttribute(a, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value));
    value.cooperative = 1;
    TRY(cuGraphKernelNodeSetAttribute(a, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
    TRY(cuGraphKernelNodeSetAttribute(a, CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    TRY(cuGraphKernelNodeSetAttribute(empty(graph), CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
    TRY(cuGraphKernelNodeCopyAttributes(b, a));
    MUST(cuGraphKernelNodeSetParams(a, call(append, 3)));
    for (CUgraphNode it : {a, b}) {
        MUST(cuGraphKernelNodeGetAttribute(it, CU_LAUNCH_ATTRIBUTE_PRIORITY, &seen));
        SHOW(seen.priority);
        MUST(cuGraphKernelNodeGetAttribute(it, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &seen));
        SHOW(seen.cooperative);
    }
    SHOW(run(graph));
}

CASE(copies_and_fills) {
    start_with_graph();
    CUdeviceptr memory = cleared(64);
    CUgraphNode fill, copy;
    CUDA_MEMSET_NODE_PARAMS rows{memory, 16, 0x1234, 2, 3, 2}, seen_rows;
    CUDA_MEMCPY3D out = copy_of(CUdeviceptr(number), memory, 32), seen;
    TRY(cuGraphAddMemsetNode(&fill, graph, nullptr, 0, &rows, context));
    TRY(cuGraphAddMemcpyNode(&copy, graph, &fill, 1, &out, context));
    run(graph);
    printf("%x %x %x %x %x\n", number[0], number[1], number[2], number[4], number[5]);
    TRY(cuGraphMemsetNodeGetParams(fill, &seen_rows));
    SHOW(memcmp(&seen_rows, &rows, sizeof rows));
    TRY(cuGraphMemcpyNodeGetParams(copy, &seen));
    printf("%d %d %zu %zu %zu\n", seen.srcMemoryType, seen.srcDevice == memory, seen.WidthInBytes, seen.Height, seen.Depth);
    rows = {memory, 0, 77, 4, 16, 1}, out.srcXInBytes = 32;
    TRY(cuGraphMemsetNodeSetParams(fill, &rows));
    TRY(cuGraphMemcpyNodeSetParams(copy, &out));
    SHOW(run(graph));

    for (CUDA_MEMSET_NODE_PARAMS wrong : {CUDA_MEMSET_NODE_PARAMS{memory, 0, 1, 3, 1, 1}, {memory, 0, 1, 4, 0, 1}, {memory, 0, 1, 4, 1, 0},
                                          {memory, 0, 1, 4, 1 << 30, 1}, {0, 0, 1, 4, 1, 1}, {memory, 0, 256, 1, 1, 1}, {memory + 1, 0, 1, 4, 1, 1}})
        TRY(cuGraphAddMemsetNode(&node, graph, nullptr, 0, &wrong, context));
    for (CUDA_MEMCPY3D wrong : {copy_of(memory, memory + 8, 0), copy_of(memory, 0, 4), copy_of(memory, memory, 1 << 30)})
        TRY(cuGraphAddMemcpyNode(&node, graph, nullptr, 0, &wrong, context));
    TRY(cuGraphAddMemsetNode(&node, graph, nullptr, 0, &rows, nullptr));
    TRY(cuGraphAddMemcpyNode(&node, graph, nullptr, 0, &out, nullptr));
    TRY(cuGraphMemsetNodeGetParams(copy, &rows));
    TRY(cuGraphMemcpyNodeSetParams(fill, &out));
}

// Ordinary host memory is read and written at each launch.
CASE(pageable_memory) {
    start_with_graph();
    static unsigned in, out;
    CUdeviceptr memory = cleared(4);
    CUDA_HOST_NODE_PARAMS consume{[](void *) { *number = out; }};
    CUDA_MEMCPY3D up = copy_of(memory, 0, 4), down = copy_of(0, memory, 4);
    up.srcMemoryType = down.dstMemoryType = CU_MEMORYTYPE_HOST, up.srcHost = &in, down.dstHost = &out;
    CUgraphNode nodes[5];
    nodes[0] = empty(graph);
    MUST(cuGraphAddMemcpyNode(nodes + 1, graph, nodes, 1, &up, context));
    MUST(cuGraphAddKernelNode(nodes + 2, graph, nodes + 1, 1, call(append, 1, memory)));
    MUST(cuGraphAddMemcpyNode(nodes + 3, graph, nodes + 2, 1, &down, context));
    MUST(cuGraphAddHostNode(nodes + 4, graph, nodes + 3, 1, &consume));
    CUgraphExec executable = instance(graph);
    for (unsigned value : {4, 8}) in = value, SHOW(run(executable));
}

CASE(host_nodes) {
    start_with_graph();
    CUDA_HOST_NODE_PARAMS it{append_on_host, (void *)2}, seen, none{};
    CUgraphNode first = digit(graph, 1);
    TRY(cuGraphAddHostNode(&node, graph, &first, 1, &it));
    digit(graph, 3, {node});
    SHOW(run(graph));
    TRY(cuGraphHostNodeGetParams(node, &seen));
    SHOW(seen.fn == it.fn && seen.userData == it.userData);
    it.userData = (void *)7;
    TRY(cuGraphHostNodeSetParams(node, &it));
    SHOW(run(graph));
    TRY(cuGraphHostNodeSetParams(node, &none));
    TRY(cuGraphAddHostNode(&node, graph, nullptr, 0, &none));
}

CASE(event_nodes) {
    start_with_graph();
    CUevent opened = new_event(), done = new_event(), spare = new_event(), seen;
    CUgraphNode wait, record;
    TRY(cuGraphAddEventWaitNode(&wait, graph, nullptr, 0, spare));
    CUgraphNode work = digit(graph, 2, {wait});
    TRY(cuGraphAddEventRecordNode(&record, graph, &work, 1, spare));
    TRY(cuGraphEventWaitNodeSetEvent(wait, opened));
    TRY(cuGraphEventRecordNodeSetEvent(record, done));
    TRY(cuGraphEventWaitNodeGetEvent(wait, &seen));
    SHOW(seen == opened);
    TRY(cuGraphEventRecordNodeGetEvent(record, &seen));
    SHOW(seen == done);
    TRY(cuGraphEventRecordNodeGetEvent(wait, &seen));
    TRY(cuGraphEventWaitNodeSetEvent(record, done));
    TRY(cuGraphAddEventWaitNode(&node, graph, nullptr, 0, nullptr));
    CUgraphExec executable = instance(graph);
    MUST(cuLaunchHostFunc(other, wait_at_gate, nullptr));
    MUST(launch(append, 1, other));
    MUST(cuEventRecord(opened, other));
    MUST(cuGraphLaunch(executable, stream));
    TRY(cuEventQuery(done));
    gate = true;
    TRY(cuEventSynchronize(done));
    SHOW(*number);
    float elapsed;
    TRY(cuEventElapsedTime(&elapsed, opened, done));
}

CASE(value_nodes) {
    start_with_graph();
    CUstreamBatchMemOpParams step{};
    step.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, CUdeviceptr(number), {4}};
    CUDA_BATCH_MEM_OP_NODE_PARAMS it{context, 1, &step, 0}, seen{};
    TRY(cuGraphAddBatchMemOpNode(&node, graph, nullptr, 0, &it));
    digit(graph, 1, {node});
    step.writeValue.value = 5;
    CUgraphExec executable = instance(graph);
    SHOW(run(executable));
    TRY(cuGraphBatchMemOpNodeGetParams(node, &seen));
    printf("%d %u %u\n", seen.ctx == context, seen.count, seen.paramArray->writeValue.value);
    TRY(cuGraphBatchMemOpNodeSetParams(node, &it));
    SHOW(run(graph));
    step.writeValue.value = 6;
    TRY(cuGraphExecBatchMemOpNodeSetParams(executable, node, &it));
    SHOW(run(executable));
}

CASE(children_and_clones) {
    start_with_graph();
    CUgraph inner = new_graph(), held, clone;
    digit(inner, 3, {digit(inner, 2)});
    CUgraphNode first = digit(graph, 1), child, twin;
    TRY(cuGraphAddChildGraphNode(&child, graph, &first, 1, inner));
    CUgraphNode last = digit(graph, 5, {child});
    MUST(cuGraphDestroy(inner));
    SHOW(run(graph));
    TRY(cuGraphClone(&clone, graph));
    TRY(cuGraphChildGraphNodeGetGraph(child, &held));
    digit(held, 4, {nodes_of(held)[1]});
    TRY(cuGraphDestroy(held));
    TRY(cuGraphChildGraphNodeGetGraph(first, &held));
    TRY(cuGraphNodeFindInClone(&twin, last, clone));
    MUST(cuGraphKernelNodeSetParams(twin, call(append, 9)));
    describe(clone);
    SHOW(run(graph));
    SHOW(run(clone));
    TRY(cuGraphNodeFindInClone(&twin, last, graph));
    TRY(cuGraphNodeFindInClone(&twin, empty(graph), clone));
    TRY(cuGraphAddChildGraphNode(&node, graph, nullptr, 0, nullptr));
}

CASE(nodes_of_any_type) {
    start_with_graph();
    CUdeviceptr memory = cleared(4);
    CUgraph inner = new_graph(), held;
    digit(inner, 4);
    CUgraphNodeParams all[] = {{CU_GRAPH_NODE_TYPE_MEMSET}, {CU_GRAPH_NODE_TYPE_MEMCPY}, {CU_GRAPH_NODE_TYPE_KERNEL},       {CU_GRAPH_NODE_TYPE_HOST},
                               {CU_GRAPH_NODE_TYPE_GRAPH},  {CU_GRAPH_NODE_TYPE_EMPTY},  {CU_GRAPH_NODE_TYPE_EVENT_RECORD}, {CU_GRAPH_NODE_TYPE_WAIT_EVENT}};
    all[0].memset = {memory, 0, 1, 4, 1, 1, context};
    all[1].memcpy = {0, 0, context, copy_of(CUdeviceptr(number), memory, 4)};
    memcpy(&all[2].kernel, call(append, 2), sizeof all[2].kernel);
    all[3].host = {append_on_host, (void *)3};
    all[4].graph = {inner, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE};
    all[6].eventRecord = {new_event()}, all[7].eventWait = {new_event()};
    Nodes made;
    for (auto &it : all) TRY(cuGraphAddNode(&node, graph, made.empty() ? nullptr : &made.back(), nullptr, !made.empty(), &it)), made.push_back(node);
    describe(graph);
    MUST(cuGraphChildGraphNodeGetGraph(made[4], &held));
    SHOW(held == inner);
    TRY(cuGraphDestroy(inner));
    CUgraphExec executable = instance(graph);
    SHOW(run(executable));
    all[3].host.userData = (void *)8, all[0].memset.value = 7;
    TRY(cuGraphNodeSetParams(made[3], &all[3]));
    TRY(cuGraphExecNodeSetParams(executable, made[0], &all[0]));
    SHOW(run(graph));
    SHOW(run(executable));
    TRY(cuGraphNodeSetParams(made[0], &all[3]));
    TRY(cuGraphNodeSetParams(made[5], &all[5]));
    all[5].reserved2 = 1;
    TRY(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &all[5]));
    CUgraphNodeParams unknown{CUgraphNodeType(99)};
    TRY(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &unknown));
}

CASE(launches_of_one_instance_are_ordered) {
    start_with_graph();
    digit(graph, 2);
    CUgraphExec executable = instance(graph);
    MUST(cuLaunchHostFunc(other, wait_at_gate, nullptr));
    MUST(launch(append, 1, other));
    MUST(cuGraphLaunch(executable, other));
    MUST(cuGraphLaunch(executable, stream));
    MUST(cuGraphExecDestroy(executable));
    usleep(100000);
    gate = true;
    MUST(cuCtxSynchronize());
    SHOW(*number);
}

CASE(wide_and_deep) {
    start_with_graph();
    Nodes layer;
    for (int depth = 0; depth < 50; depth++) {
        Nodes next(8);
        for (CUgraphNode &it : next) MUST(cuGraphAddKernelNode(&it, graph, layer.data(), layer.size(), call(add, depth)));
        layer = next;
    }
    digit(graph, 1, layer);
    CUgraph clone;
    CUgraphExecUpdateResultInfo info;
    MUST(cuGraphClone(&clone, graph));
    CUgraphExec executable = instance(graph);
    TRY(cuGraphExecUpdate(executable, clone, &info));
    SHOW(run(executable));
}

CASE(nodes_of_two_contexts) {
    start_with_graph();
    CUgraphNode first = digit(graph, 1);
    CUcontext second;
    MUST(cuCtxCreate(&second, 0, 0));
    TRY(cuGraphAddKernelNode(&node, graph, &first, 1, call(function(load(DIGITS), "append"), 2)));
    MUST(cuCtxSetCurrent(context));
    digit(graph, 3, {node});
    SHOW(run(graph));
}

static std::atomic<int> destroyed;
static bool is_destroyed() {
    for (int wait = 0; wait < 300 && !destroyed; wait++) usleep(1000);
    return destroyed.exchange(0);
}

CASE(user_objects) {
    start_with_graph();
    CUuserObject object;
    CUhostFn destroy = [](void *count) { ++*(std::atomic<int> *)count; };
    TRY(cuUserObjectCreate(&object, &destroyed, destroy, 0, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    TRY(cuUserObjectCreate(&object, &destroyed, destroy, 1, 0));
    TRY(cuUserObjectCreate(&object, &destroyed, nullptr, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    TRY(cuUserObjectCreate(&object, &destroyed, destroy, 2, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    TRY(cuUserObjectRetain(object, 0));
    TRY(cuUserObjectRetain(object, 1));
    TRY(cuUserObjectRelease(object, 2));
    SHOW(is_destroyed());
    TRY(cuGraphRetainUserObject(graph, object, 1, 2));
    TRY(cuGraphRetainUserObject(graph, object, 2, 0));
    TRY(cuUserObjectRelease(object, 1));
    TRY(cuGraphReleaseUserObject(graph, object, 1));
    SHOW(is_destroyed());
    TRY(cuGraphReleaseUserObject(graph, object, 1));
    SHOW(is_destroyed());

    // Clones, instances and launches keep it too.
    CUgraph clone;
    MUST(cuUserObjectCreate(&object, &destroyed, destroy, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    TRY(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    CUDA_HOST_NODE_PARAMS wait{wait_at_gate};
    MUST(cuGraphAddHostNode(&node, graph, nullptr, 0, &wait));
    MUST(cuGraphClone(&clone, graph));
    MUST(cuGraphDestroy(graph));
    CUgraphExec executable = instance(clone);
    MUST(cuGraphDestroy(clone));
    MUST(cuGraphLaunch(executable, stream));
    MUST(cuGraphExecDestroy(executable));
    SHOW(is_destroyed());
    gate = true;
    MUST(cuStreamSynchronize(stream));
    for (int wait = 0; wait < 10000 && !destroyed; wait++) usleep(1000);
    SHOW(is_destroyed());
}

CASE(drawing) {
    start_with_graph();
    empty(graph, {digit(graph, 1), empty(graph)});
    char path[] = "/tmp/graph-XXXXXX", text[4096] = "";
    int file = mkstemp(path);
    TRY(cuGraphDebugDotPrint(graph, path, 0));
    SHOW(read(file, text, sizeof text - 1) > 0 && !unlink(path));
    int arrows = 0;
    for (char *at = text; (at = strstr(at, "->")); at++) arrows++;
    printf("%.7s, %d arrows, %d\n", text, arrows, strstr(text, "append") != nullptr);
    TRY(cuGraphDebugDotPrint(graph, "/no/such/folder/graph.dot", 0));
    TRY(cuGraphDebugDotPrint(graph, nullptr, 0));
}
