// Hints on managed memory, and the attributes of addresses.
#include "kernels.h"

static const size_t PAGE = 4096;
static const CUmemLocation gpu{CU_MEM_LOCATION_TYPE_DEVICE, 0}, cpu{CU_MEM_LOCATION_TYPE_HOST, 0};
static CUdeviceptr memory;

static void start_with_memory() {
    start();
    MUST(cuMemAllocManaged(&memory, 4 * PAGE, CU_MEM_ATTACH_GLOBAL));
}

// Prints every attribute of some pages.
static void describe(size_t first, size_t count) {
    int values[8][2] = {};
    void *outs[8];
    size_t sizes[8];
    CUmem_range_attribute all[8];
    for (int it = 0; it < 8; it++) all[it] = CUmem_range_attribute(it + 1), outs[it] = values[it], sizes[it] = it == 2 ? 8 : 4;
    MUST(cuMemRangeGetAttributes(outs, sizes, all, 8, memory + first * PAGE, count * PAGE));
    // An id means nothing unless the location is a device.
    for (int it : {4, 6}) values[it + 1][0] *= values[it][0] == CU_MEM_LOCATION_TYPE_DEVICE;
    printf("%zu pages from %zu:", count, first);
    for (auto it : values) printf(" %d", it[0]);
    printf(", %d\n", values[2][1]);
}

CASE(advice) {
    start_with_memory();
    describe(0, 4);
    TRY(cuMemAdvise(memory + 8, PAGE, CU_MEM_ADVISE_SET_READ_MOSTLY, gpu));
    TRY(cuMemAdvise(memory, PAGE, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, gpu));
    TRY(cuMemAdvise(memory + PAGE, PAGE, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, cpu));
    TRY(cuMemAdvise(memory, 2 * PAGE, CU_MEM_ADVISE_SET_ACCESSED_BY, gpu));
    TRY(cuMemAdvise(memory, PAGE, CU_MEM_ADVISE_SET_ACCESSED_BY, cpu));
    describe(0, 1), describe(1, 1), describe(0, 2), describe(0, 4);
    for (auto it : {CU_MEM_ADVISE_UNSET_READ_MOSTLY, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, CU_MEM_ADVISE_UNSET_ACCESSED_BY})
        TRY(cuMemAdvise(memory, PAGE, it, gpu));
    describe(0, 1);
    int value;
    TRY(cuMemRangeGetAttribute(&value, 4, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, memory + PAGE, 1));
    SHOW(value);
    TRY(cuMemRangeGetAttribute(&value, 2, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, memory, 1));
    TRY(cuMemRangeGetAttribute(&value, 4, CUmem_range_attribute(99), memory, 1));
    TRY(cuMemRangeGetAttribute(&value, 4, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, zeroed(4), 1));
    TRY(cuMemAdvise(memory, 0, CU_MEM_ADVISE_SET_READ_MOSTLY, gpu));
    TRY(cuMemAdvise(memory, 5 * PAGE, CU_MEM_ADVISE_SET_READ_MOSTLY, gpu));
    TRY(cuMemAdvise(memory, PAGE, CUmem_advise(99), gpu));
    TRY(cuMemAdvise(zeroed(4), 4, CU_MEM_ADVISE_SET_READ_MOSTLY, gpu));
    TRY(cuMemAdvise(memory, PAGE, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, {CU_MEM_LOCATION_TYPE_DEVICE, 99}));
    TRY(cuMemAdvise(memory, PAGE, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, {}));
    TRY(cuMemAdvise(memory, PAGE, CU_MEM_ADVISE_SET_READ_MOSTLY, {}));
    CUresult (*of_cuda_11)(CUdeviceptr, size_t, CUmem_advise, CUdevice);
    MUST(cuGetProcAddress("cuMemAdvise", (void **)&of_cuda_11, 11000, 0, nullptr));
    TRY(of_cuda_11(memory + 3 * PAGE, PAGE, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, CU_DEVICE_CPU));
    describe(3, 1);
}

