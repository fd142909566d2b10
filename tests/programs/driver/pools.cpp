// Stream-ordered memory pools.
#include <atomic>

#include "kernels.h"

constexpr size_t MB = 1 << 20;
constexpr auto EVENTS = CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES, THRESHOLD = CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
               RESERVED = CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, RESERVED_HIGH = CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH,
               USED = CU_MEMPOOL_ATTR_USED_MEM_CURRENT, USED_HIGH = CU_MEMPOOL_ATTR_USED_MEM_HIGH;

static CUmemoryPool pool, found;
static CUdeviceptr a, b, c;
static CUmemLocation gpu{CU_MEM_LOCATION_TYPE_DEVICE, 0}, no_gpu{CU_MEM_LOCATION_TYPE_DEVICE, 99}, nowhere{};
static const CUmemPoolProps PLAIN{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, gpu};

static CUstream new_stream() {
    CUstream stream;
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static cuuint64_t get(CUmemPool_attribute attribute) {
    cuuint64_t value = 0;
    MUST(cuMemPoolGetAttribute(pool, attribute, &value));
    return value;
}

static CUresult set(CUmemPool_attribute attribute, cuuint64_t value) { return cuMemPoolSetAttribute(pool, attribute, &value); }

// Starts with a pool that keeps its memory.
static void start_with_pool() {
    start();
    MUST(cuMemPoolCreate(&pool, &PLAIN));
    MUST(set(THRESHOLD, -1));
}

CASE(default_and_current) {
    TRY(cuDeviceGetDefaultMemPool(&pool, 0));
    MUST(cuInit(0));
    int supported;
    MUST(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 0));
    SHOW(supported);
    TRY(cuDeviceGetDefaultMemPool(&pool, 0));
    TRY(cuDeviceGetDefaultMemPool(nullptr, 0));
    TRY(cuDeviceGetDefaultMemPool(&found, 99));
    TRY(cuDeviceGetMemPool(&found, 99));
    TRY(cuDeviceGetMemPool(&found, 0));
    SHOW(found == pool);
    TRY(cuMemAllocAsync(&a, 4, nullptr));
    TRY(cuMemPoolDestroy(pool));
    TRY(cuMemPoolDestroy(nullptr));
    CUmemoryPool first = pool;
    TRY(cuMemPoolCreate(&pool, &PLAIN));
    TRY(cuDeviceSetMemPool(0, nullptr));
    TRY(cuDeviceSetMemPool(99, pool));
    TRY(cuDeviceSetMemPool(0, pool));
    start();
    TRY(cuMemAllocAsync(&a, MB, nullptr));
    SHOW(get(USED));
    TRY(cuMemGetMemPool(&found, &gpu, CU_MEM_ALLOCATION_TYPE_PINNED));
    SHOW(found == pool);
    TRY(cuMemGetDefaultMemPool(&found, &gpu, CU_MEM_ALLOCATION_TYPE_PINNED));
    SHOW(found == first);
    TRY(cuMemGetMemPool(&found, &no_gpu, CU_MEM_ALLOCATION_TYPE_PINNED));
    TRY(cuMemGetMemPool(&found, &gpu, CU_MEM_ALLOCATION_TYPE_INVALID));
    TRY(cuMemSetMemPool(&gpu, CU_MEM_ALLOCATION_TYPE_PINNED, first));
    MUST(cuDeviceGetMemPool(&found, 0));
    SHOW(found == first);
    MUST(cuDeviceSetMemPool(0, pool));
    TRY(cuMemPoolDestroy(pool));
    MUST(cuDeviceGetMemPool(&found, 0));
    SHOW(found == first);
    // An allocation outlives its pool.
    TRY(cuMemsetD32(a, 7, MB / 4));
    SHOW(peek(a + MB - 4));
    TRY(cuMemFreeAsync(a, nullptr));
    TRY(cuCtxSynchronize());
}

CASE(creation) {
    start();
    CUmemPoolProps it = PLAIN;
    TRY(cuMemPoolCreate(nullptr, &it));
    TRY(cuMemPoolCreate(&pool, nullptr));
    it.allocType = CU_MEM_ALLOCATION_TYPE_INVALID;
    TRY(cuMemPoolCreate(&pool, &it));
    it = PLAIN, it.location = no_gpu;
    TRY(cuMemPoolCreate(&pool, &it));
    it.location = nowhere;
    TRY(cuMemPoolCreate(&pool, &it));
    it = PLAIN, it.maxSize = 64 * MB;
    TRY(cuMemPoolCreate(&pool, &it));
    TRY(cuMemAllocFromPoolAsync(&a, 48 * MB, pool, nullptr));
    TRY(cuMemAllocFromPoolAsync(&b, 48 * MB, pool, nullptr));
    TRY(cuMemFreeAsync(a, nullptr));
    TRY(cuMemAllocFromPoolAsync(&b, 64 * MB, pool, nullptr));
}

