// Many copies in one call.
#include "graphs.h"

CASE(runs_of_bytes) {
    start_with_graph();
    unsigned in[] = {1, 2, 3};
    CUdeviceptr memory = cleared(16), to[] = {memory + 8, memory}, from[] = {CUdeviceptr(in), CUdeviceptr(in + 2)};
    size_t sizes[] = {8, 4}, firsts[] = {0, 1};
    CUmemcpyAttributes how[] = {{CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL}, {CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}}, unordered{};
    MUST(cuCtxSynchronize());
    TRY(cuMemcpyBatchAsync(to, from, sizes, 2, how, firsts, 2, stream));
    MUST(cuStreamSynchronize(stream));
    for (int it = 0; it < 4; it++) SHOW(peek(memory + 4 * it));
    // The source may change as soon as the call returns.
    *number = 5, from[0] = CUdeviceptr(number);
    MUST(cuLaunchHostFunc(stream, [](void *) { usleep(100000); }, nullptr));
    TRY(cuMemcpyBatchAsync(to, from, sizes, 1, how, firsts, 1, stream));
    *number = 6;
    MUST(cuStreamSynchronize(stream));
    SHOW(peek(memory + 8));
    TRY(cuMemcpyBatchAsync(to, from, sizes, 2, how, firsts, 2, nullptr));
    TRY(cuMemcpyBatchAsync(to, from, sizes, 0, how, firsts, 1, stream));
    TRY(cuMemcpyBatchAsync(to, from, sizes, 2, how, firsts, 0, stream));
    TRY(cuMemcpyBatchAsync(to, from, sizes, 2, how, firsts + 1, 1, stream));
    TRY(cuMemcpyBatchAsync(to, from, sizes, 2, &unordered, firsts, 1, stream));
    CUresult (*of_cuda_12)(CUdeviceptr *, CUdeviceptr *, size_t *, size_t, CUmemcpyAttributes *, size_t *, size_t, size_t *, CUstream);
    MUST(cuGetProcAddress("cuMemcpyBatchAsync", (void **)&of_cuda_12, 12080, 0, nullptr));
    size_t failed = 7;
    to[1] = 0;
    TRY(of_cuda_12(to, from, sizes, 2, how + 1, firsts, 1, &failed, stream));
    SHOW(failed);
}

CASE(boxes) {
    start_with_graph();
    CUarray array;
    CUDA_ARRAY_DESCRIPTOR shape{4, 4, CU_AD_FORMAT_UNSIGNED_INT32, 1};
    MUST(cuArrayCreate(&array, &shape));
    unsigned in[] = {1, 2, 3, 4, 5, 6};
    CUDA_MEMCPY3D_BATCH_OP up{}, down{}, plain{};
    up.src.type = down.dst.type = plain.src.type = plain.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
    up.dst.type = down.src.type = CU_MEMCPY_OPERAND_TYPE_ARRAY;
    up.src.op.ptr = {CUdeviceptr(in), 3}, up.dst.op.array = down.src.op.array = {array, {1, 2, 0}}, down.dst.op.ptr = {CUdeviceptr(number)};
    up.extent = down.extent = {2, 2, 1};
    plain.src.op.ptr = {CUdeviceptr(in), 8, 1}, plain.dst.op.ptr = {CUdeviceptr(number + 4)}, plain.extent = {4, 1, 3};
    up.srcAccessOrder = down.srcAccessOrder = plain.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
    CUDA_MEMCPY3D_BATCH_OP both[] = {down, plain};
    TRY(cuMemcpy3DBatchAsync(1, &up, 0, stream));
    TRY(cuMemcpy3DBatchAsync(2, both, 0, stream));
    MUST(cuStreamSynchronize(stream));
    for (int it = 0; it < 7; it++) SHOW(number[it]);
    TRY(cuMemcpy3DBatchAsync(1, &up, 1, stream));
    up.extent.width = 0;
    TRY(cuMemcpy3DBatchAsync(1, &up, 0, stream));
}
