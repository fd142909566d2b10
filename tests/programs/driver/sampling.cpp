// Every form of the instructions for textures and surfaces, on seeded data. Each line has a digest of
// what one kernel gave for one texture. With DUMP set it has the results themselves too.
#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "arrays.h"

using std::string;
using Forms = std::vector<string>;
using Bytes = std::vector<unsigned char>;

// Each line has a seed of its own, so it does not change with the others.
static std::mt19937 generator;
static unsigned long long digest(const void *data, size_t size) {
    unsigned long long hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++) hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3;
    return hash;
}
static void seed(const string &label) { generator.seed(digest(label.data(), label.size())); }
static int between(int least, int most) { return least + int(generator() % (most - least + 1)); }
static float between(float least, float most) { return least + (most - least) * ldexpf(generator() >> 8, -24); }
template <class T> static T one_of(std::initializer_list<T> all) { return all.begin()[generator() % all.size()]; }

// The registers that a form reads, under these names. Its results are d0 to d3.
struct Input {
    float x, y, z, level, across, down;
    int i, j, k, layer, m, u, v, w;
    unsigned a, b;
};

static CUfunction kernel_of(const Forms &forms) {
    string text = R"(.version 8.1
.target sm_86
.address_size 64
.visible .entry forms(.param .u64 inputs, .param .u64 results, .param .u64 object, .param .u32 count) {
.reg .f32 x, y, z, level, across, down, near, zero; .reg .s32 i, j, k, m, u, v, w, at; .reg .u32 layer, n, step, end;
.reg .b32 a, b, d<4>; .reg .b16 h<4>; .reg .b64 from, to, t, q<2>; .reg .pred p;
ld.param.u64 t, [object]; ld.param.u32 end, [count]; mov.u32 n, %tid.x; mov.u32 step, %ntid.x; mov.f32 zero, 0.0;
next:
ld.param.u64 from, [inputs]; mad.wide.u32 from, n, 64, from;
ld.global.v4.f32 {x, y, z, level}, [from]; ld.global.v2.f32 {across, down}, [from+16]; ld.global.v2.s32 {i, j}, [from+24];
ld.global.s32 k, [from+32]; ld.global.u32 layer, [from+36]; ld.global.v2.s32 {m, u}, [from+40];
ld.global.v2.s32 {v, w}, [from+48]; ld.global.v2.b32 {a, b}, [from+56];
ld.param.u64 to, [results]; mad.wide.u32 to, n, 16, to;
)";
    for (const string &form : forms)
        text += "mov.b32 d0, 0; mov.b32 d1, 0; mov.b32 d2, 0; mov.b32 d3, 0;\n" + form +
                ";\nst.global.v4.b32 [to], {d0, d1, d2, d3}; mad.wide.u32 to, end, 16, to;\n";
    text += "add.u32 n, n, step; setp.lt.u32 p, n, end; @p bra next;\n}\n";
    static std::map<string, CUfunction> kernels;
    if (!kernels.count(text)) kernels[text] = forms_in(text);
    return kernels[text];
}

static void report(const string &label, const Bytes &bytes) {
    printf("%s: %016llx\n", label.c_str(), digest(bytes.data(), bytes.size()));
    if (!getenv("DUMP")) return;
    string words;
    for (size_t i = 0; i + 4 <= bytes.size(); i += 4) {
        char word[16];
        snprintf(word, sizeof word, i % 16 == 12 ? " %x\n" : " %x", *(const unsigned *)&bytes[i]);
        words += word;
    }
    puts(words.c_str());
}

// The results, form by form.
static Bytes run(const Forms &forms, unsigned long long object, const std::vector<Input> &inputs, unsigned threads) {
    static CUdeviceptr in = zeroed(1 << 16), out = zeroed(1 << 20);
    unsigned count = inputs.size();
    Bytes results(16 * count * forms.size());
    MUST(cuMemcpyHtoD(in, inputs.data(), sizeof(Input) * count));
    void *arguments[] = {&in, &out, &object, &count};
    MUST(cuLaunchKernel(kernel_of(forms), 1, 1, 1, threads, 1, 1, 0, nullptr, arguments, nullptr));
    MUST(cuMemcpyDtoH(results.data(), out, results.size()));
    return results;
}

