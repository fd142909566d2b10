// cuLink*. $PARTS is a folder with part.cu as part.fatbin, part.o and libpart.a, and with libcudadevrt.a.
#include <fstream>
#include <iterator>

#include "../driver/kernels.h"

static const std::string HEADER = ".version 7.0\n.target sm_70\n.address_size 64\n";
static const std::string MAIN = HEADER + R"(
.extern .func (.param .b32 r) scale(.param .b32 x);
.visible .entry run(.param .u64 out) {
    .reg .b32 r; .reg .b64 a;
    call (r), scale, (6); ld.param.u64 a, [out]; st.u32 [a], r;
})";

static std::string scale(const std::string &linkage, int factor) {
    return HEADER + linkage + " .func (.param .b32 r) scale(.param .b32 x) {\n.reg .b32 v; ld.param.b32 v, [x]; mul.lo.u32 v, v, " +
           std::to_string(factor) + "; st.param.b32 [r], v; }\n";
}

static std::string part(const char *name) { return std::string(getenv("PARTS")) + "/" + name; }

static unsigned result_of(CUfunction kernel) {
    CUdeviceptr out = zeroed(4);
    void *arguments[] = {&out};
    MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
    return peek(out);
}

struct Link {
    char info[4096] = "stale", errors[4096] = "stale";
    CUjit_option names[6] = {CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER,
                             CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_WALL_TIME, CU_JIT_LOG_VERBOSE};
    void *values[6] = {info, (void *)sizeof info, errors, (void *)sizeof errors, nullptr, (void *)1};
    CUlinkState state;
    void *image = nullptr;
    size_t size = 0;

    Link() { MUST(cuLinkCreate(6, names, values, &state)); }
    ~Link() { cuLinkDestroy(state); }
    CUresult add(std::string data, const char *name = "unit.ptx", CUjitInputType kind = CU_JIT_INPUT_PTX) {
        return cuLinkAddData(state, kind, data.data(), data.size() + (kind == CU_JIT_INPUT_PTX), name, 0, nullptr, nullptr);
    }
    CUresult add_file(CUjitInputType kind, std::string path) { return cuLinkAddFile(state, kind, path.c_str(), 0, nullptr, nullptr); }
    CUresult complete() { return cuLinkComplete(state, &image, &size); }
    bool logs(const char *text) { return strstr(errors, text); }
    unsigned run() {
        MUST(complete());
        return result_of(function(load((char *)image), "run"));
    }
};

static unsigned linked(std::vector<std::string> units) {
    Link link;
    for (auto &unit : units) MUST(link.add(unit));
    return link.run();
}

