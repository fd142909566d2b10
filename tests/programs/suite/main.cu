// Runs each kernel of kernels.h once, and prints a line that sums up its output.
//
// With `time`, each runs many times more on a larger problem, and the line has its microseconds instead.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "kernels.h"

#define OK(call) \
    if (int status = (call)) std::printf("%s: %d\n", #call, status), std::exit(1)

static bool timed;

static uint32_t random_word() {
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state >> 32;
}

template <class T> struct Array {
    T *data;
    size_t count;
    template <class Make> Array(size_t count, Make make) : count(count) {
        std::vector<T> values(count);
        for (size_t i = 0; i < count; i++) values[i] = make(i);
        OK(API(Malloc)(&data, count * sizeof(T)));
        OK(API(Memcpy)(data, values.data(), count * sizeof(T), API(MemcpyHostToDevice)));
    }
    explicit Array(size_t count) : Array(count, [](size_t) { return T(); }) {}
    Array(const Array &) = delete;
    ~Array() { OK(API(Free)(data)); }
    template <class As> As *as() const { return (As *)data; }
    std::vector<T> read() const {
        std::vector<T> values(count);
        OK(API(Memcpy)(values.data(), data, count * sizeof(T), API(MemcpyDeviceToHost)));
        return values;
    }
};

// Multiples of a quarter up to 2, whose sums of products are exact in any order.
template <class T> Array<T> quarters(size_t count) {
    return Array<T>(count, [](size_t) { return T((int(random_word() % 17) - 8) / 4.f); });
}

template <class T> Array<T> below(uint64_t limit, size_t count) {
    return Array<T>(count, [=](size_t) { return T(random_word() % limit); });
}

template <class T> void print_exact(const Array<T> &out) {
    auto values = out.read();
    uint64_t hash = 0;
    for (size_t i = 0; i < values.size() * sizeof(T); i++) hash = (hash ^ ((uint8_t *)values.data())[i]) * 1099511628211;
    std::printf("%016llx\n", (unsigned long long)hash);
}

// For results whose last bits depend on the GPU's approximations.
static void print_rounded(const Array<float> &out) {
    double sum = 0, place = 0;
    for (float value : out.read()) sum += std::pow(value + std::fmod(place++, 7) / 64, 2);
    std::printf("%.5g\n", sum);
}

template <class Launch> void print_time(Launch launch) {
    const int runs = 20;
    API(Event_t) start, end;
    OK(API(EventCreate)(&start) || API(EventCreate)(&end) || API(EventRecord)(start));
    for (int run = 0; run < runs; run++) launch();
    float milliseconds;
    OK(API(EventRecord)(end) || API(EventSynchronize)(end) || API(EventElapsedTime)(&milliseconds, start, end));
    std::printf("%.2f\n", milliseconds * 1000 / runs);
}

#define RUN(print, out, kernel, grid, block, shared, ...)                       \
    {                                                                           \
        auto launch = [&] { kernel<<<grid, block, shared>>>(__VA_ARGS__); };    \
        launch();                                                               \
        OK(API(GetLastError)() || API(DeviceSynchronize)());                    \
        std::printf(#kernel " ");                                               \
        timed ? print_time(launch) : print_##print(out);                        \
    }

int main(int argc, char **argv) {
    timed = argc > 1 && !std::strcmp(argv[1], "time");
    // The side of a matrix, and its elements.
    const int n = argc > 2 ? std::atoi(argv[2]) : 256, all = n * n;
    const dim3 square(16, 16), warps(32, 4), squares(n / 16, n / 16);
    auto a = quarters<float>(all), b = quarters<float>(all);
    auto integers = below<int>(all, all);
    auto words = below<unsigned>(1ull << 32, all);
    using Floats = Array<float>;
    using Integers = Array<int>;

    { auto y = quarters<float>(all); RUN(exact, y, saxpy, all / 256, 256, 0, all - 3, 2, a.data, y.data) }
    { Floats y(n); RUN(exact, y, gemv, n / 4, warps, 0, n, a.data, b.data, y.data) }
    {
        auto x = quarters<double>(all), y = quarters<double>(all);
        Array<double> c(all);
        RUN(exact, c, gemm_naive, dim3(n / 32, n / 32), square, 0, n / 2, x.data, y.data, c.data)
    }
    { Floats c(all); RUN(exact, c, gemm_shared, squares, square, 0, n, a.data, b.data, c.data) }
    { Floats c(all); RUN(exact, c, gemm_registers, dim3(n / 64, n / 64), 256, 0, n, a.data, b.data, c.data) }
    { Floats c(all); RUN(exact, c, transpose, dim3(n / 32, n / 32), dim3(32, 8), 0, n, a.data, c.data) }
    {
        auto x = quarters<__half>(all), y = quarters<__half>(all);
        Floats c(all);
        RUN(exact, c, tensor_tiles, dim3(n / 32, n / 64), warps, 0, n, x.data, y.data, c.data)
    }
    // Rows of 1 to 31 elements for a thread each, and of 16 times as many for a warp.
    for (int scale : {1, 16}) {
        int rows = all / 32 / scale, end = 0;
        Integers starts(rows + 1, [&](size_t i) { return i ? end += 1 + random_word() % (31 * scale) : 0; });
        Floats y(rows);
        if (scale == 1) RUN(exact, y, spmv_rows, rows / 128, 128, 0, rows, starts.data, integers.data, a.data, b.data, y.data)
        else RUN(exact, y, spmv_warps, rows / 4, 128, 0, rows, starts.data, integers.data, a.data, b.data, y.data)
    }
    {
        Floats values(all, [](size_t) { return 1 + random_word() % 8; }), sums(all);
        RUN(exact, sums, scatter_add, all / 2048, 256, 0, all, integers.data, values.data, sums.data)
    }
    { Floats sums(all / 512); RUN(exact, sums, reduce_tree, all / 512, 256, 1024, all - 5, a.data, sums.data) }
    { Floats y(all); RUN(rounded, y, layer_norm, all / 1024, 128, 0, 1024, a.data, b.data, y.data) }
    { Integers sums(all); RUN(exact, sums, scan_warps, all / 256, 256, 0, integers.data, sums.data) }
    { Integers kept(all), counts(all / 32); RUN(exact, kept, compact, all / 256, 256, 0, all, integers.data, kept.data, counts.data) }
    { Array<unsigned> bins(256); RUN(exact, bins, histogram, all / 1024, 256, 0, all * 4, words.as<unsigned char>(), bins.data) }
    { Floats to(all); RUN(exact, to, jacobi, dim3(n / 32, n / 8), dim3(32, 8), 0, n, n, a.data, to.data) }
    { Floats out(all); RUN(exact, out, convolve, squares, square, 0, n, a.data, b.data, out.data) }
    { Floats forces(n * 16); RUN(rounded, forces, n_body, n / 32, 128, 0, n * 4, a.as<float4>(), forces.as<float4>()) }
    { auto keys = below<unsigned>(1ull << 32, all / 4); RUN(exact, keys, bitonic_sort, all / 1024, 256, 1024, keys.data) }
    {
        Integers sorted(all / 3, [](size_t i) { return 3 * i; }), places(all);
        RUN(exact, places, binary_search, all / 256, 256, 0, all / 3, sorted.data, integers.data, places.data)
    }
    { Integers best(all / 32); RUN(exact, best, count_digits, all / 4096, 128, 0, 32, words.data, best.data) }
    { Array<uint32_t> digests(all / 16); RUN(exact, digests, sha1, all / 2048, 128, 0, words.data, digests.data) }
    { Array<unsigned> counts(1009); RUN(exact, counts, hash_buckets, all / 512, 256, 0, all / 2, 1009, words.as<uint64_t>(), counts.data) }
    {
        auto word = [] { return int(random_word()); };
        Array<Nibbles> weights(n * 128, [&](size_t) { return Nibbles{0.5f, {word(), word(), word(), word()}}; });
        Array<Bytes> x(128, [&](size_t) { return Bytes{2, {word(), word(), word(), word(), word(), word(), word(), word()}}; });
        Floats y(n);
        RUN(exact, y, quantised_dot, n / 4, warps, 0, 128, weights.data, x.data, y.data)
    }
    {
        auto x = quarters<__half>(n * 8 * 96), factors = quarters<__half>(192);
        Array<__half> y(x.count);
        auto *pairs = factors.as<__half2>();
        RUN(exact, y, scale_bias_half, dim3(1, n / 8, 8), dim3(48, 8), 0, 48, n, x.as<__half2>(), pairs, pairs + 48, y.as<__half2>())
    }
    { Floats y(all); RUN(rounded, y, gelu, all / 1024, 256, 0, all, a.data, y.data) }
    { Floats y(all); RUN(rounded, y, softmax, n / 4, warps, 0, n, a.data, y.data) }
    { Floats out(n * 64); RUN(rounded, out, attention, n / 4, warps, 0, n / 2, a.as<float2>(), b.as<float2>(), b.as<float2>() + n * 16, out.as<float2>()) }
}
