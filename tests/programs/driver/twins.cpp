// Functions that do what a better-known one does, with one more argument or from another source.
#include "graphs.h"

extern "C" CUresult cuProfilerStart(), cuProfilerStop();

static std::string file_with(const char *text) {
    char path[] = "/tmp/twins-XXXXXX";
    FILE *file = fdopen(mkstemp(path), "w");
    fputs(text, file), fclose(file);
    return path;
}

CASE(devices) {
    start_with_graph();
    CUdevice device = 9;
    int major, minor, expected[2];
    const void *table = nullptr;
    // The first table that NVIDIA's runtime asks for.
    CUuuid key;
    memcpy(&key, "\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a\x89\x87\xd9\x39\x12\xfd\x9d\xf9", sizeof key);
    TRY(cuDeviceGet(&device, 0));
    SHOW(device);
    device = 9;
    TRY(cuStreamGetDevice(stream, &device));
    SHOW(device);
    TRY(cuDeviceComputeCapability(&major, &minor, device));
    MUST(cuDeviceGetAttribute(expected, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device));
    MUST(cuDeviceGetAttribute(expected + 1, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
    SHOW(major == expected[0] && minor == expected[1]);
    TRY(cuGetExportTable(&table, &key));
    SHOW(*(const size_t *)table >= 13 * sizeof(void *));
    TRY(cuProfilerStart());
    TRY(cuProfilerStop());
    MUST(cuCtxSetCurrent(nullptr));
    TRY(cuProfilerStart());
}

CASE(copies_and_fills) {
    start_with_graph();
    CUdeviceptr memory = cleared(32), copy = cleared(32);
    TRY(cuMemsetD16Async(memory, 0x1122, 3, stream));
    TRY(cuMemsetD2D8Async(memory + 8, 4, 0x33, 3, 2, stream));
    TRY(cuMemsetD2D16Async(memory + 16, 8, 0x4455, 3, 2, stream));
    TRY(cuMemcpyPeerAsync(copy, context, memory, context, 32, stream));
    TRY(cuMemcpyAsync(CUdeviceptr(number), copy, 32, stream));
    MUST(cuStreamSynchronize(stream));
    for (int it = 0; it < 8; it++) printf("%x\n", number[it]);
}

CASE(libraries) {
    start();
    std::string path = file_with((std::string(KERNELS) + ".global .attribute(.managed) .align 4 .u32 shared = 5;").c_str());
    CUlibrary library;
    CUkernel kernel;
    CUdeviceptr address;
    size_t offset, size;
    TRY(cuLibraryLoadFromFile(&library, path.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    MUST(cuLibraryGetKernel(&kernel, library, "fill"));
    TRY(cuKernelGetParamInfo(kernel, 2, &offset, &size));
    printf("%zu %zu\n", offset, size);
    TRY(cuKernelSetCacheConfig(kernel, CU_FUNC_CACHE_PREFER_L1, 0));
    TRY(cuKernelSetCacheConfig(kernel, CU_FUNC_CACHE_PREFER_L1, 99));
    TRY(cuLibraryGetManaged(&address, &size, library, "shared"));
    printf("%u %zu\n", *(unsigned *)address, size);
    MUST(store(CUfunction(kernel), address, 6));
    SHOW(peek(address));
    unlink(path.c_str());
}

CASE(linking) {
    start_with_graph();
    std::string path = file_with(DIGITS);
    CUlinkState link;
    CUmodule module;
    void *image;
    size_t size;
    TRY(cuLinkCreate(0, nullptr, nullptr, &link));
    TRY(cuLinkAddData(link, CU_JIT_INPUT_PTX, (void *)KERNELS, sizeof KERNELS, "kernels", 0, nullptr, nullptr));
    TRY(cuLinkAddFile(link, CU_JIT_INPUT_PTX, path.c_str(), 0, nullptr, nullptr));
    TRY(cuLinkComplete(link, &image, &size));
    TRY(cuModuleLoadFatBinary(&module, image));
    TRY(cuLinkDestroy(link));
    MUST(store(function(module, "fill"), CUdeviceptr(number), 1, stream));
    MUST(launch(function(module, "append"), 2, stream));
    MUST(cuStreamSynchronize(stream));
    SHOW(*number);
    unlink(path.c_str());
}

CASE(occupancy) {
    start_with_graph();
    int plain[3], flagged[3];
    MUST(cuOccupancyMaxActiveBlocksPerMultiprocessor(plain, add, 128, 0));
    MUST(cuOccupancyMaxPotentialBlockSize(plain + 1, plain + 2, add, nullptr, 0, 256));
    TRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(flagged, add, 128, 0, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE));
    TRY(cuOccupancyMaxPotentialBlockSizeWithFlags(flagged + 1, flagged + 2, add, nullptr, 0, 256, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE));
    SHOW(plain[0] > 0 && !memcmp(plain, flagged, sizeof plain));
    SHOW(flagged[2]);
}
