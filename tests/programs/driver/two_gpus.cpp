// One library on two GPUs: each has its own variables, and memory is copied between them.
#include "kernels.h"

CASE(two_gpus) {
    CUlibrary library;
    CUkernel bump;
    CUcontext contexts[2];
    CUdeviceptr counters[2];
    int count, ordinal;
    MUST(cuInit(0));
    MUST(cuDeviceGetCount(&count));
    SHOW(count);
    MUST(cuLibraryLoadData(&library, KERNELS, nullptr, nullptr, 0, nullptr, nullptr, 0));
    MUST(cuLibraryGetKernel(&bump, library, "bump"));
    for (int device : {0, 1}) {
        MUST(cuCtxCreate(&contexts[device], 0, device));
        for (int time = 0; time <= device; time++)
            MUST(cuLaunchKernel(CUfunction(bump), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
        MUST(cuLibraryGetGlobal(&counters[device], nullptr, library, "counter"));
        MUST(cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, counters[device]));
        printf("device %d counts %u\n", ordinal, peek(counters[device]));
    }
    MUST(cuMemcpyPeer(counters[1], contexts[1], counters[0], contexts[0], 4));
    SHOW(peek(counters[1]));
}
