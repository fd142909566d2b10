// Several results, predicates and narrow registers, for which NVIDIA's assembler gives up its ABI.
// Its driver crashes on the module, so the host works the answers out.
#include "../driver/kernels.h"

static const char *PTX = R"(
.version 8.0
.target sm_86
.address_size 64

.func (.reg .u32 quotient, .reg .u32 rest, .reg .pred exact) divide(.reg .u32 a, .reg .u16 b, .reg .pred swap) {
    .reg .u32 wide;
    cvt.u32.u16 wide, b;
    div.u32 quotient, a, wide;
    rem.u32 rest, a, wide;
    setp.eq.u32 exact, rest, 0;
    @swap not.pred exact, exact;
}

.visible .entry results(.param .u64 input, .param .u64 output) {
    .reg .pred p;
    .reg .u32 t, x, q, r, e;
    .reg .u64 in, out;
    ld.param.u64 in, [input];
    ld.param.u64 out, [output];
    mov.u32 t, %tid.x;
    mad.wide.u32 in, t, 4, in;
    mad.wide.u32 out, t, 16, out;
    ld.u32 x, [in];
    setp.lt.u32 p, t, 30;
    mov.u32 q, 1;
    mov.u32 r, 2;
    @p call (q, r, p), divide, (x, 3, p);
    call (x, t, p), divide, (x, 2, p);
    selp.u32 e, 5, 6, p;
    st.v4.u32 [out], {q, r, e, x};
}
)";

CASE(wrong_threads) {
    start();
    unsigned inputs[40];
    for (unsigned t = 0; t < 40; t++) inputs[t] = t * t * 2654435761u + t / 3;
    CUdeviceptr in = zeroed(sizeof inputs), out = zeroed(4 * sizeof inputs);
    MUST(cuMemcpyHtoD(in, inputs, sizeof inputs));
    void *arguments[] = {&in, &out};
    MUST(cuLaunchKernel(function(load(PTX), "results"), 1, 1, 1, 40, 1, 1, 0, nullptr, arguments, nullptr));
    for (unsigned t = 0; t < 40; t++) {
        unsigned x = inputs[t];
        bool calls = t < 30, swap = calls && x % 3 != 0;
        unsigned expected[] = {calls ? x / 3 : 1, calls ? x % 3 : 2, (x % 2 == 0) != swap ? 5u : 6u, x / 2};
        for (unsigned i = 0; i < 4; i++)
            if (peek(out + 16 * t + 4 * i) != expected[i]) printf("result %u of thread %u\n", i, t);
    }
}
