// Launches of every kind that a capture must hold. It runs the groups named on its command line, and
// prints a checksum of each result, which capturing must not change.
#include <cuda.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "../runtime/check.h"

#define DRIVER(call) REQUIRE((call) == CUDA_SUCCESS)
#define KERNEL extern "C" __global__ void

constexpr int N = 256;

struct Span {
    int count;  // padding follows
    const int *in;
    int *out;
};
struct Node {
    Node *next;
    int value;
};
struct __attribute__((packed)) Packed {
    char tag;
    int *values;
};

__device__ int launches = 7;
__constant__ int weights[4];
__device__ int *remembered;
__managed__ int shared_with_host;

KERNEL step(int *values, int by) { values[threadIdx.x] += by + threadIdx.x; }
KERNEL halve(const float *in, float *out) { out[threadIdx.x] = in[threadIdx.x] * (threadIdx.x < 100 ? 0.5f : 0.25f); }
KERNEL by_value(Span span) {
    if (threadIdx.x < span.count) span.out[threadIdx.x] = span.in[span.count - 1 - threadIdx.x];
}
KERNEL packed_by_value(Packed packed) { packed.values[threadIdx.x] += packed.tag; }
KERNEL packed_in_memory(const Packed *packed) { packed->values[threadIdx.x] += packed->tag; }
KERNEL between(const int *begin, const int *end, int *sum) {
    for (; begin != end; begin++) *sum += *begin;
}
KERNEL variables() {
    remembered[threadIdx.x] += weights[threadIdx.x % 4] + shared_with_host;
    if (threadIdx.x == 0) launches++;
}
KERNEL reverse(int *values) {
    extern __shared__ int tile[];
    tile[threadIdx.x * 60] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = tile[(N - 1 - threadIdx.x) * 60];
}
// Sums a list, and turns its links round.
KERNEL walk(Node *node, int *sum) {
    for (Node *previous = nullptr; node;) {
        *sum += node->value;
        Node *next = node->next;
        node->next = previous, previous = node, node = next;
    }
}
KERNEL approximate(const float *in, float *out) { out[threadIdx.x] = __expf(in[threadIdx.x] / 50) + __sinf(in[threadIdx.x] / 99); }
KERNEL add_atomically(const float *in, float *sum) { atomicAdd(sum, in[threadIdx.x] / (blockIdx.x + 3)); }
KERNEL compact(const int *in, int *out, int *count) {
    if (in[threadIdx.x] % 3) out[atomicAdd(count, 1)] = in[threadIdx.x] + blockIdx.x * 1000;
}
KERNEL wait_for_host(volatile int *flag) {
    while (!*flag) {}
}

template <class T>
T *numbers(int count = N) {
    std::vector<T> values(count);
    for (int i = 0; i < count; i++) values[i] = T(i);
    T *on_device;
    CUDA(cudaMalloc(&on_device, count * sizeof(T)));
    CUDA(cudaMemcpy(on_device, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    return on_device;
}

template <class T>
T *copy_of(T value) {
    T *on_device;
    CUDA(cudaMalloc(&on_device, sizeof(T)));
    CUDA(cudaMemcpy(on_device, &value, sizeof(T), cudaMemcpyHostToDevice));
    return on_device;
}

void print(const char *name, const void *memory, int count = N) {
    std::vector<uint32_t> words(count);
    CUDA(cudaGetLastError());
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpy(words.data(), memory, count * 4, cudaMemcpyDefault));
    uint32_t sum = 0;
    for (uint32_t word : words) sum = sum * 31 + word;
    printf("%s %08x\n", name, sum);
}

const char INCREMENT[] = R"(
.version 7.0
.target sm_52
.address_size 64
.visible .global .u32 amount = 3;
.visible .entry increment(.param .u8 more, .param .u64 out) {
    .reg .b32 %r<3>;
    .reg .b64 %rd;
    ld.param.u8 %r0, [more];
    ld.param.u64 %rd, [out];
    ld.global.u32 %r1, [amount];
    add.u32 %r2, %r0, %r1;
    st.global.u32 [amount], %r2;
    st.u32 [%rd], %r2;
    ret;
}
)";

extern "C" CUresult cuLaunchKernel_ptsz(CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                        CUstream, void **, void **);

