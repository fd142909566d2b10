// Programs with mistakes that only strict mode shows, and arithmetic that it must not spoil.
#include <hip/hip_runtime.h>

#include <chrono>
#include <cmath>
#include <thread>

#include "device.h"

void finish() { puts(hipGetErrorName(hipDeviceSynchronize())); }

extern "C" __global__ void hasty(int *data) {
    asm volatile("global_load_b32 v9, %0, off\n global_store_b32 %0, v9, off offset:4"
                 : : "v"(data) : "v9", "memory");
}

void missing_wait() {
    int *data;
    OK(hipMalloc(&data, 8));
    hasty<<<1, 1>>>(data);
    finish();
}

// LLVM keeps its distance from a transcendental instruction, but not in inline assembly.
extern "C" __global__ void doubled_root(float *data) {
    asm("v_add_f32 %0, %1, %1" : "=v"(data[threadIdx.x]) : "v"(__builtin_amdgcn_sqrtf(data[threadIdx.x])));
}

void hazard_in_assembly() {
    float *data;
    OK(hipMalloc(&data, 128));
    doubled_root<<<1, 32>>>(data);
    finish();
}

extern "C" __global__ void reverse(int *data) {
    data[threadIdx.x] = threadIdx.x;
    asm volatile("s_barrier" : : : "memory");
    data[64 + threadIdx.x] = data[63 - threadIdx.x];
}

void barrier_without_fences() {
    int *data;
    OK(hipMalloc(&data, 512));
    reverse<<<1, 64>>>(data);
    finish();
}

extern "C" __global__ void add(float *sum) { unsafeAtomicAdd(sum, 1.0f); }

void float_atomic_on_the_host() {
    float *near, *far;
    OK(hipMalloc(&near, 4));
    OK(hipHostMalloc(&far, 4, hipHostMallocCoherent));
    add<<<1, 1>>>(near);
    OK(hipDeviceSynchronize());
    add<<<1, 1>>>(far);
    finish();
}

void host_reads_device_memory() {
    Device<int> data(std::vector<int>{5});
    fprintf(stderr, "%p\n", (int *)data);
    printf("%d\n", *(volatile int *)(int *)data);
}

void host_reads_null() {
    OK(hipInit(0));
    int *volatile nowhere = nullptr;
    printf("%d\n", *nowhere);
}

// Block 1 has cached the data when block 0 writes it.
template <bool fenced> __global__ void pass_message(int *memory) {
    int *data = memory, *ready = memory + 32, *sent = memory + 64, *answer = memory + 96;
    auto raise = [](int *flag) { __scoped_atomic_store_n(flag, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE); };
    auto await = [](int *flag) {
        while (!__scoped_atomic_load_n(flag, fenced ? __ATOMIC_ACQUIRE : __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)) {}
    };
    if (blockIdx.x == 0) {
        await(ready);
        *data = 7;
        raise(sent);
    } else {
        *answer = data[threadIdx.x + 1];
        raise(ready);
        await(sent);
        *answer += data[threadIdx.x];
    }
}

void messages() {
    for (auto kernel : {pass_message<true>, pass_message<false>}) {
        Device<int> memory{std::vector<int>(128)};
        kernel<<<2, 1>>>(memory);
        printf("%d\n", memory.read()[96]);
    }
}

__global__ void claim(int *winner, int name) { atomicCAS(winner, 0, name); }

// The first stream has a head start, which it loses only if it is held back.
void overtaking() {
    hipStream_t first, second;
    OK(hipStreamCreate(&first));
    OK(hipStreamCreate(&second));
    Device<int> winners{std::vector<int>(200)};
    for (int round = 0; round < 200; round++) {
        claim<<<1, 1, 0, first>>>(winners + round, 1);
        std::this_thread::sleep_for(std::chrono::microseconds(400));
        claim<<<1, 1, 0, second>>>(winners + round, 2);
        OK(hipDeviceSynchronize());
    }
    int overtaken = 0;
    for (int winner : winners.read()) overtaken += winner == 2;
    EXPECT(overtaken >= 10, "%d", overtaken);
}

template <class T> __host__ __device__ T root(T a) {
    if constexpr (std::is_integral_v<T>) return a;
    else return __builtin_elementwise_sqrt(a);
}

template <class T> __global__ void divide(const T *a, const T *b, T *out) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    out[2 * i] = a[i] / b[i];
    out[2 * i + 1] = root(b[i]);
}

// Patterns of bits at which a refinement has the least room, between random ones.
uint64_t awkward_bits() {
    uint64_t bits = (uint64_t)random_bits() << 32 | random_bits(), few = random_bits() % 8;
    switch (random_bits() % 4) {
    case 0: return few;
    case 1: return ~few;
    default: return bits;
    }
}

template <class T> T operand() {
    uint64_t bits = awkward_bits();
    if constexpr (std::is_integral_v<T>) {
        return T(bits | 1ull << (8 * sizeof(T) - 1)) >> random_bits() % (8 * sizeof(T));
    } else {
        constexpr int digits = sizeof(T) == 4 ? 23 : 52;
        double fraction = std::ldexp(double(bits & ((1ull << digits) - 1)), -digits);
        return T(std::ldexp(1 + fraction, int(random_bits() % 8) - 4));
    }
}

template <class T> void divide_all() {
    constexpr size_t COUNT = 1 << 16;
    std::vector<T> a(COUNT), b(COUNT), expected;
    for (size_t i = 0; i < COUNT; i++) {
        a[i] = operand<T>(), b[i] = operand<T>();
        expected.insert(expected.end(), {T(a[i] / b[i]), root(b[i])});
    }
    Device<T> numerators(a), denominators(b), out(2 * COUNT);
    divide<T><<<COUNT / 256, 256>>>(numerators, denominators, out);
    expect_equal(out.read(), expected, __PRETTY_FUNCTION__);
}

void divisions_and_roots() {
    divide_all<float>();
    divide_all<double>();
    divide_all<uint8_t>();
    divide_all<uint16_t>();
    divide_all<uint32_t>();
    divide_all<uint64_t>();
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {CASE(missing_wait), CASE(hazard_in_assembly), CASE(barrier_without_fences),
                     CASE(float_atomic_on_the_host), CASE(host_reads_device_memory),
                     CASE(host_reads_null), CASE(messages), CASE(overtaking),
                     CASE(divisions_and_roots)});
}
