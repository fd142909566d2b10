// The calls of calls_cuda.cpp, on AMD's libraries. The argument is the code object of idle.ptx.
#include <hip/hip_runtime_api.h>
#include <miopen/miopen.h>
#include <rocblas/rocblas.h>

#include "stepper.h"

int main(int, char **argv) {
    hipModule_t module;
    hipFunction_t kernel;
    hipStream_t stream;
    hipEvent_t event;
    float *a, *b, *c, one = 1, zero = 0;
    void *pinned;
    OK(hipModuleLoad(&module, argv[1]) || hipModuleGetFunction(&kernel, module, "idle"));
    OK(hipStreamCreate(&stream) || hipEventCreate(&event) || hipHostMalloc(&pinned, 256));
    for (float **array : {&a, &b, &c}) OK(hipMalloc(array, 1 << 20));
    auto wait = [&] { return hipStreamSynchronize(stream); };

    int count = 0;
    void *arguments[] = {&a, &b, &count};
    measure("launch", [&] { return hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, stream, arguments, nullptr); }, wait);
    measure("copy", [&] { return hipMemcpyHtoDAsync(a, pinned, 256, stream); }, wait);
    measure("event", [&] { return hipEventRecord(event, stream); }, wait);

    rocblas_handle blas;
    const auto plain = rocblas_operation_none;
    OK(rocblas_create_handle(&blas) || rocblas_set_stream(blas, stream));
    measure("gemm", [&] { return rocblas_sgemm(blas, plain, plain, SIDE, SIDE, SIDE, &one, a, SIDE, b, SIDE, &zero, c, SIDE); }, wait);

    miopenHandle_t dnn;
    miopenTensorDescriptor_t x, w;
    miopenConvolutionDescriptor_t how;
    miopenConvSolution_t best;
    size_t found;
    OK(miopenCreateWithStream(&dnn, stream) || miopenCreateConvolutionDescriptor(&how));
    OK(miopenCreateTensorDescriptor(&x) || miopenSet4dTensorDescriptor(x, miopenFloat, 1, CHANNELS, PIXELS, PIXELS));
    OK(miopenCreateTensorDescriptor(&w) || miopenSet4dTensorDescriptor(w, miopenFloat, CHANNELS, CHANNELS, 3, 3));
    OK(miopenInitConvolutionDescriptor(how, miopenConvolution, 1, 1, 1, 1, 1, 1));
    OK(miopenConvolutionForwardGetSolution(dnn, w, x, how, x, 1, &found, &best) || !found);
    auto convolve = [&] { return miopenConvolutionForwardImmediate(dnn, w, b, x, a, how, x, c, c + (1 << 16), 1 << 19, best.solution_id); };
    measure("convolution", convolve, wait);
}
