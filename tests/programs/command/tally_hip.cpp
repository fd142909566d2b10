// Runs the code object of tally.cu on HIP alone, and prints `out` and then `totals`.
#include <hip/hip_runtime_api.h>

#include <cstdio>

#define CHECK(call) \
    if (hipError_t status = call) return std::fprintf(stderr, "%s: %d\n", #call, status), 1

int main(int, char** argv) {
    hipModule_t module;
    hipFunction_t weigh, collect;
    void *out, *totals;
    size_t size;
    int values[8];
    CHECK(hipModuleLoad(&module, argv[1]));
    CHECK(hipModuleGetFunction(&weigh, module, "weigh"));
    CHECK(hipModuleGetFunction(&collect, module, "collect"));
    CHECK(hipModuleGetGlobal(&totals, &size, module, "totals"));
    CHECK(hipMalloc(&out, 16));
    char bias = 1;
    long long factor = 10;
    void *to_weigh[] = {&bias, &factor}, *to_collect[] = {&out};
    CHECK(hipModuleLaunchKernel(weigh, 1, 1, 1, 4, 1, 1, 0, nullptr, to_weigh, nullptr));
    CHECK(hipModuleLaunchKernel(collect, 1, 1, 1, 4, 1, 1, 0, nullptr, to_collect, nullptr));
    CHECK(hipMemcpyDtoH(values, out, 16));
    CHECK(hipMemcpyDtoH(values + 4, totals, size));
    for (int value : values) std::printf("%d ", value);
}
