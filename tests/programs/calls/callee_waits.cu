// One lane traps in a function, where the others of its warp go on to wait for it.
#include "device.h"

__device__ __noinline__ void meet(volatile int *flag) {
    if (threadIdx.x == 5) __trap();
    while (!*flag) {}
}

__global__ void kernel(int *flag) { meet(flag); }

CASE(the_launch_ends) {
    kernel<<<1, 32>>>(managed<int>(1));
    finish();
}
