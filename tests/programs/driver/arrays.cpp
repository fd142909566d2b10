// CUDA arrays, mipmapped arrays, and the copies to and from them.
#include "arrays.h"

static CUarray array;
static CUmipmappedArray mipmap;

static CUresult create(size_t width, size_t height, size_t depth, unsigned flags = 0, int format = U8, unsigned channels = 1) {
    CUDA_ARRAY3D_DESCRIPTOR shape{width, height, depth, CUarray_format(format), channels, flags};
    CUresult status = cuArray3DCreate(&array, &shape);
    if (status == CUDA_SUCCESS) MUST(cuArrayDestroy(array));
    return status;
}

static void describe(CUarray array) {
    CUDA_ARRAY3D_DESCRIPTOR it;
    MUST(cuArray3DGetDescriptor(&it, array));
    printf("%zu x %zu x %zu, format %d x %u, flags %u", it.Width, it.Height, it.Depth, it.Format, it.NumChannels, it.Flags);
    CUDA_ARRAY_DESCRIPTOR flat{};
    CUresult status = cuArrayGetDescriptor(&flat, array);
    printf("; %s, %zu x %zu\n", name_of(status), flat.Width, flat.Height);
}

static CUDA_MEMCPY3D to_host(CUarray array, void *host, size_t width, size_t height, size_t depth) {
    CUDA_MEMCPY3D copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_ARRAY, copy.srcArray = array;
    copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = host;
    copy.WidthInBytes = copy.dstPitch = 4 * width, copy.Height = copy.dstHeight = height, copy.Depth = depth;
    return copy;
}

static void dump(CUarray array, size_t width, size_t height = 1, size_t depth = 1) {
    std::vector<float> values(width * height * depth);
    CUDA_MEMCPY3D copy = to_host(array, values.data(), width, height, depth);
    MUST(cuMemcpy3D(&copy));
    for (float value : values) printf("%g ", value);
    puts(".");
}

static void fill(CUarray array, size_t width, size_t height, size_t depth, float first) {
    std::vector<float> values = counting(width * height * depth, first);
    CUDA_MEMCPY3D copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = values.data();
    copy.dstMemoryType = CU_MEMORYTYPE_ARRAY, copy.dstArray = array;
    copy.WidthInBytes = copy.srcPitch = 4 * width, copy.Height = copy.srcHeight = height, copy.Depth = depth;
    MUST(cuMemcpy3D(&copy));
}

CASE(limits) {
    start();
    for (int attribute : {21, 22, 23, 24, 25, 26, 27, 28, 29, 42, 43, 45, 46, 47, 48, 49, 51, 52, 53, 54, 55,
                          56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71, 72, 73, 74, 77}) {
        int value;
        MUST(cuDeviceGetAttribute(&value, CUdevice_attribute(attribute), 0));
        printf("attribute %d = %d\n", attribute, value);
    }
    size_t width;
    TRY(cuDeviceGetTexture1DLinearMaxWidth(&width, U8, 1, 0));
    SHOW(width);
    TRY(cuDeviceGetTexture1DLinearMaxWidth(&width, F32, 4, 0));
    SHOW(width);
    TRY(cuDeviceGetTexture1DLinearMaxWidth(&width, F32, 3, 0));
    TRY(cuDeviceGetTexture1DLinearMaxWidth(&width, CUarray_format(5), 1, 0));
    TRY(cuDeviceGetTexture1DLinearMaxWidth(nullptr, F32, 1, 0));
    TRY(cuDeviceGetTexture1DLinearMaxWidth(&width, F32, 1, 99));
}

