// Prints the version of the driver that NVIDIA's runtime finds. With CUBLAS it imports that too.
#include <cuda_runtime_api.h>

#include <cstdio>

extern "C" int cublasCreate_v2(void**);

int main([[maybe_unused]] int count, char**) {
#ifdef CUBLAS
    if (count > 1) return cublasCreate_v2(nullptr);
#endif
    int version = 0;
    cudaDriverGetVersion(&version);
    std::printf("%d\n", version);
}
