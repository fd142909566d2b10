// Arrays, texture objects and surface objects through the runtime, and with CUDA 11 references too.
// The data are small integers and the weights are quarters, so the CPU's results are exact.
#include <algorithm>
#include <vector>

#include "check.h"

constexpr int WIDTH = 12, HEIGHT = 8, COUNT = WIDTH * HEIGHT;

static float texel(int x, int y) { return std::clamp(x, 0, WIDTH - 1) * 3 + std::clamp(y, 0, HEIGHT - 1) * 40; }
static float blended(int x, int y) {
    return (3 * texel(x, y) + texel(x + 1, y) + 3 * texel(x, y + 1) + texel(x + 1, y + 1)) / 8;
}

#define X int(threadIdx.x)
#define Y int(threadIdx.y)
#define HERE (Y * WIDTH + X)

__global__ void blend(float *out, cudaTextureObject_t image) { out[HERE] = tex2D<float>(image, X + 0.75f, Y + 1.0f); }
__global__ void fetch(float *out, cudaTextureObject_t row) { out[HERE] = tex1Dfetch<float>(row, HERE + 5); }
__global__ void paint(float *, cudaSurfaceObject_t level) { surf2Dwrite(make_uchar2(X, 51 * (Y % 6)), level, 2 * X, Y); }
__global__ void level(float *out, cudaTextureObject_t mipmap) {
    out[HERE] = tex2DLod<float2>(mipmap, (X + 0.5f) / WIDTH, (Y + 0.5f) / HEIGHT, 1).y;
}
__global__ void slice(float *out, cudaTextureObject_t volume) { out[HERE] = tex3D<float>(volume, X, Y % 2, Y / 2); }

static float *out;

template <class Expected, class... Arguments>
static void expect(Expected expected, void (*kernel)(float *, Arguments...), Arguments... arguments) {
    kernel<<<1, dim3(WIDTH, HEIGHT)>>>(out, arguments...);
    CUDA(cudaGetLastError());
    float found[COUNT];
    CUDA(cudaMemcpy(found, out, sizeof found, cudaMemcpyDeviceToHost));
    for (int i = 0; i < COUNT; i++) REQUIRE(found[i] == expected(i % WIDTH, i / WIDTH));
}

static cudaTextureObject_t object(cudaResourceDesc resource, cudaTextureDesc sampler = {}) {
    cudaTextureObject_t made;
    std::fill_n(sampler.addressMode, 3, cudaAddressModeClamp);
    CUDA(cudaCreateTextureObject(&made, &resource, &sampler, nullptr));
    return made;
}

static cudaResourceDesc resource(cudaArray_t array) {
    cudaResourceDesc it{cudaResourceTypeArray};
    it.res.array.array = array;
    return it;
}

static float fetched(int x, int y) {
    int index = y * WIDTH + x + 5;
    return index < COUNT ? texel(index % WIDTH, index / WIDTH) : 0;
}

#if CUDART_VERSION < 12000
texture<float, 2> image_reference;
texture<float, 1> row_reference;
surface<void, 2> canvas_reference;

__global__ void blend_by_name(float *out) { out[HERE] = tex2D(image_reference, X + 0.75f, Y + 1.0f); }
__global__ void fetch_by_name(float *out) { out[HERE] = tex1Dfetch(row_reference, HERE + 5); }
__global__ void load_by_name(float *out) { surf2Dread(out + HERE, canvas_reference, 4 * (X + 2), Y, cudaBoundaryModeClamp); }

static void references(cudaArray_t array, float *memory, float *rows, size_t pitch) {
    image_reference.filterMode = cudaFilterModeLinear;
    CUDA(cudaBindTextureToArray(image_reference, array));
    expect(blended, blend_by_name);
    CUDA(cudaUnbindTexture(image_reference));
    image_reference.filterMode = cudaFilterModePoint;
    CUDA(cudaBindTexture2D(nullptr, image_reference, rows, WIDTH, HEIGHT, pitch));
    expect([](int x, int y) { return texel(x, y + 1); }, blend_by_name);
    CUDA(cudaBindTexture(nullptr, row_reference, memory, 4 * COUNT));
    expect(fetched, fetch_by_name);
    // With no size, the runtime binds as much as a texture can hold.
    CUDA(cudaBindTexture(nullptr, row_reference, memory));
    expect(fetched, fetch_by_name);
    CUDA(cudaBindSurfaceToArray(canvas_reference, array));
    expect([](int x, int y) { return texel(x + 2, y); }, load_by_name);
}
#endif