CASE(shapes) {
    MUST(cuInit(0));
    TRY(create(4, 4, 0));
    start();
    const size_t sizes[][3] = {
        {0, 0, 0},     {0, 4, 0},     {4, 0, 0},      {4, 4, 0},      {4, 0, 4},     {4, 4, 1},     {4, 4, 6},
        {4, 5, 6},     {4, 4, 7},     {4, 4, 12},     {32768, 0, 0},  {32769, 0, 0}, {131072, 0, 0}, {131073, 0, 0},
        {32769, 1, 0}, {131072, 1, 0}, {131073, 1, 0}, {1, 32769, 0},  {1, 65536, 0}, {1, 65537, 0}, {16384, 1, 1},
        {16385, 1, 1}, {32769, 1, 1}, {1, 16385, 1},  {1, 1, 16384},  {1, 1, 16385}, {1, 1, 32768}, {1, 1, 32769},
        {8193, 1, 16385}, {1, 1, 2046}, {1, 1, 2048}, {1, 1, 2049},   {1, 1, 2052},  {1, 0, 2049},  {32769, 0, 1}};
    for (auto [width, height, depth] : sizes) {
        printf("%zu x %zu x %zu:", width, height, depth);
        for (unsigned flags : {0u, SURFACE, GATHER, LAYERED, LAYERED | SURFACE, LAYERED | GATHER, CUBE, CUBE | LAYERED, CUBE | GATHER})
            printf(" %d", create(width, height, depth, flags));
        puts("");
    }
    for (int format : {0, 1, 2, 3, 4, 8, 9, 10, 16, 32, 192, 193, 194, 195, 196, 197, 198, 199, 200, 201, 202, 203, 204}) {
        printf("format %d:", format);
        for (unsigned channels = 0; channels < 6; channels++) printf(" %d", create(4, 4, 0, 0, format, channels));
        puts("");
    }
    TRY(create(4, 4, 0, CUDA_ARRAY3D_DEPTH_TEXTURE, F32));
    TRY(create(4, 4, 0, CUDA_ARRAY3D_COLOR_ATTACHMENT));
    TRY(create(4, 4, 0, 1 << 20));
}

CASE(descriptors) {
    start();
    CUDA_ARRAY_DESCRIPTOR flat{5, 3, F16, 2};
    CUDA_ARRAY3D_DESCRIPTOR shape{5, 3, 0, F16, 2, 0};
    TRY(cuArrayCreate(nullptr, &flat));
    TRY(cuArrayCreate(&array, nullptr));
    TRY(cuArray3DCreate(nullptr, &shape));
    TRY(cuArray3DCreate(&array, nullptr));
    TRY(cuArrayCreate(&array, &flat));
    describe(array);
    describe(array_of(7));
    describe(array_of(7, 2, 3, SURFACE));
    describe(array_of(7, 0, 3, LAYERED));
    describe(array_of(2, 2, 12, LAYERED | CUBE));
    describe(array_of(2, 2, 0, GATHER, CU_AD_FORMAT_UNORM_INT8X2, 2));
    TRY(cuArrayGetDescriptor(nullptr, array));
    TRY(cuArrayGetDescriptor(&flat, nullptr));
    TRY(cuArray3DGetDescriptor(nullptr, array));
    TRY(cuArray3DGetDescriptor(&shape, nullptr));
    TRY(cuArrayDestroy(array));
    TRY(cuArrayDestroy(nullptr));
}

