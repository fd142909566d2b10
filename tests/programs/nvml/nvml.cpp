// Holds NVML's answers against the Driver API's and against NVML's manual. Both libraries are opened
// by name, as programs do. It prints what is wrong, and then the number of GPUs.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <cuda.h>
#include <nvml.h>

#include <cstdio>
#include <cstring>
#include <string>

#ifdef _WIN32
#include <windows.h>
static void *nvml = LoadLibraryA("nvml.dll"), *cuda = LoadLibraryA("nvcuda.dll");
static void *find(void *library, const char *name) { return (void *)GetProcAddress((HMODULE)library, name); }
#else
#include <dlfcn.h>
static void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW), *cuda = dlopen("libcuda.so.1", RTLD_NOW);
static void *find(void *library, const char *name) { return dlsym(library, name); }
#endif

#define NVML(name) ((decltype(&name))find(nvml, #name))
#define CU(name) ((decltype(&name))find(cuda, #name))
#define EXPECT(truth) ((truth) ? 0 : printf("line %d: %s\n", __LINE__, #truth))
#define OK(call) EXPECT((call) == 0)

static unsigned attribute(CUdevice_attribute which, int device) {
    int value = -1;
    OK(CU(cuDeviceGetAttribute)(&value, which, device));
    return value;
}

static void identity(nvmlDevice_t gpu, int index) {
    char ours[96] = "", theirs[96] = "?";
    nvmlDevice_t found = nullptr;
    OK(NVML(nvmlDeviceGetName)(gpu, ours, sizeof ours));
    OK(CU(cuDeviceGetName)(theirs, sizeof theirs, index));
    EXPECT(!strcmp(ours, theirs));
    EXPECT(NVML(nvmlDeviceGetName)(gpu, ours, strlen(theirs)) == NVML_ERROR_INSUFFICIENT_SIZE);

    CUuuid uuid;
    OK(CU(cuDeviceGetUuid_v2)(&uuid, index));
    std::string text = "GPU";
    for (int at = 0; at < 16; at++) {
        snprintf(theirs, sizeof theirs, "%02x", (unsigned char)uuid.bytes[at]);
        text += std::string(at == 0 || (at >= 4 && at <= 10 && at % 2 == 0) ? "-" : "") + theirs;
    }
    OK(NVML(nvmlDeviceGetUUID)(gpu, ours, sizeof ours));
    EXPECT(text == ours);
    EXPECT(!NVML(nvmlDeviceGetHandleByUUID)(ours, &found) && found == gpu);

    nvmlPciInfo_t pci, old;
    OK(NVML(nvmlDeviceGetPciInfo_v3)(gpu, &pci));
    OK(CU(cuDeviceGetPCIBusId)(theirs, sizeof theirs, index));
    EXPECT(!strcmp(pci.busIdLegacy, theirs) && "0000" + std::string(theirs) == pci.busId);
    EXPECT(pci.bus == attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, index));
    found = nullptr;
    EXPECT(!NVML(nvmlDeviceGetHandleByPciBusId_v2)(pci.busId, &found) && found == gpu);
    memset(&old, '#', sizeof old);
    OK(NVML(nvmlDeviceGetPciInfo)(gpu, &old));
    EXPECT(old.bus == pci.bus && old.busId[0] == '#');

    int major, minor;
    unsigned number;
    EXPECT(!NVML(nvmlDeviceGetIndex)(gpu, &number) && number == (unsigned)index);
    EXPECT(!NVML(nvmlDeviceGetCudaComputeCapability)(gpu, &major, &minor) && major == 8 && minor == 6);
    OK(NVML(nvmlDeviceGetMaxClockInfo)(gpu, NVML_CLOCK_SM, &number));
    EXPECT(number == attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, index) / 1000);
    EXPECT(NVML(nvmlDeviceGetPowerUsage)(gpu, &number) == NVML_ERROR_NOT_SUPPORTED);
}

static void memory(nvmlDevice_t gpu, int index) {
    CUcontext context, current;
    CUdeviceptr block;
    size_t total;
    nvmlMemory_t before;
    nvmlMemory_v2_t after = {};
    OK(CU(cuDevicePrimaryCtxRetain)(&context, index));
    OK(CU(cuCtxSetCurrent)(context));
    OK(CU(cuDeviceTotalMem_v2)(&total, index));
    OK(NVML(nvmlDeviceGetMemoryInfo)(gpu, &before));
    EXPECT(before.total == total && before.used + before.free == total);
    EXPECT(!CU(cuCtxGetCurrent)(&current) && current == context);
    OK(CU(cuMemAlloc_v2)(&block, 64 << 20));
    EXPECT(NVML(nvmlDeviceGetMemoryInfo_v2)(gpu, &after) == NVML_ERROR_ARGUMENT_VERSION_MISMATCH);
    after.version = nvmlMemory_v2;
    OK(NVML(nvmlDeviceGetMemoryInfo_v2)(gpu, &after));
    EXPECT(after.used >= before.used + (64 << 20));
}

int main() {
    unsigned count = 0;
    int version, drivers;
    nvmlDevice_t gpu;
    EXPECT(NVML(nvmlDeviceGetCount_v2)(&count) == NVML_ERROR_UNINITIALIZED);
    if (nvmlReturn_t status = NVML(nvmlInit_v2)()) return printf("%s\n", NVML(nvmlErrorString)(status)), 0;
    OK(NVML(nvmlInit)());
    OK(NVML(nvmlShutdown)());
    OK(CU(cuDriverGetVersion)(&drivers));
    EXPECT(!NVML(nvmlSystemGetCudaDriverVersion)(&version) && version == drivers);
    OK(NVML(nvmlDeviceGetCount_v2)(&count));
    for (unsigned index = 0; index < count; index++) {
        OK(NVML(nvmlDeviceGetHandleByIndex_v2)(index, &gpu));
        identity(gpu, index);
        memory(gpu, index);
    }
    EXPECT(NVML(nvmlDeviceGetHandleByIndex_v2)(count, &gpu) == NVML_ERROR_INVALID_ARGUMENT);
    EXPECT(NVML(nvmlDeviceGetHandleByUUID)("GPU-none", &gpu) == NVML_ERROR_NOT_FOUND);
    EXPECT(NVML(nvmlDeviceGetIndex)(nullptr, &count) == NVML_ERROR_INVALID_ARGUMENT);
    EXPECT(NVML(nvmlDeviceGetCount_v2)(nullptr) == NVML_ERROR_INVALID_ARGUMENT);
    OK(NVML(nvmlShutdown)());
    EXPECT(NVML(nvmlShutdown)() == NVML_ERROR_UNINITIALIZED);
    printf("%u\n", count);
}