int main() {
    std::vector<float> values;
    for (int i = 0; i < COUNT; i++) values.push_back(texel(i % WIDTH, i / WIDTH));
    CUDA(cudaMalloc(&out, 4 * COUNT));
    cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>(), bytes = cudaCreateChannelDesc<uchar2>();
    cudaTextureDesc filtered{};
    filtered.filterMode = cudaFilterModeLinear;

    cudaArray_t array;
    CUDA(cudaMallocArray(&array, &floats, WIDTH, HEIGHT, cudaArraySurfaceLoadStore));
    CUDA(cudaMemcpy2DToArray(array, 0, 0, values.data(), 4 * WIDTH, 4 * WIDTH, HEIGHT, cudaMemcpyHostToDevice));
    expect(blended, blend, object(resource(array), filtered));

    float *memory, *rows;
    size_t pitch;
    CUDA(cudaMallocPitch(&rows, &pitch, 4 * WIDTH, HEIGHT));
    CUDA(cudaMemcpy2DFromArray(rows, pitch, array, 0, 0, 4 * WIDTH, HEIGHT, cudaMemcpyDeviceToDevice));
    cudaResourceDesc pitched{cudaResourceTypePitch2D}, linear{cudaResourceTypeLinear};
    pitched.res.pitch2D = {rows, floats, WIDTH, HEIGHT, pitch};
    expect(blended, blend, object(pitched, filtered));

    CUDA(cudaMalloc(&memory, 8 * COUNT));
    CUDA(cudaMemset(memory, 0, 8 * COUNT));
    CUDA(cudaMemcpyFromArray(memory, array, 0, 0, 4 * COUNT, cudaMemcpyDeviceToDevice));
    linear.res.linear = {memory, floats, 4 * COUNT};
    expect(fetched, fetch, object(linear));

    cudaMemcpy3DParms copy{};
    copy.srcPtr = make_cudaPitchedPtr(values.data(), 4 * WIDTH, WIDTH, 2);
    copy.extent = make_cudaExtent(WIDTH, 2, HEIGHT / 2);
    copy.kind = cudaMemcpyHostToDevice;
    CUDA(cudaMalloc3DArray(&copy.dstArray, &floats, copy.extent));
    CUDA(cudaMemcpy3D(&copy));
    expect(texel, slice, object(resource(copy.dstArray)));

    cudaResourceDesc mipmap{cudaResourceTypeMipmappedArray};
    cudaExtent twice = make_cudaExtent(2 * WIDTH, 2 * HEIGHT, 0);
    CUDA(cudaMallocMipmappedArray(&mipmap.res.mipmap.mipmap, &bytes, twice, 3, cudaArraySurfaceLoadStore));
    cudaArray_t second;
    CUDA(cudaGetMipmappedArrayLevel(&second, mipmap.res.mipmap.mipmap, 1));
    cudaResourceDesc canvas = resource(second);
    cudaSurfaceObject_t surface;
    CUDA(cudaCreateSurfaceObject(&surface, &canvas));
    paint<<<1, dim3(WIDTH, HEIGHT)>>>(out, surface);
    cudaTextureDesc levels{};
    levels.readMode = cudaReadModeNormalizedFloat, levels.normalizedCoords = true, levels.maxMipmapLevelClamp = 2;
    cudaTextureObject_t mipmapped = object(mipmap, levels);
    expect([](int, int y) { return y % 6 / 5.0f; }, level, mipmapped);
    CUDA(cudaGetTextureObjectTextureDesc(&levels, mipmapped));
    REQUIRE(levels.readMode == cudaReadModeNormalizedFloat);

#if CUDART_VERSION < 12000
    references(array, memory, rows, pitch);
#endif
    CUDA(cudaDestroyTextureObject(mipmapped));
    CUDA(cudaDestroySurfaceObject(surface));
    CUDA(cudaFreeMipmappedArray(mipmap.res.mipmap.mipmap));
    CUDA(cudaFreeArray(array));
    puts("all results are right");
}