struct Geometry {
    string name;
    size_t size[3];
    unsigned flags;
    // For floats and integers, and for offsets and gradients.
    string point, indices, offsets, gradients;
};
static const string BY_THREE = "{across, zero, zero, zero}, {zero, zero, down, down}";
static const Geometry LINE{"1d", {16}, 0, "{x}", "{i}", "{u}", "{across}, {zero}"},
    PLANE{"2d", {16, 8}, 0, "{x, y}", "{i, j}", "{u, v}", "{across, zero}, {zero, down}"},
    VOLUME{"3d", {8, 4, 8}, 0, "{x, y, z, z}", "{i, j, k, k}", "{u, v, w, w}", BY_THREE},
    ROWS{"a1d", {16, 0, 3}, LAYERED, "{layer, x}", "{layer, i}", "{u}", LINE.gradients},
    PLANES{"a2d", {8, 16, 3}, LAYERED, "{layer, x, y, y}", "{layer, i, j, j}", "{u, v}", PLANE.gradients},
    CUBE_MAP{"cube", {8, 8, 6}, CUBE, "{x, y, z, z}", "", "", BY_THREE},
    CUBE_MAPS{"acube", {4, 4, 18}, CUBE | LAYERED, "{layer, x, y, z}", "", "", BY_THREE};
static const Geometry GEOMETRIES[] = {LINE, PLANE, VOLUME, ROWS, PLANES, CUBE_MAP, CUBE_MAPS};

static Geometry resized(Geometry geometry, size_t width, size_t height, size_t depth) {
    geometry.size[0] = width, geometry.size[1] = height, geometry.size[2] = depth;
    return geometry;
}

struct Format {
    string name;
    int format;
    unsigned channels, bytes, flags;
};
static const Format FLOATS{"f32x4", F32, 4, 4}, FORMATS[] = {
    {"f32", F32, 1, 4},         {"f32x2", F32, 2, 4},       FLOATS,
    {"f16", F16, 1, 2},         {"f16x4", F16, 4, 2},       {"unorm8", U8, 1, 1},
    {"unorm8x2", U8, 2, 1},     {"unorm8x4", 194, 4, 1},    {"unorm16", U16, 1, 2},
    {"unorm16x4", 197, 4, 2},   {"snorm8x4", 8, 4, 1},      {"snorm8", 198, 1, 1},
    {"snorm16x2", 9, 2, 2},     {"snorm16x4", 203, 4, 2},   {"srgb", U8, 1, 1, CU_TRSF_SRGB},
    {"srgbx2", U8, 2, 1, CU_TRSF_SRGB}, {"srgbx4", U8, 4, 1, CU_TRSF_SRGB}, {"u8x4", U8, 4, 1, 1},
    {"s8x2", 8, 2, 1, 1},       {"u16x2", U16, 2, 2, 1},    {"s16x4", 9, 4, 2, 1},
    {"u32", U32, 1, 4, 1},      {"s32x2", 10, 2, 4, 1}};

// Mostly numbers of a like size, with every kind of edge value among them.
static unsigned channel(const Format &format) {
    unsigned bits = 8 * format.bytes, top = 1u << (bits - 1), random = generator(), kind = generator() % 32;
    if (format.format != F32 && format.format != F16) return kind < 6 ? one_of({0u, 1u, top - 1, top, top + 1, ~0u}) : random;
    unsigned one = bits == 32 ? 1 << 23 : 1 << 10, infinity = (top - 1) & ~(one - 1), rest = random & (top | (one - 1));
    if (kind == 0) return (random & top) | one_of({0u, 0u, 1u, one - 1, one, infinity - 1, infinity, infinity + 1, top - 1});
    return kind == 1 ? random : rest | (infinity / one / 2 + between(-7, 7)) * one;
}

static Bytes texels(const Format &format, size_t count) {
    Bytes bytes(count * format.channels * format.bytes);
    for (size_t i = 0; i < bytes.size(); i += format.bytes) {
        unsigned value = channel(format);
        memcpy(&bytes[i], &value, format.bytes);
    }
    return bytes;
}

