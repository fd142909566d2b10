// What NVIDIA's assembler accepts and its CUDA driver does not load: samplers, references as
// parameters, and the queries for anything but a size. The answers are those of PTX's manual.
#include "arrays.h"

using std::string;

static const string HEADER = ".version 7.0\n.target sm_70, texmode_independent\n.address_size 64\n";

// Prints the register `r` after each of the `forms`, which see `object` as a parameter of `type`.
static void show(const string &declarations, const string &type, unsigned long long object, const std::vector<string> &forms) {
    string text = HEADER + declarations + "\n.visible .entry forms(.param .u64 out, .param " + type + " it) {\n"
                  ".reg .b32 r; .reg .f32 f; .reg .b64 to, handle; .reg .pred p;\nld.param.u64 to, [out];\n";
    for (const string &form : forms) text += form + "; st.global.b32 [to], r; add.u64 to, to, 4;\n";
    CUdeviceptr out = zeroed(4 * forms.size());
    void *arguments[] = {&out, &object};
    MUST(cuLaunchKernel(forms_in(text + "}\n"), 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    for (size_t i = 0; i < forms.size(); i++) printf(i ? " %#x" : "%#x", peek(out + 4 * i));
    puts("");
}

static CUtexObject texture_of(CUDA_RESOURCE_DESC resource) {
    CUDA_TEXTURE_DESC sampler{{CU_TR_ADDRESS_MODE_MIRROR, CU_TR_ADDRESS_MODE_CLAMP, CU_TR_ADDRESS_MODE_BORDER},
                              CU_TR_FILTER_MODE_LINEAR, CU_TRSF_NORMALIZED_COORDINATES};
    CUtexObject object;
    MUST(cuTexObjectCreate(&object, &resource, &sampler, nullptr));
    return object;
}

static CUDA_RESOURCE_DESC resource_of(CUarray array) {
    CUDA_RESOURCE_DESC it{CU_RESOURCE_TYPE_ARRAY};
    it.res.array.hArray = array;
    return it;
}

static std::vector<string> queries(const string &opcode, const string &of, std::vector<string> names) {
    for (string &name : names) name = opcode + "." + name + ".b32 r, [" + of + "]";
    return names;
}

static const string SAMPLERS = R"(
.global .samplerref plain;
.global .samplerref wrapping = { addr_mode_0 = wrap, filter_mode = nearest };
.global .samplerref blending = { filter_mode = linear, force_unnormalized_coords = 1, addr_mode_0 = clamp_to_border, addr_mode_2 = mirror };
.global .u64 stored = wrapping;
)";

// The texels are 1, 2, 3 and 4. Each result is four times what is read.
CASE(samplers) {
    start();
    auto read = [](string sampler, string x) {
        return "tex.2d.v4.f32.f32 {f, _, _, _}, [it, " + sampler + ", {" + x + ", 0.5}]; mul.f32 f, f, 4.0; cvt.rzi.u32.f32 r, f";
    };
    show(SAMPLERS, ".texref", texture_of(resource_of(counting_array(4, 1))),
         {read("plain", "1.3"), read("wrapping", "1.3"), read("blending", "1.25"), read("blending", "4.0"),
          "ld.global.u64 handle, [stored]; " + read("handle", "1.6"), "istypep.samplerref p, handle; selp.b32 r, 1, 0, p",
          "istypep.texref p, handle; selp.b32 r, 1, 0, p", "mov.u64 handle, it; istypep.texref p, handle; selp.b32 r, 1, 0, p"});
    show(SAMPLERS, ".u64", 0, queries("txq", "blending", {"force_unnormalized_coords", "filter_mode", "addr_mode_0", "addr_mode_1", "addr_mode_2"}));
}

// The numbers of types and orders are OpenCL's.
CASE(textures) {
    start();
    CUDA_RESOURCE_DESC mipmap{CU_RESOURCE_TYPE_MIPMAPPED_ARRAY};
    mipmap.res.mipmap.hMipmappedArray = mipmap_of(3, 8, 8, 5, LAYERED);
    for (auto resource : {mipmap, resource_of(array_of(4, 4, 0, 0, U16, 2))})
        show("", ".texref", texture_of(resource),
             queries("txq", "it", {"channel_data_type", "channel_order", "normalized_coords", "array_size", "num_mipmap_levels", "num_samples"}));
}

CASE(surfaces) {
    start();
    CUDA_RESOURCE_DESC resource = resource_of(array_of(7, 2, 3, SURFACE | LAYERED, CU_AD_FORMAT_SIGNED_INT8, 4));
    CUsurfObject surface;
    MUST(cuSurfObjectCreate(&surface, &resource));
    show("", ".surfref", surface, queries("suq", "it", {"width", "channel_data_type", "channel_order", "array_size", "memory_layout"}));
}
