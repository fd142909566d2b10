// Allocation, copies, fills and what the driver knows of a pointer.
#include <numeric>

#include "kernels.h"

static CUdeviceptr memory, base;
static size_t size, total;
static void *host;
static unsigned flags;
static unsigned char bytes[4096];

static void dump(const unsigned char *data, int count) {
    for (int i = 0; i < count; i++) printf("%02x%s", data[i], i + 1 < count ? "" : "\n");
}

static void dump(CUdeviceptr address, int count) {
    std::vector<unsigned char> data(count);
    MUST(cuMemcpyDtoH(data.data(), address, count));
    dump(data.data(), count);
}

CASE(allocation) {
    start();
    TRY(cuMemAlloc(nullptr, 4));
    TRY(cuMemAlloc(&memory, 0));
    TRY(cuMemAlloc(&memory, size_t(1) << 46));
    TRY(cuMemAlloc(&memory, ~size_t(0)));
    TRY(cuMemAlloc(&memory, 1000));
    SHOW(memory % 256);
    TRY(cuMemGetAddressRange(&base, &size, memory + 999));
    SHOW(base == memory);
    SHOW(size);
    TRY(cuMemGetAddressRange(nullptr, nullptr, memory));
    TRY(cuMemGetAddressRange(&base, &size, CUdeviceptr(bytes)));
    TRY(cuMemFree(memory + 8));
    TRY(cuMemFreeHost((void *)memory));
    TRY(cuMemFree(memory));
    TRY(cuMemFree(memory));
    TRY(cuMemFree(0));
    TRY(cuMemGetInfo(&size, &total));
    SHOW(size > 0 && size <= total);
    TRY(cuMemGetInfo(nullptr, nullptr));
    TRY(cuMemAllocPitch(&memory, &size, 100, 3, 4));
    SHOW(size);
    TRY(cuMemAllocPitch(&memory, &size, 100, 3, 3));
    TRY(cuMemAllocPitch(&memory, &size, 0, 3, 4));
    TRY(cuMemAllocPitch(&memory, nullptr, 100, 3, 4));
}

CASE(pinned) {
    start();
    CUfunction fill = function(load(), "fill");
    TRY(cuMemHostAlloc(nullptr, 4, 0));
    TRY(cuMemHostAlloc(&host, 4, 0x80));
    TRY(cuMemHostAlloc(&host, 0, 0));
    SHOW(host == nullptr);
    TRY(cuMemHostAlloc(&host, 64, CU_MEMHOSTALLOC_PORTABLE));
    TRY(cuMemHostGetFlags(&flags, host));
    SHOW(flags);
    TRY(cuMemHostGetFlags(&flags, bytes));
    TRY(cuMemHostGetDevicePointer(&memory, host, 1));
    TRY(cuMemHostGetDevicePointer(&memory, bytes, 0));
    TRY(cuMemHostGetDevicePointer(&memory, (char *)host + 8, 0));
    MUST(store(fill, memory, 77));
    MUST(cuCtxSynchronize());
    SHOW(((unsigned *)host)[2]);
    TRY(cuMemHostUnregister(host));
    TRY(cuMemFreeHost(host));
    TRY(cuMemFreeHost(host));
    TRY(cuMemFreeHost(nullptr));

    host = aligned_alloc(4096, 8192);
    TRY(cuMemHostRegister(nullptr, 8192, 0));
    TRY(cuMemHostRegister(host, 0, 0));
    TRY(cuMemHostRegister(host, 8192, 0x80));
    TRY(cuMemHostUnregister(host));
    TRY(cuMemHostRegister(host, 8192, CU_MEMHOSTREGISTER_DEVICEMAP));
    TRY(cuMemHostRegister(host, 8192, 0));
    TRY(cuMemHostRegister((char *)host + 4096, 4096, 0));
    TRY(cuMemHostGetDevicePointer(&memory, (char *)host + 4096, 0));
    MUST(store(fill, memory, 78));
    MUST(cuCtxSynchronize());
    SHOW(((unsigned *)host)[1024]);
    TRY(cuMemFreeHost(host));
    TRY(cuMemHostUnregister((char *)host + 4096));
    TRY(cuMemHostUnregister(host));
}

