// With LIBRARY, a library that launches a kernel whose image did not load, and ignores every status,
// as cuFFT 10 does. Without, a program that calls it and prints the status of its next wait.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>

#ifdef LIBRARY
extern "C" void compute(const char* cubin) {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    cuModuleLoad(&module, cubin);
    cuModuleGetFunction(&function, module, "kernel");
    cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
}
#else
int main(int, char** argv) {
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
    reinterpret_cast<void (*)(const char*)>(dlsym(dlopen(argv[1], RTLD_NOW), "compute"))(argv[2]);
    std::printf("%d\n", cuCtxSynchronize());
}
#endif
