// The lesser settings of devices, contexts and streams, and events that span a context.
#include "graphs.h"

CASE(properties) {
    start();
    CUdevprop it;
    int threads, clock, value;
    TRY(cuDeviceGetProperties(&it, 0));
    MUST(cuDeviceGetAttribute(&threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0));
    MUST(cuDeviceGetAttribute(&clock, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 0));
    printf("%d %d %d %d %d %d %d %d %d\n", it.maxThreadsPerBlock == threads, it.clockRate == clock, it.maxThreadsDim[2], it.maxGridSize[1],
           it.sharedMemPerBlock, it.totalConstantMemory, it.SIMDWidth, it.regsPerBlock, it.textureAlign % 256);
    TRY(cuDeviceGetProperties(&it, 99));
    TRY(cuDeviceGetExecAffinitySupport(&value, CU_EXEC_AFFINITY_TYPE_SM_COUNT, 0));
    SHOW(value);
}

CASE(a_device_is_not_its_own_peer) {
    CUcontext first = start(), second;
    int value = 9;
    MUST(cuCtxCreate(&second, 0, 0));
    TRY(cuDeviceCanAccessPeer(&value, 0, 0));
    SHOW(value);
    TRY(cuCtxEnablePeerAccess(first, 0));
    TRY(cuCtxEnablePeerAccess(second, 0));
    TRY(cuCtxEnablePeerAccess(first, 1));
    TRY(cuCtxEnablePeerAccess(nullptr, 0));
    TRY(cuCtxDisablePeerAccess(first));
    TRY(cuDeviceGetP2PAttribute(&value, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, 0));
    TRY(cuDeviceGetP2PAttribute(&value, CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 0, 99));
}

CASE(attaching) {
    CUcontext made, attached;
    unsigned version;
    MUST(cuInit(0));
    TRY(cuCtxAttach(&attached, 0));
    MUST(cuCtxCreate(&made, 0, 0));
    TRY(cuCtxAttach(&attached, 1));
    TRY(cuCtxAttach(&attached, 0));
    SHOW(attached == made);
    TRY(cuCtxDetach(made));
    SHOW(current() == made);
    TRY(cuCtxGetApiVersion(made, &version));
    TRY(cuCtxDetach(made));
    SHOW(current());
    MUST(cuCtxCreate(&made, 0, 0));
    CUcontext primary = start();
    TRY(cuCtxDetach(made));
    TRY(cuCtxDetach(primary));
}

CASE(shared_memory_banks) {
    start_with_graph();
    CUsharedconfig banks;
    TRY(cuCtxGetSharedMemConfig(&banks));
    SHOW(banks);
    TRY(cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
    MUST(cuCtxGetSharedMemConfig(&banks));
    SHOW(banks);
    TRY(cuCtxSetSharedMemConfig(CUsharedconfig(3)));
    TRY(cuFuncSetSharedMemConfig(append, CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
    TRY(cuFuncSetSharedMemConfig(append, CUsharedconfig(3)));
}

CASE(limits_that_are_hints) {
    start();
    size_t value;
    TRY(cuCtxGetLimit(&value, CU_LIMIT_MAX_L2_FETCH_GRANULARITY));
    SHOW(value);
    for (size_t wanted : {0, 32, 33, 128, 129}) {
        CUresult status = cuCtxSetLimit(CU_LIMIT_MAX_L2_FETCH_GRANULARITY, wanted);
        MUST(cuCtxGetLimit(&value, CU_LIMIT_MAX_L2_FETCH_GRANULARITY));
        printf("%zu: %s, %zu\n", wanted, name_of(status), value);
    }
    TRY(cuCtxSetLimit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 0));
    MUST(cuCtxGetLimit(&value, CU_LIMIT_PERSISTING_L2_CACHE_SIZE));
    SHOW(value);
    TRY(cuCtxSetLimit(CU_LIMIT_PERSISTING_L2_CACHE_SIZE, 1 << 30));
    TRY(cuCtxResetPersistingL2Cache());
}

CASE(stream_attributes) {
    start_with_graph();
    CUstreamAttrValue value{}, seen;
    for (int id = 0; id < 18; id++) {
        memset(&seen, 0, sizeof seen);
        CUresult status = cuStreamGetAttribute(stream, CUstreamAttrID(id), &seen);
        printf("attribute %d: %s, %d\n", id, name_of(status), id == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP ? 0 : seen.priority);
    }
    value.syncPolicy = CU_SYNC_POLICY_YIELD;
    TRY(cuStreamSetAttribute(stream, CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    value.syncPolicy = CUsynchronizationPolicy(9);
    TRY(cuStreamSetAttribute(stream, CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
    TRY(cuStreamSetAttribute(stream, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
    value.priority = -1;
    TRY(cuStreamSetAttribute(stream, CU_LAUNCH_ATTRIBUTE_PRIORITY, &value));
    value.accessPolicyWindow = {number, 0, 0.5f, CU_ACCESS_PROPERTY_PERSISTING, CU_ACCESS_PROPERTY_STREAMING};
    TRY(cuStreamSetAttribute(stream, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, &value));
    TRY(cuStreamCopyAttributes(other, stream));
    for (CUstream it : {stream, other}) {
        int priority;
        MUST(cuStreamGetPriority(it, &priority));
        SHOW(priority);
        MUST(cuStreamGetAttribute(it, CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY, &seen));
        SHOW(seen.syncPolicy);
        MUST(cuStreamGetAttribute(it, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, &seen));
        SHOW(seen.accessPolicyWindow.hitProp);
    }
    CUgreenCtx green = CUgreenCtx(1);
    TRY(cuStreamGetGreenCtx(stream, &green));
    SHOW(green);
}

CASE(events_of_a_whole_context) {
    start_with_graph();
    CUevent event = new_event();
    MUST(cuLaunchHostFunc(other, wait_at_gate, nullptr));
    MUST(launch(append, 1, other));
    TRY(cuCtxRecordEvent(context, event));
    usleep(100000);
    TRY(cuEventQuery(event));
    TRY(cuCtxWaitEvent(context, event));
    MUST(launch(append, 2, stream));
    usleep(100000);
    SHOW(*number);
    gate = true;
    MUST(cuStreamSynchronize(stream));
    SHOW(*number);
    TRY(cuCtxRecordEvent(nullptr, event));
    CUcontext second;
    MUST(cuCtxCreate(&second, 0, 0));
    TRY(cuCtxRecordEvent(second, event));
    TRY(cuCtxWaitEvent(second, event));
}
