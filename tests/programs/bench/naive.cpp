// Runs convolutions on MIOpen's naive solver, which our planner never takes; see `layers.h`.
#include <hip/hip_runtime_api.h>
#include <miopen/miopen.h>

#include <array>

#include "layers.h"

#define CHECK(call) \
  if (int status = call) return std::fprintf(stderr, "%s gave %d\n", #call, status), 1

constexpr uint64_t NAIVE_SOLVER = 85;

int main(int argc, char** argv) {
  miopenHandle_t handle;
  CHECK(miopenCreate(&handle));
  for (const Layer& it : read_layers(argc, argv)) {
    const int made = it.output_size();
    const std::array<int, 4> dims[] = {{it.batch, it.inputs, it.size, it.size}, {it.outputs, it.inputs, it.filter, it.filter}, {it.batch, it.outputs, made, made}};
    miopenTensorDescriptor_t tensors[3];
    void* data[3];
    for (int n = 0; n < 3; n++) {
      CHECK(miopenCreateTensorDescriptor(&tensors[n]));
      CHECK(miopenSetNdTensorDescriptorWithLayout(tensors[n], it.is_half ? miopenHalf : miopenFloat, it.is_channels_last ? miopenTensorNHWC : miopenTensorNCHW, dims[n].data(), 4));
      CHECK(hipMalloc(&data[n], 4ul * dims[n][0] * dims[n][1] * dims[n][2] * dims[n][3]));
    }
    miopenConvolutionDescriptor_t convolution;
    CHECK(miopenCreateConvolutionDescriptor(&convolution));
    CHECK(miopenInitConvolutionDescriptor(convolution, miopenConvolution, it.filter / 2, it.filter / 2, it.stride, it.stride, 1, 1));
    CHECK(miopenConvolutionForwardImmediate(handle, tensors[1], data[1], tensors[0], data[0], convolution, tensors[2], data[2], nullptr, 0, NAIVE_SOLVER));
    CHECK(hipMemset(data[2], 0, 4));
    for (void* array : data) CHECK(hipFree(array));
  }
}
