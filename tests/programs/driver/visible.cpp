// Prints CUDA_VISIBLE_DEVICES as it is after `cuInit`, and the UUID of each GPU.
#include "cases.h"

CASE(list) {
    int count = 0;
    CUresult status = cuInit(0);
    puts(getenv("CUDA_VISIBLE_DEVICES"));
    status ? void(puts(name_of(status))) : MUST(cuDeviceGetCount(&count));
    for (int device = 0; device < count; device++) {
        CUuuid uuid;
        MUST(cuDeviceGetUuid(&uuid, device));
        printf("GPU");
        for (int it = 0; it < 16; it++) printf(it == 0 || (it >= 4 && it <= 10 && it % 2 == 0) ? "-%02hhx" : "%02hhx", uuid.bytes[it]);
        printf("\n");
    }
}
