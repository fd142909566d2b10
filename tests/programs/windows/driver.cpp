// Uses the driver as only a Windows program can. `driver.exe FILE` runs the kernel `answer` of that
// PTX file; with no file it only starts the driver.
#include <cuda.h>
#include <windows.h>

#include <cstdio>
#include <cstdlib>

#define MUST(call) \
    if (CUresult status = call) printf("%s gave %d\n", #call, status), exit(1)

int main(int count, char **arguments) {
    MUST(cuInit(0));
    if (count < 2) return 0;

    char luid[8];
    unsigned mask, answer = 0;
    void *direct3d = nullptr;
    MUST(cuDeviceGetLuid(luid, &mask, 0));
    MUST(cuGetProcAddress("cuD3D11GetDevice", &direct3d, 3000, 0, nullptr));
    printf("Direct3D gave %d\n", ((CUresult(*)(unsigned *, void *))direct3d)(&mask, nullptr));

    HANDLE reading, writing;
    SECURITY_ATTRIBUTES inheritable = {sizeof inheritable, nullptr, TRUE};
    CreatePipe(&reading, &writing, &inheritable, 0);

    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    auto &memory = *(CUdeviceptr *)(void *)GetProcAddress(LoadLibraryA("late_free.dll"), "to_free");
    void *parameters[] = {&memory};
    MUST(cuDevicePrimaryCtxRetain(&context, 0));
    MUST(cuCtxSetCurrent(context));
    MUST(cuModuleLoad(&module, arguments[1]));
    MUST(cuModuleGetFunction(&kernel, module, "answer"));
    MUST(cuMemAlloc(&memory, 4));
    MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
    MUST(cuMemcpyDtoH(&answer, memory, 4));
    printf("the kernel gave %u\n", answer);

    CloseHandle(writing);
    bool held = PeekNamedPipe(reading, nullptr, 0, nullptr, nullptr, nullptr);
    printf("the worker %s our pipe\n", held ? "holds" : "does not hold");
    fflush(stdout);
}
