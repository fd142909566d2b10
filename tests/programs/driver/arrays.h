// What the tests of arrays and textures share.
#pragma once
#include <fstream>
#include <numeric>

#include "kernels.h"

constexpr CUarray_format U8 = CU_AD_FORMAT_UNSIGNED_INT8, U16 = CU_AD_FORMAT_UNSIGNED_INT16,
                         U32 = CU_AD_FORMAT_UNSIGNED_INT32, F16 = CU_AD_FORMAT_HALF, F32 = CU_AD_FORMAT_FLOAT;
constexpr unsigned LAYERED = CUDA_ARRAY3D_LAYERED, SURFACE = CUDA_ARRAY3D_SURFACE_LDST, CUBE = CUDA_ARRAY3D_CUBEMAP,
                   GATHER = CUDA_ARRAY3D_TEXTURE_GATHER;

inline CUarray array_of(size_t width, size_t height = 0, size_t depth = 0, unsigned flags = 0,
                        CUarray_format format = F32, unsigned channels = 1) {
    CUDA_ARRAY3D_DESCRIPTOR shape{width, height, depth, format, channels, flags};
    CUarray array;
    MUST(cuArray3DCreate(&array, &shape));
    return array;
}

inline CUmipmappedArray mipmap_of(unsigned levels, size_t width, size_t height, size_t depth = 0, unsigned flags = 0) {
    CUDA_ARRAY3D_DESCRIPTOR shape{width, height, depth, F32, 1, flags};
    CUmipmappedArray mipmap;
    MUST(cuMipmappedArrayCreate(&mipmap, &shape, levels));
    return mipmap;
}

inline CUarray level_of(CUmipmappedArray mipmap, unsigned index) {
    CUarray level;
    MUST(cuMipmappedArrayGetLevel(&level, mipmap, index));
    return level;
}

// The floats `first`, `first + 1` and so on.
inline std::vector<float> counting(size_t count, float first = 1) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
}

inline CUarray counting_array(size_t width, size_t height, float first = 1, unsigned flags = 0) {
    CUarray array = array_of(width, height, 0, flags);
    std::vector<float> values = counting(width * height, first);
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = values.data();
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY, copy.dstArray = array;
    copy.WidthInBytes = copy.srcPitch = 4 * width, copy.Height = height;
    MUST(cuMemcpy2D(&copy));
    return array;
}

inline CUdeviceptr counting_memory(size_t count) {
    CUdeviceptr memory = zeroed(4 * count);
    MUST(cuMemcpyHtoD(memory, counting(count).data(), 4 * count));
    return memory;
}

// The kernel `forms` of a module, whose text is saved in PTX_FOLDER if that is set.
inline CUfunction forms_in(const std::string &text) {
    if (const char *folder = getenv("PTX_FOLDER"))
        std::ofstream(folder + ("/" + std::to_string(std::hash<std::string>()(text)))) << text;
    return function(load(text.c_str()), "forms");
}

// Prints the status of `call`, made after `change` to a copy of `original` that is named `it`.
#define TRY_WITH(original, call, ...)                             \
    do {                                                          \
        auto it = original;                                       \
        __VA_ARGS__;                                              \
        printf("%s with %s -> %s\n", #call, #__VA_ARGS__, name_of(call)); \
    } while (0)
