// What a program finds in its log buffers after it has loaded wrong PTX.
#include "cases.h"

#define HEAD ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry good() { ret; }\n"
#define BAD(line) HEAD ".visible .entry bad() {\n.reg .b32 r; .reg .f64 d;\n" line "\nret;\n}\n"

static const char *const WRONG[][2] = {
    {"syntax", BAD("mov.u32 r,, 4;")},
    {"opcode", BAD("frobnicate.b32 r;")},
    {"name", BAD("mov.u32 r, nowhere;")},
    {"type", BAD("add.u32 r, r, d;")},
    {"operands", BAD("add.u32 r, r;")},
};

struct Logs {
    char error[4000] = "stale", info[4000] = "stale";
    CUjit_option names[4] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                             CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES};
    void *values[4] = {error, (void *)sizeof error, info, (void *)sizeof info};

    void show() {
        SHOW(strstr(error, "line 7") != nullptr);
        SHOW(size_t(values[1]) == strlen(error));
    }
};

static CUmodule module;
static CUlibrary library;

CASE(module_with_logs) {
    start();
    for (auto [name, text] : WRONG) {
        Logs logs;
        puts(name);
        TRY(cuModuleLoadDataEx(&module, text, 4, logs.names, logs.values));
        logs.show();
    }
}

CASE(right_ptx) {
    start();
    Logs logs;
    TRY(cuModuleLoadDataEx(&module, HEAD, 4, logs.names, logs.values));
    SHOW(size_t(logs.values[1]));
    SHOW(size_t(logs.values[3]));
    logs.show();
}

CASE(small_buffers) {
    start();
    for (size_t size : {1, 2, 20}) {
        Logs logs;
        memset(logs.error, '#', 100);
        logs.values[1] = (void *)size;
        TRY(cuModuleLoadDataEx(&module, WRONG[0][1], 4, logs.names, logs.values));
        SHOW(size_t(logs.values[1]));
        SHOW(strnlen(logs.error, 100));
        SHOW(logs.error[size] == '#');
    }
}

CASE(library_with_logs) {
    start();
    for (int index : {0, 1}) {
        Logs logs;
        CUkernel kernel;
        CUresult status = cuLibraryLoadData(&library, WRONG[index][1], logs.names, logs.values, 4, nullptr, nullptr, 0);
        TRY(status);
        logs.show();
        TRY(cuLibraryGetKernel(&kernel, library, "good"));
        TRY(cuLibraryGetModule(&module, library));
    }
}