CASE(mipmaps) {
    start();
    const CUDA_ARRAY3D_DESCRIPTOR shapes[] = {{21, 0, 0, F32, 1, 0},       {5, 9, 0, U8, 2, SURFACE}, {2, 3, 9, F32, 1, 0},
                                              {5, 2, 20, F32, 1, LAYERED}, {3, 3, 6, F32, 1, CUBE}};
    for (auto shape : shapes) {
        MUST(cuMipmappedArrayCreate(&mipmap, &shape, 99));
        for (unsigned level = 0; cuMipmappedArrayGetLevel(&array, mipmap, level) == CUDA_SUCCESS; level++) describe(array);
        TRY(cuMipmappedArrayDestroy(mipmap));
    }
    TRY(cuMipmappedArrayCreate(nullptr, shapes, 1));
    TRY(cuMipmappedArrayCreate(&mipmap, nullptr, 1));
    TRY_WITH(shapes[0], cuMipmappedArrayCreate(&mipmap, &it, 2), it.Width = 32769);
    TRY_WITH(shapes[1], cuMipmappedArrayCreate(&mipmap, &it, 2), it.Width = 32769);
    TRY_WITH(shapes[1], cuMipmappedArrayCreate(&mipmap, &it, 1), it.Width = 32769);
    TRY_WITH(shapes[1], cuMipmappedArrayCreate(&mipmap, &it, 2), it.Flags = GATHER);
    TRY(cuMipmappedArrayCreate(&mipmap, shapes, 0));
    TRY(cuMipmappedArrayGetLevel(&array, mipmap, 0));
    TRY(cuMipmappedArrayGetLevel(&array, mipmap, 1));
    TRY(cuMipmappedArrayGetLevel(nullptr, mipmap, 0));
    TRY(cuMipmappedArrayGetLevel(&array, nullptr, 0));
    TRY(cuMipmappedArrayDestroy(nullptr));
    mipmap = mipmap_of(3, 4, 2, 2, LAYERED);
    SHOW(level_of(mipmap, 1) == level_of(mipmap, 1));
    for (int level = 0; level < 3; level++) fill(level_of(mipmap, level), 4 >> level, level ? 1 : 2, 2, 100 * level);
    for (int level = 0; level < 3; level++) dump(level_of(mipmap, level), 4 >> level, level ? 1 : 2, 2);
    TRY(cuArrayDestroy(level_of(mipmap, 1)));
    TRY(cuMipmappedArrayGetLevel(&array, mipmap, 1));
}

CASE(rows) {
    start();
    CUarray row = array_of(8), other = array_of(8), plane = counting_array(4, 3);
    std::vector<float> values = counting(16, 50);
    float *host = values.data();
    CUdeviceptr memory = counting_memory(16);
    TRY(cuMemcpyHtoA(row, 0, host, 32));
    TRY(cuMemcpyDtoA(row, 8, memory + 4, 8));
    TRY(cuMemcpyHtoAAsync(row, 28, host, 4, nullptr));
    dump(row, 8);
    TRY(cuMemcpyAtoA(other, 0, row, 0, 32));
    TRY(cuMemcpyAtoA(other, 4, row, 16, 12));
    dump(other, 8);
    TRY(cuMemcpyAtoD(memory, row, 12, 8));
    SHOW(peek<float>(memory + 4));
    TRY(cuMemcpyAtoH(host, row, 8, 4));
    TRY(cuMemcpyAtoHAsync(host + 1, row, 12, 4, nullptr));
    MUST(cuCtxSynchronize());
    SHOW(host[0] * 10 + host[1]);
    TRY(cuMemcpyHtoA(row, 0, host, 36));
    TRY(cuMemcpyHtoA(row, 32, host, 4));
    TRY(cuMemcpyHtoA(row, 32, host, 0));
    TRY(cuMemcpyHtoA(row, 2, host, 4));
    TRY(cuMemcpyHtoA(row, 0, host, 3));
    TRY(cuMemcpyHtoA(row, 0, nullptr, 4));
    TRY(cuMemcpyHtoA(nullptr, 0, host, 4));
    TRY(cuMemcpyHtoA(nullptr, 0, host, 0));
    TRY(cuMemcpyAtoH(host, row, 2, 4));
    TRY(cuMemcpyAtoD(memory + 60, row, 0, 8));
    TRY(cuMemcpyAtoD(memory + 1, row, 0, 8));
    TRY(cuMemcpyAtoA(array_of(64, 0, 0, 0, U8), 0, row, 0, 8));
    TRY(cuMemcpyHtoA(plane, 4, host + 4, 8));
    TRY(cuMemcpyHtoA(plane, 20, host + 8, 8));
    TRY(cuMemcpyHtoA(plane, 28, host + 12, 12));
    dump(plane, 4, 3);
    TRY(cuMemcpyHtoA(plane, 0, host, 48));
    TRY(cuMemcpyHtoA(array_of(4, 4, 4), 0, host, 16));
}