CASE(prefetching) {
    start_with_memory();
    int concurrent;
    MUST(cuDeviceGetAttribute(&concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 0));
    SHOW(concurrent);
    ((unsigned *)memory)[1] = 3;
    TRY(cuMemPrefetchAsync(memory, 2 * PAGE, gpu, 0, nullptr));
    MUST(store(function(load(), "fill"), memory, 4));
    TRY(cuMemPrefetchAsync(memory, PAGE, cpu, 0, nullptr));
    MUST(cuCtxSynchronize());
    SHOW(((unsigned *)memory)[0] + ((unsigned *)memory)[1]);
    describe(0, 1), describe(1, 1), describe(0, 2);
    TRY(cuMemPrefetchAsync(memory, 0, gpu, 0, nullptr));
    TRY(cuMemPrefetchAsync(memory, PAGE, gpu, 1, nullptr));
    TRY(cuMemPrefetchAsync(zeroed(4), 4, gpu, 0, nullptr));
    TRY(cuMemPrefetchAsync(memory, PAGE, {CU_MEM_LOCATION_TYPE_DEVICE, 99}, 0, nullptr));

    CUstream stream;
    MUST(cuStreamCreate(&stream, 0));
    CUdeviceptr starts[] = {memory + 2 * PAGE, memory + 3 * PAGE};
    CUmemLocation places[] = {cpu, gpu};
    size_t sizes[] = {PAGE, PAGE}, firsts[] = {0, 1};
    TRY(cuMemPrefetchBatchAsync(starts, sizes, 2, places, firsts, 2, 0, stream));
    describe(2, 1), describe(3, 1);
    TRY(cuMemPrefetchBatchAsync(starts, sizes, 2, places, firsts + 1, 1, 0, stream));
    TRY(cuMemPrefetchBatchAsync(starts, sizes, 2, places, firsts, 2, 0, nullptr));
    TRY(cuMemDiscardAndPrefetchBatchAsync(starts, sizes, 2, places + 1, firsts, 1, 0, stream));
    describe(2, 2);
    TRY(cuMemDiscardBatchAsync(starts, sizes, 2, 0, stream));
    TRY(cuMemDiscardBatchAsync(starts, sizes, 0, 0, stream));
    MUST(cuStreamSynchronize(stream));
    SHOW(*(unsigned *)memory);
}

CASE(attaching) {
    start_with_memory();
    CUstream stream;
    MUST(cuStreamCreate(&stream, 0));
    TRY(cuStreamAttachMemAsync(stream, memory, 0, CU_MEM_ATTACH_SINGLE));
    MUST(store(function(load(), "fill"), memory, 4, stream));
    TRY(cuStreamAttachMemAsync(stream, memory, 4 * PAGE, CU_MEM_ATTACH_HOST));
    MUST(cuStreamSynchronize(stream));
    SHOW(*(unsigned *)memory);
    TRY(cuStreamAttachMemAsync(nullptr, memory, 0, CU_MEM_ATTACH_SINGLE));
    TRY(cuStreamAttachMemAsync(stream, memory, PAGE, CU_MEM_ATTACH_GLOBAL));
    TRY(cuStreamAttachMemAsync(stream, memory + PAGE, 0, CU_MEM_ATTACH_GLOBAL));
    TRY(cuStreamAttachMemAsync(stream, memory, 0, 3));
    TRY(cuStreamAttachMemAsync(stream, zeroed(4), 0, CU_MEM_ATTACH_GLOBAL));
}

CASE(pointer_attributes) {
    start_with_memory();
    CUdeviceptr device = zeroed(64), pinned, pooled;
    MUST(cuMemAllocHost((void **)&pinned, 64));
    MUST(cuMemAllocAsync(&pooled, 64, nullptr));
    for (int attribute : {6, 10, 14, 16}) {
        printf("attribute %d:", attribute);
        for (CUdeviceptr address : {device, memory, pinned, pooled}) {
            unsigned long long value = 0;
            CUresult status = cuPointerGetAttribute(&value, CUpointer_attribute(attribute), address);
            printf(" %s %llu,", name_of(status), value);
        }
        printf("\n");
    }
    unsigned on = 1, seen = 0;
    TRY(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device));
    MUST(cuPointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, device));
    SHOW(seen);
    // A fill of such memory waits for the GPU.
    MUST(cuLaunchHostFunc(nullptr, [](void *) { usleep(200000), gate = true; }, nullptr));
    MUST(cuMemsetD8(device, 0, 64));
    SHOW(gate);
    TRY(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_IS_MANAGED, device));
    TRY(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, CUdeviceptr(&on)));
}
