// Contexts: the stack of each thread, primary contexts, flags and limits.
#include "cases.h"

static CUcontext context, other;
static CUdevice device;
static CUdeviceptr memory;
static unsigned flags;
static int active;
static size_t size;

CASE(none_current) {
    CUstream stream;
    CUevent event;
    MUST(cuInit(0));
    SHOW(current() == nullptr);
    TRY(cuCtxGetCurrent(nullptr));
    TRY(cuCtxGetDevice(&device));
    TRY(cuCtxGetFlags(&flags));
    TRY(cuCtxGetApiVersion(nullptr, &flags));
    TRY(cuCtxSynchronize());
    TRY(cuCtxPopCurrent(&context));
    TRY(cuCtxPushCurrent(nullptr));
    TRY(cuCtxSetCurrent(nullptr));
    TRY(cuCtxDestroy(nullptr));
    TRY(cuMemAlloc(&memory, 4));
    TRY(cuMemFree(0));
    TRY(cuStreamCreate(&stream, 0));
    TRY(cuStreamSynchronize(nullptr));
    TRY(cuEventCreate(&event, 0));
}

CASE(stack) {
    CUcontext popped;
    MUST(cuInit(0));
    TRY(cuCtxCreate(nullptr, 0, 0));
    TRY(cuCtxCreate(&context, 0, 99));
    TRY(cuCtxCreate(&context, 0x1000, 0));
    TRY(cuCtxCreate(&context, 3, 0));
    TRY(cuCtxCreate(&context, CU_CTX_SCHED_BLOCKING_SYNC, 0));
    TRY(cuCtxGetFlags(&flags));
    SHOW(flags);
    TRY(cuCtxGetApiVersion(context, &flags));
    SHOW(flags);
    TRY(cuCtxCreate(&other, 0, 0));
    SHOW(current() == other);
    std::thread([] { SHOW(current() == nullptr); }).join();
    TRY(cuCtxPopCurrent(&popped));
    SHOW(popped == other && current() == context);
    TRY(cuCtxPushCurrent(context));
    TRY(cuCtxSetCurrent(other));
    TRY(cuCtxSetCurrent(nullptr));
    SHOW(current() == context);
    TRY(cuCtxPushCurrent(other));
    TRY(cuCtxDestroy(other));
    SHOW(current() == context);
    TRY(cuCtxPopCurrent(nullptr));
    SHOW(current() == nullptr);
}

CASE(destroyed_by_another_thread) {
    MUST(cuInit(0));
    MUST(cuCtxCreate(&context, 0, 0));
    std::thread([] { TRY(cuCtxDestroy(context)); }).join();
    SHOW(current() == context);
    TRY(cuMemAlloc(&memory, 4));
    TRY(cuCtxSynchronize());
    TRY(cuCtxPopCurrent(&other));
}

CASE(destruction_frees_only_its_own) {
    start();
    CUdeviceptr kept = zeroed(4), base;
    MUST(cuMemsetD32(kept, 42, 1));
    MUST(cuCtxCreate(&context, 0, 0));
    memory = zeroed(4 << 20);
    SHOW(peek(kept));
    TRY(cuCtxDestroy(context));
    TRY(cuMemGetAddressRange(&base, &size, memory));
    SHOW(peek(kept));
}

CASE(primary) {
    MUST(cuInit(0));
    TRY(cuDevicePrimaryCtxRelease(0));
    TRY(cuDevicePrimaryCtxReset(0));
    TRY(cuDevicePrimaryCtxRetain(nullptr, 0));
    TRY(cuDevicePrimaryCtxRetain(&context, 99));
    TRY(cuDevicePrimaryCtxGetState(0, nullptr, nullptr));
    TRY(cuDevicePrimaryCtxSetFlags(0, 0x1000));
    TRY(cuDevicePrimaryCtxSetFlags(0, CU_CTX_MAP_HOST));
    TRY(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_YIELD));
    TRY(cuDevicePrimaryCtxGetState(0, &flags, &active));
    SHOW(flags);
    SHOW(active);
    TRY(cuDevicePrimaryCtxRetain(&context, 0));
    TRY(cuDevicePrimaryCtxRetain(&other, 0));
    SHOW(context == other && current() == nullptr);
    TRY(cuDevicePrimaryCtxSetFlags(0, CU_CTX_SCHED_SPIN));
    TRY(cuCtxSetCurrent(context));
    TRY(cuCtxGetFlags(&flags));
    SHOW(flags);
    TRY(cuCtxDestroy(context));
    TRY(cuDevicePrimaryCtxRelease(0));
    TRY(cuMemAlloc(&memory, 4));
    TRY(cuDevicePrimaryCtxRelease(0));
    TRY(cuDevicePrimaryCtxGetState(0, &flags, &active));
    SHOW(flags);
    SHOW(active);
    TRY(cuMemAlloc(&memory, 4));
    TRY(cuDevicePrimaryCtxRelease(0));
}

CASE(primary_reset) {
    context = start();
    memory = zeroed(4);
    TRY(cuDevicePrimaryCtxReset(0));
    SHOW(current() == context);
    TRY(cuCtxSetCurrent(context));
    TRY(cuCtxGetDevice(&device));
    TRY(cuCtxGetApiVersion(context, &flags));
    TRY(cuMemAlloc(&memory, 4));
    TRY(cuDevicePrimaryCtxRetain(&other, 0));
    SHOW(other == context);
    SHOW(peek(zeroed(4)));
    TRY(cuDevicePrimaryCtxRelease(0));
    TRY(cuDevicePrimaryCtxGetState(0, &flags, &active));
    SHOW(active);
    TRY(cuDevicePrimaryCtxRelease(0));
    TRY(cuDevicePrimaryCtxRelease(0));
}

CASE(settings) {
    CUfunc_cache cache;
    unsigned long long id, other_id;
    int least, greatest;
    context = start();
    TRY(cuCtxGetLimit(&size, CU_LIMIT_STACK_SIZE));
    SHOW(size);
    TRY(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096));
    TRY(cuCtxGetLimit(&size, CU_LIMIT_STACK_SIZE));
    SHOW(size);
    TRY(cuCtxGetLimit(&size, CUlimit(99)));
    TRY(cuCtxSetLimit(CUlimit(99), 1));
    TRY(cuCtxGetLimit(nullptr, CU_LIMIT_STACK_SIZE));
    TRY(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
    TRY(cuCtxGetCacheConfig(&cache));
    SHOW(cache);
    TRY(cuCtxSetCacheConfig(CUfunc_cache(9)));
    TRY(cuCtxGetStreamPriorityRange(&least, &greatest));
    SHOW(least == 0 && greatest <= 0);
    TRY(cuCtxGetStreamPriorityRange(nullptr, nullptr));
    TRY(cuCtxSetFlags(CU_CTX_SCHED_YIELD));
    TRY(cuCtxGetFlags(&flags));
    SHOW(flags);
    TRY(cuCtxGetId(nullptr, &id));
    MUST(cuCtxCreate(&other, 0, 0));
    TRY(cuCtxGetId(other, &other_id));
    SHOW(id != other_id);
}
