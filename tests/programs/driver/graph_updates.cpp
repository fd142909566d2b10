// Changing a graph's instance: one node at a time, or all from another graph.
#include "graphs.h"

CASE(single_nodes) {
    start_with_graph();
    CUdeviceptr memory = cleared(64);
    CUDA_MEMSET_NODE_PARAMS rows{memory, 0, 1, 4, 1, 1};
    CUDA_MEMCPY3D out = copy_of(CUdeviceptr(number), memory, 4);
    CUDA_HOST_NODE_PARAMS host{append_on_host, (void *)3};
    CUgraph inner = new_graph(), longer = new_graph();
    CUgraphNode fill, copy, on_host, child, in_child = digit(inner, 4);
    MUST(cuGraphAddMemsetNode(&fill, graph, nullptr, 0, &rows, context));
    MUST(cuGraphAddMemcpyNode(&copy, graph, &fill, 1, &out, context));
    CUgraphNode kernel = digit(graph, 2, {copy});
    MUST(cuGraphAddHostNode(&on_host, graph, &kernel, 1, &host));
    MUST(cuGraphAddChildGraphNode(&child, graph, &on_host, 1, inner));
    CUgraphExec executable = instance(graph);
    SHOW(run(executable));
    rows.dst += 8, rows.value = 5, out.srcDevice += 8, host.userData = (void *)7;
    MUST(cuGraphKernelNodeSetParams(in_child, call(append, 8)));
    TRY(cuGraphExecMemsetNodeSetParams(executable, fill, &rows, context));
    TRY(cuGraphExecMemcpyNodeSetParams(executable, copy, &out, context));
    TRY(cuGraphExecKernelNodeSetParams(executable, kernel, call(append, 6)));
    TRY(cuGraphExecHostNodeSetParams(executable, on_host, &host));
    TRY(cuGraphExecChildGraphNodeSetParams(executable, child, inner));
    SHOW(run(executable));
    SHOW(run(graph));
    TRY(cuGraphExecKernelNodeSetParams(executable, kernel, call(add, 1, CUdeviceptr(number), 4)));
    SHOW(run(executable));
    MUST(cuGraphChildGraphNodeGetGraph(child, &inner));
    TRY(cuGraphExecKernelNodeSetParams(executable, nodes_of(inner)[0], call(append, 1)));
    SHOW(run(executable));

    digit(longer, 2, {digit(longer, 1)});
    TRY(cuGraphExecChildGraphNodeSetParams(executable, child, longer));
    TRY(cuGraphExecKernelNodeSetParams(executable, on_host, call(append, 1)));
    TRY(cuGraphExecKernelNodeSetParams(executable, digit(graph, 1), call(append, 1)));
    rows.height = 2, rows.pitch = 16, out.Height = 2, out.srcPitch = out.dstPitch = 16;
    TRY(cuGraphExecMemsetNodeSetParams(executable, fill, &rows, context));
    TRY(cuGraphExecMemcpyNodeSetParams(executable, copy, &out, context));
}

CASE(events) {
    start_with_graph();
    CUevent first = new_event(), opened = new_event(), done = new_event();
    CUgraphNode wait, record;
    MUST(cuGraphAddEventWaitNode(&wait, graph, nullptr, 0, first));
    MUST(cuGraphAddEventRecordNode(&record, graph, &wait, 1, new_event()));
    CUgraphExec executable = instance(graph);
    TRY(cuGraphExecEventWaitNodeSetEvent(executable, wait, opened));
    TRY(cuGraphExecEventRecordNodeSetEvent(executable, record, done));
    TRY(cuGraphExecEventRecordNodeSetEvent(executable, wait, done));
    MUST(cuLaunchHostFunc(other, wait_at_gate, nullptr));
    MUST(cuEventRecord(opened, other));
    MUST(cuGraphLaunch(executable, stream));
    usleep(100000);
    TRY(cuEventQuery(done));
    gate = true;
    TRY(cuEventSynchronize(done));
}

CASE(a_queued_launch_keeps_its_parameters) {
    start_with_graph();
    node = digit(graph, 1);
    CUgraphExec executable = instance(graph);
    MUST(cuLaunchHostFunc(stream, wait_at_gate, nullptr));
    MUST(cuGraphLaunch(executable, stream));
    MUST(cuGraphExecKernelNodeSetParams(executable, node, call(append, 2)));
    MUST(cuGraphLaunch(executable, stream));
    gate = true;
    MUST(cuStreamSynchronize(stream));
    SHOW(*number);
}

