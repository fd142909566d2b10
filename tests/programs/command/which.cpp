// Prints the file that the loader gave for each argument, or with none, for the driver it links.
#include <dlfcn.h>
#include <link.h>

#include <cstdio>
#include <vector>

int main(int argc, char** argv) {
    std::vector<const char*> names(argv + 1, argv + argc);
    int flags = RTLD_LAZY;
    if (names.empty()) {
        names.push_back("libcuda.so.1");
        flags |= RTLD_NOLOAD;
    }
    for (const char* name : names) {
        link_map* map = nullptr;
        void* library = dlopen(name, flags);
        if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) {
            std::fprintf(stderr, "%s: %s\n", name, dlerror());
            return 1;
        }
        std::puts(map->l_name);
    }
}
