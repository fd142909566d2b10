// Capturing the work of streams into graphs.
#include "graphs.h"

static int status_of(CUstream of) {
    CUstreamCaptureStatus status;
    CUresult outcome = cuStreamIsCapturing(of, &status);
    return outcome ? -outcome : status;
}

CASE(a_sequence) {
    start_with_graph();
    CUdeviceptr memory = cleared(64);
    // This kernel is first used within the capture.
    CUlibrary library;
    CUkernel kernel;
    MUST(cuLibraryLoadData(&library, DIGITS, nullptr, nullptr, 0, nullptr, nullptr, 0));
    MUST(cuLibraryGetKernel(&kernel, library, "append"));
    TRY(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SHOW(status_of(stream));
    SHOW(status_of(other));
    TRY(cuMemsetD32Async(memory, 1, 4, stream));
    TRY(cuMemsetD8Async(memory, 1, 0, stream));
    TRY(launch(CUfunction(kernel), 2, stream, memory));
    TRY(cuMemcpyDtoHAsync(number, memory, 4, stream));
    TRY(cuMemcpyDtoHAsync(number, memory, 0, stream));
    TRY(cuLaunchHostFunc(stream, append_on_host, (void *)3));
    TRY(cuStreamWriteValue32(stream, CUdeviceptr(number + 1), 9, 0));
    TRY(launch(append, 4, stream));
    TRY(cuStreamEndCapture(stream, &graph));
    SHOW(status_of(stream));
    MUST(cuCtxSynchronize());
    SHOW(*number + number[1] + peek(memory));
    describe(graph);
    SHOW(run(graph));
    SHOW(number[1]);
    CUDA_MEMSET_NODE_PARAMS fill;
    CUDA_MEMCPY3D copy;
    MUST(cuGraphMemsetNodeGetParams(nodes_of(graph)[0], &fill));
    printf("%d %u %u %zu %zu\n", fill.dst == memory, fill.value, fill.elementSize, fill.width, fill.height);
    MUST(cuGraphMemcpyNodeGetParams(nodes_of(graph)[2], &copy));
    printf("%d %d %d %d %zu %zu %zu\n", copy.srcMemoryType, copy.srcDevice == memory, copy.dstMemoryType, copy.dstHost == number, copy.WidthInBytes, copy.Height, copy.Depth);
}

CASE(rectangles_and_pageable_memory) {
    start_with_graph();
    static unsigned in[4], out[8];
    CUdeviceptr memory = cleared(64);
    CUDA_MEMCPY2D rows{};
    rows.srcMemoryType = CU_MEMORYTYPE_HOST, rows.srcHost = in, rows.srcPitch = 8;
    rows.dstMemoryType = CU_MEMORYTYPE_DEVICE, rows.dstDevice = memory, rows.dstPitch = 16, rows.dstXInBytes = 4;
    rows.WidthInBytes = 8, rows.Height = 2;
    begin();
    TRY(cuMemsetD2D32Async(memory, 16, 7, 2, 2, stream));
    TRY(cuMemcpy2DAsync(&rows, stream));
    TRY(cuMemcpyDtoHAsync(out, memory, sizeof out, stream));
    graph = end();
    for (unsigned it = 0; it < 4; it++) in[it] = it + 1;
    run(graph);
    for (unsigned it : out) printf("%u ", it);
    printf("\n");
}

CASE(beginning_and_ending) {
    start_with_graph();
    TRY(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL));
    TRY(cuStreamBeginCapture(stream, CUstreamCaptureMode(3)));
    TRY(cuStreamEndCapture(stream, &graph));
    begin();
    TRY(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    SHOW(status_of(stream));
    TRY(cuStreamEndCapture(stream, &graph));
    begin();
    TRY(cuStreamEndCapture(stream, nullptr));
    SHOW(status_of(stream));
    begin(CU_STREAM_PER_THREAD);
    MUST(launch(append, 1, CU_STREAM_PER_THREAD));
    SHOW(run(end(CU_STREAM_PER_THREAD)));
    for (auto mode : {CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, CU_STREAM_CAPTURE_MODE_RELAXED}) {
        MUST(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
        begin(other, mode);
        std::thread([] { TRY(cuStreamEndCapture(other, &graph)); }).join();
        SHOW(status_of(other));
        TRY(cuStreamEndCapture(other, &graph));
    }
    CUdeviceptr memory;
    begin();
    TRY(cuStreamDestroy(stream));
    TRY(cuMemAlloc(&memory, 4));
}

CASE(forks_and_joins) {
    start_with_graph();
    CUevent forked = new_event(), joined = new_event();
    begin();
    MUST(launch(append, 1, stream));
    TRY(cuEventRecord(forked, stream));
    TRY(cuStreamWaitEvent(other, forked, 0));
    SHOW(status_of(other));
    MUST(launch(add, 10, other));
    MUST(launch(add, 20, stream));
    MUST(cuEventRecord(joined, other));
    TRY(cuStreamWaitEvent(stream, joined, 0));
    TRY(cuStreamWaitEvent(stream, joined, 0));
    MUST(launch(append, 2, stream));
    graph = end();
    SHOW(status_of(other));
    describe(graph);
    SHOW(run(graph));
    float elapsed;
    TRY(cuEventQuery(joined));
    TRY(cuEventSynchronize(joined));
    TRY(cuEventElapsedTime(&elapsed, forked, joined));
    TRY(cuStreamWaitEvent(stream, joined, 0));
    SHOW(status_of(stream));
    MUST(cuEventRecord(joined, stream));
    TRY(cuEventSynchronize(joined));

    for (int work = 0; work < 2; work++) {
        begin();
        MUST(cuEventRecord(forked, stream));
        MUST(cuStreamWaitEvent(other, forked, 0));
        if (work) MUST(launch(add, 1, other));
        TRY(cuStreamEndCapture(stream, &graph));
        printf("%d %d %d\n", graph != nullptr, status_of(stream), status_of(other));
    }
}

// Each call is made within a capture of its own. Prints its status, and then the capture's.
#define WITHIN(call) within(#call, [&] { return call; })
template <class Call> static void within(const char *text, Call call) {
    begin();
    MUST(launch(append, 1, stream));
    CUresult status = call();
    int state = status_of(stream);
    printf("%s -> %s, %d, %s\n", text, name_of(status), state, name_of(cuStreamEndCapture(stream, &graph)));
}

CASE(calls_within_a_capture) {
    start_with_graph();
    CUdeviceptr memory = cleared(64), spare = cleared(64), made;
    CUevent outside = new_event(), fresh = new_event(), inside = new_event();
    CUgraphExec executable = instance(graph), instantiated;
    CUgraph blank = graph;
    CUmodule module = load(), loaded;
    CUstream created;
    CUarray array;
    CUfunction found;
    CUDA_ARRAY_DESCRIPTOR shape{4, 4, CU_AD_FORMAT_FLOAT, 1};
    static char page[4096];
    void *host, *spare_host;
    size_t size;
    int priority;
    unsigned long long id;
    MUST(cuMemAllocHost(&spare_host, 4));
    MUST(cuEventRecord(outside, other));
    MUST(cuCtxSynchronize());
    WITHIN(cuStreamSynchronize(stream));
    WITHIN(cuStreamQuery(stream));
    WITHIN(cuCtxSynchronize());
    WITHIN(cuStreamSynchronize(other));
    WITHIN(cuStreamQuery(other));
    WITHIN(cuEventQuery(outside));
    WITHIN(cuEventSynchronize(outside));
    WITHIN(cuStreamWaitEvent(stream, outside, 0));
    WITHIN(cuStreamWaitEvent(stream, fresh, 0));
    WITHIN((cuEventRecord(inside, stream), cuEventQuery(inside)));
    WITHIN((cuEventRecord(inside, stream), cuEventSynchronize(inside)));
    WITHIN((cuEventRecord(inside, stream), cuStreamWaitEvent(nullptr, inside, 0)));
    WITHIN((cuEventRecord(inside, stream), cuStreamWaitEvent(other, inside, 0), cuStreamEndCapture(other, &graph)));
    WITHIN(cuStreamWaitEvent(stream, inside, 0));
    WITHIN(cuStreamAddCallback(stream, [](CUstream, CUresult, void *) {}, nullptr, 0));
    WITHIN(cuGraphLaunch(executable, stream));
    WITHIN(cuGraphLaunch(executable, other));
    WITHIN(cuGraphUpload(executable, stream));
    WITHIN(cuGraphInstantiate(&instantiated, blank, 0));
    WITHIN(cuLaunchKernel(append, 0, 1, 1, 1, 1, 1, 0, stream, call(append, 1)->kernelParams, nullptr));
    WITHIN(launch(append, 1, nullptr));
    WITHIN(cuMemcpyDtoH(number, memory, 4));
    WITHIN(cuMemsetD8(memory, 0, 4));
    WITHIN(cuMemAlloc(&made, 4));
    WITHIN(cuMemAllocManaged(&made, 4, CU_MEM_ATTACH_GLOBAL));
    WITHIN(cuMemAllocAsync(&made, 4, other));
    WITHIN(cuMemFreeAsync(spare, stream));
    WITHIN(cuMemFree(spare));
    WITHIN(cuMemFree(0));
    WITHIN(cuMemAllocHost(&host, 4));
    WITHIN(cuMemFreeHost(spare_host));
    WITHIN(cuMemHostRegister(page, sizeof page, 0));
    WITHIN(cuMemGetInfo(&size, &size));
    WITHIN(cuArrayCreate(&array, &shape));
    WITHIN(cuModuleLoadData(&loaded, KERNELS));
    WITHIN(cuModuleGetFunction(&found, module, "fill"));
    WITHIN(cuModuleUnload(module));
    WITHIN(cuStreamCreate(&created, 0));
    WITHIN(cuStreamGetPriority(stream, &priority));
    WITHIN(cuStreamGetId(stream, &id));
    WITHIN(cuCtxRecordEvent(context, fresh));
    WITHIN(cuCtxWaitEvent(context, outside));
}

CASE(an_invalidated_capture) {
    start_with_graph();
    CUevent event = new_event();
    CUstreamCaptureStatus status;
    begin();
    TRY(cuStreamSynchronize(stream));
    TRY(launch(append, 1, stream));
    TRY(cuEventRecord(event, stream));
    TRY(cuStreamSynchronize(stream));
    TRY(cuStreamGetCaptureInfo(stream, &status, nullptr, nullptr, nullptr, nullptr, nullptr));
    SHOW(status);
    TRY(cuStreamEndCapture(stream, &graph));
    SHOW(graph);
    TRY(launch(append, 2, stream));
    MUST(cuStreamSynchronize(stream));
    SHOW(*number);
}

CASE(two_captures_do_not_merge) {
    start_with_graph();
    CUevent event = new_event();
    begin(stream), begin(other);
    MUST(cuEventRecord(event, other));
    TRY(cuStreamWaitEvent(stream, event, 0));
    TRY(cuStreamEndCapture(stream, &graph));
    TRY(cuStreamEndCapture(other, &graph));
}

CASE(the_legacy_stream) {
    start_with_graph();
    MUST(cuStreamCreate(&stream, 0));
    CUdeviceptr memory = cleared(4);
    CUstreamCaptureStatus status;
    WITHIN(cuStreamIsCapturing(nullptr, &status));
    WITHIN(launch(append, 1, nullptr));
    WITHIN(cuStreamSynchronize(nullptr));
    WITHIN(cuMemcpyDtoH(number, memory, 4));
}

CASE(modes) {
    start_with_graph();
    auto allocate = [](CUstreamCaptureMode mode) {
        CUdeviceptr memory;
        MUST(cuCtxSetCurrent(context));
        MUST(cuThreadExchangeStreamCaptureMode(&mode));
        printf(" %s from %d,", name_of(cuMemAlloc(&memory, 4)), mode);
        MUST(cuThreadExchangeStreamCaptureMode(&mode));
    };
    for (int of_capture = 0; of_capture < 3; of_capture++)
        for (int of_thread = 0; of_thread < 3; of_thread++)
            for (bool same_thread : {true, false}) {
                printf("capture %d, thread %d, same %d:", of_capture, of_thread, same_thread);
                begin(stream, CUstreamCaptureMode(of_capture));
                same_thread ? allocate(CUstreamCaptureMode(of_thread)) : std::thread(allocate, CUstreamCaptureMode(of_thread)).join();
                printf(" %s\n", name_of(cuStreamEndCapture(stream, &graph)));
            }
    auto wrong = CUstreamCaptureMode(3);
    TRY(cuThreadExchangeStreamCaptureMode(&wrong));
}

// In the relaxed mode, only what concerns the capture's own streams is forbidden.
CASE(relaxed) {
    start_with_graph();
    begin(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    TRY(cuStreamSynchronize(other));
    TRY(cuEventQuery(new_event()));
    SHOW(run(instance(graph), other));
    TRY(cuCtxSynchronize());
    TRY(cuStreamEndCapture(stream, &graph));
}

CASE(adding_nodes_by_hand) {
    start_with_graph();
    CUstreamCaptureStatus status;
    cuuint64_t id = 0, next_id;
    CUgraph building = nullptr;
    const CUgraphNode *last;
    const CUgraphEdgeData *data;
    size_t count = 9;
    TRY(cuStreamGetCaptureInfo(stream, &status, &id, &building, &last, &data, &count));
    SHOW(status);
    TRY(cuStreamUpdateCaptureDependencies(stream, nullptr, nullptr, 0, 0));
    begin();
    MUST(launch(append, 1, stream));
    TRY(cuStreamGetCaptureInfo(stream, &status, &id, &building, &last, &data, &count));
    printf("%d %zu %d\n", status, count, place(building, last[0]));
    node = digit(building, 2, {last[0]});
    TRY(cuStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, CU_STREAM_SET_CAPTURE_DEPENDENCIES));
    MUST(launch(append, 3, stream));
    node = empty(building);
    TRY(cuStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, CU_STREAM_ADD_CAPTURE_DEPENDENCIES));
    MUST(launch(append, 4, stream));
    TRY(cuStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, 2));
    TRY(cuStreamGetCaptureInfo(stream, nullptr, &id, nullptr, nullptr, nullptr, nullptr));
    TRY(cuGraphDestroy(building));
    TRY(cuGraphDestroyNode(node));
    SHOW(status_of(stream));
    SHOW(end() == building);
    describe(building);
    SHOW(run(building));
    begin();
    MUST(cuStreamGetCaptureInfo(stream, &status, &next_id, &building, nullptr, nullptr, nullptr));
    SHOW(next_id != id);
    empty(building);
    TRY(cuStreamEndCapture(stream, &graph));
}

CASE(into_an_existing_graph) {
    start_with_graph();
    CUgraphNode first = digit(graph, 1), stranger = empty(new_graph());
    empty(graph);
    TRY(cuStreamBeginCaptureToGraph(stream, graph, &stranger, nullptr, 1, CU_STREAM_CAPTURE_MODE_GLOBAL));
    TRY(cuStreamBeginCaptureToGraph(stream, graph, &first, nullptr, 1, CU_STREAM_CAPTURE_MODE_GLOBAL));
    MUST(launch(append, 2, stream));
    SHOW(end() == graph);
    describe(graph);
    SHOW(run(graph));
}

CASE(external_events) {
    start_with_graph();
    CUevent before = new_event(), after = new_event();
    begin();
    TRY(cuStreamWaitEvent(stream, before, CU_EVENT_WAIT_EXTERNAL));
    MUST(launch(append, 1, stream));
    TRY(cuEventRecordWithFlags(after, stream, CU_EVENT_RECORD_EXTERNAL));
    graph = end();
    describe(graph);
    MUST(cuGraphLaunch(instance(graph), stream));
    TRY(cuEventSynchronize(after));
    SHOW(*number);
}
