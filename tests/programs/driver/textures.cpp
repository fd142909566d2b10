// Texture and surface objects and references.
#include "arrays.h"

// CUDA 13 still has the functions for references.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static const char *TEXTURES = R"(
.version 7.0
.target sm_70
.address_size 64
.global .texref image;
.global .texref preset = { filter_mode = linear, addr_mode_0 = mirror, normalized_coords = 1 };
.global .surfref canvas;
.global .u32 plain;

.visible .entry by_object(.param .u64 out, .param .f32 x, .param .u64 object) {
    .reg .f32 %f<5>; .reg .b64 %a, %t;
    ld.param.u64 %a, [out]; ld.param.f32 %f4, [x]; ld.param.u64 %t, [object];
    tex.2d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [%t, {%f4, 0.5}];
    st.global.f32 [%a], %f0;
}

.visible .entry by_name(.param .u64 out, .param .f32 x) {
    .reg .f32 %f<5>; .reg .b64 %a;
    ld.param.u64 %a, [out]; ld.param.f32 %f4, [x];
    tex.2d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [image, {%f4, 0.5}];
    st.global.f32 [%a], %f0;
}

.visible .entry by_index(.param .u64 out, .param .f32 x) {
    .reg .f32 %f<5>; .reg .b64 %a; .reg .s32 %i;
    ld.param.u64 %a, [out]; ld.param.f32 %f4, [x]; cvt.rzi.s32.f32 %i, %f4;
    tex.1d.v4.f32.s32 {%f0, %f1, %f2, %f3}, [image, {%i}];
    st.global.f32 [%a], %f0;
}

.visible .entry by_preset(.param .u64 out, .param .f32 x) {
    .reg .f32 %f<5>; .reg .b64 %a;
    ld.param.u64 %a, [out]; ld.param.f32 %f4, [x];
    tex.2d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [preset, {%f4, 0.25}];
    st.global.f32 [%a], %f0;
}

.visible .entry on_canvas(.param .u64 out, .param .f32 x) {
    .reg .f32 %f; .reg .b64 %a; .reg .s32 %i;
    ld.param.u64 %a, [out]; ld.param.f32 %f, [x]; cvt.rzi.s32.f32 %i, %f;
    suld.b.2d.b32.trap %f, [canvas, {%i, 0}];
    st.global.f32 [%a], %f;
}

.func (.reg .f32 %f) look_up(.reg .b64 %t, .reg .f32 %x) {
    .reg .pred %p;
    tex.2d.v4.f32.f32 {%f, _, _, _}, [%t, {%x, 0.5}];
    istypep.texref %p, %t; @%p add.f32 %f, %f, 100.0;
    istypep.surfref %p, %t; @%p add.f32 %f, %f, 1000.0;
}

.visible .entry by_handle(.param .u64 out, .param .f32 x) {
    .reg .f32 %f; .reg .b64 %a, %t; .reg .b32 %w; .reg .pred %p;
    ld.param.u64 %a, [out]; ld.param.f32 %f, [x];
    mov.u64 %t, image;
    call (%f), look_up, (%t, %f);
    mov.u64 %t, canvas;
    istypep.surfref %p, %t; @%p add.f32 %f, %f, 0.5;
    st.global.f32 [%a], %f;
}

.visible .entry sizes(.param .u64 out, .param .f32 x) {
    .reg .f32 %f; .reg .b64 %a; .reg .b32 %w, %h;
    ld.param.u64 %a, [out];
    txq.width.b32 %w, [image]; suq.height.b32 %h, [canvas];
    mad.lo.u32 %w, %w, 10, %h; cvt.rn.f32.u32 %f, %w;
    st.global.f32 [%a], %f;
}
)";

static CUmodule module;
static CUdeviceptr out;
static CUtexObject object;
static CUtexref reference;

static void begin() {
    start();
    module = load(TEXTURES);
    out = zeroed(256);
    MUST(cuModuleGetTexRef(&reference, module, "image"));
}

