// Modules, libraries, kernel attributes and launches.
#include "kernels.h"

static CUmodule module;
static CUfunction found;
static CUdeviceptr address;
static size_t size;
static int number;

static const char MALFORMED[] = ".version 7.0\n.target sm_70\n.address_size 64\n.entry broken() {\n  mov.u32 %r1,, 4;\n}\n";

CASE(loading) {
    MUST(cuInit(0));
    TRY(cuModuleLoadData(&module, KERNELS));
    start();
    TRY(cuModuleLoadData(nullptr, KERNELS));
    TRY(cuModuleLoadData(&module, nullptr));
    TRY(cuModuleLoadData(&module, ""));
    TRY(cuModuleLoadData(&module, "this is no image"));
    TRY(cuModuleLoadData(&module, MALFORMED));
    TRY(cuModuleLoad(&module, "/no/such/file.ptx"));
    TRY(cuModuleLoad(&module, nullptr));
    char path[] = "/tmp/kernels-XXXXXX";
    SHOW(write(mkstemp(path), KERNELS, strlen(KERNELS)) > 0);
    TRY(cuModuleLoad(&module, path));
    unlink(path);
    TRY(cuModuleGetFunction(&found, module, "absent"));
    TRY(cuModuleGetFunction(&found, module, "counter"));
    TRY(cuModuleGetFunction(&found, module, nullptr));
    TRY(cuModuleGetFunction(nullptr, module, "fill"));
    TRY(cuModuleGetFunction(&found, nullptr, "fill"));
    SHOW(function(module, "fill") == function(module, "fill"));
    CUfunction fill = function(module, "fill");
    address = zeroed(4);
    TRY(cuModuleUnload(module));
    TRY(cuModuleGetFunction(&found, module, "fill"));
    TRY(store(fill, address, 1));
    TRY(cuModuleUnload(nullptr));
}

CASE(options) {
    start();
    char log[1000] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    TRY(cuModuleLoadDataEx(&module, MALFORMED, 2, options, values));
    SHOW(strstr(log, "line 5") != nullptr);
    SHOW(size_t(values[1]) == strlen(log));
    values[1] = (void *)sizeof log;
    TRY(cuModuleLoadDataEx(&module, KERNELS, 2, options, values));
    SHOW(size_t(values[1]));
    TRY(cuModuleLoadDataEx(&module, KERNELS, 2, nullptr, nullptr));
    TRY((options[0] = CUjit_option(999), cuModuleLoadDataEx(&module, KERNELS, 2, options, values)));
}

