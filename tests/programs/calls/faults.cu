// assert and trap. What they write to stderr is part of the output.
#undef NDEBUG
#include <cassert>

#include "device.h"

// The messages must not depend on where this file lies.
#line 1 "faults.cu"

static void aftermath() {
    dup2(1, 2);
    finish();
    void *memory;
    RUN(cudaMalloc(&memory, 4));
    RUN(cudaStreamQuery(0));
}

__global__ void check(int limit) {
    if (threadIdx.x + blockIdx.y == 0 && threadIdx.y + threadIdx.z == 0) printf("checking %d\n", limit);
    assert(blockIdx.y * 100 + threadIdx.z * 10 + threadIdx.x < limit);
}

CASE(a_true_assertion_is_silent) {
    check<<<dim3(1, 2), dim3(4, 1, 3)>>>(1000);
    aftermath();
}

__global__ void check_quietly(int limit) { assert(blockIdx.y * 100 + threadIdx.z * 10 + threadIdx.x < limit); }

CASE(each_failing_thread_is_named) {
    check_quietly<<<dim3(1, 2), dim3(4, 1, 3)>>>(121);
    aftermath();
}

__device__ __noinline__ int positive(int value) {
    assert(value > 0 && "100% sure");
    return value;
}

__global__ void nested(int *out, int value) { *out = positive(value), out[1] = 1; }

CASE(an_assertion_in_a_function_ends_its_thread) {
    int *out;
    cudaMallocHost(&out, 8), out[1] = 0;
    nested<<<1, 1>>>(out, 0);
    aftermath();
    SHOW(out[1]);
}

__global__ void last_words() {
    printf("%s:%d: no code for %s\n", "file", 3, "this GPU");
    __trap();
}

CASE(output_before_a_trap_appears) {
    last_words<<<1, 2>>>();
    aftermath();
}

__global__ void trap_before_barrier(int *out) {
    if (threadIdx.x == 40) __trap();
    __syncthreads();
    out[threadIdx.x] = 1;
}

CASE(a_barrier_does_not_wait_for_a_trapped_thread) {
    trap_before_barrier<<<2, 128>>>(managed<int>(128));
    aftermath();
}

__device__ __noinline__ int look(int *flag) { return atomicAdd(flag, 0); }

__global__ void trap_before_signal(volatile int *flag, int fail) {
    if (blockIdx.x == 0 && threadIdx.x < 32) {
        if (fail) __trap();
        *flag = 1;
    }
    if (threadIdx.x < 64) while (!*flag) {}
    else while (!look((int *)flag)) {}
}

CASE(no_thread_spins_for_a_trapped_one) {
    trap_before_signal<<<3, 96>>>(managed<int>(1), 0);
    finish();
    trap_before_signal<<<3, 96>>>(managed<int>(1), 1);
    aftermath();
}

__global__ void fail_beside_spinners(volatile int *flag, int way) {
    if (way == 0) asm volatile("{ .reg .pred p; setp.eq.u32 p, %0, 5; @p trap; }" ::"r"(threadIdx.x));
    assert(way != 1 || threadIdx.x != 5);
    while (!*flag) {}
}

CASE(a_trap_ends_the_spinning_of_its_own_warp) {
    fail_beside_spinners<<<1, 32>>>(managed<int>(1), 0);
    aftermath();
}

CASE(so_does_an_assertion) {
    fail_beside_spinners<<<1, 32>>>(managed<int>(1), 1);
    aftermath();
}

__global__ void trap_in_rounds(int fail) {
    __shared__ int done;
    done = 0;
    for (int round = 0;; round++) {
        __syncthreads();
        if (threadIdx.x == 0 && round == fail) __trap();
        if (threadIdx.x == 0 && round == 5) done = 1;
        __syncthreads();
        if (done) break;
    }
}

CASE(a_block_does_not_go_round_for_a_trapped_leader) {
    trap_in_rounds<<<1, 96>>>(9);
    finish();
    trap_in_rounds<<<1, 96>>>(2);
    aftermath();
}

__global__ void trap_before_named_barrier(int fail) {
    if (threadIdx.x < 32 && fail) __trap();
    if (threadIdx.x < 64) asm volatile("bar.sync 1, 64;");
}

CASE(a_named_barrier_does_not_wait_for_a_trapped_warp) {
    trap_before_named_barrier<<<1, 96>>>(1);
    aftermath();
}

__global__ void trap_before_arrival(int fail) {
    __shared__ unsigned long long barrier;
    unsigned address = __cvta_generic_to_shared(&barrier), done = 0;
    if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 96;" ::"r"(address) : "memory");
    __syncthreads();
    if (threadIdx.x == fail) __trap();
    unsigned long long state;
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(state) : "r"(address) : "memory");
    while (!done)
        asm volatile("{ .reg .pred p; mbarrier.test_wait.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(address), "l"(state) : "memory");
}

CASE(an_mbarrier_does_not_wait_for_a_trapped_thread) {
    trap_before_arrival<<<1, 96>>>(-1);
    finish();
    trap_before_arrival<<<1, 96>>>(40);
    aftermath();
}

__global__ void breakpoint() { __brkpt(); }

CASE(a_breakpoint_without_a_debugger) {
    breakpoint<<<1, 1>>>();
    aftermath();
}
