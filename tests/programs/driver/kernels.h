// The module that the Driver API tests load.
#pragma once
#include "cases.h"

inline const char KERNELS[] = R"(
.version 7.0
.target sm_70
.address_size 64

.global .align 4 .u32 counter = 7;
.const .align 4 .u32 table[4] = {10, 20, 30};
.global .align 8 .u64 third = generic(table) + 8;
.extern .shared .align 4 .b8 dynamic[];

// out[global thread index] = small + large, through a parameter list with padding in it.
.visible .entry fill(.param .u8 small, .param .u64 out, .param .u32 large) {
    .reg .b32 %r<8>; .reg .b64 %a<4>;
    ld.param.u8 %r0, [small]; ld.param.u32 %r1, [large]; ld.param.u64 %a0, [out];
    mov.u32 %r2, %ctaid.x; mov.u32 %r3, %ntid.x; mov.u32 %r4, %tid.x;
    mad.lo.u32 %r5, %r2, %r3, %r4; mul.wide.u32 %a1, %r5, 4;
    cvta.to.global.u64 %a2, %a0; add.u64 %a3, %a2, %a1;
    add.u32 %r6, %r0, %r1; st.global.u32 [%a3], %r6;
    ret;
}

// counter += *third
.visible .entry bump() .maxntid 64 {
    .reg .b32 %r<3>; .reg .b64 %a;
    ld.global.u64 %a, [third]; ld.u32 %r0, [%a];
    ld.global.u32 %r1, [counter]; add.u32 %r2, %r0, %r1; st.global.u32 [counter], %r2;
    ret;
}

// Passes 5 through static shared memory and the dynamic shared word at `offset`.
.visible .entry relay(.param .u64 out, .param .u32 offset) {
    .shared .align 4 .b8 fixed[1024];
    .reg .b32 %r<5>; .reg .b64 %a;
    ld.param.u64 %a, [out]; ld.param.u32 %r0, [offset];
    mov.u32 %r1, dynamic; add.u32 %r2, %r1, %r0;
    st.volatile.shared.u32 [fixed+1020], 5; ld.volatile.shared.u32 %r3, [fixed+1020];
    st.volatile.shared.u32 [%r2], %r3; ld.volatile.shared.u32 %r4, [%r2];
    st.u32 [%a], %r4;
    ret;
}

.visible .entry exact() .reqntid 32, 2 { ret; }
)";

inline CUmodule load(const char *ptx = KERNELS) {
    CUmodule module;
    MUST(cuModuleLoadData(&module, ptx));
    return module;
}

inline CUfunction function(CUmodule module, const char *name) {
    CUfunction found;
    MUST(cuModuleGetFunction(&found, module, name));
    return found;
}

// Launches `fill` on one thread, to store `value` at `out`.
inline CUresult store(CUfunction fill, CUdeviceptr out, unsigned value, CUstream stream = nullptr) {
    unsigned char small = 0;
    void *arguments[] = {&small, &out, &value};
    return cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr);
}