CASE(enabling) {
    start_with_graph();
    CUgraphNode a = digit(graph, 1), b = digit(graph, 2, {a}), c = empty(graph, {b});
    digit(graph, 3, {c});
    CUgraphExec executable = instance(graph);
    CUgraphExecUpdateResultInfo info;
    unsigned enabled;
    TRY(cuGraphNodeGetEnabled(executable, b, &enabled));
    SHOW(enabled);
    TRY(cuGraphNodeSetEnabled(executable, b, 0));
    TRY(cuGraphExecKernelNodeSetParams(executable, b, call(append, 5)));
    SHOW(run(executable));
    TRY(cuGraphExecUpdate(executable, graph, &info));
    MUST(cuGraphNodeGetEnabled(executable, b, &enabled));
    SHOW(enabled);
    TRY(cuGraphNodeSetEnabled(executable, b, 1));
    SHOW(run(executable));
    TRY(cuGraphNodeSetEnabled(executable, c, 0));
    TRY(cuGraphNodeGetEnabled(executable, c, &enabled));
}

static void update(CUgraphExec executable, CUgraph from) {
    CUgraphExecUpdateResultInfo info{};
    CUresult status = cuGraphExecUpdate(executable, from, &info);
    printf("%s, result %d, at %d from %d: %u\n", name_of(status), info.result, place(from, info.errorNode), place(from, info.errorFromNode), run(executable));
}

CASE(whole_graphs) {
    start_with_graph();
    CUgraphNode first = digit(graph, 1);
    digit(graph, 3, {digit(graph, 2, {first})});
    CUgraphExec executable = instance(graph);
    CUgraph it = new_graph();
    digit(it, 6, {digit(it, 5, {digit(it, 4)})});
    update(executable, it);
    TRY(cuGraphExecKernelNodeSetParams(executable, first, call(append, 9)));
    TRY(cuGraphExecKernelNodeSetParams(executable, nodes_of(it)[0], call(append, 8)));
    SHOW(run(executable));

    // The same chain, made from its end.
    it = new_graph();
    CUgraphNode chain[] = {digit(it, 1), digit(it, 2), digit(it, 3)};
    MUST(cuGraphAddDependencies(it, chain + 1, chain, nullptr, 2));
    update(executable, it);
    empty(it);
    update(executable, it);

    it = new_graph();
    digit(it, 7, {empty(it, {digit(it, 7)})});
    update(executable, it);
    it = new_graph(), first = digit(it, 7);
    digit(it, 7, {first, digit(it, 7, {first})});
    update(executable, it);
    it = new_graph(), first = digit(it, 7);
    digit(it, 7, {digit(it, 7, {first})});
    CUkernelNodeAttrValue value{};
    value.cooperative = 1;
    MUST(cuGraphKernelNodeSetAttribute(first, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
    update(executable, it);

    CUresult (*of_cuda_11)(CUgraphExec, CUgraph, CUgraphNode *, CUgraphExecUpdateResult *);
    CUgraphExecUpdateResult result;
    MUST(cuGetProcAddress("cuGraphExecUpdate", (void **)&of_cuda_11, 11000, 0, nullptr));
    empty(it);
    TRY(of_cuda_11(executable, it, &node, &result));
    SHOW(result);
    TRY(of_cuda_11(executable, graph, &node, &result));
    SHOW(run(executable));
}

CASE(the_order_of_dependencies_counts) {
    start_with_graph();
    auto triangle = [](bool swapped) {
        CUgraph it = new_graph();
        CUgraphNode a = digit(it, 1), b = digit(it, 2, {a});
        digit(it, 3, swapped ? Nodes{b, a} : Nodes{a, b});
        return it;
    };
    CUgraphExec executable = instance(triangle(false));
    CUgraphExecUpdateResultInfo info;
    TRY(cuGraphExecUpdate(executable, triangle(true), &info));
    SHOW(info.result);
}

// What an inference server does for each token.
CASE(capturing_again) {
    start_with_graph();
    CUdeviceptr memory = cleared(1024);
    CUgraphExec executable = nullptr;
    for (unsigned turn = 1; turn < 4; turn++) {
        begin();
        MUST(cuMemsetD32Async(memory + 4 * turn, turn, turn, stream));
        MUST(cuMemcpyDtoHAsync(number, memory + 4 * turn, 4 * turn, stream));
        MUST(launch(turn == 2 ? add : append, turn, stream));
        graph = end();
        executable = executable ? executable : instance(graph);
        update(executable, graph);
        MUST(cuGraphDestroy(graph));
    }
}
