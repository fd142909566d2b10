// The less common ways to launch a kernel, and to find one.
#include "graphs.h"

static const char GRID[] = R"(
.version 7.0
.target sm_70
.address_size 64

// Each block adds 1 to out[0], waits for the grid as cooperative groups do, and adds what it then
// finds there to out[1]. Outside a cooperative launch it sets out[2].
.visible .entry together(.param .u64 out) {
    .reg .b32 high, low, id, blocks, step, old, now; .reg .b64 at, space; .reg .pred p;
    ld.param.u64 at, [out];
    mov.u32 id, %tid.x; setp.ne.u32 p, id, 0; @p ret;
    mov.u32 high, %envreg1; mov.u32 low, %envreg2; mov.b64 space, {low, high};
    setp.eq.u64 p, space, 0; @p st.u32 [at+8], 1; @p ret;
    red.add.u32 [at], 1;
    mov.u32 id, %ctaid.x; mov.u32 blocks, %nctaid.x; setp.eq.u32 p, id, 0;
    sub.u32 step, 0x80000001, blocks; selp.u32 step, step, 1, p;
    atom.add.release.gpu.u32 old, [space+4], step;
wait:
    ld.acquire.gpu.u32 now, [space+4]; xor.b32 now, now, old; setp.ge.s32 p, now, 0; @p bra wait;
    ld.relaxed.gpu.u32 now, [at]; red.add.u32 [at+4], now;
    ret;
}
)";

CASE(cooperative) {
    start_with_graph();
    CUfunction together = function(load(GRID), "together");
    CUdeviceptr out = cleared(12);
    void *arguments[] = {&out};
    auto report = [&] {
        MUST(cuCtxSynchronize());
        printf("%u %u %u\n", peek(out), peek(out + 4), peek(out + 8));
        MUST(cuMemsetD8(out, 0, 12));
        MUST(cuCtxSynchronize());
    };
    int supported, processors, each;
    MUST(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 0));
    SHOW(supported);
    TRY(cuLaunchKernel(together, 20, 1, 1, 64, 1, 1, 0, stream, arguments, nullptr)), report();
    for (unsigned blocks : {20, 7}) TRY(cuLaunchCooperativeKernel(together, blocks, 1, 1, 64, 1, 1, 0, stream, arguments)), report();
    CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_COOPERATIVE};
    attribute.value.cooperative = 1;
    CUlaunchConfig config{5, 1, 1, 32, 1, 1, 0, stream, &attribute, 1};
    TRY(cuLaunchKernelEx(&config, together, arguments, nullptr)), report();
    begin();
    TRY(cuLaunchCooperativeKernel(together, 6, 1, 1, 64, 1, 1, 0, stream, arguments));
    run(end()), report();

    MUST(cuDeviceGetAttribute(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    MUST(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, together, 512, 0));
    unsigned most = processors * each;
    TRY(cuLaunchCooperativeKernel(together, most + 1, 1, 1, 512, 1, 1, 0, stream, arguments));
    TRY(cuLaunchCooperativeKernel(together, most, 1, 1, 512, 1, 1, 0, stream, arguments));
    MUST(cuCtxSynchronize());
    SHOW(peek(out + 4) == most * most);
}

CASE(attributes) {
    start_with_graph();
    CUlaunchAttribute attribute{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION};
    attribute.value.clusterDim = {1, 1, 1};
    CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream, &attribute, 1};
    TRY(cuLaunchKernelEx(&config, append, call(append, 1)->kernelParams, nullptr));
    for (auto id : {CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT}) {
        CUevent event = new_event(CU_EVENT_DISABLE_TIMING);
        attribute = {id}, attribute.value.programmaticEvent = {event};
        gate = false;
        MUST(cuLaunchHostFunc(stream, wait_at_gate, nullptr));
        TRY(cuLaunchKernelEx(&config, append, call(append, 2)->kernelParams, nullptr));
        TRY(cuEventQuery(event));
        gate = true;
        MUST(cuStreamSynchronize(stream));
        TRY(cuEventQuery(event));
    }
    SHOW(*number);
}