CASE(variables) {
    start();
    CUmodule second = load();
    module = load();
    TRY(cuModuleGetGlobal(&address, &size, module, "table"));
    SHOW(size);
    SHOW(peek(address + 8));
    SHOW(peek(address + 12));
    TRY(cuMemsetD32(address + 8, 100, 1));
    TRY(cuMemFree(address));
    for (CUmodule it : {module, module, second})
        MUST(cuLaunchKernel(function(it, "bump"), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    TRY(cuModuleGetGlobal(&address, nullptr, module, "counter"));
    SHOW(peek(address));
    TRY(cuModuleGetGlobal(&address, nullptr, second, "counter"));
    SHOW(peek(address));
    TRY(cuModuleGetGlobal(nullptr, &size, module, "counter"));
    TRY(cuModuleGetGlobal(nullptr, nullptr, module, "counter"));
    TRY(cuModuleGetGlobal(&address, &size, module, "absent"));
    TRY(cuModuleGetGlobal(&address, &size, module, "fill"));
}

CASE(launches) {
    start();
    module = load();
    CUfunction fill = function(module, "fill"), bump = function(module, "bump"), exact = function(module, "exact");
    struct {
        unsigned char small;
        CUdeviceptr out;
        unsigned large;
    } packed = {3, zeroed(8192), 1000};
    void *list[] = {&packed.small, &packed.out, &packed.large};
    size = 20;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_END};
    TRY(cuLaunchKernel(fill, 3, 1, 1, 37, 1, 1, 0, nullptr, list, nullptr));
    SHOW(peek(packed.out + 110 * 4));
    SHOW(peek(packed.out + 111 * 4));
    packed.small = 4;
    TRY(cuLaunchKernel(fill, 1, 1, 1, 1024, 1, 1, 0, nullptr, nullptr, extra));
    SHOW(peek(packed.out + 1023 * 4));
    TRY((size = 24, cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra)));
    TRY((size = 16, cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra)));
    packed.small = 5;
    CUlaunchConfig config = {2, 1, 1, 1000, 1, 1};
    TRY(cuLaunchKernelEx(&config, fill, list, nullptr));
    SHOW(peek(packed.out + 1999 * 4));
    TRY(cuLaunchKernelEx(nullptr, fill, list, nullptr));
    TRY(cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, nullptr, list, extra));
    TRY(cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    TRY(cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, list, nullptr));
    TRY(cuLaunchKernel(fill, 0, 1, 1, 1, 1, 1, 0, nullptr, list, nullptr));
    TRY(cuLaunchKernel(fill, 1, 1, 1, 1, 0, 1, 0, nullptr, list, nullptr));
    TRY(cuLaunchKernel(fill, 1u << 31, 1, 1, 1, 1, 1, 0, nullptr, list, nullptr));
    TRY(cuLaunchKernel(fill, 1, 65536, 1, 1, 1, 1, 0, nullptr, list, nullptr));
    TRY(cuLaunchKernel(fill, 1, 1, 1, 1025, 1, 1, 0, nullptr, list, nullptr));
    TRY(cuLaunchKernel(fill, 1, 1, 1, 33, 32, 1, 0, nullptr, list, nullptr));
    TRY(cuLaunchKernel(fill, 1, 1, 1, 1, 1, 65, 0, nullptr, list, nullptr));
    TRY(cuLaunchKernel(bump, 1, 1, 1, 65, 1, 1, 0, nullptr, nullptr, nullptr));
    TRY(cuLaunchKernel(exact, 1, 1, 1, 32, 2, 1, 0, nullptr, nullptr, nullptr));
    TRY(cuLaunchKernel(exact, 1, 1, 1, 64, 1, 1, 0, nullptr, nullptr, nullptr));
    CUcontext second;
    MUST(cuCtxCreate(&second, 0, 0));
    TRY(cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, nullptr, list, nullptr));
}

CASE(shared_memory) {
    start();
    CUfunction relay = function(load(), "relay");
    CUdeviceptr out = zeroed(4);
    auto launch = [&](unsigned bytes) {
        unsigned offset = bytes - 4;
        void *list[] = {&out, &offset};
        return cuLaunchKernel(relay, 1, 1, 1, 1, 1, 1, bytes, nullptr, list, nullptr);
    };
    TRY(launch(47 * 1024));
    SHOW(peek(out));
    TRY(launch(47 * 1024 + 4));
    TRY(cuFuncSetAttribute(relay, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 1 << 20));
    TRY(cuFuncSetAttribute(relay, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, -1));
    TRY(cuFuncSetAttribute(relay, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 63 * 1024));
    MUST(cuMemsetD32(out, 0, 1));
    TRY(launch(63 * 1024));
    SHOW(peek(out));
}

CASE(attributes) {
    start();
    module = load();
    CUfunction relay = function(module, "relay");
    for (int id : {1, 2, 3, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}) {
        number = -7;
        CUresult status = cuFuncGetAttribute(&number, CUfunction_attribute(id), relay);
        printf("attribute %d -> %s %d\n", id, name_of(status), number);
    }
    TRY(cuFuncGetAttribute(&number, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function(module, "bump")));
    SHOW(number);
    TRY(cuFuncGetAttribute(&number, CU_FUNC_ATTRIBUTE_NUM_REGS, relay));
    SHOW(number > 0);
    TRY(cuFuncGetAttribute(nullptr, CU_FUNC_ATTRIBUTE_NUM_REGS, relay));
    TRY(cuFuncGetAttribute(&number, CU_FUNC_ATTRIBUTE_NUM_REGS, nullptr));
    TRY(cuFuncSetAttribute(relay, CU_FUNC_ATTRIBUTE_NUM_REGS, 4));
    TRY(cuFuncSetAttribute(relay, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 50));
    TRY(cuFuncSetAttribute(relay, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 101));
    TRY(cuFuncSetCacheConfig(relay, CU_FUNC_CACHE_PREFER_SHARED));
    TRY(cuFuncSetCacheConfig(relay, CUfunc_cache(9)));
    TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&number, relay, 256, 0));
    SHOW(number >= 1);
    TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&number, relay, 256, 1 << 20));
    SHOW(number);
    TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&number, relay, 2048, 0));
    SHOW(number);
    TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&number, relay, 0, 0));
    TRY(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&number, relay, 32, 0, 8));
    int grid;
    TRY(cuOccupancyMaxPotentialBlockSize(&grid, &number, function(module, "bump"), nullptr, 0, 0));
    SHOW(number);
    SHOW(grid > 0);
    const char *name;
    size_t offset;
    unsigned count;
    TRY(cuModuleGetFunctionCount(&count, module));
    SHOW(count);
    TRY(cuFuncLoad(relay));
    TRY(cuFuncGetName(&name, relay));
    puts(name);
    TRY(cuFuncGetParamInfo(function(module, "fill"), 2, &offset, &size));
    SHOW(offset * 100 + size);
    TRY(cuFuncGetParamInfo(relay, 2, &offset, &size));
    TRY(cuFuncGetModule(&module, relay));
    SHOW(function(module, "relay") == relay);
}

