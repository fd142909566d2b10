// The frame of a Driver API test. One body runs on NVIDIA's driver and on ours, and prints what it
// sees; the output on an H100 is the expected one. So print nothing that depends on the GPU.
#pragma once
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

// The form that programs built before CUDA 13 call.
#undef cuCtxCreate
#define cuCtxCreate cuCtxCreate_v2
extern "C" CUresult cuCtxCreate_v2(CUcontext *, unsigned flags, CUdevice);

inline const char *name_of(CUresult status) {
    const char *name = "?";
    cuGetErrorName(status, &name);
    return name + strlen("CUDA_");
}

// Prints a call's status.
#define TRY(call) printf("%s -> %s\n", #call, name_of(call))
// Prints a number or a truth.
#define SHOW(value) printf("%s = %lld\n", #value, (long long)(value))
// A call that is only a step on the way, and prints nothing unless it fails.
#define MUST(call) must(call, #call)

// For a program that is not recorded: a call that must fail so.
#define EXPECT(status, call) must((call) == CUDA_ERROR_##status ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN, #call " is not " #status ":")

inline void must(CUresult status, const char *call) {
    if (status == CUDA_SUCCESS) return;
    printf("%s FAILED with %s\n", call, name_of(status));
    _exit(1);
}

// Makes device 0's primary context current.
inline CUcontext start() {
    CUcontext context;
    MUST(cuInit(0));
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    return context;
}

inline CUcontext current() {
    CUcontext context;
    MUST(cuCtxGetCurrent(&context));
    return context;
}

inline CUdeviceptr zeroed(size_t size) {
    CUdeviceptr memory;
    MUST(cuMemAlloc(&memory, size));
    MUST(cuMemsetD8(memory, 0, size));
    return memory;
}

template <class T = unsigned> T peek(CUdeviceptr address) {
    T value;
    MUST(cuMemcpyDtoH(&value, address, sizeof value));
    return value;
}

// A host function that holds its stream until the gate is opened.
inline std::atomic<bool> gate;
inline void wait_at_gate(void *) {
    while (!gate) usleep(1000);
}

struct Case {
    const char *name;
    void (*body)();
};
inline std::vector<Case> cases;

#define CASE(name)                                                   \
    static void name();                                              \
    static bool name##_listed = (cases.push_back({#name, name}), 1); \
    static void name()

// Each case has a process of its own, in which the driver has not yet been initialised.
int main() {
    setvbuf(stdout, nullptr, _IONBF, 0);
    int failures = 0;
    for (const Case &it : cases) {
        printf("# %s\n", it.name);
        if (fork() == 0) {
            alarm(120);
            it.body();
            exit(0);
        }
        int status;
        wait(&status);
        if (status != 0) printf("ENDED with wait status %d\n", status), failures++;
    }
    return failures != 0;
}
