// Ordinary HIP kernels, each checked against the CPU. WAVE is the wave size that they are built for.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "device.h"

using std::vector;

__device__ unsigned global_id() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void index_kernel(unsigned *out) {
    unsigned x = global_id(), y = blockIdx.y * blockDim.y + threadIdx.y;
    unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
    out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] = x | y << 10 | z << 20;
}

void indices() {
    vector<unsigned> expected;
    for (unsigned z = 0; z < 2 * 3; z++)
        for (unsigned y = 0; y < 4 * 5; y++)
            for (unsigned x = 0; x < 3 * 7; x++) expected.push_back(x | y << 10 | z << 20);
    Device<unsigned> out(expected.size());
    index_kernel<<<dim3(3, 4, 2), dim3(7, 5, 3)>>>(out);
    expect_equal(out.read(), expected);
}

// Runs `function` on every element, on the device and on the host. The results must be identical.
template <class Function, class In, class Out>
__global__ void map_kernel(Function function, const In *a, const In *b, Out *out, unsigned count) {
    unsigned i = global_id();
    if (i < count) out[i] = function(a[i], b[i]);
}

template <class In, class Function>
auto on_device(const vector<In> &a, const vector<In> &b, Function function) {
    using Out = decltype(function(a[0], b[0]));
    Device<In> left(a), right(b);
    Device<Out> out(a.size());
    map_kernel<Function, In, Out><<<(a.size() + 95) / 96, 96>>>(function, left, right, out, a.size());
    return out.read();
}

template <class In, class Function>
void expect_same(const char *what, const vector<In> &a, const vector<In> &b, Function function) {
    vector<decltype(function(a[0], b[0]))> expected(a.size());
    std::transform(a.begin(), a.end(), b.begin(), expected.begin(), function);
    expect_equal(on_device(a, b, function), expected, what);
}
#define SAME(expression) expect_same(#expression, as, bs, [](auto a, auto b) { return expression; })

// Nonzero, and of every magnitude.
template <class T> vector<T> random_words() {
    vector<T> values(1000);
    for (T &value : values) {
        T bits = T(uint64_t(random_bits()) << 32 | random_bits());
        value = bits >> random_bits() % (8 * sizeof(T));
        if (value == 0) value = 3;
    }
    return values;
}

template <class T> void integers_of() {
    auto as = random_words<T>(), bs = random_words<T>();
    using Bits = std::make_unsigned_t<T>;
    SAME(T(a / b));
    SAME(T(a % b));
    SAME(T(uint64_t(a) * uint64_t(b) + uint64_t(a)));
    SAME(T(a >> (b & (8 * sizeof(T) - 1)) ^ Bits(b) << (a & 7)));
    SAME(T(a < b ? a & ~b : a | b));
    SAME(__builtin_popcountll(Bits(a)) + 100 * __builtin_clzll(Bits(b)) + 10000 * __builtin_ctzll(b));
    SAME(float(a) + float(double(b)));
}

void integers() {
    integers_of<uint8_t>();
    integers_of<int16_t>();
    integers_of<int32_t>();
    integers_of<uint32_t>();
    integers_of<int64_t>();
    integers_of<uint64_t>();
}

// IEEE 754 fixes every bit of these.
template <class T> void arithmetic_of() {
    auto as = random_reals<T>(1000, -100, 100), bs = random_reals<T>(1000, 0.01, 50);
    SAME(T(a + b));
    SAME(T(a * b));
    SAME(T(a / b));
    SAME(a < b ? a : -b);
    SAME(int(a) + int64_t(double(b) * 1e12));
    SAME(_Float16(a));
    if constexpr (sizeof(T) > 2) {
        SAME(std::fma(a, b, a));
        SAME(std::sqrt(b));
        SAME(std::floor(a) + std::ceil(b) + std::trunc(a) + std::rint(b) + std::round(a));
        SAME(std::fmod(a, b));
        SAME(std::ldexp(b, int(a)));
    }
}

void arithmetic() {
    arithmetic_of<_Float16>();
    arithmetic_of<float>();
    arithmetic_of<double>();
}

