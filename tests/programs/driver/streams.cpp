// Streams, events and host functions.
#include <atomic>

#include "kernels.h"

static CUstream stream, other;
static CUevent event, later;
static unsigned flags;
static float milliseconds;

CASE(creation) {
    CUcontext context = start(), owner;
    CUstreamCaptureStatus capture;
    unsigned long long id, other_id;
    int priority, least, greatest;
    TRY(cuStreamCreate(nullptr, 0));
    TRY(cuStreamCreate(&stream, 2));
    TRY(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for (CUstream it : {stream, CUstream(nullptr), CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
        MUST(cuStreamGetFlags(it, &flags));
        MUST(cuStreamGetPriority(it, &priority));
        MUST(cuStreamGetCtx(it, &owner));
        MUST(cuStreamIsCapturing(it, &capture));
        printf("flags %u, priority %d, own context %d, capture %d\n", flags, priority, owner == context, capture);
        TRY(cuStreamQuery(it));
    }
    TRY(cuStreamGetFlags(stream, nullptr));
    MUST(cuCtxGetStreamPriorityRange(&least, &greatest));
    TRY(cuStreamCreateWithPriority(&other, 0, -100));
    TRY(cuStreamGetPriority(other, &priority));
    SHOW(priority == greatest);
    TRY(cuStreamGetId(stream, &id));
    TRY(cuStreamGetId(other, &other_id));
    SHOW(id != other_id);
    TRY(cuStreamDestroy(stream));
    TRY(cuStreamDestroy(nullptr));
    TRY(cuStreamDestroy(CU_STREAM_LEGACY));
    TRY(cuStreamDestroy(CU_STREAM_PER_THREAD));
}

CASE(events) {
    start();
    TRY(cuEventCreate(nullptr, 0));
    TRY(cuEventCreate(&event, 0x80));
    TRY(cuEventCreate(&event, CU_EVENT_INTERPROCESS));
    TRY(cuEventCreate(&event, 0));
    TRY(cuEventCreate(&later, CU_EVENT_BLOCKING_SYNC));
    TRY(cuEventQuery(event));
    TRY(cuEventSynchronize(event));
    TRY(cuStreamWaitEvent(nullptr, event, 0));
    TRY(cuEventElapsedTime(&milliseconds, event, later));
    TRY(cuEventRecord(event, nullptr));
    TRY(cuEventSynchronize(event));
    TRY(cuLaunchHostFunc(nullptr, wait_at_gate, nullptr));
    TRY(cuEventRecord(later, nullptr));
    TRY(cuEventQuery(later));
    TRY(cuStreamQuery(nullptr));
    TRY(cuEventElapsedTime(&milliseconds, event, later));
    usleep(50000);
    gate = true;
    TRY(cuEventSynchronize(later));
    TRY(cuEventElapsedTime(&milliseconds, event, later));
    SHOW(milliseconds >= 25);
    TRY(cuEventElapsedTime(nullptr, event, later));
    TRY(cuEventDestroy(later));
    TRY(cuEventCreate(&later, CU_EVENT_DISABLE_TIMING));
    TRY(cuEventRecord(later, nullptr));
    TRY(cuEventSynchronize(later));
    TRY(cuEventElapsedTime(&milliseconds, event, later));
    TRY(cuEventRecordWithFlags(event, nullptr, 8));
    TRY(cuEventRecordWithFlags(event, nullptr, CU_EVENT_RECORD_EXTERNAL));
    TRY(cuStreamWaitEvent(nullptr, event, CU_EVENT_WAIT_EXTERNAL));
    TRY(cuStreamWaitEvent(nullptr, event, 8));
    TRY(cuStreamWaitEvent(nullptr, nullptr, 0));
    TRY(cuEventRecord(nullptr, nullptr));
    TRY(cuEventQuery(nullptr));
    TRY(cuEventDestroy(nullptr));
    CUcontext second;
    MUST(cuCtxCreate(&second, 0, 0));
    TRY(cuEventRecord(event, nullptr));
    TRY(cuStreamWaitEvent(nullptr, event, 0));
}

CASE(waiting_for_an_event) {
    start();
    CUfunction fill = function(load(), "fill");
    CUdeviceptr word = zeroed(4);
    MUST(store(fill, word, 0));
    MUST(cuCtxSynchronize());
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    MUST(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    MUST(cuLaunchHostFunc(stream, wait_at_gate, nullptr));
    MUST(store(fill, word, 1, stream));
    MUST(cuEventRecord(event, stream));
    TRY(cuStreamWaitEvent(other, event, 0));
    MUST(store(fill, word, 2, other));
    usleep(100000);
    TRY(cuStreamQuery(other));
    TRY(cuStreamQuery(nullptr));
    gate = true;
    TRY(cuCtxSynchronize());
    SHOW(peek(word));
}

CASE(legacy_stream_follows_a_destroyed_stream) {
    start();
    CUfunction fill = function(load(), "fill");
    CUdeviceptr word = zeroed(4);
    MUST(store(fill, word, 0));
    MUST(cuStreamCreate(&stream, 0));
    MUST(cuLaunchHostFunc(stream, wait_at_gate, nullptr));
    MUST(store(fill, word, 3, stream));
    TRY(cuStreamQuery(nullptr));
    TRY(cuStreamDestroy(stream));
    std::thread opener([] { usleep(100000), gate = true; });
    SHOW(peek(word));
    opener.join();
}

CASE(idle_stream_beside_a_busy_legacy_stream) {
    start();
    MUST(cuStreamCreate(&stream, 0));
    MUST(cuLaunchHostFunc(nullptr, wait_at_gate, nullptr));
    std::thread opener([] { usleep(500000), gate = true; });
    TRY(cuStreamQuery(stream));
    TRY(cuStreamSynchronize(stream));
    SHOW(gate);
    opener.join();
}

CASE(callbacks) {
    start();
    MUST(cuStreamCreate(&stream, 0));
    auto callback = [](CUstream given, CUresult status, void *data) {
        printf("callback: same stream %d, status %d, data %s\n", given == stream, status, (char *)data);
    };
    MUST(cuStreamAddCallback(stream, callback, (void *)"first", 0));
    MUST(cuLaunchHostFunc(stream, [](void *data) { puts((char *)data); }, (void *)"second"));
    TRY(cuStreamSynchronize(stream));
    TRY(cuStreamAddCallback(stream, callback, nullptr, 1));
    TRY(cuStreamAddCallback(stream, nullptr, nullptr, 0));
    TRY(cuLaunchHostFunc(stream, nullptr, nullptr));
}
