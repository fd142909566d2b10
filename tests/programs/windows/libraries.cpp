// Loads the DLLs that it is told to, and prints what they say of themselves.
//   versions DLL...     each one's version, and what loading it has brought in
//   parts MAIN PART...  whether a descriptor from each part of cuDNN is valid in the main DLL
#include <windows.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

template <class Result = int, class... Arguments>
static Result call(HMODULE dll, const char *name, Arguments... arguments) {
    return ((Result(*)(Arguments...))(void *)GetProcAddress(dll, name))(arguments...);
}

static HMODULE load(const char *path) {
    HMODULE dll = LoadLibraryExA(path, nullptr, strchr(path, '\\') ? LOAD_WITH_ALTERED_SEARCH_PATH : 0);
    if (!dll) printf("%s: error %lu\n", path, GetLastError()), exit(1);
    return dll;
}

static void version(HMODULE dll) {
    int major = 0;
    void *made = nullptr;
    if (GetProcAddress(dll, "cudnnGetProperty")) {
        call(dll, "cudnnGetProperty", 0, &major);
        int refusal = call(dll, "cudnnDestroyTensorDescriptor", &made);
        printf("cuDNN %d, %d is %s, %d", major, refusal, call<const char *>(dll, "cudnnGetErrorString", refusal),
               call(dll, "cudnnCreateRNNDescriptor", &made));
    } else if (GetProcAddress(dll, "cublasLtGetVersion")) {
        printf("cuBLASLt %d", (int)call<size_t>(dll, "cublasLtGetVersion") / 10000);
    } else {
        call(dll, "cublasGetProperty", 0, &major);
        printf("cuBLAS %d", major);
    }
    printf("%s%s\n", GetModuleHandleA("nvcuda.dll") ? "" : ", no driver", GetModuleHandleA("amdhip64_7.dll") ? ", HIP" : "");
}

int main(int count, char **arguments) {
    if (!strcmp(arguments[1], "versions")) {
        for (int at = 2; at < count; at++) version(load(arguments[at]));
        return 0;
    }
    for (int at = 3; at < count; at++) {
        void *tensor = nullptr;
        HMODULE part = load(arguments[at]);
        int made = call(part, "cudnnCreateTensorDescriptor", &tensor);
        FreeLibrary(part);
        printf("%d %d\n", made, call(load(arguments[2]), "cudnnSetTensor4dDescriptor", tensor, 0, 0, 1, 2, 3, 4));
    }
}
