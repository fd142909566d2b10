// Streams that write values to memory and wait for them.
#include "kernels.h"

static CUstream stream, other;
static volatile cuuint64_t *host;
static CUdeviceptr mapped;

static void start_with_streams() {
    start();
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    MUST(cuMemHostAlloc((void **)&host, 32, CU_MEMHOSTALLOC_DEVICEMAP));
    MUST(cuMemHostGetDevicePointer(&mapped, (void *)host, 0));
    host[0] = host[1] = host[2] = host[3] = 0;
}

static bool holds(CUstream stream) {
    usleep(100000);
    return cuStreamQuery(stream) == CUDA_ERROR_NOT_READY;
}

static CUstreamBatchMemOpParams step(CUstreamBatchMemOpType type, CUdeviceptr address, cuuint64_t value, unsigned flags = 0) {
    CUstreamBatchMemOpParams it{};
    it.waitValue = {type, address, {}, flags};
    it.waitValue.value64 = value;
    return it;
}

CASE(writing) {
    start_with_streams();
    for (auto attribute : {CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, CU_DEVICE_ATTRIBUTE_CAN_USE_STREAM_WAIT_VALUE_NOR}) {
        int supported;
        MUST(cuDeviceGetAttribute(&supported, attribute, 0));
        SHOW(supported);
    }
    CUdeviceptr memory = zeroed(16);
    TRY(cuStreamWriteValue64(nullptr, memory, 0x1111111122222222, 0));
    TRY(cuStreamWriteValue32(nullptr, memory, 3, 0));
    printf("%llx %llx\n", peek<long long>(memory), peek<long long>(memory + 8));
    TRY(cuStreamWriteValue32(stream, mapped + 4, 5, 0));
    MUST(cuStreamSynchronize(stream));
    printf("%llx\n", (long long)host[0]);
}

// A wait holds for the first value in memory, and passes for the second.
CASE(waiting) {
    start_with_streams();
    const struct { unsigned flags; long long wanted, first, second; } waits[] = {
        {CU_STREAM_WAIT_VALUE_GEQ, 5, 4, 5},  {CU_STREAM_WAIT_VALUE_GEQ, 5, -3, 9}, {CU_STREAM_WAIT_VALUE_GEQ, -2, -3, 1},
        {CU_STREAM_WAIT_VALUE_EQ, 5, 6, 5},   {CU_STREAM_WAIT_VALUE_AND, 6, 9, 2},  {CU_STREAM_WAIT_VALUE_NOR, 6, -5, -9},
    };
    for (auto it : waits)
        for (int bits : {32, 64}) {
            // The other half must not count for 32 bits, and is where the numbers are for 64.
            auto placed = [&](cuuint64_t value) { return bits == 32 ? unsigned(value) | 0x77ull << 32 : value << 32 | (it.flags == 3 ? ~0u : 0); };
            host[0] = placed(it.first);
            MUST(bits == 32 ? cuStreamWaitValue32(stream, mapped, it.wanted, it.flags)
                            : cuStreamWaitValue64(stream, mapped, placed(it.wanted), it.flags));
            bool held = holds(stream);
            host[0] = placed(it.second);
            printf("%d bits, condition %u of %lld: held %d, %s\n", bits, it.flags, it.wanted, held, name_of(cuStreamSynchronize(stream)));
        }
}

CASE(one_stream_releases_another) {
    start_with_streams();
    CUfunction fill = function(load(), "fill");
    CUdeviceptr memory = zeroed(8);
    MUST(store(fill, memory + 4, 1));
    MUST(cuCtxSynchronize());
    TRY(cuStreamWaitValue32(stream, memory, 7, CU_STREAM_WAIT_VALUE_EQ));
    MUST(cuMemcpyDtoHAsync((void *)host, memory + 4, 4, stream));
    SHOW(holds(stream));
    MUST(store(fill, memory + 4, 42, other));
    TRY(cuStreamWriteValue32(other, memory, 7, 0));
    MUST(cuStreamSynchronize(stream));
    SHOW(host[0]);
}

CASE(batches) {
    start_with_streams();
    CUstreamBatchMemOpParams steps[] = {
        step(CU_STREAM_MEM_OP_WRITE_VALUE_32, mapped, -1), step(CU_STREAM_MEM_OP_BARRIER, 0, 0),
        step(CU_STREAM_MEM_OP_WAIT_VALUE_32, mapped + 8, 2), step(CU_STREAM_MEM_OP_WAIT_VALUE_64, mapped + 8, 2, CU_STREAM_WAIT_VALUE_EQ),
        step(CU_STREAM_MEM_OP_WRITE_VALUE_64, mapped + 16, -1),
    };
    TRY(cuStreamBatchMemOp(stream, 5, steps, 0));
    while (host[0] == 0) usleep(1000);
    SHOW(holds(stream));
    SHOW(host[2]);
    host[1] = 2;
    MUST(cuStreamSynchronize(stream));
    SHOW(host[0]);
    SHOW(host[2]);
    // A wrong step stops the whole batch.
    steps[0] = step(CU_STREAM_MEM_OP_WRITE_VALUE_32, mapped + 24, 1), steps[1] = step(CUstreamBatchMemOpType(99), mapped, 0);
    TRY(cuStreamBatchMemOp(stream, 2, steps, 0));
    MUST(cuStreamSynchronize(stream));
    SHOW(host[3]);
    TRY(cuStreamBatchMemOp(stream, 1, steps, 1));
    TRY(cuStreamBatchMemOp(stream, 0, steps, 0));
    for (unsigned count : {255, 256, 257})
        printf("%u: %s\n", count, name_of(cuStreamBatchMemOp(stream, count, std::vector(count, steps[0]).data(), 0)));
}

CASE(wrong_calls) {
    start_with_streams();
    static unsigned pageable;
    CUdeviceptr managed;
    MUST(cuMemAllocManaged(&managed, 8, CU_MEM_ATTACH_GLOBAL));
    TRY(cuStreamWriteValue32(stream, 0, 0, 0));
    TRY(cuStreamWriteValue32(stream, mapped + 2, 0, 0));
    TRY(cuStreamWriteValue64(stream, mapped + 4, 0, 0));
    TRY(cuStreamWriteValue32(stream, mapped, 0, 0x100));
    TRY(cuStreamWriteValue32(stream, mapped, 0, CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER));
    auto unordered = step(CU_STREAM_MEM_OP_WRITE_VALUE_32, mapped, 0, CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
    TRY(cuStreamBatchMemOp(stream, 1, &unordered, 0));
    TRY(cuStreamWaitValue32(stream, 0, 0, 0));
    TRY(cuStreamWaitValue64(stream, mapped + 4, 0, 0));
    TRY(cuStreamWaitValue32(stream, mapped, 0, 0x100));
    TRY(cuStreamWriteValue32(stream, CUdeviceptr(&pageable), 0, 0));
    TRY(cuStreamWriteValue32(stream, managed, 0, 0));
}
