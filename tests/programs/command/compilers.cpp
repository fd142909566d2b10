// Asks NVIDIA's run-time compilers for machine code: `compilers SOURCE OUT [NVRTC [NVJITLINK]]`.
// It opens the libraries that are named, and with -DLINKED imports NVRTC instead. With nvJitLink,
// NVRTC makes only PTX.
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>

#ifdef _WIN32
#include <windows.h>
static void* open_library(const char* path) { return LoadLibraryA(path); }
static void close_library(void* library) { FreeLibrary((HMODULE)library); }
static void* find(void* library, const char* name) { return (void*)GetProcAddress((HMODULE)library, name); }
#else
#include <dlfcn.h>
static void* open_library(const char* path) { return dlopen(path, RTLD_NOW); }
static void close_library(void* library) { dlclose(library); }
static void* find(void* library, const char* name) { return dlsym(library, name); }
#endif

template <class... Arguments>
static void call(void* library, const char* name, Arguments... arguments) {
    auto function = (int (*)(Arguments...))(library ? find(library, name) : nullptr);
    if (int status = function ? function(arguments...) : -1) std::printf("%s gave %d\n", name, status), std::exit(1);
}

#ifdef LINKED
extern "C" {
int nvrtcCreateProgram(void**, const char*, const char*, int, const char**, const char**);
int nvrtcCompileProgram(void*, int, const char**);
int nvrtcGetCUBINSize(void*, size_t*), nvrtcGetCUBIN(void*, char*);
int nvrtcGetPTXSize(void*, size_t*), nvrtcGetPTX(void*, char*);
}
#define NVRTC(name, ...) (name(__VA_ARGS__) ? std::exit(1) : void())
#else
#define NVRTC(name, ...) call(nvrtc, #name, __VA_ARGS__)
#endif

int main(int argc, char** argv) {
    std::ifstream file(argv[1]);
    const std::string source(std::istreambuf_iterator<char>(file), {});
    // More often than the launcher has wrappers, so that it must take them back.
    for (int round = 0; round < 70; round++)
        for (int i = 3; i < argc; i++)
            if (void* library = open_library(argv[i])) close_library(library);
    void *nvrtc = argc > 3 ? open_library(argv[3]) : nullptr, *linker = argc > 4 ? open_library(argv[4]) : nullptr;
    (void)nvrtc;

    void *program, *link;
    const char *options[] = {"--std=c++17", argc > 4 ? "-arch=compute_86" : "-arch=sm_86"}, *gpu = "-arch=sm_86";
    NVRTC(nvrtcCreateProgram, &program, source.c_str(), "kernels.cu", 0, nullptr, nullptr);
    NVRTC(nvrtcCompileProgram, program, 2, options);
    size_t size;
    std::string image;
    if (argc > 4) {
        NVRTC(nvrtcGetPTXSize, program, &size);
        image.resize(size);
        NVRTC(nvrtcGetPTX, program, image.data());
        // A program gets the names of the toolkit that it was built with.
        const std::string version = linker && find(linker, "__nvJitLinkCreate_12_0") ? "_12_0" : "_13_0";
        auto name = [&](const char* verb) { return std::string("__nvJitLink") + verb + version; };
        const int ptx = 2;
        call(linker, name("Create").c_str(), &link, 1, &gpu);
        call(linker, name("AddData").c_str(), link, ptx, image.data(), size, "kernels");
        call(linker, name("Complete").c_str(), link);
        call(linker, name("GetLinkedCubinSize").c_str(), link, &size);
        image.resize(size);
        call(linker, name("GetLinkedCubin").c_str(), link, image.data());
    } else {
        NVRTC(nvrtcGetCUBINSize, program, &size);
        image.resize(size);
        NVRTC(nvrtcGetCUBIN, program, image.data());
    }
    std::ofstream(argv[2], std::ios::binary) << image;
}