CASE(as_before_cuda_4) {
    start_with_graph();
    CUmodule module = load();
    CUfunction relay = function(module, "relay");
    CUdeviceptr address = CUdeviceptr(number);
    auto result = [] { return MUST(cuCtxSynchronize()), std::exchange(*number, 0); };
    TRY(cuParamSeti(add, 0, 1));
    TRY(cuParamSetv(add, 8, &address, 8));
    TRY(cuParamSetSize(add, 16));
    TRY(cuFuncSetBlockShape(add, 2, 3, 1));
    TRY(cuLaunch(add));
    SHOW(result());
    TRY(cuLaunchGrid(add, 5, 2));
    SHOW(result());
    TRY(cuParamSetf(add, 0, 1.0f));
    MUST(cuFuncSetBlockShape(add, 1, 1, 1));
    TRY(cuLaunchGridAsync(add, 1, 1, stream));
    SHOW(result());
    MUST(cuParamSetv(relay, 0, &address, 8));
    MUST(cuParamSeti(relay, 8, 8000));
    MUST(cuParamSetSize(relay, 12));
    MUST(cuFuncSetBlockShape(relay, 1, 1, 1));
    TRY(cuFuncSetSharedSize(relay, 8004));
    TRY(cuLaunch(relay));
    SHOW(result());
    TRY(cuFuncSetSharedSize(relay, 1 << 20));
    TRY(cuLaunch(relay));
    TRY(cuFuncSetBlockShape(add, 0, 1, 1));
    TRY(cuFuncSetBlockShape(add, 2048, 1, 1));
    TRY(cuParamSeti(add, 1 << 20, 1));
    TRY(cuParamSetv(add, 0, nullptr, 4));
    TRY(cuParamSetSize(add, 1 << 20));
    TRY(cuLaunchGrid(append, 0, 1));
    TRY(cuLaunch(function(module, "bump")));
}

CASE(listing) {
    start();
    CUmodule module = load();
    CUlibrary library;
    CUfunction functions[5] = {};
    CUkernel kernels[5] = {};
    CUfunctionLoadingState state;
    std::vector<std::string> names;
    const char *name;
    MUST(cuLibraryLoadData(&library, KERNELS, nullptr, nullptr, 0, nullptr, nullptr, 0));
    TRY(cuModuleEnumerateFunctions(functions, 4, module));
    TRY(cuLibraryEnumerateKernels(kernels, 5, library));
    for (int it = 0; it < 4; it++) {
        MUST(cuFuncGetName(&name, functions[it])), names.push_back(name);
        MUST(cuKernelGetName(&name, kernels[it])), names.push_back(name);
    }
    std::sort(names.begin(), names.end());
    for (auto &it : names) printf("%s\n", it.c_str());
    SHOW(kernels[4]);
    TRY(cuFuncIsLoaded(&state, functions[0]));
    SHOW(state);
    MUST(cuFuncLoad(functions[0]));
    MUST(cuFuncIsLoaded(&state, functions[0]));
    SHOW(state);
    TRY(cuModuleEnumerateFunctions(functions, 2, module));
    TRY(cuLibraryEnumerateKernels(kernels, 2, library));
}

CASE(shared_memory_for_an_occupancy) {
    start();
    CUfunction relay = function(load(), "relay");
    size_t bytes;
    int blocks;
    TRY(cuOccupancyAvailableDynamicSMemPerBlock(&bytes, relay, 1, 64));
    SHOW(bytes);
    TRY(cuOccupancyAvailableDynamicSMemPerBlock(&bytes, relay, 8, 64));
    MUST(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, relay, 64, bytes));
    SHOW(bytes > 0 && blocks >= 7);
    MUST(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, relay, 64, bytes + 1024));
    SHOW(blocks < 8);
    TRY(cuOccupancyAvailableDynamicSMemPerBlock(&bytes, relay, 0, 64));
    TRY(cuOccupancyAvailableDynamicSMemPerBlock(&bytes, relay, 1000, 64));
    TRY(cuOccupancyAvailableDynamicSMemPerBlock(&bytes, relay, 1, 0));
}