static CUresult launch(const char *kernel, float x, CUdeviceptr to, CUstream stream = nullptr) {
    void *arguments[] = {&to, &x, &object};
    return cuLaunchKernel(function(module, kernel), 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
}

// A hundred times what the kernel reads.
static long fetch(const char *kernel, float x) {
    MUST(launch(kernel, x, out));
    return 100 * peek<float>(out);
}

static CUDA_RESOURCE_DESC resource(CUarray array) {
    CUDA_RESOURCE_DESC it{CU_RESOURCE_TYPE_ARRAY};
    it.res.array.hArray = array;
    return it;
}

static CUDA_RESOURCE_DESC resource(CUmipmappedArray mipmap) {
    CUDA_RESOURCE_DESC it{CU_RESOURCE_TYPE_MIPMAPPED_ARRAY};
    it.res.mipmap.hMipmappedArray = mipmap;
    return it;
}

static CUDA_RESOURCE_DESC linear() {
    CUDA_RESOURCE_DESC it{CU_RESOURCE_TYPE_LINEAR};
    it.res.linear = {counting_memory(1024), F32, 1, 64};
    return it;
}

static CUDA_RESOURCE_DESC pitched() {
    CUDA_RESOURCE_DESC it{CU_RESOURCE_TYPE_PITCH2D};
    it.res.pitch2D = {counting_memory(1024), F32, 1, 5, 3, 64};
    return it;
}

static CUresult create(CUDA_RESOURCE_DESC resource, CUDA_TEXTURE_DESC sampler = {}, CUDA_RESOURCE_VIEW_DESC *view = nullptr) {
    return cuTexObjectCreate(&object, &resource, &sampler, view);
}

static void describe_object() {
    CUDA_TEXTURE_DESC it;
    MUST(cuTexObjectGetTextureDesc(&it, object));
    printf("modes %d %d %d, filters %d %d, flags %u, anisotropy %u, levels %g %g %g\n", it.addressMode[0],
           it.addressMode[1], it.addressMode[2], it.filterMode, it.mipmapFilterMode, it.flags, it.maxAnisotropy,
           it.mipmapLevelBias, it.minMipmapLevelClamp, it.maxMipmapLevelClamp);
}

CASE(resources) {
    begin();
    CUDA_RESOURCE_DESC array = resource(counting_array(4, 2)), row = linear(), rows = pitched(), found;
    CUDA_TEXTURE_DESC sampler{};
    TRY(cuTexObjectCreate(nullptr, &array, &sampler, nullptr));
    TRY(cuTexObjectCreate(&object, nullptr, &sampler, nullptr));
    TRY(cuTexObjectCreate(&object, &array, nullptr, nullptr));
    TRY_WITH(array, create(it), it.flags = 1);
    TRY_WITH(array, create(it), it.resType = CUresourcetype(7));
    TRY(create(resource(CUarray())));
    TRY(create(resource(CUmipmappedArray())));
    TRY_WITH(row, create(it), it.res.linear.devPtr += 512);
    TRY_WITH(row, create(it), it.res.linear.devPtr += 4);
    TRY_WITH(row, create(it), it.res.linear.devPtr = 0);
    TRY_WITH(row, create(it), it.res.linear.devPtr = 1 << 20);
    TRY_WITH(row, create(it), it.res.linear.sizeInBytes = 0);
    TRY_WITH(row, create(it), it.res.linear.sizeInBytes = 6);
    TRY_WITH(row, create(it), it.res.linear.sizeInBytes = 8192);
    TRY_WITH(row, create(it), it.res.linear.sizeInBytes = 1 << 28);
    TRY_WITH(row, create(it), it.res.linear.sizeInBytes = size_t(1) << 33);
    TRY_WITH(row, create(it), it.res.linear.numChannels = 3);
    TRY_WITH(row, create(it), it.res.linear.format = CUarray_format(5));
    TRY_WITH(row, create(it), it.res.linear.format = CU_AD_FORMAT_UNORM_INT8X1);
    TRY_WITH(rows, create(it), it.res.pitch2D.format = CU_AD_FORMAT_UNORM_INT8X1);
    TRY_WITH(rows, create(it), it.res.pitch2D.devPtr += 32);
    TRY_WITH(rows, create(it), it.res.pitch2D.devPtr = 0);
    TRY_WITH(rows, create(it), it.res.pitch2D.pitchInBytes = 48);
    TRY_WITH(rows, create(it), it.res.pitch2D.pitchInBytes = 0);
    TRY_WITH(rows, create(it), it.res.pitch2D.pitchInBytes = 1 << 21, it.res.pitch2D.height = 1);
    TRY_WITH(rows, create(it), it.res.pitch2D.width = 17);
    TRY_WITH(rows, create(it), it.res.pitch2D.width = 0);
    TRY_WITH(rows, create(it), it.res.pitch2D.height = 0);
    TRY_WITH(rows, create(it), it.res.pitch2D.height = 1000);
    TRY_WITH(rows, create(it), it.res.pitch2D.height = 70000);
    for (auto it : {array, row, rows, resource(mipmap_of(2, 4, 4))}) {
        TRY(create(it));
        TRY(cuTexObjectGetResourceDesc(&found, object));
        SHOW(found.resType == it.resType && found.res.linear.devPtr == it.res.linear.devPtr);
    }
    MUST(create(rows));
    SHOW(fetch("by_object", 2.5));
    TRY(cuTexObjectGetResourceDesc(nullptr, object));
    TRY(cuTexObjectGetResourceDesc(&found, 0));
    TRY(cuTexObjectGetTextureDesc(nullptr, object));
    TRY(cuTexObjectDestroy(object));
    TRY(cuTexObjectGetResourceDesc(&found, object));
    TRY(cuTexObjectGetTextureDesc(&sampler, object));
    TRY(cuTexObjectDestroy(object));
    TRY(cuTexObjectDestroy(0));
    TRY(cuTexObjectDestroy(12345));
}

CASE(samplers) {
    begin();
    CUDA_RESOURCE_DESC array = resource(counting_array(4, 2));
    CUDA_TEXTURE_DESC plain{};
    TRY_WITH(plain, create(array, it), it.addressMode[1] = CUaddress_mode(4));
    TRY_WITH(plain, create(array, it), it.filterMode = CUfilter_mode(2));
    TRY_WITH(plain, create(array, it), it.mipmapFilterMode = CUfilter_mode(2));
    TRY_WITH(plain, create(array, it), it.flags = 1 << 10);
    TRY_WITH(plain, create(array, it), it.maxAnisotropy = 99);
    TRY_WITH(plain, create(array, it), it.reserved[0] = 1);
    for (CUarray_format format : {U8, U16, U32, F16, F32, CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_UNORM_INT8X1}) {
        CUDA_RESOURCE_DESC of_format = resource(array_of(4, 4, 0, 0, format));
        printf("format %d:", format);
        for (unsigned flags : {0, CU_TRSF_READ_AS_INTEGER, CU_TRSF_SRGB, CU_TRSF_SRGB | CU_TRSF_READ_AS_INTEGER, CU_TRSF_SEAMLESS_CUBEMAP})
            for (int filters : {0, 1, 2}) {
                CUDA_TEXTURE_DESC it{{}, CUfilter_mode(filters & 1), flags, 0, CUfilter_mode(filters >> 1)};
                printf(" %d", create(of_format, it));
            }
        puts("");
    }
    CUDA_TEXTURE_DESC full{{CU_TR_ADDRESS_MODE_WRAP, CU_TR_ADDRESS_MODE_MIRROR, CU_TR_ADDRESS_MODE_BORDER},
                           CU_TR_FILTER_MODE_LINEAR, CU_TRSF_NORMALIZED_COORDINATES, 1, CU_TR_FILTER_MODE_LINEAR, 0.5, 0.25, 1, {1, 2, 3, 4}};
    for (auto it : {array, linear(), pitched(), resource(mipmap_of(2, 4, 4))})
        for (auto sampler : {plain, full}) {
            TRY(create(it, sampler));
            describe_object();
        }
}

CASE(views) {
    begin();
    CUDA_RESOURCE_DESC array = resource(counting_array(4, 2)), layers = resource(mipmap_of(3, 8, 4, 5, LAYERED));
    CUDA_RESOURCE_VIEW_DESC view{CU_RES_VIEW_FORMAT_FLOAT_1X32, 4, 2}, part{CU_RES_VIEW_FORMAT_FLOAT_1X32, 8, 4, 5, 1, 2, 1, 3}, found{};
    TRY(create(array));
    TRY(cuTexObjectGetResourceViewDesc(&found, object));
    SHOW(found.format + found.width);
    TRY(create(array, {}, &view));
    TRY(create(linear(), {}, &view));
    TRY(create(pitched(), {}, &view));
    TRY_WITH(view, create(array, {}, &it), it.format = CU_RES_VIEW_FORMAT_NONE);
    TRY_WITH(view, create(array, {}, &it), it.format = CU_RES_VIEW_FORMAT_UINT_4X8);
    TRY_WITH(view, create(array, {}, &it), it.format = CU_RES_VIEW_FORMAT_UINT_1X8);
    TRY_WITH(view, create(array, {}, &it), it.format = CUresourceViewFormat(63));
    TRY_WITH(view, create(array, {}, &it), it.width = 3);
    TRY_WITH(view, create(array, {}, &it), it.height = 0);
    TRY_WITH(view, create(array, {}, &it), it.depth = 1);
    TRY_WITH(view, create(array, {}, &it), it.lastMipmapLevel = 1);
    TRY_WITH(view, create(array, {}, &it), it.lastLayer = 1);
    TRY_WITH(part, create(layers, {}, &it), it.lastMipmapLevel = 3);
    TRY_WITH(part, create(layers, {}, &it), it.lastMipmapLevel = 0);
    TRY_WITH(part, create(layers, {}, &it), it.lastLayer = 5);
    TRY_WITH(part, create(layers, {}, &it), it.lastLayer = 0);
    TRY_WITH(part, create(layers, {}, &it), it.depth = 3);
    TRY(create(layers, {}, &part));
    TRY(cuTexObjectGetResourceViewDesc(&found, object));
    printf("%d %zu %zu %zu %u %u %u %u\n", found.format, found.width, found.height, found.depth, found.firstMipmapLevel,
           found.lastMipmapLevel, found.firstLayer, found.lastLayer);
}

CASE(surfaces) {
    begin();
    CUarray array = counting_array(4, 2, 1, SURFACE), bound;
    CUDA_RESOURCE_DESC good = resource(array), found;
    CUsurfObject surface;
    for (auto it : {resource(array_of(4, 2)), resource(mipmap_of(2, 4, 4, 0, SURFACE)), linear(), pitched(),
                    resource(level_of(mipmap_of(2, 4, 4, 0, SURFACE), 1)), good})
        TRY(cuSurfObjectCreate(&surface, &it));
    TRY(cuSurfObjectGetResourceDesc(&found, surface));
    SHOW(found.res.array.hArray == array);
    TRY(cuSurfObjectDestroy(surface));
    TRY(cuSurfObjectGetResourceDesc(&found, surface));
    TRY(cuSurfObjectDestroy(surface));
    TRY(cuSurfObjectDestroy(0));

    CUsurfref canvas;
    TRY(cuModuleGetSurfRef(&canvas, module, "image"));
    TRY(cuModuleGetSurfRef(nullptr, module, "canvas"));
    TRY(cuModuleGetSurfRef(&canvas, module, "canvas"));
    TRY(cuSurfRefGetArray(&bound, canvas));
    TRY(cuSurfRefSetArray(canvas, array_of(4, 2), 0));
    TRY(cuSurfRefSetArray(canvas, array, 1));
    TRY(cuSurfRefSetArray(canvas, nullptr, 0));
    TRY(cuSurfRefSetArray(nullptr, array, 0));
    TRY(cuSurfRefSetArray(canvas, array, 0));
    TRY(cuSurfRefGetArray(&bound, canvas));
    SHOW(bound == array);
    SHOW(fetch("on_canvas", 8));
    TRY(launch("on_canvas", 16, out));
    TRY(cuCtxSynchronize());
}

CASE(misaligned_surface_access) {
    begin();
    CUsurfref canvas;
    MUST(cuModuleGetSurfRef(&canvas, module, "canvas"));
    MUST(cuSurfRefSetArray(canvas, counting_array(4, 2, 1, SURFACE), 0));
    MUST(launch("on_canvas", 2, out));
    TRY(cuCtxSynchronize());
}

CASE(no_texture) {
    begin();
    SHOW(fetch("by_name", 1));
    SHOW(fetch("by_object", 1));
}

static void describe_reference(CUtexref it) {
    CUaddress_mode modes[3];
    CUfilter_mode filter, between_levels;
    CUarray_format format;
    int channels, anisotropy;
    unsigned flags;
    float bias, least, most, border[4];
    for (int axis = 0; axis < 3; axis++) MUST(cuTexRefGetAddressMode(modes + axis, it, axis));
    MUST(cuTexRefGetFilterMode(&filter, it));
    MUST(cuTexRefGetMipmapFilterMode(&between_levels, it));
    MUST(cuTexRefGetFormat(&format, &channels, it));
    MUST(cuTexRefGetMaxAnisotropy(&anisotropy, it));
    MUST(cuTexRefGetFlags(&flags, it));
    MUST(cuTexRefGetMipmapLevelBias(&bias, it));
    MUST(cuTexRefGetMipmapLevelClamp(&least, &most, it));
    MUST(cuTexRefGetBorderColor(border, it));
    printf("modes %d %d %d, filters %d %d, format %d x %d, flags %u, anisotropy %d, levels %g %g %g, border %g;", modes[0],
           modes[1], modes[2], filter, between_levels, format, channels, flags, anisotropy, bias, least, most, border[1]);
    CUdeviceptr address;
    CUarray array;
    CUmipmappedArray mipmap;
    printf(" bound %d %d %d\n", cuTexRefGetAddress(&address, it), cuTexRefGetArray(&array, it), cuTexRefGetMipmappedArray(&mipmap, it));
}

CASE(settings_of_references) {
    begin();
    CUtexref other;
    CUaddress_mode mode;
    size_t size;
    float border[] = {1, 2, 3, 4};
    TRY(cuModuleGetTexRef(&other, module, "missing"));
    TRY(cuModuleGetTexRef(&other, module, "plain"));
    TRY(cuModuleGetTexRef(&other, module, "canvas"));
    TRY(cuModuleGetTexRef(&other, module, nullptr));
    TRY(cuModuleGetTexRef(nullptr, module, "image"));
    TRY(cuModuleGetGlobal(nullptr, &size, module, "image"));
    TRY(cuModuleGetTexRef(&other, module, "image"));
    SHOW(other == reference);
    describe_reference(reference);
    MUST(cuModuleGetTexRef(&other, module, "preset"));
    describe_reference(other);
    TRY(cuTexRefCreate(&other));
    describe_reference(other);
    TRY(cuTexRefDestroy(other));
    TRY(cuTexRefSetFlags(nullptr, 0));
    TRY(cuTexRefGetFlags(nullptr, reference));
    TRY(cuTexRefSetAddressMode(reference, 3, CU_TR_ADDRESS_MODE_WRAP));
    TRY(cuTexRefGetAddressMode(&mode, reference, 3));
    TRY(cuTexRefSetAddressMode(reference, 0, CUaddress_mode(4)));
    TRY(cuTexRefSetAddressMode(reference, 1, CU_TR_ADDRESS_MODE_BORDER));
    TRY(cuTexRefSetFilterMode(reference, CUfilter_mode(2)));
    TRY(cuTexRefSetFilterMode(reference, CU_TR_FILTER_MODE_LINEAR));
    TRY(cuTexRefSetMipmapFilterMode(reference, CUfilter_mode(2)));
    TRY(cuTexRefSetMipmapFilterMode(reference, CU_TR_FILTER_MODE_LINEAR));
    TRY(cuTexRefSetFormat(reference, CUarray_format(5), 1));
    TRY(cuTexRefSetFormat(reference, U16, 3));
    TRY(cuTexRefSetFormat(reference, U16, 2));
    TRY(cuTexRefSetFlags(reference, 1 << 10));
    TRY(cuTexRefSetFlags(reference, CU_TRSF_NORMALIZED_COORDINATES | CU_TRSF_SRGB));
    TRY(cuTexRefSetMaxAnisotropy(reference, 99));
    TRY(cuTexRefSetMipmapLevelBias(reference, 0.3));
    TRY(cuTexRefSetMipmapLevelClamp(reference, 3, 1));
    TRY(cuTexRefSetBorderColor(reference, nullptr));
    TRY(cuTexRefSetBorderColor(reference, border));
    describe_reference(reference);
    TRY(cuTexRefDestroy(nullptr));
    TRY(cuTexRefDestroy(reference));
}

CASE(binding) {
    begin();
    CUarray array = counting_array(4, 2);
    CUdeviceptr memory = counting_memory(1024), address;
    size_t offset;
    TRY(cuTexRefSetArray(reference, array, 2));
    TRY(cuTexRefSetArray(reference, nullptr, CU_TRSA_OVERRIDE_FORMAT));
    TRY(cuTexRefSetArray(reference, array_of(4, 4, 0, 0, U8, 2), 0));
    describe_reference(reference);
    TRY(cuTexRefSetArray(reference, array_of(4, 4, 0, 0, U8, 4), 0));
    describe_reference(reference);
    TRY(cuTexRefSetArray(reference, array, CU_TRSA_OVERRIDE_FORMAT));
    describe_reference(reference);
    SHOW(fetch("by_name", 2.25));
    MUST(cuTexRefSetFilterMode(reference, CU_TR_FILTER_MODE_LINEAR));
    SHOW(fetch("by_name", 2.25));
    MUST(cuTexRefSetFilterMode(reference, CU_TR_FILTER_MODE_POINT));
    TRY(cuTexRefSetMipmappedArray(reference, mipmap_of(2, 4, 4), 0));
    TRY(cuTexRefSetMipmappedArray(reference, mipmap_of(2, 4, 4), CU_TRSA_OVERRIDE_FORMAT));
    describe_reference(reference);

    TRY(cuTexRefSetAddress(&offset, reference, memory + 520, 16));
    SHOW(offset);
    describe_reference(reference);
    TRY(cuTexRefGetAddress(&address, reference));
    SHOW(address - memory);
    for (int index : {0, 2, 5, 6}) SHOW(fetch("by_index", index));
    TRY(cuTexRefSetAddress(nullptr, reference, memory + 520, 16));
    TRY(cuTexRefSetAddress(&offset, reference, memory, 8192));
    TRY(cuTexRefSetAddress(&offset, reference, memory, size_t(1) << 33));
    TRY(cuTexRefSetAddress(&offset, reference, 1 << 20, 16));
    TRY(cuTexRefSetAddress(&offset, reference, 0, 0));
    describe_reference(reference);

    CUDA_ARRAY_DESCRIPTOR shape{5, 3, F32, 1};
    TRY(cuTexRefSetAddress2D(reference, nullptr, memory, 64));
    TRY(cuTexRefSetAddress2D(reference, &shape, memory + 32, 64));
    TRY(cuTexRefSetAddress2D(reference, &shape, memory, 48));
    TRY(cuTexRefSetAddress2D(reference, &shape, memory + 512, 64));
    describe_reference(reference);
    SHOW(fetch("by_name", 9));

    MUST(cuModuleGetTexRef(&reference, module, "preset"));
    MUST(cuTexRefSetArray(reference, array, CU_TRSA_OVERRIDE_FORMAT));
    SHOW(fetch("by_preset", 1.25));
}

CASE(references_as_values) {
    begin();
    CUsurfref canvas;
    MUST(cuModuleGetSurfRef(&canvas, module, "canvas"));
    MUST(cuSurfRefSetArray(canvas, counting_array(4, 3, 1, SURFACE), 0));
    MUST(cuTexRefSetArray(reference, counting_array(5, 2), CU_TRSA_OVERRIDE_FORMAT));
    SHOW(fetch("by_handle", 2.5));
    SHOW(fetch("sizes", 0));
    MUST(cuTexRefSetArray(reference, array_of(4, 4, 0, 0, U16, 2), CU_TRSA_OVERRIDE_FORMAT));
    describe_reference(reference);
    CUDA_ARRAY_DESCRIPTOR shape{5, 3, U8, 4};
    MUST(cuTexRefSetAddress2D(reference, &shape, counting_memory(64), 64));
    describe_reference(reference);
}

CASE(filtering_integers) {
    begin();
    MUST(cuTexRefSetArray(reference, array_of(4, 4, 0, 0, U8), CU_TRSA_OVERRIDE_FORMAT));
    TRY(cuTexRefSetFlags(reference, CU_TRSF_READ_AS_INTEGER));
    TRY(cuTexRefSetFilterMode(reference, CU_TR_FILTER_MODE_LINEAR));
    TRY(launch("by_name", 0, out));
    TRY(cuCtxSynchronize());
}

// A launch keeps the binding that it was made with, and an object may end before its kernel has run.
CASE(queued_launches) {
    begin();
    CUstream streams[2];
    for (auto &stream : streams) MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CUarray arrays[] = {counting_array(4, 2, 10), counting_array(4, 2, 20), counting_array(4, 2, 30)};
    CUdeviceptr results = zeroed(4 * 600);
    MUST(cuCtxSynchronize());
    for (int turn = 0; turn < 6; turn++) {
        MUST(cuTexRefSetArray(reference, arrays[turn % 3], CU_TRSA_OVERRIDE_FORMAT));
        MUST(launch("by_name", 0, results + 4 * turn, streams[turn % 2]));
    }
    MUST(cuCtxSynchronize());
    for (int turn = 0; turn < 6; turn++) SHOW(peek<float>(results + 4 * turn));
    int wrong = 0;
    for (int turn = 0; turn < 600; turn++) {
        MUST(create(resource(arrays[turn % 3])));
        MUST(launch("by_object", 0, results + 4 * turn));
        MUST(cuTexObjectDestroy(object));
    }
    for (int turn = 0; turn < 600; turn++) wrong += peek<float>(results + 4 * turn) != 10 + turn % 3 * 10;
    SHOW(wrong);
}

CASE(objects_end_with_their_context) {
    start();
    MUST(create(resource(counting_array(4, 2))));
    MUST(cuDevicePrimaryCtxReset(0));
    start();
    CUDA_RESOURCE_DESC found;
    TRY(cuTexObjectGetResourceDesc(&found, object));
}
