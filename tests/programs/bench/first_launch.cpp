// Prints the milliseconds from loading the PTX in a file to the end of the first launch of its `saxpy`.
#include <cuda.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <sstream>

int main(int, char **argv) {
    using namespace std::chrono;
    std::string text = (std::ostringstream() << std::ifstream(argv[1]).rdbuf()).str();
    CUcontext context;
    CUdeviceptr data;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
    if (cuMemAlloc(&data, 256) || cuMemsetD8(data, 0, 256) || cuCtxSynchronize()) return 1;

    auto start = steady_clock::now();
    CUmodule module;
    CUfunction kernel;
    int count = 64;
    float factor = 2;
    void *arguments[] = {&count, &factor, &data, &data};
    if (cuModuleLoadData(&module, text.c_str()) || cuModuleGetFunction(&kernel, module, "saxpy")) return 1;
    if (cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr) || cuCtxSynchronize()) return 1;
    std::printf("%.1f\n", duration<double, std::milli>(steady_clock::now() - start).count());
}