CASE(libraries) {
    CUlibrary library, broken;
    CUkernel kernel, again;
    MUST(cuInit(0));
    TRY(cuLibraryLoadData(nullptr, KERNELS, nullptr, nullptr, 0, nullptr, nullptr, 0));
    TRY(cuLibraryLoadData(&library, nullptr, nullptr, nullptr, 0, nullptr, nullptr, 0));
    TRY(cuLibraryLoadData(&library, KERNELS, nullptr, nullptr, 0, nullptr, nullptr, 0));
    TRY(cuLibraryGetKernel(&kernel, library, "absent"));
    TRY(cuLibraryGetKernel(&kernel, nullptr, "bump"));
    TRY(cuLibraryGetKernel(&kernel, library, "bump"));
    TRY(cuLibraryGetKernel(&again, library, "bump"));
    SHOW(kernel == again);
    const char *name;
    unsigned count;
    TRY(cuKernelGetName(&name, kernel));
    puts(name);
    TRY(cuKernelGetLibrary(&broken, kernel));
    SHOW(broken == library);
    TRY(cuLibraryGetKernelCount(&count, library));
    SHOW(count);
    TRY(cuLibraryGetModule(&module, library));
    TRY(cuKernelGetFunction(&found, kernel));
    TRY(cuKernelGetAttribute(&number, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel, 0));
    SHOW(number);
    TRY(cuKernelGetAttribute(&number, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel, 99));
    TRY(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 50000, kernel, 0));
    for (int life = 0; life < 2; life++) {
        start();
        TRY(cuLaunchKernel(CUfunction(kernel), 1, 1, 1, 1, 1, 1, 50000, nullptr, nullptr, nullptr));
        TRY(cuKernelGetFunction(&found, kernel));
        TRY(cuLibraryGetModule(&module, library));
        SHOW(function(module, "bump") == found);
        TRY(cuLaunchKernel(found, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
        TRY(cuLibraryGetGlobal(&address, &size, library, "counter"));
        SHOW(peek(address));
        MUST(cuDevicePrimaryCtxReset(0));
    }
    start();
    TRY(cuFuncGetAttribute(&number, CU_FUNC_ATTRIBUTE_NUM_REGS, CUfunction(kernel)));
    TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor(&number, CUfunction(kernel), 32, 0));
    MUST(cuLibraryGetModule(&module, library));
    TRY(cuModuleUnload(module));
    TRY(cuLibraryUnload(library));
    TRY(cuLibraryUnload(nullptr));
    CUresult status = cuLibraryLoadData(&broken, MALFORMED, nullptr, nullptr, 0, nullptr, nullptr, 0);
    printf("malformed library -> %s\n", name_of(status));
    if (status == CUDA_SUCCESS) TRY(cuLibraryGetKernel(&kernel, broken, "broken"));
}

CASE(trap_is_sticky) {
    start();
    CUfunction fail = function(load(".version 7.0\n.target sm_70\n.address_size 64\n.entry fail() { trap; }"), "fail");
    TRY(cuLaunchKernel(fail, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    TRY(cuCtxSynchronize());
    TRY(cuMemAlloc(&address, 4));
    TRY(cuStreamQuery(nullptr));
    TRY(cuDevicePrimaryCtxReset(0));
}
