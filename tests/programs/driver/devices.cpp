// Initialisation, error names, devices and entry points.
#include <dlfcn.h>

#include "cases.h"

static int number;
static CUdevice device;
static size_t size;
static char name[256];

CASE(before_init) {
    CUcontext context;
    CUdeviceptr memory;
    CUmoduleLoadingMode mode;
    TRY(cuDriverGetVersion(&number));
    SHOW(number);
    TRY(cuDriverGetVersion(nullptr));
    TRY(cuDeviceGetCount(&number));
    TRY(cuDeviceGet(&device, 0));
    TRY(cuCtxGetCurrent(&context));
    TRY(cuCtxSetCurrent(nullptr));
    TRY(cuMemAlloc(&memory, 4));
    TRY(cuStreamSynchronize(nullptr));
    TRY(cuModuleGetLoadingMode(&mode));
    TRY(cuInit(1));
    TRY(cuInit(0));
    TRY(cuInit(0));
    TRY(cuModuleGetLoadingMode(&mode));
    SHOW(mode);
}

CASE(no_visible_device) {
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    TRY(cuInit(0));
    TRY(cuDeviceGetCount(&number));
}

CASE(list_ends_at_a_bad_index) {
    setenv("CUDA_VISIBLE_DEVICES", "0,7,0", 1);
    TRY(cuInit(0));
    TRY(cuDeviceGetCount(&number));
    SHOW(number);
}

CASE(forked_child) {
    start();
    if (fork() == 0) {
        CUdeviceptr memory;
        TRY(cuInit(0));
        TRY(cuMemAlloc(&memory, 4));
        _exit(0);
    }
    wait(nullptr);
    TRY(cuCtxSynchronize());
}

CASE(error_names) {
    const char *text = "untouched";
    for (int code = 0; code < 1000; code++) {
        if (cuGetErrorName(CUresult(code), &text) != CUDA_SUCCESS) continue;
        printf("%d %s", code, text);
        printf(" %d\n", cuGetErrorString(CUresult(code), &text) == CUDA_SUCCESS && *text);
    }
    TRY(cuGetErrorName(CUresult(12345), &text));
    SHOW(text == nullptr);
    TRY(cuGetErrorString(CUresult(12345), &text));
}

CASE(devices) {
    CUuuid uuid;
    MUST(cuInit(0));
    TRY(cuDeviceGetCount(nullptr));
    TRY(cuDeviceGet(nullptr, 0));
    TRY(cuDeviceGet(&device, -1));
    TRY(cuDeviceGet(&device, 99));
    TRY(cuDeviceGetName(nullptr, 8, 0));
    TRY(cuDeviceGetName(name, 8, 99));
    TRY(cuDeviceGetName(name, 4, 0));
    SHOW(strlen(name));
    TRY(cuDeviceTotalMem(&size, 0));
    SHOW(size > 1u << 30);
    TRY(cuDeviceTotalMem(nullptr, 0));
    TRY(cuDeviceTotalMem(&size, 99));
    TRY(cuDeviceGetUuid(&uuid, 0));
    TRY(cuDeviceGetUuid(nullptr, 0));
    TRY(cuDeviceGetUuid(&uuid, 99));
    TRY(cuDeviceGetPCIBusId(name, sizeof name, 0));
    SHOW(strlen(name));
    TRY(cuDeviceGetByPCIBusId(&device, name));
    SHOW(device);
    TRY(cuDeviceGetByPCIBusId(&device, "0000:fe:1e.0"));
    TRY(cuDeviceGetByPCIBusId(&device, "nonsense"));
    TRY(cuDeviceCanAccessPeer(&number, 0, 0));
    SHOW(number);
    TRY(cuDeviceCanAccessPeer(&number, 0, 99));
}

CASE(attributes) {
    MUST(cuInit(0));
    for (int id = 0; id < 160; id++) {
        CUresult status = cuDeviceGetAttribute(&number, CUdevice_attribute(id), 0);
        if (status != CUDA_SUCCESS) printf("attribute %d -> %s\n", id, name_of(status));
    }
    // The limits that every GPU of compute capability 8.6 and later shares.
    for (int id : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 41}) {
        MUST(cuDeviceGetAttribute(&number, CUdevice_attribute(id), 0));
        printf("attribute %d = %d\n", id, number);
    }
    TRY(cuDeviceGetAttribute(nullptr, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
    TRY(cuDeviceGetAttribute(&number, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 99));
}

CASE(entry_points) {
    auto old_form = (CUresult(*)(const char *, void **, int, cuuint64_t))dlsym(RTLD_DEFAULT, "cuGetProcAddress");
    struct {
        const char *name;
        int version, flags;
    } queries[] = {
        {"cuMemAlloc", 12000, 0},       {"cuMemAlloc", 2000, 0},        {"cuMemAlloc", 1000, 0},
        {"cuMemAlloc", 13010, 0},       {"cuMemAlloc", 12000, 2},       {"cuMemAlloc", 12000, 4},
        {"cuMemAlloc_v2", 12000, 0},    {"", 0, 0},                     {"cuNoSuchThing", 12000, 0},
        {"cuMemcpyHtoD", 12000, 1},     {"cuMemcpyHtoD", 12000, 2},     {"cuMemcpyHtoD", 12000, 3},
        {"cuMemcpyHtoD", 3020, 2},      {"cuCtxSynchronize", 12090, 0}, {"cuCtxSynchronize", 13000, 0},
        {"cuCtxCreate", 3020, 0},       {"cuCtxCreate", 11040, 0},      {"cuCtxCreate", 13000, 0},
        {"cuGetProcAddress", 11030, 0}, {"cuGetProcAddress", 12000, 0}, {"cuLaunchKernel", 7000, 2},
    };
    for (auto query : queries) {
        void *found = &number, *found_by_old_form = &number;
        auto result = CUdriverProcAddressQueryResult(3);
        CUresult status = cuGetProcAddress(query.name, &found, query.version, query.flags, &result);
        CUresult old_status = old_form(query.name, &found_by_old_form, query.version, query.flags);
        std::string symbol = found == &number ? "untouched" : found ? "not exported" : "null";
        for (auto version : {"", "_v2", "_v3", "_v4"})
            for (auto stream : {"", "_ptds", "_ptsz"}) {
                std::string candidate = std::string(query.name) + version + stream;
                if (found && found == dlsym(RTLD_DEFAULT, candidate.c_str())) symbol = candidate;
            }
        printf("'%s' %d %d -> %s, %s, result %d; old form %s\n", query.name, query.version, query.flags,
               name_of(status), symbol.c_str(), result, name_of(old_status));
    }
}

CASE(private_tables) {
    const void *table = &number;
    CUuuid unknown = {};
    TRY(cuGetExportTable(&table, &unknown));
    SHOW(table == nullptr);
    TRY(cuGetExportTable(nullptr, &unknown));
    TRY(cuGetExportTable(&table, nullptr));
}