CASE(the_result_loads_in_every_way) {
    start();
    std::string saved, path = "/tmp/linked-" + std::to_string(getpid());
    {
        Link link;
        TRY(link.add(MAIN));
        TRY(link.add(scale(".visible", 2), nullptr));
        SHOW(link.run());
        SHOW(strlen(link.errors));
        saved.assign((char *)link.image, link.size);
    }
    std::ofstream(path) << saved;
    CUmodule module;
    CUlibrary library;
    CUkernel kernel;
    TRY(cuModuleLoad(&module, path.c_str()));
    unlink(path.c_str());
    SHOW(result_of(function(module, "run")));
    TRY(cuLibraryLoadData(&library, saved.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    TRY(cuLibraryGetKernel(&kernel, library, "run"));
    SHOW(result_of((CUfunction)kernel));
}

CASE(every_kind_of_input) {
    start();
    std::pair<CUjitInputType, const char *> kinds[] = {
        {CU_JIT_INPUT_FATBINARY, "part.fatbin"}, {CU_JIT_INPUT_OBJECT, "part.o"}, {CU_JIT_INPUT_LIBRARY, "libpart.a"}};
    for (auto [kind, name] : kinds) {
        Link from_file, from_data;
        std::ifstream file(part(name));
        MUST(from_file.add(MAIN)), MUST(from_data.add(MAIN));
        TRY(from_file.add_file(kind, part(name)));
        TRY(from_data.add({std::istreambuf_iterator<char>(file), {}}, name, kind));
        SHOW(from_file.run());
        SHOW(from_data.run());
    }
}

CASE(a_library_is_linked_whole) {
    start();
    Link link;
    MUST(link.add(MAIN)), MUST(link.add(scale(".visible", 2)));
    TRY(link.add_file(CU_JIT_INPUT_LIBRARY, part("libpart.a")));
}

CASE(the_device_runtime_may_be_added) {
    start();
    Link link;
    MUST(link.add(MAIN)), MUST(link.add(scale(".visible", 2)));
    TRY(link.add_file(CU_JIT_INPUT_LIBRARY, part("libcudadevrt.a")));
    SHOW(link.run());
}

CASE(weak_and_private_functions) {
    start();
    SHOW(linked({MAIN, scale(".weak", 2), scale(".visible", 3)}));
    SHOW(linked({scale(".visible", 3), scale(".weak", 2), MAIN}));
    SHOW(linked({MAIN, scale(".weak", 4), scale(".weak", 4)}));
    SHOW(linked({scale("", 2), MAIN, scale(".visible", 5), scale("", 3)}));
}

CASE(variables_across_units_of_different_versions) {
    start();
    Link link;
    MUST(link.add(R"(.version 6.0 .target sm_52 .address_size 64
        .common .global .align 4 .u32 pool[2];
        .weak .global .u32 setting = 1;
        .global .u32 own = 20;
        .visible .global .u32 exported[2] = {300, 4000};
        .visible .shared .u32 tile;
        .visible .func (.param .b32 r) peek() {
            .reg .b32 a, b;
            ld.global.u32 a, [own]; ld.global.u32 b, [setting]; add.u32 a, a, b;
            ld.shared.u32 b, [tile]; add.u32 a, a, b; ld.global.u32 b, [pool+4]; add.u32 a, a, b;
            st.param.b32 [r], a;
        })"));
    MUST(link.add(R"(.version 7.8 .target sm_80 .address_size 64
        .common .global .align 4 .u32 pool[8];
        .visible .global .u32 setting = 2;
        .extern .global .u32 exported[2];
        .extern .shared .u32 tile;
        .global .u64 own = generic(exported)+4;
        .extern .func (.param .b32 r) peek();
        .visible .entry run(.param .u64 out) {
            .reg .b32 r, s; .reg .b64 a;
            st.shared.u32 [tile], 50000; st.global.u32 [pool+4], 600000;
            call (r), peek, (); ld.global.u64 a, [own]; ld.u32 s, [a]; add.u32 r, r, s;
            ld.param.u64 a, [out]; st.u32 [a], r;
        })"));
    SHOW(link.run());
    size_t size;
    TRY(cuModuleGetGlobal(nullptr, &size, load((char *)link.image), "pool"));
    SHOW(size);
}

CASE(undefined_symbols) {
    start();
    Link function, variable, unused;
    TRY(function.add(MAIN, "main.ptx"));
    TRY(function.add(scale("", 2)));
    TRY(function.complete());
    SHOW(function.logs("scale") && function.logs("main.ptx"));
    TRY(variable.add(HEADER + ".extern .global .u32 absent; .visible .entry run() { st.global.u32 [absent], 1; }"));
    TRY(variable.complete());
    SHOW(variable.logs("absent"));
    TRY(unused.add(HEADER + ".extern .func absent(); .visible .func idle() { call absent; } .visible .entry run() {}"));
    TRY(unused.complete());
}

CASE(duplicate_symbols) {
    start();
    Link link;
    TRY(link.add(MAIN));
    TRY(link.add(scale(".visible", 2), "first.ptx"));
    TRY(link.add(scale(".visible", 3), "second.ptx"));
    TRY(link.complete());
    SHOW(link.logs("scale") && link.logs("first.ptx") && link.logs("second.ptx"));
}

CASE(wrong_input) {
    start();
    auto added = [](std::string data, int kind) { return Link().add(data, "input", CUjitInputType(kind)); };
    Link link;
    TRY(link.add(HEADER + ".entry run() { mov.u32 ,; }"));
    SHOW(strlen(link.errors) > 10 && size_t(link.values[3]) < sizeof link.errors);
    TRY(added("no PTX at all", CU_JIT_INPUT_PTX));
    TRY(added("", CU_JIT_INPUT_FATBINARY));
    TRY(added("this is no fatbin, though it is long enough for a header", CU_JIT_INPUT_FATBINARY));
    TRY(added("this is no object, though it is long enough for the header of an ELF file", CU_JIT_INPUT_OBJECT));
    TRY(added("this is no library, though it is long enough for the header of an archive", CU_JIT_INPUT_LIBRARY));
    TRY(added(MAIN, 99));
    TRY(Link().add_file(CU_JIT_INPUT_PTX, "/no/such/file"));
    TRY(Link().complete());
}

CASE(wrong_calls) {
    CUlinkState state;
    void *image;
    size_t size;
    TRY(cuLinkCreate(0, nullptr, nullptr, &state));
    MUST(cuInit(0));
    TRY(cuLinkCreate(0, nullptr, nullptr, &state));
    start();
    TRY(cuLinkCreate(0, nullptr, nullptr, nullptr));
    TRY(cuLinkCreate(1, nullptr, nullptr, &state));
    TRY(cuLinkDestroy(nullptr));
    TRY(cuLinkComplete(nullptr, &image, &size));
    Link link;
    TRY(cuLinkAddData(link.state, CU_JIT_INPUT_PTX, nullptr, 4, "", 0, nullptr, nullptr));
    TRY(cuLinkAddFile(link.state, CU_JIT_INPUT_PTX, nullptr, 0, nullptr, nullptr));
    std::string text = HEADER + ".visible .entry run() {}";
    TRY(cuLinkAddData(link.state, CU_JIT_INPUT_PTX, text.data(), text.size(), "", 0, nullptr, nullptr));
    TRY(cuLinkComplete(link.state, &image, nullptr));
}

CASE(managed_variables_point_to_and_from_others) {
    start();
    std::string text = HEADER + R"(
        .global .u32 plain = 5;
        .global .attribute(.managed) .u32 managed = 60;
        .global .attribute(.managed) .u64 to_plain = generic(plain);
        .global .u64 to_managed = generic(managed);
        .visible .entry run(.param .u64 out) {
            .reg .b32 r, s; .reg .b64 a;
            ld.global.u64 a, [to_plain]; ld.u32 r, [a]; ld.global.u64 a, [to_managed]; ld.u32 s, [a];
            add.u32 r, r, s; ld.param.u64 a, [out]; st.u32 [a], r;
        })";
    SHOW(result_of(function(load(text.c_str()), "run")));
}

CASE(a_module_alone_defines_its_extern_variables) {
    start();
    CUmodule module = load((HEADER + R"(.extern .global .u32 absent;
        .visible .entry run(.param .u64 out) {
            .reg .b32 r; .reg .b64 a;
            atom.global.add.u32 r, [absent], 5; atom.global.add.u32 r, [absent], 0; ld.param.u64 a, [out]; st.u32 [a], r;
        })").c_str());
    SHOW(result_of(function(module, "run")));
}
