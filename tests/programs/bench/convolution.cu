// Runs convolutions through cuDNN, so that their instructions can be counted; see `layers.h`.
// Every element is 1, so each result is a count of taps, and is checked.
#include <cudnn.h>

#include <algorithm>

#include "../libraries/support.h"
#include "layers.h"

bool convolve(cudnnHandle_t handle, const Layer& layer) {
  const auto [is_half, is_channels_last, batch, inputs, outputs, size, filter, stride] = layer;
  const Type type = is_half ? Type::f16 : Type::f32;
  const auto data = is_half ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
  const auto format = is_channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
  const int reach = filter / 2, made = layer.output_size();
  const float alpha = 1, beta = 0;
  cudnnTensorDescriptor_t x, y;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t convolution;
  CHECK(cudnnCreateTensorDescriptor(&x));
  CHECK(cudnnCreateTensorDescriptor(&y));
  CHECK(cudnnCreateFilterDescriptor(&w));
  CHECK(cudnnCreateConvolutionDescriptor(&convolution));
  CHECK(cudnnSetTensor4dDescriptor(x, format, data, batch, inputs, size, size));
  CHECK(cudnnSetTensor4dDescriptor(y, format, data, batch, outputs, made, made));
  CHECK(cudnnSetFilter4dDescriptor(w, data, format, outputs, inputs, filter, filter));
  CHECK(cudnnSetConvolution2dDescriptor(convolution, reach, reach, stride, stride, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  if (type == Type::f16) CHECK(cudnnSetConvolutionMathType(convolution, CUDNN_TENSOR_OP_MATH));

  const auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  size_t workspace_bytes;
  void* workspace;
  CHECK(cudnnGetConvolutionForwardWorkspaceSize(handle, x, w, convolution, y, algorithm, &workspace_bytes));
  CHECK(cudaMalloc(&workspace, workspace_bytes));
  const size_t pixels = size_t(made) * made;
  auto ones = [](size_t count) { return std::vector<double>(count, 1.0); };
  DeviceArray input(type, ones(batch * size * size * inputs)), output(type, ones(batch * pixels * outputs));
  DeviceArray weights(type, ones(size_t(outputs) * inputs * filter * filter));
  CHECK(cudnnConvolutionForward(handle, &alpha, x, input.at(), w, weights.at(), convolution, algorithm, workspace,
                                workspace_bytes, &beta, y, output.at()));

  const std::vector<double> actual = output.read();
  Expectation expected(actual);
  auto taps = [&](int at) { return std::min(at * layer.stride + reach, layer.size - 1) - std::max(at * layer.stride - reach, 0) + 1; };
  for (size_t i = 0; i < actual.size(); i++) {
    size_t pixel = (format == CUDNN_TENSOR_NHWC ? i / outputs : i) % pixels;
    double exact = double(inputs) * taps(pixel / made) * taps(pixel % made);
    expected.values[i] = exact;
    expected.bounds[i] = 2 * roundoff(type) * std::fabs(exact);
  }
  CHECK(cudaFree(workspace));
  return expected.met_by(actual, "the convolution");
}

int main(int argc, char** argv) {
  cudnnHandle_t handle;
  void* mark;
  CHECK(cudnnCreate(&handle) || cudaMalloc(&mark, 4));
  for (const Layer& layer : read_layers(argc, argv)) {
    CHECK(!convolve(handle, layer));
    CHECK(cudaMemset(mark, 0, 4));
  }
  CHECK(cudnnDestroy(handle));
}
