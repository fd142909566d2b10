// Kernels that go wrong. A case prints the address that it expects in the report, if it knows one,
// and then HIP's error.
#include <hip/hip_runtime.h>

#include "device.h"

extern "C" __global__ void store(int *at) { *at = 1; }
extern "C" __global__ void load(const int *from, int *to) { to[threadIdx.x] = from[threadIdx.x]; }
extern "C" __global__ void trap() { __builtin_trap(); }
extern "C" __global__ void illegal() { asm volatile(".long 0xbfff0000"); }

extern "C" __global__ void overrun_lds(int *out, int index) {
    __shared__ volatile int table[64];
    table[index] = 1;
    *out = table[0];
}

int *allocate(size_t count) {
    int *memory;
    OK(hipMalloc(&memory, count * sizeof(int)));
    return memory;
}

void finish(const void *address = nullptr) {
    printf("%p\n%s\n", address, hipGetErrorName(hipDeviceSynchronize()));
}

// Its neighbours are allocated too, and it must not reach them.
void past_the_end() {
    allocate(1024);
    int *memory = allocate(1024);
    allocate(1024);
    store<<<1, 1>>>(memory + 1024);
    finish(memory + 1024);
}

void before_the_start() {
    int *memory = allocate(1024), *out = allocate(1024);
    load<<<1, 1>>>(memory - 1, out);
    finish(memory - 1);
}

void after_free() {
    int *memory = allocate(1024);
    store<<<1, 1>>>(memory);
    OK(hipFree(memory));
    store<<<1, 1>>>(memory);
    finish(memory);
}

void pageable_host_memory() {
    static int variable;
    store<<<1, 1>>>(&variable);
    finish(&variable);
    EXPECT(variable == 0);
}

void read_only_mapping() {
    hipMemAllocationProp kind = {};
    kind.type = hipMemAllocationTypePinned;
    kind.location.type = hipMemLocationTypeDevice;
    hipMemAccessDesc access = {kind.location, hipMemAccessFlagsProtRead};
    hipMemGenericAllocationHandle_t physical;
    int *range;
    OK(hipMemCreate(&physical, 4096, &kind, 0));
    OK(hipMemAddressReserve((void **)&range, 4096, 0, nullptr, 0));
    OK(hipMemMap(range, 4096, 0, physical, 0));
    OK(hipMemSetAccess(range, 4096, &access, 1));
    load<<<1, 32>>>(range, allocate(32));
    OK(hipDeviceSynchronize());
    store<<<1, 1>>>(range);
    finish(range);
}

void another_gpus_memory() {
    int *memory = allocate(1);
    OK(hipSetDevice(1));
    store<<<1, 1>>>(memory);
    finish(memory);
}

void beyond_lds() {
    overrun_lds<<<1, 1>>>(allocate(1), 1024);
    finish((void *)4096);
}

void trap_instruction() {
    trap<<<4, 64>>>();
    finish();
}

void unknown_opcode() {
    illegal<<<1, 1>>>();
    finish();
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {CASE(past_the_end), CASE(before_the_start), CASE(after_free),
                     CASE(pageable_host_memory), CASE(read_only_mapping), CASE(another_gpus_memory),
                     CASE(beyond_lds), CASE(trap_instruction), CASE(unknown_opcode)});
}
