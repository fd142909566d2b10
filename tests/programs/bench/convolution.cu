// Runs exactly one convolution that keeps the image's size, so that its instructions can be counted:
//
//     convolution f32|f16 nchw|nhwc BATCH INPUTS OUTPUTS SIZE FILTER [BETA]
//
// Every element is 1, so each result is a count of taps, and is checked.
#include <cudnn.h>

#include <algorithm>

#include "../libraries/support.h"

int main(int argc, char** argv) {
  auto is = [&](int index, const char* word) { return !std::strcmp(argv[index], word); };
  if (argc < 8 || argc > 9 || !(is(1, "f32") || is(1, "f16")) || !(is(2, "nchw") || is(2, "nhwc"))) {
    std::fprintf(stderr, "usage: %s f32|f16 nchw|nhwc BATCH INPUTS OUTPUTS SIZE FILTER [BETA]\n", argv[0]);
    return 2;
  }
  const Type type = is(1, "f16") ? Type::f16 : Type::f32;
  const auto data = is(1, "f16") ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
  const auto format = is(2, "nhwc") ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
  const int batch = std::atoi(argv[3]), inputs = std::atoi(argv[4]), outputs = std::atoi(argv[5]);
  const int size = std::atoi(argv[6]), filter = std::atoi(argv[7]), reach = filter / 2;
  const float alpha = 1, beta = argc > 8 ? std::atof(argv[8]) : 0;

  cudnnHandle_t handle;
  cudnnTensorDescriptor_t x, y;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t convolution;
  CHECK(cudnnCreate(&handle));
  CHECK(cudnnCreateTensorDescriptor(&x));
  CHECK(cudnnCreateTensorDescriptor(&y));
  CHECK(cudnnCreateFilterDescriptor(&w));
  CHECK(cudnnCreateConvolutionDescriptor(&convolution));
  CHECK(cudnnSetTensor4dDescriptor(x, format, data, batch, inputs, size, size));
  CHECK(cudnnSetTensor4dDescriptor(y, format, data, batch, outputs, size, size));
  CHECK(cudnnSetFilter4dDescriptor(w, data, format, outputs, inputs, filter, filter));
  CHECK(cudnnSetConvolution2dDescriptor(convolution, reach, reach, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  if (type == Type::f16) CHECK(cudnnSetConvolutionMathType(convolution, CUDNN_TENSOR_OP_MATH));

  const auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  size_t workspace_bytes;
  void* workspace;
  CHECK(cudnnGetConvolutionForwardWorkspaceSize(handle, x, w, convolution, y, algorithm, &workspace_bytes));
  CHECK(cudaMalloc(&workspace, workspace_bytes));
  const size_t pixels = size_t(size) * size;
  auto ones = [](size_t count) { return std::vector<double>(count, 1.0); };
  DeviceArray input(type, ones(batch * pixels * inputs)), output(type, ones(batch * pixels * outputs));
  DeviceArray weights(type, ones(size_t(outputs) * inputs * filter * filter));
  CHECK(cudnnConvolutionForward(handle, &alpha, x, input.at(), w, weights.at(), convolution, algorithm, workspace,
                                workspace_bytes, &beta, y, output.at()));

  const std::vector<double> actual = output.read();
  Expectation expected(actual);
  auto taps = [&](int at) { return std::min(at + reach, size - 1) - std::max(at - reach, 0) + 1; };
  for (size_t i = 0; i < actual.size(); i++) {
    size_t pixel = (format == CUDNN_TENSOR_NHWC ? i / outputs : i) % pixels;
    double exact = double(inputs) * taps(pixel / size) * taps(pixel % size) + beta;
    expected.values[i] = exact;
    expected.bounds[i] = 2 * roundoff(type) * std::fabs(exact);
  }
  CHECK(cudnnDestroy(handle));
  return !expected.met_by(actual, "the convolution");
}
