// The simulator's speed: rocBLAS's GEMMs on it, beside OpenBLAS's sgemm on the same cores.
//
// Usage: sgemm PATH_OF_OPENBLAS CORES
// Prints one line of JSON. Each figure is the best of several runs, in GFLOP/s over those cores. The
// products must equal OpenBLAS's: the operands are small whole numbers, so every sum is exact.
#include <dlfcn.h>
#include <rocblas/rocblas.h>
#include <sched.h>

#include <algorithm>
#include <chrono>

#include "../sim/device.h"

using Half = _Float16;
using Clock = std::chrono::steady_clock;

// A multiple of the tiles of rocBLAS's kernels, and at most what keeps sums exact in f16.
const int SIZE = 512;

// The first run is not timed, as it loads and decodes the kernel.
template <class Run> double gigaflops(Run run) {
    run();
    std::chrono::duration<double> best = std::chrono::hours(1);
    auto end = Clock::now() + std::chrono::seconds(2);
    for (int runs = 0; runs < 3 || Clock::now() < end; runs++) {
        auto start = Clock::now();
        run();
        best = std::min<decltype(best)>(best, Clock::now() - start);
    }
    return 2e-9 * SIZE * SIZE * SIZE / best.count();
}

template <class Function> Function *find(void *library, const char *name) {
    void *function = dlsym(library, name);
    EXPECT(function, "%s", dlerror());
    return (Function *)function;
}

int main(int argc, char **argv) {
    EXPECT(argc == 3, "usage: %s PATH_OF_OPENBLAS CORES", argv[0]);
    cpu_set_t allowed;
    OK(sched_getaffinity(0, sizeof allowed, &allowed));
    for (int core = CPU_SETSIZE - 1; CPU_COUNT(&allowed) > atoi(argv[2]); core--) CPU_CLR(core, &allowed);
    OK(sched_setaffinity(0, sizeof allowed, &allowed));
    const int cores = CPU_COUNT(&allowed);
    const float one = 1, zero = 0;
    auto a = random_integers<float>(SIZE * SIZE, 2), b = random_integers<float>(SIZE * SIZE, 2);

    rocblas_handle handle;
    OK(rocblas_create_handle(&handle));
    const auto plain = rocblas_operation_none;
    Device<float> single_a(a), single_b(b), single_c(a.size());
    double sgemm = gigaflops([&] {
        OK(rocblas_sgemm(handle, plain, plain, SIZE, SIZE, SIZE, &one, single_a, SIZE, single_b, SIZE, &zero,
                         single_c, SIZE));
        OK(hipDeviceSynchronize());
    });

    auto halves = [](const std::vector<float> &values) { return std::vector<Half>(values.begin(), values.end()); };
    const auto f16 = rocblas_datatype_f16_r;
    Device<Half> half_a(halves(a)), half_b(halves(b)), half_c(a.size());
    double gemm_ex = gigaflops([&] {
        OK(rocblas_gemm_ex(handle, plain, plain, SIZE, SIZE, SIZE, &one, half_a, f16, SIZE, half_b, f16, SIZE, &zero,
                           half_c, f16, SIZE, half_c, f16, SIZE, rocblas_datatype_f32_r, rocblas_gemm_algo_standard,
                           0, 0));
        OK(hipDeviceSynchronize());
    });
    OK(rocblas_destroy_handle(handle));

    // OpenBLAS comes last, because its idle threads spin.
    void *library = dlopen(argv[1], RTLD_NOW);
    EXPECT(library, "%s", dlerror());
    find<void(int)>(library, "openblas_set_num_threads")(cores);
    auto cblas_sgemm = find<void(int, int, int, int, int, int, float, const float *, int, const float *, int, float,
                                 float *, int)>(library, "cblas_sgemm");
    const int column_major = 102, no_transpose = 111;
    std::vector<float> c(a.size());
    double openblas = gigaflops([&] {
        cblas_sgemm(column_major, no_transpose, no_transpose, SIZE, SIZE, SIZE, one, a.data(), SIZE, b.data(), SIZE,
                    zero, c.data(), SIZE);
    });
    expect_equal(single_c.read(), c, "sgemm");
    expect_equal(half_c.read(), halves(c), "gemm_ex");

    printf("{\"cores\":%d,\"size\":%d,\"openblas_core\":\"%s\",\"openblas_sgemm\":%.3f,"
           "\"simulator_sgemm\":%.3f,\"simulator_gemm_f16\":%.3f}\n",
           cores, SIZE, find<const char *()>(library, "openblas_get_corename")(), openblas, sgemm, gemm_ex);
}
