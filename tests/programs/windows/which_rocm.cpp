// Calls a routine that needs rocBLAS, and prints the files of each HIP and of the rocBLAS that are then loaded.
#include <cublas_v2.h>
#include <windows.h>

#include <cstdio>
#include <initializer_list>

int main() {
    cublasHandle_t handle;
    const float two = 2;
    if (cublasCreate(&handle) || cublasSscal(handle, 0, &two, nullptr, 1)) return 1;
    for (const char *name : {"amdhip64_6.dll", "amdhip64_7.dll", "rocblas.dll"}) {
        char path[4096];
        HMODULE dll = GetModuleHandleA(name);
        if (dll && GetModuleFileNameA(dll, path, sizeof path)) puts(path);
    }
}