// Fills an array, or reads it.
static Bytes exchange(CUarray array, const Format &format, bool reads) {
    CUDA_ARRAY3D_DESCRIPTOR shape;
    MUST(cuArray3DGetDescriptor(&shape, array));
    CUDA_MEMCPY3D copy{};
    copy.WidthInBytes = copy.srcPitch = copy.dstPitch = shape.Width * format.channels * format.bytes;
    copy.Height = copy.srcHeight = copy.dstHeight = std::max<size_t>(shape.Height, 1), copy.Depth = std::max<size_t>(shape.Depth, 1);
    Bytes bytes = texels(format, shape.Width * copy.Height * copy.Depth);
    copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_HOST;
    (reads ? copy.srcMemoryType : copy.dstMemoryType) = CU_MEMORYTYPE_ARRAY;
    copy.srcHost = copy.dstHost = bytes.data(), copy.srcArray = copy.dstArray = array;
    MUST(cuMemcpy3D(&copy));
    return bytes;
}

enum Storage { ARRAY, MIPMAP, BUFFER, PITCHED };

static CUDA_RESOURCE_DESC resource_of(Storage storage, const Geometry &geometry, const Format &format, unsigned flags = 0) {
    auto [width, height, depth] = geometry.size;
    CUDA_ARRAY3D_DESCRIPTOR shape{width, height, depth, CUarray_format(format.format), format.channels, geometry.flags | flags};
    CUDA_RESOURCE_DESC it{CUresourcetype(storage)};
    if (storage == ARRAY) {
        MUST(cuArray3DCreate(&it.res.array.hArray, &shape));
        exchange(it.res.array.hArray, format, false);
    } else if (storage == MIPMAP) {
        MUST(cuMipmappedArrayCreate(&it.res.mipmap.hMipmappedArray, &shape, 3));
        for (int level = 0; level < 3; level++) exchange(level_of(it.res.mipmap.hMipmappedArray, level), format, false);
    } else {
        Bytes bytes = texels(format, storage == BUFFER ? width : 32 * height);
        CUdeviceptr memory = zeroed(bytes.size());
        MUST(cuMemcpyHtoD(memory, bytes.data(), bytes.size()));
        it.res.pitch2D = {memory, shape.Format, format.channels, width, height, bytes.size() / std::max<size_t>(height, 1)};
        if (storage == BUFFER) it.res.linear.sizeInBytes = bytes.size(), it.res.pitch2D.height = it.res.pitch2D.pitchInBytes = 0;
    }
    return it;
}

// Anywhere in and around an axis, close to where a weight changes, or far away.
static float coordinate(size_t size, bool is_normalized) {
    size = std::max<size_t>(size, 1);
    float scale = is_normalized ? 1 : size;
    switch (generator() % 16) {
    case 0: return one_of<float>({0, -0.f, 1, -1e-40f, -1e-10f, 70.3f, -1e6f - .3f, 3e9f, INFINITY, -INFINITY, NAN});
    case 1: case 2: return between(-1.5f, 2.5f) * scale;
    case 3: return between(0, 2 * size) / 2.f / size * scale;
    case 4: return nextafterf(between(0, 512 * size) / 512.f / size * scale, 0);
    case 5: return nextafterf(between(0, 512 * size) / 512.f / size * scale, 1e9f);
    default: return between(0.f, 1.f) * scale;
    }
}

static int index(size_t size) { return generator() % 8 ? between(0, std::max<int>(size, 1) - 1) : between(-3, size + 2); }

static std::vector<Input> inputs_for(const Geometry &geometry, bool is_normalized, size_t count) {
    std::vector<Input> inputs(count);
    auto [width, height, depth] = geometry.size;
    bool is_cube = geometry.flags & CUBE;
    auto along = [&](size_t size) { return is_cube ? between(-2.f, 2.f) : coordinate(size, is_normalized); };
    // The level of detail is exact for these gradients, which in a cube give the first level.
    auto gradient = [&] { return is_cube ? one_of({0.f, 0.f, 1e-4f}) : one_of({1 / 64.f, -1 / 16.f, .125f, -.125f, .25f, -.5f, 1.f}); };
    for (Input &it : inputs)
        it = {along(width), along(height), along(depth), between(-.5f, 2.5f), gradient(), gradient(),
              index(width), index(height), index(depth), index(is_cube ? depth / 6 : depth), index(3),
              between(-8, 7), between(-8, 7), between(-8, 7), channel(FLOATS), unsigned(generator())};
    // NVIDIA's assembler lets the upper bits of a line's offset move the read off the line.
    for (Input &it : inputs) it.u &= geometry.name == "1d" ? 15 : -1;
    return inputs;
}