// The bounds are OpenCL's, which AMD's library is written to. The host computes in long double.
#define CLOSE(expression, ulps)                                                                  \
    do {                                                                                         \
        auto function = [](auto a, auto b) { return std::expression; };                          \
        auto got = on_device(as, bs, function);                                                  \
        for (size_t i = 0; i < got.size(); i++) {                                                \
            long double a = as[i], b = bs[i], exact = std::expression;                           \
            long double ulp = ldexpl(std::numeric_limits<T>::epsilon(), ilogbl(exact));          \
            EXPECT(fabsl(got[i] - exact) <= ulps * ulp, "%s of %Lg, %Lg is %.17g, not %.17Lg",   \
                   #expression, a, b, (double)got[i], exact);                                    \
        }                                                                                        \
    } while (0)

template <class T> void math_of() {
    auto as = random_reals<T>(500, -10, 10), bs = random_reals<T>(500, 0.01, 1000);
    CLOSE(exp(a), 3);
    CLOSE(log(b), 3);
    CLOSE(sin(b * 0x1p30f), 4);
    CLOSE(cos(a), 4);
    CLOSE(tanh(a), 5);
    CLOSE(atan2(a, b), 6);
    CLOSE(pow(b, a), 16);
    CLOSE(erf(a), 16);
    CLOSE(cbrt(a), 2);
}

void math_library() {
    math_of<float>();
    math_of<double>();
}

// A bitonic sort in LDS: many barriers among the most waves that a workgroup can have.
__global__ void sort_kernel(int *data) {
    extern __shared__ int tile[];
    unsigned i = threadIdx.x;
    tile[i] = data[global_id()];
    for (unsigned run = 2; run <= blockDim.x; run *= 2) {
        for (unsigned step = run / 2; step > 0; step /= 2) {
            __syncthreads();
            unsigned other = i ^ step;
            if (other > i && (tile[i] > tile[other]) == ((i & run) == 0)) {
                int held = tile[i];
                tile[i] = tile[other];
                tile[other] = held;
            }
        }
    }
    __syncthreads();
    data[global_id()] = tile[i];
}

__global__ void transpose_kernel(const double *in, double *out, int rows, int columns) {
    __shared__ double tile[16][17];
    int column = blockIdx.x * 16, row = blockIdx.y * 16, x = threadIdx.x, y = threadIdx.y;
    if (row + y < rows && column + x < columns) tile[y][x] = in[(row + y) * columns + column + x];
    __syncthreads();
    if (row + x < rows && column + y < columns) out[(column + y) * rows + row + x] = tile[x][y];
}

void lds_and_barriers() {
    auto values = random_integers<int>(5 * 1024, 100000);
    Device<int> data(values);
    sort_kernel<<<5, 1024, 1024 * sizeof(int)>>>(data);
    for (auto tile = values.begin(); tile != values.end(); tile += 1024) std::sort(tile, tile + 1024);
    expect_equal(data.read(), values, "sort");

    const int rows = 37, columns = 53;
    auto matrix = random_reals<double>(rows * columns, -1, 1), expected = matrix;
    for (int i = 0; i < rows * columns; i++) expected[i % columns * rows + i / columns] = matrix[i];
    Device<double> in(matrix), out(matrix.size());
    transpose_kernel<<<dim3(4, 3), dim3(16, 16)>>>(in, out, rows, columns);
    expect_equal(out.read(), expected, "transpose");
}

struct Totals {
    unsigned histogram[16], parity, tickets;
    int least, most;
    unsigned long long wide;
    float single;
    double twice;
};

__global__ void atomic_kernel(const int *values, Totals *totals, int *by_ticket) {
    __shared__ unsigned histogram[16];
    int value = values[global_id()];
    if (threadIdx.x < 16) histogram[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&histogram[value & 15], 1);
    __syncthreads();
    if (threadIdx.x < 16) atomicAdd(&totals->histogram[threadIdx.x], histogram[threadIdx.x]);
    atomicXor(&totals->parity, value);
    atomicMin(&totals->least, value);
    atomicMax(&totals->most, value);
    atomicAdd(&totals->wide, (unsigned long long)value << 20);
    atomicAdd(&totals->single, float(value));
    atomicAdd(&totals->twice, value * 0.25);
    by_ticket[atomicAdd(&totals->tickets, 1)] = value;
}

void atomics() {
    auto values = random_integers<int>(40 * 200, 1000);
    Device<int> in(values), by_ticket(values.size());
    Device<Totals> totals(vector<Totals>(1));
    atomic_kernel<<<40, 200>>>(in, totals, by_ticket);
    Totals got = totals.read()[0], expected = {};
    for (int value : values) {
        expected.histogram[value & 15]++;
        expected.parity ^= value;
        expected.tickets++;
        expected.least = std::min(expected.least, value);
        expected.most = std::max(expected.most, value);
        expected.wide += (unsigned long long)value << 20;
        expected.single += value;
        expected.twice += value * 0.25;
    }
    EXPECT(memcmp(&got, &expected, offsetof(Totals, single)) == 0);
    EXPECT(got.single == expected.single && got.twice == expected.twice);
    auto drawn = by_ticket.read();
    std::sort(drawn.begin(), drawn.end());
    std::sort(values.begin(), values.end());
    expect_equal(drawn, values, "tickets");
}

__global__ void shuffle_kernel(const int *values, long long *out) {
    int value = values[global_id()], lane = threadIdx.x % WAVE, sum = value, prefix = value;
    for (int step = 1; step < WAVE; step *= 2) {
        sum += __shfl_xor(sum, step, 32) * (step < 32);
        int below = __shfl_up(prefix, step, 32);
        if (lane % 32 >= step) prefix += below;
    }
    out += 5 * global_id();
    out[0] = sum;
    out[1] = prefix;
    out[2] = __ballot(value > 0);
    out[3] = __builtin_amdgcn_readlane(value, WAVE - 3);
    out[4] = __lane_id() + 100 * __builtin_amdgcn_wavefrontsize();
}

// Shuffles stay within 32 lanes, as those of a wave64 do on RDNA.
void shuffles() {
    auto values = random_integers<int>(3 * 128, 1000);
    vector<long long> expected;
    for (size_t i = 0; i < values.size(); i++) {
        size_t wave = i / WAVE * WAVE, half = i / 32 * 32;
        long long sum = 0, prefix = 0, ballot = 0;
        for (size_t j = half; j < half + 32; j++) sum += values[j], prefix += j <= i ? values[j] : 0;
        for (size_t j = 0; j < WAVE; j++) ballot |= (unsigned long long)(values[wave + j] > 0) << j;
        long long lane = i % WAVE + 100 * WAVE;
        expected.insert(expected.end(), {sum, prefix, ballot, values[wave + WAVE - 3], lane});
    }
    Device<int> in(values);
    Device<long long> out(expected.size());
    shuffle_kernel<<<3, 128>>>(in, out);
    expect_equal(out.read(), expected);
}

// Takes a flat pointer, which may lead to scratch, LDS or global memory.
__host__ __device__ __attribute__((noinline)) unsigned stir(unsigned *table, unsigned size, unsigned seed) {
    for (unsigned i = 0; i < size; i++) table[i] = seed * (i + 1);
    for (unsigned i = 0; i < 20; i++) seed = table[seed % size] += seed >> 3;
    return seed;
}

__host__ __device__ __attribute__((noinline)) unsigned fibonacci(unsigned n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__global__ void flat_kernel(unsigned *data, unsigned *global) {
    __shared__ unsigned shared[64][9];
    unsigned local[9], i = global_id();
    unsigned *tables[] = {local, shared[threadIdx.x], global + 9 * i};
    data[i] = stir(tables[data[i] % 3], 9, data[i]);
}

void scratch_and_calls() {
    auto as = random_words<unsigned>(), bs = random_words<unsigned>();
    expect_same("a local array", as, bs, [](unsigned a, unsigned b) {
        unsigned table[300];
        return stir(table, 1 + b % 300, a);
    });
    SAME(fibonacci(a % 9) + b);

    as.resize(640);
    Device<unsigned> data(as), global(9 * as.size());
    flat_kernel<<<10, 64>>>(data, global);
    unsigned table[9];
    for (unsigned &value : as) value = stir(table, 9, value);
    expect_equal(data.read(), as, "flat pointers");
}

void divergence() {
    auto as = random_words<uint16_t>(), bs = random_words<uint16_t>();
    expect_same("Collatz", as, bs, [](uint64_t value, unsigned limit) {
        unsigned steps = 0;
        for (; value != 1 && steps < limit; steps++) {
            if (value % 97 == 5) return ~steps;
            value = value % 2 ? 3 * value + 1 : value / 2;
        }
        return steps;
    });
}

__constant__ int weights[4];
__device__ int counters[3] = {10, 20, 30};
__device__ int *second_counter = &counters[1];

__global__ void variable_kernel() { atomicAdd(second_counter, weights[threadIdx.x]); }

void variables() {
    vector<int> chosen = {1, 200, 3000, 40000}, got(3);
    OK(hipMemcpyToSymbol(weights, chosen.data(), sizeof weights));
    variable_kernel<<<2, 4>>>();
    OK(hipMemcpyFromSymbol(got.data(), counters, sizeof counters));
    expect_equal(got, {10, 20 + 2 * 43201, 30});
}

__global__ void heap_kernel(unsigned *data) {
    unsigned seed = data[global_id()], size = 1 + seed % 500;
    unsigned *table = new unsigned[size];
    data[global_id()] = stir(table, size, seed);
    delete[] table;
}

// AMD's allocator runs in the kernel, and asks a host thread for more memory.
void device_heap() {
    auto values = random_words<unsigned>();
    Device<unsigned> data(values);
    heap_kernel<<<10, 100>>>(data);
    unsigned table[500];
    for (unsigned &value : values) value = stir(table, 1 + value % 500, value);
    expect_equal(data.read(), values);
}

__global__ void print_kernel(double scale) {
    unsigned i = global_id();
    if (i % 50 == 0) printf("%s %03u: %.2f %#llx\n", "thread", i, i * scale, 1ull << (i / 4));
}

void device_printf() {
    print_kernel<<<2, 100>>>(0.125);
    OK(hipDeviceSynchronize());
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {CASE(indices), CASE(integers), CASE(arithmetic), CASE(math_library),
                     CASE(lds_and_barriers), CASE(atomics), CASE(shuffles), CASE(scratch_and_calls),
                     CASE(divergence), CASE(variables), CASE(device_heap), CASE(device_printf)});
}
