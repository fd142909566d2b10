// The host's instructions in common calls of CUDA's libraries. The argument is idle.ptx.
#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>

#include "stepper.h"

int main(int, char **argv) {
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUstream stream;
    CUevent event;
    CUdeviceptr arrays[3];
    void *pinned;
    OK(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    OK(cuModuleLoad(&module, argv[1]) || cuModuleGetFunction(&kernel, module, "idle"));
    OK(cuStreamCreate(&stream, 0) || cuEventCreate(&event, 0) || cuMemAllocHost(&pinned, 256));
    for (auto &array : arrays) OK(cuMemAlloc(&array, 1 << 20));
    float *a = (float *)arrays[0], *b = (float *)arrays[1], *c = (float *)arrays[2], one = 1, zero = 0;
    auto wait = [&] { return cuStreamSynchronize(stream); };

    int count = 0;
    void *arguments[] = {&a, &b, &count};
    measure("launch", [&] { return cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream, arguments, nullptr); }, wait);
    measure("copy", [&] { return cuMemcpyHtoDAsync(arrays[0], pinned, 256, stream); }, wait);
    measure("event", [&] { return cuEventRecord(event, stream); }, wait);

    cublasHandle_t blas;
    OK(cublasCreate(&blas) || cublasSetStream(blas, stream));
    auto gemm = [&] { return cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, a, SIDE, b, SIDE, &zero, c, SIDE); };
    measure("gemm", gemm, wait);

    cudnnHandle_t dnn;
    cudnnTensorDescriptor_t x;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t how;
    OK(cudnnCreate(&dnn) || cudnnSetStream(dnn, stream));
    OK(cudnnCreateTensorDescriptor(&x) || cudnnCreateFilterDescriptor(&w) || cudnnCreateConvolutionDescriptor(&how));
    OK(cudnnSetTensor4dDescriptor(x, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, CHANNELS, PIXELS, PIXELS));
    OK(cudnnSetFilter4dDescriptor(w, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, CHANNELS, CHANNELS, 3, 3));
    OK(cudnnSetConvolution2dDescriptor(how, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    const auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    auto convolve = [&] { return cudnnConvolutionForward(dnn, &one, x, a, w, b, how, algorithm, c + (1 << 16), 1 << 19, &zero, x, c); };
    measure("convolution", convolve, wait);
}