struct Sampler {
    string name;
    int modes[3], filters;
    unsigned flags;
    float bias, least, most = 9;
};
constexpr int WRAP = 0, CLAMP = 1, MIRROR = 2, BORDER = 3, TEXELS = 1, LEVELS = 2, NORMALIZED = CU_TRSF_NORMALIZED_COORDINATES;
static const Sampler NEAREST{"nearest", {CLAMP, BORDER, CLAMP}}, LINEAR{"linear", {BORDER, CLAMP, BORDER}, TEXELS},
    REPEATING{"repeating", {WRAP, MIRROR, WRAP}, TEXELS, NORMALIZED},
    MIRRORED{"mirrored", {MIRROR, WRAP, MIRROR}, 0, NORMALIZED},
    REFLECTED{"reflected", {MIRROR, WRAP, MIRROR}, TEXELS | LEVELS, NORMALIZED},
    TRILINEAR{"trilinear", {CLAMP, CLAMP, CLAMP}, TEXELS | LEVELS, NORMALIZED},
    BIASED{"biased", {BORDER, BORDER, BORDER}, LEVELS, NORMALIZED, .3f, .4f, 1.8f},
    SEAMLESS{"seamless", {WRAP, WRAP, WRAP}, TEXELS | LEVELS, NORMALIZED | CU_TRSF_SEAMLESS_CUBEMAP};

static void sample(const string &what, const Forms &forms, Storage storage, const Geometry &geometry, const Format &format,
                   const Sampler &it, size_t count = 64, CUDA_RESOURCE_VIEW_DESC *view = nullptr) {
    const char *storages[] = {"array", "mipmap", "buffer", "pitched"};
    string label = what + " of " + geometry.name + " " + storages[storage] + " " + std::to_string(geometry.size[0]) + ", " + format.name + ", " + it.name;
    seed(label);
    CUDA_RESOURCE_DESC resource = resource_of(storage, geometry, format);
    CUDA_TEXTURE_DESC sampler{{}, CUfilter_mode(it.filters & 1), it.flags | format.flags, 0, CUfilter_mode(it.filters >> 1), it.bias, it.least, it.most};
    for (int axis = 0; axis < 3; axis++) sampler.addressMode[axis] = CUaddress_mode(it.modes[axis]);
    for (float &border : sampler.borderColor) border = between(-1.2f, 1.2f);
    CUtexObject object;
    MUST(cuTexObjectCreate(&object, &resource, &sampler, view));
    report(label, run(forms, object, inputs_for(geometry, it.flags & NORMALIZED, count), 32));
    MUST(cuTexObjectDestroy(object));
}

static string tex(const Geometry &it, const string &mode, const string &type, bool by_index = false, const string &rest = "") {
    string results = type == "f16" ? "{h0, h1, h2, h3}" : type == "f16x2" ? "{d0, d1}" : "{d0, d1, d2, d3}";
    string detail = mode == ".level" ? (by_index ? ", m" : ", level") : mode == ".grad" ? ", " + it.gradients : "";
    string point = by_index ? it.indices : it.point, before;
    // A volume's gradients are added to its coordinates, which must be small to keep them.
    if (mode == ".grad" && it.name == "3d") before = "and.b32 at, i, 7; cvt.sat.f32.f32 near, x; ", point = by_index ? "{at, at, at, at}" : "{near, near, near, near}";
    return before + "tex" + mode + "." + it.name + (type == "f16x2" ? ".v2." : ".v4.") + type + (by_index ? ".s32 " : ".f32 ") + results +
           ", [t, " + point + "]" + detail + rest +
           (type == "f16" ? "; mov.b32 d0, {h0, h1}; mov.b32 d1, {h2, h3}" : "");
}

