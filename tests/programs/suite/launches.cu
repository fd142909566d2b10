// What the compiler's passes and its knowledge of a launch could get wrong. Each line is a digest.
//
// With `approximate` it prints bits that only one GPU's forms of a kernel must agree on, and with
// `limits` which of some launches are taken.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define OK(call) \
    if (int status = (call)) std::printf("%s: %d\n", #call, status), std::exit(1)

const int WORDS = 1 << 16;

__device__ int own_place() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }

template <int WIDTH> __global__ void shuffles(unsigned *out) {
    unsigned value = own_place() * 2654435761u + 1;
    out += own_place() * 128;
#pragma unroll
    for (int by = 0; by < 32; by++) {
        out[4 * by] = __shfl_up_sync(~0u, value, by, WIDTH);
        out[4 * by + 1] = __shfl_down_sync(~0u, value, by, WIDTH);
        out[4 * by + 2] = __shfl_xor_sync(~0u, value, by, WIDTH);
        out[4 * by + 3] = __shfl_sync(~0u, value, by, WIDTH);
    }
}

extern "C" __global__ void places(unsigned *out) {
    unsigned lane, block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    out[block * blockDim.x * blockDim.y * blockDim.z + own_place()] =
        (lane | threadIdx.x << 5 | threadIdx.y << 15 | threadIdx.z << 25) ^ blockDim.y * gridDim.z;
}

__constant__ unsigned EDGES[16] = {0,          0x80000000, 1,          0x807fffff, 0x00800000, 0x80800001, 0x0c000001, 0x8c000000,
                                   0x0d7fffff, 0x0d800000, 0x8d800001, 0x8d7fffff, 0x3f800000, 0xbf800001, 0x7f7fffff, 0x7f800000};

__device__ void add_edges(unsigned *words) {
    int i = threadIdx.x;
    words[i] = EDGES[i % 16], words[256 + i] = i * 40503;
    __syncthreads();
    words[512 + i] = __float_as_uint(atomicAdd((float *)words + i, __uint_as_float(EDGES[i / 16])));
    atomicOr(words + 256 + i, 0x110), atomicMax(words + 256 + i, 5000000);
}

__global__ void atomics(unsigned *words) { add_edges(words); }
__global__ void atomics_on_either(unsigned *first, unsigned *second, int takes_second) { add_edges(takes_second ? second : first); }
__global__ void atomics_through(unsigned **list) { add_edges(*list); }
__global__ void atomics_at_a_distance(char *start, ptrdiff_t distance) { add_edges((unsigned *)(start + distance)); }

// Indices that are negative, or whose offsets need more than 32 bits.
__global__ void indices(unsigned *middle, unsigned *shifted, int below, unsigned above) {
    middle[below + int(threadIdx.x)] = threadIdx.x + 1;
    middle[int(threadIdx.x) - 600] = threadIdx.x + 2;
    shifted[above + threadIdx.x] = threadIdx.x + 3;
    shifted[threadIdx.x | 0xc0000400] = threadIdx.x + 4;
}

__global__ void pointers(unsigned *out, int turns) {
    __shared__ unsigned first[64][4], second[64][4];
    unsigned own[8] = {}, i = threadIdx.x, *from = first[i], *to = second[i];
    for (int k = 0; k < 4; k++) from[k] = i + k;
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
        for (int k = 0; k < 4; k++) to[k] = from[3 - k] * 3 + own[(i + k + turn) % 8]++;
        unsigned *any = turn % 3 == 0 ? own + i % 8 : turn % 3 == 1 ? to : out + 1000 + i, *last = from;
        *any += turn;
        from = to, to = last;
    }
    out[i] = from[i % 4] + own[i % 7] + (from == first[i]);
}

__global__ void idle() {}

// A launch that is like an earlier one is still held to the limits.
static void try_limits() {
    auto launch = [](dim3 grid, int shared) { return idle<<<grid, 32, shared>>>(), cudaGetLastError() == cudaSuccess; };
    for (dim3 grid : {dim3(1), dim3(2, 3), dim3(0), dim3(1, 65536), dim3(1, 1, 0)}) std::printf("%d", launch(grid, 1024));
    std::printf("%d", launch(1, 1 << 20));
    OK(cudaFuncSetAttribute(idle, cudaFuncAttributeMaxDynamicSharedMemorySize, 512));
    std::printf("%d", launch(1, 1024));
}

__global__ void approximations(float *out, float x) {
    out[threadIdx.x] = __fdividef(x, blockDim.x) + rsqrtf(blockDim.x) * __log2f(blockDim.x);
}

static unsigned *device;

static void show(const char *name, unsigned *words = device) {
    std::vector<unsigned> copy(WORDS);
    OK(cudaGetLastError() || cudaDeviceSynchronize() || cudaMemcpy(copy.data(), words, WORDS * 4, cudaMemcpyDefault));
    uint64_t hash = 0;
    for (unsigned word : copy) hash = (hash ^ word) * 1099511628211, hash ^= hash >> 29;
    std::printf("%s %016llx\n", name, (unsigned long long)hash);
    OK(cudaMemset(words, 0, WORDS * 4) || cudaDeviceSynchronize());
}

int main(int argc, char **argv) {
    unsigned *managed, *pinned, **list;
    OK(cudaMalloc(&device, WORDS * 4) || cudaMallocManaged(&managed, WORDS * 4) || cudaMallocHost(&pinned, WORDS * 4));
    for (unsigned *words : {device, managed, pinned}) OK(cudaMemset(words, 0, WORDS * 4));
    if (argc > 1 && argv[1][0] == 'l') return try_limits(), 0;
    if (argc > 1) return approximations<<<1, 97>>>((float *)device, 1.7f), show("approximations"), 0;

    shuffles<32><<<1, 64>>>(device), show("shuffles of 32");
    shuffles<16><<<1, dim3(8, 8)>>>(device), show("shuffles of 16");
    shuffles<8><<<1, dim3(32, 3)>>>(device), show("shuffles of 8");
    shuffles<2><<<1, dim3(48, 2)>>>(device), show("shuffles of 2");
    for (dim3 block : {dim3(32, 3, 2), dim3(33), dim3(5, 7, 3), dim3(1, 1024), dim3(64, 2), dim3(1), dim3(1, 1, 64), dim3(32, 3, 2)})
        places<<<dim3(3, 2, 2), block>>>(device), show("places");

    for (unsigned *words : {device, managed, pinned, device}) atomics<<<1, 256>>>(words), show("atomics", words);
    atomics_on_either<<<1, 256>>>(device, managed, 1), show("atomics on either", managed);
    OK(cudaMalloc(&list, 8) || cudaMemcpy(list, &managed, 8, cudaMemcpyDefault));
    atomics_through<<<1, 256>>>(list), show("atomics through a list", managed);
    atomics_at_a_distance<<<1, 256>>>((char *)device, (char *)managed - (char *)device), show("atomics at a distance", managed);

    indices<<<1, 64>>>(device + 4096, (unsigned *)(uintptr_t(device) - 0xc0000000ull * 4), -100, 0xc0000000), show("indices");
    pointers<<<1, 64>>>(device, 11), show("pointers");
}
