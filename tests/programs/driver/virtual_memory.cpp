// Addresses and physical memory that the program manages apart.
#include "kernels.h"

static CUmemAllocationProp kind{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
static CUmemAccessDesc writable{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
static size_t unit;
static CUdeviceptr range;

static void start_with_range() {
    start();
    MUST(cuMemGetAllocationGranularity(&unit, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    MUST(cuMemAddressReserve(&range, 8 * unit, 0, 0, 0));
}

static CUmemGenericAllocationHandle physical(size_t units = 1) {
    CUmemGenericAllocationHandle made;
    MUST(cuMemCreate(&made, units * unit, &kind, 0));
    return made;
}

static void grow(CUdeviceptr at) {
    auto piece = physical();
    MUST(cuMemMap(at, unit, 0, piece, 0));
    MUST(cuMemRelease(piece));
    MUST(cuMemSetAccess(at, unit, &writable, 1));
}

static int access_at(CUdeviceptr address) {
    unsigned long long flags;
    CUresult status = cuMemGetAccess(&flags, &kind.location, address);
    return status ? -status : flags;
}

// As allocators do: each piece is released once it is mapped, and all are unmapped at once.
CASE(a_growing_buffer) {
    start_with_range();
    int supported;
    MUST(cuDeviceGetAttribute(&supported, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0));
    printf("%d %zu %d\n", supported, unit, range % unit == 0);
    for (int piece = 0; piece < 3; piece++) grow(range + piece * unit);
    std::vector<unsigned> in(unit / 2), out(in.size());
    for (size_t it = 0; it < in.size(); it++) in[it] = it * 7;
    TRY(cuMemcpyHtoD(range + unit / 2, in.data(), 2 * unit));
    CUdeviceptr plain = zeroed(2 * unit);
    TRY(cuMemcpyDtoD(plain, range + unit / 2, 2 * unit));
    MUST(cuMemcpyDtoH(out.data(), plain, 2 * unit));
    SHOW(in == out);
    TRY(cuMemsetD32(range + unit - 8, 5, 4));
    MUST(store(function(load(), "fill"), range + unit + 4, 6));
    TRY(cuMemcpyDtoH(out.data(), range + unit - 8, 16));
    printf("%u %u %u %u\n", out[0], out[1], out[2], out[3]);
    TRY(cuMemsetD2D32(range + 2 * unit - 520, 512, 9, 4, 3));
    CUDA_MEMCPY2D rows{};
    rows.srcMemoryType = CU_MEMORYTYPE_DEVICE, rows.srcDevice = range + 2 * unit - 520, rows.srcPitch = 512;
    rows.dstMemoryType = CU_MEMORYTYPE_HOST, rows.dstHost = out.data(), rows.dstPitch = rows.WidthInBytes = 16, rows.Height = 3;
    TRY(cuMemcpy2D(&rows));
    SHOW(std::vector<unsigned>(out.begin(), out.begin() + 12) == std::vector<unsigned>(12, 9));
    TRY(cuMemsetD8(range + 3 * unit - 4, 0, 8));
    TRY(cuMemFree(range));
    TRY(cuMemAddressFree(range, 8 * unit));
    TRY(cuMemUnmap(range, 3 * unit));
    TRY(cuMemsetD8(range + 2 * unit, 0, 8));
    grow(range + unit);
    TRY(cuMemsetD8(range + unit, 0, 8));
    MUST(cuMemUnmap(range + unit, unit));
    TRY(cuMemAddressFree(range, 8 * unit));
}

CASE(one_piece_at_two_addresses) {
    start_with_range();
    CUmemGenericAllocationHandle piece = physical(), found;
    CUmemAllocationProp seen;
    TRY(cuMemMap(range, unit, 0, piece, 0));
    TRY(cuMemMap(range + unit, unit, 0, piece, 0));
    SHOW(access_at(range));
    TRY(cuMemsetD8(range, 0, 4));
    TRY(cuMemSetAccess(range, 2 * unit, &writable, 1));
    SHOW(access_at(range + unit));
    SHOW(access_at(range + 2 * unit));
    MUST(cuMemsetD32(range, 8, 1));
    SHOW(peek(range + unit));
    CUmemAccessDesc readable{kind.location, CU_MEM_ACCESS_FLAGS_PROT_READ};
    TRY(cuMemSetAccess(range + unit, unit, &readable, 1));
    SHOW(access_at(range + unit));
    SHOW(peek(range + unit));
    MUST(cuMemRelease(piece));
    TRY(cuMemRetainAllocationHandle(&found, (void *)(range + 64)));
    SHOW(found == piece);
    TRY(cuMemGetAllocationPropertiesFromHandle(&seen, found));
    SHOW(memcmp(&seen, &kind, sizeof kind));
    MUST(cuMemUnmap(range, 2 * unit));
    MUST(cuMemMap(range + 4 * unit, unit, 0, found, 0));
    MUST(cuMemSetAccess(range + 4 * unit, unit, &writable, 1));
    SHOW(peek(range + 4 * unit));
    TRY(cuMemRetainAllocationHandle(&found, (void *)range));
    TRY(cuMemRetainAllocationHandle(&found, (void *)zeroed(4)));
}

CASE(what_is_known_of_an_address) {
    start_with_range();
    grow(range + unit);
    CUdeviceptr start = 0;
    size_t size = 0;
    TRY(cuMemGetAddressRange(&start, &size, range + unit + 8));
    printf("%lld %zu\n", (start - range) / unit, size / unit);
    for (int attribute : {1, 2, 8, 9, 10, 12, 13, 14, 16, 18}) {
        unsigned long long value = 0;
        CUresult status = cuPointerGetAttribute(&value, CUpointer_attribute(attribute), range + unit + 8);
        printf("attribute %d: %s, %llu\n", attribute, name_of(status), value);
    }
    MUST(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, range + unit + 8));
    SHOW(start - range);
    MUST(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, range + unit + 8));
    SHOW(start - range);
}

CASE(it_outlives_contexts) {
    start_with_range();
    grow(range);
    MUST(cuMemsetD32(range, 4, 1));
    MUST(cuCtxSynchronize());
    MUST(cuDevicePrimaryCtxReset(0));
    MUST(cuCtxSetCurrent(nullptr));
    grow(range + unit);
    start();
    SHOW(peek(range));
}

CASE(wrong_calls) {
    start_with_range();
    CUdeviceptr address;
    CUmemGenericAllocationHandle piece = physical(2), made;
    TRY(cuMemAddressReserve(&address, 0, 0, 0, 0));
    TRY(cuMemAddressReserve(&address, 4096, 0, 0, 0));
    TRY(cuMemAddressReserve(&address, unit, 3, 0, 0));
    TRY(cuMemAddressReserve(&address, unit, 0, 0, 1));
    TRY(cuMemAddressReserve(&address, unit, 16 * unit, 0, 0));
    SHOW(address % (16 * unit));
    TRY(cuMemAddressReserve(&address, unit, 0, range, 0));
    SHOW(address != range);
    TRY(cuMemAddressFree(address, 2 * unit));
    TRY(cuMemAddressFree(range + unit, unit));
    TRY(cuMemCreate(&made, 0, &kind, 0));
    TRY(cuMemCreate(&made, 4096, &kind, 0));
    TRY(cuMemCreate(&made, unit, &kind, 1));
    TRY(cuMemCreate(&made, unit << 20, &kind, 0));
    CUmemAllocationProp wrong = kind;
    wrong.location.id = 99;
    TRY(cuMemCreate(&made, unit, &wrong, 0));
    wrong = kind, wrong.type = CU_MEM_ALLOCATION_TYPE_INVALID;
    TRY(cuMemCreate(&made, unit, &wrong, 0));
    TRY(cuMemGetAllocationGranularity(&unit, &kind, CUmemAllocationGranularity_flags(2)));
    TRY(cuMemRelease(0));
    TRY(cuMemMap(range + 4096, 2 * unit, 0, piece, 0));
    TRY(cuMemMap(range, 3 * unit, 0, piece, 0));
    TRY(cuMemMap(range, unit, 0, piece, 0));
    TRY(cuMemMap(range, unit, unit, piece, 0));
    TRY(cuMemMap(range, 2 * unit, 0, piece, 1));
    TRY(cuMemMap(range + 2 * unit, 2 * unit, 0, piece, 0));
    TRY(cuMemMap(range + 3 * unit, 2 * unit, 0, piece, 0));
    TRY(cuMemSetAccess(range + 2 * unit, unit, &writable, 1));
    TRY(cuMemSetAccess(range + 2 * unit, 3 * unit, &writable, 1));
    TRY(cuMemSetAccess(range + 2 * unit, 2 * unit, &writable, 0));
    TRY(cuMemUnmap(range + 2 * unit, unit));
    TRY(cuMemUnmap(range + 6 * unit, unit));
    TRY(cuMemUnmap(range, 8 * unit));
    SHOW(access_at(range + 2 * unit));
}