static Forms tex_forms(const Geometry &it, bool by_index) {
    Forms forms;
    for (string mode : {"", ".base", ".level", ".grad"}) {
        for (string type : {"f32", "u32", "s32", "f16", "f16x2"}) forms.push_back(tex(it, mode, type, by_index));
        if (!it.offsets.empty()) forms.push_back(tex(it, mode, "f32", by_index, ", " + it.offsets));
        if (!by_index && it.name != "3d" && mode != ".grad") forms.push_back(tex(it, mode, "f32", false, ", z"));
    }
    forms.push_back("tex." + it.name + (by_index ? ".v4.f32.s32" : ".v4.f32.f32") + " {d0, _, d2, _}|p, [t, " +
                    (by_index ? it.indices : it.point) + "]; selp.b32 d1, 1, 0, p");
    return forms;
}

static Forms gathers(const Geometry &it) {
    Forms forms;
    for (string channel : {"r", "g", "b", "a"})
        for (string type : {"f32", "u32", "s32"}) {
            string rest = type == "u32" && !it.offsets.empty() ? ", " + it.offsets : type == "f32" && channel == "r" ? ", z" : "";
            forms.push_back("tld4." + channel + "." + it.name + ".v4." + type + ".f32 {d0, d1, d2, d3}, [t, " + it.point + "]" + rest);
        }
    return forms;
}

CASE(coordinates) {
    start();
    for (const Geometry &it : GEOMETRIES) {
        Forms forms = tex_forms(it, false);
        for (const Sampler &sampler : {NEAREST, LINEAR, REPEATING, MIRRORED}) sample("tex", forms, ARRAY, it, FLOATS, sampler);
        for (const Sampler &sampler : {REPEATING, MIRRORED, REFLECTED, TRILINEAR, BIASED}) sample("tex", forms, MIPMAP, it, FLOATS, sampler);
        if (it.flags & CUBE) sample("tex", forms, MIPMAP, it, FLOATS, SEAMLESS, 256);
    }
}

CASE(indices) {
    start();
    for (const Geometry &it : {LINE, PLANE, VOLUME, ROWS, PLANES}) {
        Forms forms = tex_forms(it, true);
        sample("fetch", forms, it.name == "1d" ? BUFFER : ARRAY, it, FLOATS, NEAREST);
        for (const Sampler &sampler : {REPEATING, TRILINEAR, BIASED}) sample("fetch", forms, it.name == "1d" ? BUFFER : MIPMAP, it, FLOATS, sampler);
    }
}

CASE(formats) {
    start();
    Geometry odd = resized(PLANE, 13, 7, 0);
    Forms plane = {tex(PLANE, "", "f32"), tex(PLANE, ".level", "u32"), tex(PLANE, "", "f32", true)}, volume = {tex(VOLUME, ".level", "f32")};
    for (const Format &format : FORMATS) {
        bool fits_linear_memory = format.format <= F32;
        if (fits_linear_memory) sample("fetch", {tex(LINE, "", "f32", true)}, BUFFER, resized(LINE, 99, 0, 0), format, NEAREST);
        sample("tex", plane, fits_linear_memory ? PITCHED : ARRAY, odd, format, NEAREST);
        sample("tld4", gathers(PLANE), ARRAY, odd, format, NEAREST);
        // CUDA does not promise to filter integers, but FFmpeg counts on it for those of 8 and 16 bits.
        if (format.flags == CU_TRSF_READ_AS_INTEGER && format.bytes == 4) continue;
        sample("tex", plane, ARRAY, odd, format, LINEAR, 256);
        sample("tex", plane, ARRAY, odd, format, BIASED);
        sample("tex", plane, MIPMAP, odd, format, BIASED);
        sample("tex", plane, MIPMAP, odd, format, TRILINEAR, 128);
        sample("tex", volume, ARRAY, resized(VOLUME, 5, 6, 7), format, LINEAR, 128);
        sample("tex", volume, MIPMAP, resized(VOLUME, 9, 6, 7), format, TRILINEAR, 128);
    }
}

