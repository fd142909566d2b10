// rocBLAS's GEMMs against the CPU. The operands are small whole numbers, so every sum is exact in
// any order and the results must be equal, the padding between columns included.
#include <rocblas/rocblas.h>

#include <cmath>

#include "device.h"

using Half = _Float16;

struct Problem {
    bool transpose_a, transpose_b;
    int m, n, k, batch;
    float alpha, beta;

    rocblas_operation op_a() const { return transpose_a ? rocblas_operation_transpose : rocblas_operation_none; }
    rocblas_operation op_b() const { return transpose_b ? rocblas_operation_transpose : rocblas_operation_none; }
    int lda() const { return (transpose_a ? k : m) + (m % 2 ? 3 : 0); }
    int ldb() const { return (transpose_b ? n : k) + (m % 2 ? 1 : 0); }
    int ldc() const { return m + (m % 2 ? 2 : 0); }
    int stride_a() const { return lda() * (transpose_a ? m : k); }
    int stride_b() const { return ldb() * (transpose_b ? k : n); }
    int stride_c() const { return ldc() * n; }
};

rocblas_handle handle;

template <class In, class Out, class Gemm> void check(const Problem &p, Gemm gemm) {
    auto a = random_integers<In>(p.stride_a() * p.batch, 2), b = random_integers<In>(p.stride_b() * p.batch, 2);
    auto c = random_integers<Out>(p.stride_c() * p.batch, 9), expected = c;
    for (int z = 0; z < p.batch; z++) {
        for (int column = 0; column < p.n; column++) {
            for (int row = 0; row < p.m; row++) {
                float sum = 0;
                for (int i = 0; i < p.k; i++) {
                    int in_a = p.transpose_a ? row * p.lda() + i : i * p.lda() + row;
                    int in_b = p.transpose_b ? i * p.ldb() + column : column * p.ldb() + i;
                    sum += float(a[z * p.stride_a() + in_a]) * float(b[z * p.stride_b() + in_b]);
                }
                int in_c = z * p.stride_c() + column * p.ldc() + row;
                expected[in_c] = Out(p.alpha * sum + p.beta * float(c[in_c]));
                if (p.beta == 0) c[in_c] = Out(NAN);
            }
        }
    }
    Device<In> device_a(a), device_b(b);
    Device<Out> device_c(c);
    OK(gemm(p, (In *)device_a, (In *)device_b, (Out *)device_c));
    char what[100];
    snprintf(what, sizeof what, "%c%c, %d of %d x %d x %d", "NT"[p.transpose_a], "NT"[p.transpose_b], p.batch,
             p.m, p.n, p.k);
    expect_equal(device_c.read(), expected, what);
}

template <class In, class Out, class Gemm> void check_all(Gemm gemm) {
    OK(rocblas_create_handle(&handle));
    for (bool a : {false, true}) {
        for (bool b : {false, true}) {
            for (Problem p : {Problem{a, b, 1, 1, 1, 1, 1, 0}, {a, b, 7, 1, 40, 1, 2, 1}, {a, b, 5, 3, 2, 1, 1, 1},
                              {a, b, 64, 128, 64, 1, 1, 0}, {a, b, 67, 131, 35, 1, 2, -1},
                              {a, b, 33, 17, 129, 3, -1, 2}, {a, b, 361, 96, 50, 1, 1, 0}}) {
                check<In, Out>(p, gemm);
            }
        }
    }
    OK(rocblas_destroy_handle(handle));
}

void sgemm() {
    check_all<float, float>([](const Problem &p, float *a, float *b, float *c) {
        if (p.batch == 1) {
            return rocblas_sgemm(handle, p.op_a(), p.op_b(), p.m, p.n, p.k, &p.alpha, a, p.lda(), b, p.ldb(),
                                 &p.beta, c, p.ldc());
        }
        return rocblas_sgemm_strided_batched(handle, p.op_a(), p.op_b(), p.m, p.n, p.k, &p.alpha, a, p.lda(),
                                             p.stride_a(), b, p.ldb(), p.stride_b(), &p.beta, c, p.ldc(),
                                             p.stride_c(), p.batch);
    });
}

void hgemm() {
    check_all<Half, Half>([](const Problem &p, Half *a, Half *b, Half *c) {
        Half alpha = p.alpha, beta = p.beta;
        auto raw = [](Half *values) { return (rocblas_half *)values; };
        if (p.batch == 1) {
            return rocblas_hgemm(handle, p.op_a(), p.op_b(), p.m, p.n, p.k, raw(&alpha), raw(a), p.lda(), raw(b),
                                 p.ldb(), raw(&beta), raw(c), p.ldc());
        }
        return rocblas_hgemm_strided_batched(handle, p.op_a(), p.op_b(), p.m, p.n, p.k, raw(&alpha), raw(a),
                                             p.lda(), p.stride_a(), raw(b), p.ldb(), p.stride_b(), raw(&beta),
                                             raw(c), p.ldc(), p.stride_c(), p.batch);
    });
}

// f16 operands, summed in f32.
template <class Out> void gemm_ex() {
    check_all<Half, Out>([](const Problem &p, Half *a, Half *b, Out *c) {
        auto f16 = rocblas_datatype_f16_r, f32 = rocblas_datatype_f32_r, out = sizeof(Out) == 2 ? f16 : f32;
        if (p.batch == 1) {
            return rocblas_gemm_ex(handle, p.op_a(), p.op_b(), p.m, p.n, p.k, &p.alpha, a, f16, p.lda(), b, f16,
                                   p.ldb(), &p.beta, c, out, p.ldc(), c, out, p.ldc(), f32,
                                   rocblas_gemm_algo_standard, 0, 0);
        }
        return rocblas_gemm_strided_batched_ex(handle, p.op_a(), p.op_b(), p.m, p.n, p.k, &p.alpha, a, f16,
                                               p.lda(), p.stride_a(), b, f16, p.ldb(), p.stride_b(), &p.beta, c,
                                               out, p.ldc(), p.stride_c(), c, out, p.ldc(), p.stride_c(), p.batch,
                                               f32, rocblas_gemm_algo_standard, 0, 0);
    });
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {CASE(sgemm), CASE(hgemm), {"gemm_ex_f16", gemm_ex<Half>}, {"gemm_ex_f32", gemm_ex<float>}});
}
