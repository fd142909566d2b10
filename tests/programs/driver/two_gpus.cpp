// Two GPUs. The simulator ends a kernel that touches memory which its GPU may not.
#include "graphs.h"

static CUcontext contexts[2];

// Each GPU has its own copy of a library's variables.
CASE(variables) {
    CUlibrary library;
    CUkernel bump;
    CUdeviceptr counters[2];
    int count, ordinal;
    MUST(cuInit(0));
    MUST(cuDeviceGetCount(&count));
    SHOW(count);
    MUST(cuLibraryLoadData(&library, KERNELS, nullptr, nullptr, 0, nullptr, nullptr, 0));
    MUST(cuLibraryGetKernel(&bump, library, "bump"));
    for (int device : {0, 1}) {
        MUST(cuCtxCreate(&contexts[device], 0, device));
        for (int time = 0; time <= device; time++)
            MUST(cuLaunchKernel(CUfunction(bump), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
        MUST(cuLibraryGetGlobal(&counters[device], nullptr, library, "counter"));
        MUST(cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, counters[device]));
        printf("device %d counts %u\n", ordinal, peek(counters[device]));
    }
    MUST(cuMemcpyPeer(counters[1], contexts[1], counters[0], contexts[0], 4));
    SHOW(peek(counters[1]));
}

#define REQUIRE(condition) must((condition) ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN, #condition)

static const CUmemLocation first{CU_MEM_LOCATION_TYPE_DEVICE, 0}, second{CU_MEM_LOCATION_TYPE_DEVICE, 1};

// Leaves the second current.
static void start_both() {
    MUST(cuInit(0));
    for (int device : {0, 1}) MUST(cuCtxCreate(&contexts[device], 0, device));
}

static void write_from_here(CUdeviceptr memory) {
    MUST(store(function(load(), "fill"), memory, 6));
    REQUIRE(peek(memory) == 6);
}

CASE(peer_access) {
    int can, supported;
    start_both();
    MUST(cuDeviceCanAccessPeer(&can, 1, 0));
    MUST(cuDeviceGetP2PAttribute(&supported, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 1, 0));
    REQUIRE(can && supported);
    MUST(cuCtxSetCurrent(contexts[0]));
    CUdeviceptr earlier = cleared(4);
    MUST(cuCtxSetCurrent(contexts[1]));
    MUST(cuCtxEnablePeerAccess(contexts[0], 0));
    EXPECT(PEER_ACCESS_ALREADY_ENABLED, cuCtxEnablePeerAccess(contexts[0], 0));
    MUST(cuCtxSetCurrent(contexts[0]));
    CUdeviceptr later = cleared(4);
    MUST(cuCtxSetCurrent(contexts[1]));
    write_from_here(earlier), write_from_here(later);
    MUST(cuCtxDisablePeerAccess(contexts[0]));
    EXPECT(PEER_ACCESS_NOT_ENABLED, cuCtxDisablePeerAccess(contexts[0]));
    MUST(cuCtxEnablePeerAccess(contexts[0], 0));
}

CASE(pools) {
    CUmemoryPool pool;
    CUdeviceptr memory;
    CUmemAccessDesc access{second, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    start_both();
    MUST(cuDeviceGetDefaultMemPool(&pool, 0));
    MUST(cuMemPoolSetAccess(pool, &access, 1));
    access.flags = CU_MEM_ACCESS_FLAGS_PROT_NONE;
    MUST(cuMemPoolGetAccess(&access.flags, pool, &access.location));
    REQUIRE(access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    MUST(cuMemAllocFromPoolAsync(&memory, 4, pool, nullptr));
    write_from_here(memory);
}

CASE(virtual_memory) {
    const size_t size = 2 << 20;
    CUmemAllocationProp kind{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, first};
    CUmemAccessDesc access[] = {{first, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, {second, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
    CUmemGenericAllocationHandle piece;
    CUdeviceptr memory;
    start_both();
    MUST(cuMemCreate(&piece, size, &kind, 0));
    MUST(cuMemAddressReserve(&memory, size, 0, 0, 0));
    MUST(cuMemMap(memory, size, 0, piece, 0));
    MUST(cuMemSetAccess(memory, size, access, 2));
    write_from_here(memory);
}

CASE(one_graph) {
    start_with_graph();
    CUevent forked = new_event();
    MUST(cuCtxCreate(&contexts[1], 0, 1));
    CUfunction on_second = function(load(DIGITS), "append");
    CUevent joined = new_event();
    MUST(cuStreamCreate(&other, 0));
    begin();
    MUST(launch(append, 1, stream));
    MUST(cuEventRecord(forked, stream));
    MUST(cuStreamWaitEvent(other, forked, 0));
    MUST(launch(on_second, 2, other));
    MUST(cuEventRecord(joined, other));
    MUST(cuStreamWaitEvent(stream, joined, 0));
    MUST(launch(append, 3, stream));
    CUgraphExec executable = instance(end());
    REQUIRE(run(executable) == 123 && run(executable, other) == 123);
}