CASE(gathering) {
    start();
    for (const Geometry &it : {PLANE, PLANES, CUBE_MAP, CUBE_MAPS}) {
        for (const Sampler &sampler : {LINEAR, REPEATING, MIRRORED}) sample("tld4", gathers(it), ARRAY, it, FLOATS, sampler);
        sample("tld4", gathers(it), MIPMAP, it, FLOATS, TRILINEAR);
        if (it.flags & CUBE) sample("tld4", gathers(it), ARRAY, it, FLOATS, SEAMLESS, 256);
    }
}

CASE(large_textures) {
    start();
    for (size_t width : {8191, 8193, 16383, 16385, 32767, 65535, 65537, 131071}) {
        if (width <= 32768) sample("tex", {tex(ROWS, "", "f32")}, ARRAY, resized(ROWS, width, 0, 2), FORMATS[8], REPEATING, 256);
        if (width <= 32768) sample("tex", {tex(PLANES, ".level", "f32")}, MIPMAP, resized(PLANES, width, 3, 2), FORMATS[8], REFLECTED, 256);
        sample("tex", {tex(PLANE, "", "f32")}, ARRAY, resized(PLANE, width, 3, 0), FORMATS[8], REPEATING, 256);
        if (width <= 16384) sample("tex", {tex(VOLUME, "", "f32")}, ARRAY, resized(VOLUME, width, 3, 3), FORMATS[8], REPEATING, 256);
    }
    for (size_t depth : {2047, 2561, 16383, 16385})
        sample("tex " + std::to_string(depth) + " deep", {tex(VOLUME, "", "f32")}, ARRAY, resized(VOLUME, 3, 3, depth), FORMATS[8], REPEATING, 256);
}

CASE(queries) {
    start();
    Forms sizes = {"txq.width.b32 d0, [t]; txq.height.b32 d1, [t]; txq.depth.b32 d2, [t]",
                   "istypep.texref p, t; selp.b32 d0, 1, 0, p; istypep.surfref p, t; selp.b32 d1, 1, 0, p;"
                   "istypep.samplerref p, t; selp.b32 d2, 1, 0, p"};
    Forms levels = {"txq.level.width.b32 d0, [t], m; txq.level.height.b32 d1, [t], m; txq.level.depth.b32 d2, [t], m"};
    for (const Geometry &it : GEOMETRIES) {
        sample("txq", sizes, ARRAY, it, FLOATS, NEAREST, 32);
        sample("txq.level", levels, MIPMAP, it, FLOATS, TRILINEAR);
    }
    sample("txq", sizes, BUFFER, LINE, FLOATS, NEAREST, 32);
    sample("txq", sizes, PITCHED, PLANE, FLOATS, NEAREST, 32);
    CUDA_RESOURCE_VIEW_DESC view{CU_RES_VIEW_FORMAT_UINT_4X8, 8, 16, 3, 1, 2, 1, 2};
    sample("view", {sizes[0], tex(PLANES, ".level", "f32")}, MIPMAP, PLANES, FORMATS[0], TRILINEAR, 64, &view);
}

// One thread makes all the accesses, so that their order is known.
static void access(const string &what, const Forms &forms, const Geometry &geometry, const Format &format, bool stays_inside) {
    string label = what + " of " + geometry.name + ", " + format.name;
    seed(label);
    CUDA_RESOURCE_DESC resource = resource_of(ARRAY, geometry, format, SURFACE);
    CUsurfObject surface;
    MUST(cuSurfObjectCreate(&surface, &resource));
    std::vector<Input> inputs = inputs_for(geometry, false, 24);
    auto inside = [](int &index, size_t size) { index = std::clamp<int>(index, 0, std::max<int>(size, 1) - 1); };
    for (Input &it : inputs) {
        if (generator() % 2) memcpy(&it.a, &(it.x = between(-1.2f, 1.2f)), 4);
        if (stays_inside) inside(it.i, geometry.size[0]), inside(it.j, geometry.size[1]), inside(it.k, geometry.size[2]), inside(it.layer, geometry.size[2]);
    }
    Bytes results = run(forms, surface, inputs, 1), after = exchange(resource.res.array.hArray, format, true);
    results.insert(results.end(), after.begin(), after.end());
    report(label, results);
}

