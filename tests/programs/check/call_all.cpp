// Calls each named function of a library with zeros, and prints what it returns.
#include <dlfcn.h>

#include <cstdio>
#include <utility>

template <std::size_t... Index>
int call(void* function, std::index_sequence<Index...>) {
    return reinterpret_cast<int (*)(decltype(Index)...)>(function)((Index * 0)...);
}

int main(int count, char** arguments) {
    void* library = dlopen(arguments[1], RTLD_NOW);
    for (int index = 2; index < count; ++index) {
        int status = call(dlsym(library, arguments[index]), std::make_index_sequence<48>());
        std::printf("%s %d\n", arguments[index], status);
    }
}