CASE(managed) {
    start();
    TRY(cuMemAllocManaged(&memory, 64, 0));
    TRY(cuMemAllocManaged(&memory, 0, CU_MEM_ATTACH_GLOBAL));
    TRY(cuMemAllocManaged(&memory, 64, CU_MEM_ATTACH_GLOBAL));
    ((unsigned *)memory)[1] = 5;
    MUST(store(function(load(), "fill"), memory, 4));
    MUST(cuCtxSynchronize());
    SHOW(((unsigned *)memory)[0]);
    SHOW(peek(memory + 4));
    TRY(cuMemFree(memory));
}

CASE(copies) {
    start();
    std::iota(bytes, bytes + 64, 1);
    memory = zeroed(16);
    CUdeviceptr second = zeroed(16);
    TRY(cuMemcpyHtoD(memory + 1, bytes, 7));
    TRY(cuMemcpyDtoD(second + 2, memory, 9));
    TRY(cuMemcpy(second + 12, CUdeviceptr(bytes + 32), 3));
    dump(second, 16);
    TRY(cuMemcpy(CUdeviceptr(bytes + 4), second, 6));
    TRY(cuMemcpy(CUdeviceptr(bytes), CUdeviceptr(bytes + 40), 2));
    dump(bytes, 16);
    TRY(cuMemcpyPeer(memory, current(), second + 4, current(), 12));
    dump(memory, 16);
    TRY(cuMemcpyHtoD(0, nullptr, 0));
    TRY(cuMemcpyHtoD(0, bytes, 4));
    TRY(cuMemcpyHtoD(memory, nullptr, 4));
    TRY(cuMemcpyHtoD(memory + 8, bytes, 9));
    TRY(cuMemcpyHtoD(CUdeviceptr(bytes + 64), bytes, 4));
    TRY(cuMemcpyDtoH(nullptr, memory, 4));
    TRY(cuMemcpyDtoH(bytes, memory, 17));
    TRY(cuMemcpyDtoH(bytes, 0, 4));
    TRY(cuMemcpyDtoD(second, memory, 17));
    TRY(cuMemcpy(memory, CUdeviceptr(bytes), 17));
    TRY(cuMemcpy(0, memory, 4));
}

CASE(pageable_memory_is_free_on_return) {
    start();
    CUstream stream;
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for (size_t count : {1, 100000, 5000000}) {
        std::vector<unsigned> data(count, 9);
        MUST(cuMemAlloc(&memory, count * 4));
        MUST(cuMemcpyHtoDAsync(memory, data.data(), count * 4, stream));
        data.assign(count, 1);
        MUST(cuMemcpyDtoHAsync(data.data(), memory, count * 4, stream));
        SHOW(data.front() + data.back());
    }
}

CASE(fills) {
    start();
    memory = zeroed(32);
    TRY(cuMemsetD8(memory + 1, 0x11, 3));
    TRY(cuMemsetD16(memory + 6, 0x2233, 2));
    TRY(cuMemsetD32Async(memory + 12, 0x44556677, 2, nullptr));
    dump(memory, 32);
    memory = zeroed(32);
    TRY(cuMemsetD2D8(memory, 8, 0x11, 1, 4));
    TRY(cuMemsetD2D16(memory + 2, 8, 0x2233, 1, 3));
    TRY(cuMemsetD2D32(memory + 4, 8, 0x44556677, 1, 2));
    dump(memory, 32);
    TRY(cuMemsetD8(0, 0, 0));
    TRY(cuMemsetD8(0, 0, 1));
    TRY(cuMemsetD8(memory, 0, 33));
    TRY(cuMemsetD16(memory + 1, 0, 1));
    TRY(cuMemsetD32(memory + 2, 0, 1));
    TRY(cuMemsetD32(memory, 0, 9));
    TRY(cuMemsetD2D8(memory, 4, 0, 8, 2));
    TRY(cuMemsetD2D8(memory, 4, 0, 8, 1));
    TRY(cuMemsetD2D8(memory, 8, 0, 8, 5));
    TRY(cuMemsetD2D32(memory, 6, 0, 1, 2));
}