void forms() {
    int *values = numbers<int>();
    step<<<1, N>>>(values, 1);
    cudaStream_t stream;
    CUDA(cudaStreamCreate(&stream));
    cudaLaunchConfig_t config = {dim3(1), dim3(N), 0, stream, nullptr, 0};
    CUDA(cudaLaunchKernelEx(&config, step, values, 2));

    CUmodule module;
    CUfunction function;
    DRIVER(cuModuleLoadData(&module, INCREMENT));
    DRIVER(cuModuleGetFunction(&function, module, "increment"));
    struct { char more; int *out; } arguments = {5, values};
    size_t size = sizeof arguments;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_END};
    DRIVER(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, extra));
    void *list[] = {&arguments.more, &arguments.out};
    arguments.out++;
    DRIVER(cuLaunchKernel_ptsz(function, 1, 1, 1, 1, 1, 1, 0, nullptr, list, nullptr));

    CUlibrary library;
    CUkernel kernel;
    DRIVER(cuLibraryLoadData(&library, INCREMENT, nullptr, nullptr, 0, nullptr, nullptr, 0));
    DRIVER(cuLibraryGetKernel(&kernel, library, "increment"));
    for (int i = 0; i < 2; i++) {
        arguments.out++;
        DRIVER(cuLaunchKernel(CUfunction(kernel), 1, 1, 1, 1, 1, 1, 0, stream, list, nullptr));
    }
    CUDA(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, N * 60 * 4));
    reverse<<<1, N, N * 60 * 4>>>(values);
    print("forms", values);
}

void pointers() {
    int *in = numbers<int>(), *out = numbers<int>(), *sum = copy_of(0);
    Span span;
    // The count and its padding together look like a pointer.
    memcpy(&span, &in, sizeof in);
    span.count = 200, span.in = in, span.out = out;
    by_value<<<1, N>>>(span);
    packed_by_value<<<1, N>>>({3, out});
    between<<<1, 1>>>(in, in + N, sum);

    Node *list = nullptr;
    for (int i = 1; i <= 5; i++) list = copy_of(Node{list, i * i});
    walk<<<1, 1>>>(list, sum);

    const int host_weights[] = {2, 3, 5, 7};
    CUDA(cudaMemcpyToSymbol(weights, host_weights, sizeof host_weights));
    CUDA(cudaMemcpyToSymbol(remembered, &out, sizeof out));
    CUDA(cudaDeviceSynchronize());
    shared_with_host = 11;
    for (int i = 0; i < 2; i++) variables<<<1, N>>>();
    print("pointers", out), print("sum", sum, 1);
}

void memories() {
    int *managed, *pinned, *mapped;
    alignas(4096) static int registered[1024 + N];
    CUDA(cudaMallocManaged(&managed, N * 4));
    CUDA(cudaHostAlloc(&pinned, N * 4, cudaHostAllocMapped));
    CUDA(cudaHostRegister(registered + 1, sizeof registered - 4, cudaHostRegisterMapped));
    CUDA(cudaHostGetDevicePointer(&mapped, registered + 1024, 0));
    for (int i = 0; i < N; i++) managed[i] = i * 3, pinned[i] = i * 5, registered[1024 + i] = i * 7;
    for (int *values : {managed, pinned, mapped}) step<<<1, N>>>(values, 4);
    print("managed", managed), print("pinned", pinned), print("registered", registered + 1024);
}

// Small arrays in one large allocation, as CuPy and PyTorch keep them.
void pool() {
    constexpr size_t SIZE = 48 << 20;
    int *base;
    CUDA(cudaMalloc(&base, SIZE));
    CUDA(cudaMemset(base, 0, SIZE));
    for (int i = 0; i < 4; i++) step<<<1, N>>>(base + i * 1000000, i);
    // One half of a stale pointer is written over.
    CUDA(cudaMemcpy(base + 4 * N, &base, sizeof base, cudaMemcpyHostToDevice));
    by_value<<<1, N>>>({1, base + 9, base + 4 * N});
    print("pool", base + 3000000);
}

void inexact() {
    float *in = numbers<float>(), *out = numbers<float>(), *sum = copy_of(0.f);
    approximate<<<1, N>>>(in, out);
    add_atomically<<<16, N>>>(in, sum);
    int *count = copy_of(0);
    compact<<<4, N>>>(numbers<int>(), numbers<int>(4 * N), count);
    print("count", count, 1);
}

// One launch of `halve` among thousands.
void many() {
    int *values = numbers<int>();
    float *in = numbers<float>(), *out = numbers<float>();
    for (int i = 1; i <= 2000; i++) i == 1500 ? halve<<<1, N>>>(in, out) : step<<<1, 32>>>(values, i);
    print("many", values), print("halves", out);
}

// Threads work on their own parts of one allocation, on their own streams.
void threads() {
    int *values = numbers<int>(4 * N);
    CUDA(cudaDeviceSynchronize());
    std::vector<std::thread> workers;
    for (int part = 0; part < 4; part++)
        workers.emplace_back([=] {
            for (int i = 0; i < 20; i++) {
                if (part % 2) CUDA(cudaMemsetAsync(values + part * N, i, N * 4, cudaStreamPerThread));
                step<<<1, N, 0, cudaStreamPerThread>>>(values + part * N, i);
            }
            CUDA(cudaStreamSynchronize(cudaStreamPerThread));
        });
    for (std::thread &worker : workers) worker.join();
    print("threads", values, 4 * N);
}

