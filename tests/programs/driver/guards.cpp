// Wrong calls on which NVIDIA's driver crashes or varies, and calls that we do not support. They run
// on ours alone, and the expected statuses are those that CUDA documents for a bad handle or value.
#include "graphs.h"

CASE(destroyed_handles) {
    CUstream stream;
    CUevent event;
    CUcontext context;
    start();
    MUST(cuStreamCreate(&stream, 0));
    MUST(cuEventCreate(&event, 0));
    MUST(cuCtxCreate(&context, 0, 0));
    MUST(cuCtxDestroy(context));
    MUST(cuStreamDestroy(stream));
    MUST(cuEventDestroy(event));
    EXPECT(INVALID_HANDLE, cuStreamSynchronize(stream));
    EXPECT(INVALID_HANDLE, cuStreamDestroy(stream));
    EXPECT(INVALID_HANDLE, cuEventQuery(event));
    EXPECT(INVALID_CONTEXT, cuCtxPushCurrent(context));
    EXPECT(INVALID_CONTEXT, cuCtxDestroy(context));
}

CASE(handles_after_a_reset) {
    CUstream stream;
    CUevent event;
    start();
    CUmodule module = load();
    CUfunction fill = function(module, "fill");
    MUST(cuStreamCreate(&stream, 0));
    MUST(cuEventCreate(&event, 0));
    MUST(cuDevicePrimaryCtxReset(0));
    start();
    EXPECT(INVALID_HANDLE, cuEventDestroy(event));
    EXPECT(INVALID_HANDLE, cuStreamDestroy(stream));
    EXPECT(INVALID_HANDLE, store(fill, zeroed(4), 1));
    EXPECT(INVALID_HANDLE, cuModuleUnload(module));
}

CASE(handles_of_another_kind) {
    CUevent event;
    start();
    MUST(cuEventCreate(&event, 0));
    EXPECT(INVALID_HANDLE, cuStreamQuery(CUstream(event)));
    EXPECT(INVALID_HANDLE, cuEventQuery(CUevent(0xdead0)));
    EXPECT(INVALID_CONTEXT, cuCtxSetCurrent(CUcontext(event)));
}

CASE(bad_values) {
    char name[8];
    void *found, *no_arguments[3] = {};
    start();
    EXPECT(INVALID_VALUE, cuDeviceGetName(name, 0, 0));
    EXPECT(INVALID_VALUE, cuDeviceGetName(name, -1, 0));
    EXPECT(INVALID_VALUE, cuGetProcAddress(nullptr, &found, 12000, 0, nullptr));
    EXPECT(INVALID_VALUE, cuGetProcAddress("cuInit", nullptr, 12000, 0, nullptr));
    EXPECT(INVALID_VALUE, cuGetErrorName(CUDA_SUCCESS, nullptr));
    EXPECT(INVALID_VALUE, cuLaunchKernel(function(load(), "fill"), 1, 1, 1, 1, 1, 1, 0, nullptr, no_arguments, nullptr));
}

CASE(graphs_whose_parts_are_gone) {
    start_with_graph();
    CUdeviceptr memory = cleared(4);
    CUDA_MEMCPY3D copy = copy_of(CUdeviceptr(number), memory, 4);
    MUST(cuGraphAddMemcpyNode(&node, graph, nullptr, 0, &copy, context));
    CUgraphExec executable = instance(graph);
    MUST(cuMemFree(memory));
    EXPECT(INVALID_VALUE, cuGraphLaunch(executable, stream));
    MUST(cuGraphDestroy(graph));
    EXPECT(INVALID_VALUE, cuGraphDestroy(graph));
    EXPECT(INVALID_VALUE, cuGraphDestroyNode(node));
    MUST(cuGraphExecDestroy(executable));
    EXPECT(INVALID_VALUE, cuGraphLaunch(executable, stream));

    graph = new_graph();
    digit(graph, 1);
    CUgraphNodeParams itself{CU_GRAPH_NODE_TYPE_GRAPH};
    itself.graph = {graph, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE};
    EXPECT(INVALID_VALUE, cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &itself));
    EXPECT(INVALID_VALUE, cuThreadExchangeStreamCaptureMode(nullptr));
    EXPECT(INVALID_VALUE, cuParamSeti(append, -1, 0));
    executable = instance(graph);
    begin();
    MUST(cuDevicePrimaryCtxReset(0));
    start();
    cleared(4);
    EXPECT(CONTEXT_IS_DESTROYED, cuGraphLaunch(executable, nullptr));
}

// NVIDIA's driver has these two functions only if the device runtime is linked.
CASE(waiting_for_a_grid_through_the_device_runtime) {
    start();
    CUfunction together = function(load(R"(.version 7.0
        .target sm_52
        .address_size 64
        .extern .func (.param .b64 handle) cudaCGGetIntrinsicHandle(.param .b32 scope);
        .extern .func (.param .b32 status) cudaCGSynchronize(.param .b64 handle, .param .b32 flags);
        .visible .entry together(.param .u64 out) {
            .reg .b64 at, grid; .reg .b32 count;
            ld.param.u64 at, [out];
            red.global.add.u32 [at], 1;
            call (grid), cudaCGGetIntrinsicHandle, (1);
            call (count), cudaCGSynchronize, (grid, 0);
            ld.global.u32 count, [at];
            red.global.add.u32 [at+4], count;
            ret;
        })"), "together");
    CUdeviceptr out = zeroed(8);
    void *arguments[] = {&out};
    MUST(cuLaunchCooperativeKernel(together, 3, 2, 2, 16, 2, 2, 0, nullptr, arguments));
    SHOW(peek(out + 4));
    MUST(cuLaunchKernel(together, 3, 2, 2, 16, 2, 2, 0, nullptr, arguments, nullptr));
    EXPECT(LAUNCH_FAILED, cuCtxSynchronize());
}

CASE(missing_function) {
    start();
    for (int time = 0; time < 2; time++) EXPECT(NOT_SUPPORTED, cuGreenCtxDestroy(nullptr));
}

CASE(one_kernel_fails_alone) {
    start();
    std::string ptx = KERNELS;
    ptx.insert(ptx.find(".global"), ".entry future() {\n  wgmma.fence.sync.aligned; // line 7\n  ret;\n}\n");
    CUmodule module = load(ptx.c_str());
    CUfunction future;
    for (int time = 0; time < 2; time++) EXPECT(INVALID_PTX, cuModuleGetFunction(&future, module, "future"));
    CUdeviceptr out = zeroed(4);
    MUST(store(function(module, "fill"), out, 9));
    SHOW(peek(out));
}

// NVIDIA's driver has shut down by the time of handlers that were registered before `cuInit`.
CASE(calls_from_an_exit_handler) {
    static CUdeviceptr memory;
    atexit([] { EXPECT(DEINITIALIZED, cuMemFree(memory)); });
    start();
    memory = zeroed(4);
}
