// A kernel with messages on paths that it should never take.
#include <cassert>
#include <cstdio>

__global__ void gather(float *out, const float *const *rows, int count, int kind) {
    assert(threadIdx.x < count);
    if (kind > 3) {
        printf("%s:%d: no code for kind %d of %s, %f\n", "cold.cu", __LINE__, kind, __func__, out[0]);
        __trap();
    }
    out[threadIdx.x] = rows[kind][threadIdx.x];
}