// Memory that does not compress, between launches that need little.
void noise() {
    std::vector<uint32_t> values(1 << 18);
    uint64_t state = 1;
    for (uint32_t &value : values) value = (state = state * 6364136223846793005 + 1) >> 32;
    int *small = numbers<int>(), *large = numbers<int>(values.size());
    CUDA(cudaMemcpy(large, values.data(), values.size() * 4, cudaMemcpyHostToDevice));
    for (int i = 0; i < 12; i++) step<<<1, N>>>(small, i), by_value<<<1, N>>>({N, large, small});
    print("noise", small);
}

void misaligned() {
    int *values = numbers<int>();
    packed_in_memory<<<1, N>>>(copy_of(Packed{3, values}));
    step<<<1, N>>>(values, 1);
    print("misaligned", values);
}

void fault() {
    int *values = numbers<int>();
    step<<<1, N>>>(values, 1);
    by_value<<<1, N>>>({N, values, nullptr});
    print("fault", values);
}

void waiting() {
    int *flag, *values = numbers<int>();
    CUDA(cudaHostAlloc(&flag, 4, cudaHostAllocMapped));
    *flag = 0;
    step<<<1, N>>>(values, 1);
    wait_for_host<<<1, 1>>>(flag);
    for (int i = 0; i < 5; i++) step<<<1, N>>>(values, 2);
    __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST);
    print("waiting", values);
}

// What follows needs NVIDIA's driver.

KERNEL sample(cudaTextureObject_t texture, int *out) { out[threadIdx.x] = tex1Dfetch<int>(texture, threadIdx.x / 2); }

void graph() {
    int *values = numbers<int>();
    cudaStream_t recorded, other;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CUDA(cudaStreamCreate(&recorded));
    CUDA(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    CUDA(cudaStreamBeginCapture(recorded, cudaStreamCaptureModeGlobal));
    step<<<1, N, 0, recorded>>>(values, 1);
    step<<<1, N, 0, other>>>(values, 2);
    CUDA(cudaStreamEndCapture(recorded, &graph));
    CUDA(cudaStreamSynchronize(other));
    CUDA(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    CUDA(cudaGraphLaunch(executable, recorded));
    step<<<1, N>>>(values, 3);
    print("graph", values);
}

// Memory from a stream's pool, and an array that spans two mappings of a reserved range.
void virtual_memory() {
    int *pooled;
    CUDA(cudaMallocAsync(&pooled, N * 4, 0));
    CUDA(cudaMemsetAsync(pooled, 1, N * 4));
    CUmemAllocationProp property = {CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemAccessDesc access = {property.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    size_t page;
    CUdeviceptr range;
    DRIVER(cuMemGetAllocationGranularity(&page, &property, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    DRIVER(cuMemAddressReserve(&range, 64 * page, 0, 0, 0));
    for (int i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle handle;
        DRIVER(cuMemCreate(&handle, page, &property, 0));
        DRIVER(cuMemMap(range + i * page, page, 0, handle, 0));
    }
    DRIVER(cuMemSetAccess(range, 2 * page, &access, 1));
    DRIVER(cuMemsetD8(range, 0, 2 * page));
    int *across = reinterpret_cast<int *>(range + page) - N / 2;
    step<<<1, N>>>(pooled, 1);
    by_value<<<1, N>>>({N, pooled, across});
    print("virtual", across);
}

void cooperative() {
    int *values = numbers<int>(), by = 9;
    void *arguments[] = {&values, &by};
    CUDA(cudaLaunchCooperativeKernel(reinterpret_cast<void *>(step), 1, N, arguments));
    print("cooperative", values);
}

void textured() {
    int *out = numbers<int>();
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {numbers<int>(), cudaCreateChannelDesc<int>(), N * 4};
    cudaTextureDesc description = {};
    cudaTextureObject_t texture;
    CUDA(cudaCreateTextureObject(&texture, &resource, &description, nullptr));
    sample<<<1, N>>>(texture, out);
    print("textured", out);
}

int main(int argc, char **argv) {
#define GROUP(name) {#name, name}
    const std::pair<std::string, void (*)()> groups[] = {
        GROUP(forms),      GROUP(pointers), GROUP(memories), GROUP(pool),  GROUP(inexact),
        GROUP(many),       GROUP(threads),  GROUP(noise),    GROUP(fault), GROUP(waiting),
        GROUP(misaligned), GROUP(graph),    GROUP(textured), GROUP(cooperative), GROUP(virtual_memory),
    };
    for (int i = 1; i < argc; i++) {
        int found = 0;
        for (auto &[name, run] : groups)
            if (name == argv[i]) run(), found++;
        REQUIRE(found);
    }
}
