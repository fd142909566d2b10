// Tells whose code an address is in.
#pragma once
#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <initializer_list>

// What the C library does counts for its caller.
enum class Owner { other, ours, simulator, caller };

inline Owner owner_of_file(const char *path) {
    const char *name = std::strrchr(path, '/');
    auto is_any = [&](std::initializer_list<const char *> starts) {
        for (const char *start : starts)
            if (name && !std::strncmp(name + 1, start, std::strlen(start))) return true;
        return false;
    };
    if (is_any({"libcuda.so", "libcublas", "libcudnn", "libzluda"})) return Owner::ours;
    if (is_any({"libhsa-runtime"})) return Owner::simulator;
    return is_any({"libc.so", "libm.so", "ld-linux", "libgcc_s"}) || std::strstr(path, "vdso") ? Owner::caller : Owner::other;
}

// It takes no lock, so a signal handler may call it.
inline Owner owner_of(void *address) {
    dl_find_object found;
    return _dl_find_object(address, &found) ? Owner::other : owner_of_file(found.dlfo_link_map->l_name);
}