CASE(attributes) {
    start();
    MUST(cuMemPoolCreate(&pool, &PLAIN));
    for (int it = EVENTS; it <= USED_HIGH; it++) {
        auto attribute = CUmemPool_attribute(it);
        cuuint64_t value = -1;
        MUST(cuMemPoolGetAttribute(pool, attribute, &value));
        printf("%d is %llx", it, (long long)value);
        for (int next : {5, 0}) {
            const char *status = name_of(set(attribute, next));
            printf("; set to %d: %s, %d", next, status, int(get(attribute)));
        }
        puts("");
    }
    TRY(set(CUmemPool_attribute(0), 0));
    TRY(cuMemPoolGetAttribute(pool, CUmemPool_attribute(99), &a));
    TRY(cuMemPoolGetAttribute(pool, USED, nullptr));
    TRY(cuMemPoolGetAttribute(nullptr, USED, &a));
}

CASE(access_rights) {
    start_with_pool();
    CUmemAccess_flags flags;
    TRY(cuMemPoolGetAccess(&flags, pool, &gpu));
    SHOW(flags);
    TRY(cuMemPoolGetAccess(&flags, pool, &no_gpu));
    TRY(cuMemPoolGetAccess(&flags, pool, &nowhere));
    for (CUmemLocation location : {gpu, no_gpu, nowhere})
        for (int wanted : {0, 1, 2, 3}) {
            CUmemAccessDesc access{location, CUmemAccess_flags(wanted)};
            printf("%d %d %d: ", location.type, location.id, wanted);
            TRY(cuMemPoolSetAccess(pool, &access, 1));
        }
    TRY(cuMemPoolSetAccess(pool, nullptr, 0));
    TRY(cuMemPoolSetAccess(pool, nullptr, 1));
}

CASE(allocating_and_freeing) {
    start_with_pool();
    CUstream stream = new_stream();
    TRY(cuMemAllocAsync(nullptr, 4, stream));
    a = 1;
    TRY(cuMemAllocAsync(&a, 0, stream));
    SHOW(a);
    TRY(cuMemAllocAsync(&a, size_t(1) << 50, stream));
    TRY(cuMemAllocAsync(&a, -1, stream));
    TRY(cuMemAllocFromPoolAsync(&a, 4, nullptr, stream));
    TRY(cuMemAllocFromPoolAsync(&a, 1000, pool, stream));
    SHOW(a % 256);
    SHOW(get(USED));
    TRY(store(function(load(), "fill"), a + 996, 42, stream));
    MUST(cuStreamSynchronize(stream));
    SHOW(peek(a + 996));
    for (int attribute : {CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_SIZE}) {
        b = 0;
        TRY(cuPointerGetAttribute(&b, CUpointer_attribute(attribute), a + 4));
        SHOW(b == CUdeviceptr(current()) ? -1 : b);
    }
    TRY(cuPointerGetAttribute(&found, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, a));
    SHOW(found == pool);
    TRY(cuPointerGetAttribute(&found, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, zeroed(4)));
    SHOW(found == nullptr);
    TRY(cuMemFreeAsync(0, stream));
    TRY(cuMemFreeAsync(a + 4, stream));
    TRY(cuMemFree(a));
    TRY(cuMemFreeAsync(a, stream));
    TRY(cuMemFreeAsync(a = zeroed(4), stream));
    MUST(cuStreamSynchronize(stream));
    TRY(cuMemFree(a));
    MUST(cuMemAllocManaged(&a, 4, CU_MEM_ATTACH_GLOBAL));
    TRY(cuMemFreeAsync(a, stream));
    MUST(cuMemAllocHost((void **)&a, 4));
    TRY(cuMemFreeAsync(a, stream));
}