CASE(boxes) {
    start();
    CUarray volume = array_of(4, 3, 2), layers = array_of(4, 0, 3, LAYERED), plane = counting_array(4, 3);
    fill(volume, 4, 3, 2, 100);
    fill(layers, 4, 1, 3, 200);
    CUDA_MEMCPY3D between{};
    between.srcMemoryType = between.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    between.srcArray = layers, between.srcXInBytes = 4, between.srcZ = 1;
    between.dstArray = volume, between.dstXInBytes = 8, between.dstY = 2;
    between.WidthInBytes = 8, between.Height = 1, between.Depth = 2;
    TRY(cuMemcpy3DAsync(&between, nullptr));
    dump(volume, 4, 3, 2);
    TRY_WITH(between, cuMemcpy3D(&it), it.dstArray = array_of(64, 4, 4, 0, U8));

    float host[64];
    CUDA_MEMCPY3D out = to_host(volume, host, 2, 2, 2);
    TRY_WITH(out, cuMemcpy3D(&it), it.srcXInBytes = 12);
    TRY_WITH(out, cuMemcpy3D(&it), it.srcXInBytes = 2);
    TRY_WITH(out, cuMemcpy3D(&it), it.WidthInBytes = 6);
    TRY_WITH(out, cuMemcpy3D(&it), it.srcY = 2);
    TRY_WITH(out, cuMemcpy3D(&it), it.srcZ = 1);
    TRY_WITH(out, cuMemcpy3D(&it), it.srcLOD = 1);
    TRY_WITH(out, cuMemcpy3D(&it), it.srcPitch = 1, it.srcHeight = 1);
    TRY_WITH(out, cuMemcpy3D(&it), it.srcArray = nullptr);
    TRY_WITH(out, cuMemcpy3D(&it), it.srcArray = plane);
    TRY_WITH(out, cuMemcpy3D(&it), it.srcArray = layers, it.Depth = 1);
    TRY_WITH(out, cuMemcpy3D(&it), it.Depth = 0);

    CUDA_MEMCPY2D flat{};
    flat.srcMemoryType = CU_MEMORYTYPE_DEVICE, flat.srcDevice = counting_memory(64), flat.srcPitch = 40, flat.srcY = 2;
    flat.dstMemoryType = CU_MEMORYTYPE_ARRAY, flat.dstArray = plane, flat.dstXInBytes = 4, flat.dstY = 1;
    flat.WidthInBytes = 8, flat.Height = 2;
    TRY(cuMemcpy2DUnaligned(&flat));
    dump(plane, 4, 3);
    TRY_WITH(flat, cuMemcpy2DAsync(&it, nullptr), it.dstArray = volume);
    dump(volume, 4, 3, 2);
    TRY_WITH(flat, cuMemcpy2D(&it), it.dstY = 2);

    CUDA_MEMCPY3D_PEER peer{};
    peer.srcMemoryType = peer.dstMemoryType = CU_MEMORYTYPE_ARRAY;
    peer.srcArray = volume, peer.srcZ = 1, peer.dstArray = plane;
    peer.srcContext = peer.dstContext = current();
    peer.WidthInBytes = 12, peer.Height = 2, peer.Depth = 1;
    TRY(cuMemcpy3DPeer(&peer));
    TRY_WITH(peer, cuMemcpy3DPeerAsync(&it, nullptr), it.dstY = 2, it.Height = 1);
    dump(plane, 4, 3);
    TRY_WITH(peer, cuMemcpy3DPeer(&it), it.srcContext = nullptr);
}