CASE(rectangles) {
    start();
    std::iota(bytes, bytes + 200, 0);
    memory = zeroed(48);
    CUDA_MEMCPY2D good = {}, copy;
    good.srcMemoryType = CU_MEMORYTYPE_HOST, good.srcHost = bytes, good.srcPitch = 10;
    good.dstMemoryType = CU_MEMORYTYPE_DEVICE, good.dstDevice = memory, good.dstPitch = 8;
    good.srcXInBytes = 1, good.srcY = 2, good.dstXInBytes = 3, good.dstY = 1;
    good.WidthInBytes = 5, good.Height = 3;
    TRY(cuMemcpy2DUnaligned(&good));
    dump(memory, 48);
    TRY(cuMemcpy2DAsync(&good, nullptr));
    TRY(cuMemcpy2D(nullptr));
    TRY((copy = good, copy.Height = 0, cuMemcpy2D(&copy)));
    TRY((copy = good, copy.Height = 6, cuMemcpy2D(&copy)));
    TRY((copy = good, copy.dstPitch = 4, cuMemcpy2D(&copy)));
    TRY((copy = good, copy.dstXInBytes = 4, cuMemcpy2D(&copy)));
    TRY((copy = good, copy.dstPitch = 0, cuMemcpy2D(&copy)));
    TRY((copy = good, copy.dstPitch = copy.dstY = copy.dstXInBytes = 0, cuMemcpy2D(&copy)));
    TRY((copy = good, copy.dstPitch = copy.dstY = copy.dstXInBytes = 0, copy.Height = 1, cuMemcpy2D(&copy)));
    TRY((copy = good, copy.srcMemoryType = CUmemorytype(9), cuMemcpy2D(&copy)));
    TRY((copy = good, copy.srcHost = nullptr, cuMemcpy2D(&copy)));

    CUDA_MEMCPY3D box = {};
    MUST(cuMemsetD8(memory, 0, 48));
    box.srcMemoryType = CU_MEMORYTYPE_UNIFIED, box.srcDevice = CUdeviceptr(bytes), box.srcPitch = 7, box.srcHeight = 5;
    box.dstMemoryType = CU_MEMORYTYPE_DEVICE, box.dstDevice = memory, box.dstPitch = 4, box.dstHeight = 3;
    box.srcZ = 2, box.srcY = 1, box.dstZ = 1, box.dstXInBytes = 1;
    box.WidthInBytes = 3, box.Height = 2, box.Depth = 3;
    TRY(cuMemcpy3D(&box));
    dump(memory, 48);
    TRY((box.dstHeight = 1, cuMemcpy3D(&box)));
}

CASE(pointer_attributes) {
    CUcontext context = start();
    CUdeviceptr managed;
    MUST(cuMemAllocHost(&host, 100));
    MUST(cuMemAllocManaged(&managed, 100, CU_MEM_ATTACH_GLOBAL));
    for (CUdeviceptr first : {zeroed(100), CUdeviceptr(host), managed, CUdeviceptr(bytes)}) {
        for (int id : {1, 2, 3, 4, 8, 9, 11, 12, 13, 99}) {
            const unsigned long long untouched = 0xeeeeeeeeeeeeeeee;
            unsigned long long alone = untouched, listed = untouched;
            auto attribute = CUpointer_attribute(id);
            void *slot = &listed;
            auto word = [&](unsigned long long value) -> std::string {
                char text[32];
                snprintf(text, sizeof text, "%llx", value);
                return value == first ? "start" : value == first + 8 ? "pointer" : CUcontext(value) == context ? "context" : text;
            };
            CUresult one = cuPointerGetAttribute(&alone, attribute, first + 8);
            CUresult many = cuPointerGetAttributes(1, &attribute, &slot, first + 8);
            printf("%d: %s %s; %s %s\n", id, name_of(one), word(alone).c_str(), name_of(many), word(listed).c_str());
        }
    }
    TRY(cuPointerGetAttribute(nullptr, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, managed));
}
