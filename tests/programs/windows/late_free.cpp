// A DLL that frees device memory while the process unloads it, as NVIDIA's runtime does.
#include <cuda.h>
#include <windows.h>

#include <cstdio>

extern "C" {
__declspec(dllexport) CUdeviceptr to_free;
}

extern "C" BOOL WINAPI DllMain(HINSTANCE, DWORD reason, void *) {
    if (reason == DLL_PROCESS_DETACH) {
        char line[40];
        DWORD size = snprintf(line, sizeof line, "freeing at exit gave %d\n", cuMemFree(to_free));
        WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), line, size, &size, nullptr);
    }
    return TRUE;
}
