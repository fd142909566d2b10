// Calls through pointers, the stack, and variables that point to others.
#include "device.h"

struct Shape {
    __device__ virtual ~Shape() {}
    __device__ virtual float area(float scale) const = 0;
    __device__ virtual int parts() const { return 1; }
};
struct Square : Shape {
    float side;
    __device__ Square(float side) : side(side) {}
    __device__ float area(float scale) const override { return side * side * scale; }
};
struct Pair : Shape {
    Shape *left, *right;
    __device__ Pair(Shape *left, Shape *right) : left(left), right(right) {}
    __device__ ~Pair() { delete left, delete right; }
    __device__ float area(float scale) const override { return left->area(scale) + right->area(2 * scale); }
    __device__ int parts() const override { return left->parts() + right->parts(); }
};

__global__ void make(Shape **shapes) {
    Shape *shape = new Square(threadIdx.x);
    for (int i = 0; i < threadIdx.x % 4; i++) shape = new Pair(shape, new Square(i + 1));
    shapes[threadIdx.x] = shape;
}
__global__ void measure(Shape **shapes, float *out) {
    Shape *shape = shapes[39 - threadIdx.x];
    out[threadIdx.x] = shape->area(0.5f) + 1000 * shape->parts();
    delete shape;
}

CASE(objects_made_by_one_kernel_are_used_by_another) {
    Shape **shapes = managed<Shape *>(40);
    float *out = managed<float>(40);
    make<<<1, 40>>>(shapes);
    measure<<<1, 40>>>(shapes, out);
    finish();
    for (int i = 0; i < 40; i++) printf("%g%c", out[i], i % 10 == 9 ? '\n' : ' ');
}

using Operation = int (*)(int, int);
__device__ int add(int a, int b) { return a + b; }
__device__ int multiply(int a, int b) { return a * b; }
__device__ Operation add_pointer = add;
__constant__ Operation operations[] = {multiply, add};
__managed__ Operation managed_operation = multiply;

__global__ void apply(Operation operation, int *out) { *out = operation(6, 7) + 100 * (operation == add); }

CASE(pointers_pass_through_the_host) {
    int *out = managed<int>(3);
    Operation first, second;
    RUN(cudaMemcpyFromSymbol(&first, add_pointer, sizeof first));
    RUN(cudaMemcpyFromSymbol(&second, operations, sizeof second));
    Operation third = managed_operation;
    apply<<<1, 1>>>(first, out), apply<<<1, 1>>>(second, out + 1), apply<<<1, 1>>>(third, out + 2);
    finish();
    printf("%d %d %d\n", out[0], out[1], out[2]);
}

CASE(a_call_through_null_fails) {
    apply<<<1, 1>>>(nullptr, managed<int>(1));
    SHOW(cudaDeviceSynchronize() != cudaSuccess);
}

__device__ __noinline__ unsigned descend(unsigned depth, unsigned seed) {
    return depth ? descend(depth - 1, seed * 3 + 1) * 5 ^ seed : seed;
}
__global__ void recurse(unsigned *out, unsigned depth) { atomicAdd(out, descend(depth - threadIdx.x % 3, threadIdx.x)); }

CASE(recursion_within_the_stack_limit) {
    unsigned *out = managed<unsigned>(2);
    size_t size;
    RUN(cudaDeviceGetLimit(&size, cudaLimitStackSize));
    SHOW(size);
    recurse<<<1, 40>>>(out, 20);
    RUN(cudaDeviceSetLimit(cudaLimitStackSize, 32 << 10));
    RUN(cudaDeviceGetLimit(&size, cudaLimitStackSize));
    SHOW(size);
    recurse<<<1, 40>>>(out + 1, 700);
    finish();
    printf("%08x %08x\n", out[0], out[1]);
    RUN(cudaDeviceSetLimit(cudaLimitStackSize, 1 << 20));
}

CASE(recursion_beyond_it_fails) {
    recurse<<<1, 1>>>(managed<unsigned>(1), 1000000);
    finish();
}

// Each level keeps `words` on the stack while the levels below it run.
__device__ __noinline__ unsigned stacked(unsigned words, unsigned depth) {
    volatile unsigned *own = (unsigned *)alloca(4 * words);
    for (unsigned i = 0; i < words; i++) own[i] = i * 7 + depth + threadIdx.x;
    unsigned sum = depth ? stacked(words + threadIdx.x % 3, depth - 1) : 0;
    for (unsigned i = 0; i < words; i++) sum = sum * 3 + own[i];
    return sum;
}
__global__ void stack_up(unsigned *out, unsigned words, unsigned depth) { atomicAdd(out, stacked(words + threadIdx.x, depth)); }

CASE(alloca_may_use_most_of_the_stack_limit) {
    unsigned *out = managed<unsigned>(2);
    RUN(cudaDeviceSetLimit(cudaLimitStackSize, 16 << 10));
    stack_up<<<1, 40>>>(out, 3500, 0);
    stack_up<<<1, 40>>>(out + 1, 100, 15);
    finish();
    printf("%08x %08x\n", out[0], out[1]);
}

CASE(alloca_beyond_it_fails) {
    stack_up<<<1, 1>>>(managed<unsigned>(1), 1 << 20, 0);
    SHOW(cudaDeviceSynchronize() != cudaSuccess);
}

__device__ int plain[2] = {3, 4};
struct __attribute__((packed)) Packed { char tag; int *pointer; Operation operation; };
__device__ Packed packed = {1, plain, add};

__global__ void follow_packed(int *out) { *out = packed.operation(50, *packed.pointer); }

CASE(a_packed_structure_has_pointers) {
    int *out = managed<int>(1);
    follow_packed<<<1, 1>>>(out);
    finish();
    SHOW(*out);
}

CASE(limits_are_rounded) {
    for (cudaLimit limit : {cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize})
        for (size_t wanted : {0, 1001, 5000001}) {
            size_t size;
            cudaError_t status = cudaDeviceSetLimit(limit, wanted);
            cudaDeviceGetLimit(&size, limit);
            printf("limit %d, %zu -> %s, %zu\n", limit, wanted, cudaGetErrorName(status), size);
        }
}