CASE(memory_is_kept_up_to_the_threshold) {
    start_with_pool();
    CUstream stream = new_stream();
    CUevent event;
    MUST(cuEventCreate(&event, 0));
    auto churn = [&] {
        for (CUdeviceptr *it : {&a, &b}) MUST(cuMemAllocFromPoolAsync(it, 64 * MB, pool, stream));
        for (CUdeviceptr it : {a, b}) MUST(cuMemFreeAsync(it, stream));
        MUST(cuEventRecord(event, stream));
    };
    for (int round = 0; round < 20; round++) churn();
    MUST(cuStreamSynchronize(stream));
    for (auto attribute : {USED, USED_HIGH, RESERVED, RESERVED_HIGH}) SHOW(get(attribute) / MB);
    TRY(cuMemPoolTrimTo(pool, 64 * MB));
    SHOW(get(RESERVED) / MB);
    TRY(set(RESERVED_HIGH, 0));
    TRY(set(USED_HIGH, 0));
    for (auto attribute : {USED_HIGH, RESERVED_HIGH}) SHOW(get(attribute) / MB);
    TRY(cuMemPoolTrimTo(pool, 0));
    SHOW(get(RESERVED));
    MUST(set(THRESHOLD, 0));
    churn(), MUST(cuStreamSynchronize(stream));
    SHOW(get(RESERVED));
    churn(), MUST(cuEventSynchronize(event));
    SHOW(get(RESERVED));
    churn(), MUST(cuCtxSynchronize());
    SHOW(get(RESERVED));
}

CASE(memory_is_reused_only_in_order) {
    start_with_pool();
    CUstream first = new_stream(), second = new_stream();
    CUdeviceptr seen = zeroed(4);
    MUST(cuCtxSynchronize());
    MUST(cuMemAllocFromPoolAsync(&a, 64 * MB, pool, first));
    MUST(cuMemsetD32Async(a, 1, 1, first));
    MUST(cuLaunchHostFunc(first, wait_at_gate, nullptr));
    MUST(cuMemcpyDtoDAsync(seen, a, 4, first));
    MUST(cuMemFreeAsync(a, first));
    MUST(cuMemAllocFromPoolAsync(&b, 64 * MB, pool, first));
    SHOW(a == b);
    MUST(cuMemFreeAsync(b, first));
    // The first stream has yet to read it.
    MUST(cuMemAllocFromPoolAsync(&c, 64 * MB, pool, second));
    MUST(cuMemsetD32Async(c, 2, 1, second));
    TRY(cuMemPoolTrimTo(pool, 0));
    usleep(100000), gate = true;
    MUST(cuCtxSynchronize());
    SHOW(peek(seen));
    SHOW(peek(c));
}

CASE(kept_memory_yields_to_other_allocations) {
    start_with_pool();
    size_t free;
    MUST(cuMemGetInfo(&free, nullptr));
    TRY(cuMemAllocFromPoolAsync(&a, free / 3 * 2, pool, nullptr));
    MUST(cuMemFreeAsync(a, nullptr));
    MUST(cuCtxSynchronize());
    TRY(cuMemAlloc(&a, free / 3 * 2));
    TRY(cuMemAllocFromPoolAsync(&b, free / 3 * 2, pool, nullptr));
    SHOW(get(USED));
}

// Each thread passes values of its own through memory that the others have just freed.
CASE(threads_share_a_pool) {
    start_with_pool();
    MUST(set(THRESHOLD, MB / 8));
    std::atomic<int> wrong{0};
    std::vector<std::thread> threads;
    for (unsigned thread = 0; thread < 8; thread++)
        threads.emplace_back([&, thread] {
            start();
            CUstream stream = new_stream();
            CUdeviceptr scratch, out;
            unsigned seen[100];
            MUST(cuMemAllocFromPoolAsync(&out, sizeof seen, pool, stream));
            for (unsigned round = 0; round < 100; round++) {
                MUST(cuMemAllocFromPoolAsync(&scratch, 1000 << round % 5, pool, stream));
                MUST(cuMemsetD32Async(scratch, 1000 * thread + round, 250, stream));
                MUST(cuMemcpyDtoDAsync(out + 4 * round, scratch + 996, 4, stream));
                MUST(cuMemFreeAsync(scratch, stream));
                if (round % 16 == thread) MUST(cuStreamSynchronize(stream));
            }
            MUST(cuMemcpyDtoHAsync(seen, out, sizeof seen, stream));
            MUST(cuMemFreeAsync(out, stream));
            MUST(cuStreamSynchronize(stream));
            MUST(cuStreamDestroy(stream));
            for (unsigned round = 0; round < 100; round++) wrong += seen[round] != 1000 * thread + round;
        });
    for (auto &it : threads) it.join();
    SHOW(wrong);
    SHOW(get(USED));
}

CASE(memory_outlives_contexts) {
    start_with_pool();
    CUcontext other;
    MUST(cuCtxCreate(&other, 0, 0));
    MUST(cuMemAllocFromPoolAsync(&a, MB, pool, nullptr));
    MUST(cuMemsetD32(a, 9, 1));
    MUST(cuCtxSynchronize());
    MUST(cuCtxDestroy(other));
    MUST(cuDevicePrimaryCtxReset(0));
    start();
    SHOW(get(USED));
    SHOW(peek(a));
    TRY(cuMemFreeAsync(a, nullptr));
}
