// A program of two units, for `nvcc -rdc=true`: this file, and this file again with -DOTHER_UNIT.
#include <cstdio>

extern __device__ int counter, *where;
extern __constant__ int table[3];
extern __managed__ int total;
extern __shared__ int dynamic[];
static __device__ int own = 10;
static __device__ __noinline__ int helper(int);
__device__ int other(int);
extern __device__ int (*hook)(int);
__global__ void other_kernel();

// Both units define these, and one definition is kept.
template <class T> __device__ __noinline__ T ticket() {
    static T next;
    return ++next;
}
template <int N> __global__ void bump() { counter += N; }
void bump_there();

#ifdef OTHER_UNIT
__device__ int counter = 5;
__constant__ int table[3] = {100, 200, 300};
__managed__ int total = 7;
static __device__ int helper(int x) { return x + own++ + dynamic[1]; }
__device__ int other(int x) { return helper(x) + ticket<int>(); }
__device__ int (*hook)(int) = helper;
__global__ void other_kernel() { printf("there: %d %d %d\n", *where, own, ticket<int>()); }
void bump_there() { bump<1><<<1, 1>>>(); }
#else
__device__ int *where = &counter;
static __device__ int helper(int x) { return x * own; }

__global__ void kernel(int index) {
    dynamic[1] = 1000;
    total += other(table[index]);
    int mine = helper(2), hooked = hook(2);
    printf("here: %d %d %d %d\n", mine, hooked, own, ticket<int>());
}

int main() {
    int value = 20;
    cudaMemcpyToSymbol(counter, &value, sizeof value);
    bump<1><<<1, 1>>>();
    bump_there();
    kernel<<<1, 1, 8>>>(1);
    other_kernel<<<1, 1>>>();
    printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
    printf("total: %d\n", total);
}
#endif