static string place(const Geometry &it) {
    string indices = it.indices;
    return "[t, " + indices.replace(indices.find('i'), 1, "at") + "]";
}

// `at` is at the start of the access's `bytes`. A different place for each form keeps its effect visible.
static string at(int bytes, int turn) {
    return "xor.b32 at, i, " + std::to_string(turn % 16) + "; mul.lo.s32 at, at, " + std::to_string(bytes) + "; mov.b64 q0, {a, b}; mov.b64 q1, {b, a}; ";
}

CASE(surfaces) {
    start();
    const struct {
        string type, results, values;
        int bytes;
    } vectors[] = {{"b8", "d0", "a", 1}, {"v2.b8", "{d0, d1}", "{a, b}", 2}, {"v4.b8", "{d0, d1, d2, d3}", "{a, b, b, a}", 4},
                   {"b16", "d0", "a", 2}, {"v2.b16", "{d0, d1}", "{a, b}", 4}, {"v4.b16", "{d0, d1, d2, d3}", "{a, b, b, a}", 8},
                   {"b32", "d0", "a", 4}, {"v2.b32", "{d0, d1}", "{a, b}", 8}, {"v4.b32", "{d0, d1, d2, d3}", "{a, b, b, a}", 16},
                   {"b64", "q0", "q0", 8}, {"v2.b64", "{q0, q1}", "{q0, q1}", 16}};
    const Format UNSIGNED{"u32x4", U32, 4, 4}, SIGNED{"s32x4", 10, 4, 4};
    for (Geometry it : {LINE, PLANE, VOLUME, ROWS, PLANES}) {
        it.size[0] = 16;
        for (string mode : {".trap", ".clamp", ".zero"}) {
            Forms loads, stores, reductions;
            for (auto [type, results, values, bytes] : vectors) {
                string form = "." + it.name + "." + type + mode + " ", before = at(bytes, loads.size());
                loads.push_back(before + "suld.b" + form + results + ", " + place(it) +
                                (values.find('q') == string::npos ? "" : "; mov.b64 {d0, d1}, q0; mov.b64 {d2, d3}, q1"));
                stores.push_back(before + "sust.b" + form + place(it) + ", " + values);
                if (type.find("32") != string::npos) stores.push_back(at(1, stores.size()) + "sust.p" + form + place(it) + ", " + values);
            }
            access("suld" + mode, loads, it, UNSIGNED, mode == ".trap");
            access("sust" + mode, stores, it, UNSIGNED, mode == ".trap");
            if (it.flags) continue;
            for (string form : {"b.add.u32", "b.add.s32", "b.add.u64", "b.min.u32", "b.min.s32", "b.min.u64", "b.min.s64", "b.max.u32", "b.max.s32", "b.max.u64",
                                "b.max.s64", "b.and.b32", "b.or.b32", "p.add.b32", "p.min.b32", "p.min.b64", "p.max.b32", "p.max.b64", "p.and.b32", "p.or.b32"}) {
                bool is_wide = form.back() == '4';
                reductions.push_back(at(form[0] == 'p' ? 1 : 16, reductions.size()) + "sured." + form.insert(form.rfind('.'), "." + it.name) + mode + " " +
                                     place(it) + (is_wide ? ", q0" : ", b"));
            }
            for (const Format &format : {UNSIGNED, SIGNED}) access("sured" + mode, reductions, it, format, mode == ".trap");
        }
    }
    for (const Geometry &it : GEOMETRIES) access("suq", {"suq.width.b32 d0, [t]; suq.height.b32 d1, [t]; suq.depth.b32 d2, [t]"}, it, UNSIGNED, true);
    for (const Format &format : FORMATS) {
        access("sust.p", {"sust.p.2d.v4.b32.zero [t, {i, j}], {a, b, m, a}"}, resized(PLANE, 12, 4, 0), format, false);
        access("suld.cg", {"shl.b32 at, i, 2; suld.b.a2d.cg.b32.clamp d0, [t, {layer, at, j, j}]"}, resized(CUBE_MAPS, 6, 6, 12), format, false);
    }
}
