// Prints what cuDNN answers to wrong calls on a handle. `statuses.txt` is the output of NVIDIA's cuDNN 9.
#include <cudnn.h>

#include "../libraries/record.h"
#include "../libraries/support.h"

namespace {

constexpr auto NCHW = CUDNN_TENSOR_NCHW;
constexpr auto FLOAT = CUDNN_DATA_FLOAT, HALF = CUDNN_DATA_HALF, DOUBLE = CUDNN_DATA_DOUBLE;

std::string describe(cudnnStatus_t status) { return cudnnGetErrorString(status); }

cudnnTensorDescriptor_t tensor(cudnnDataType_t type = FLOAT, std::vector<int> dims = {}) {
  cudnnTensorDescriptor_t made;
  CHECK(cudnnCreateTensorDescriptor(&made));
  if (!dims.empty()) CHECK(cudnnSetTensorNdDescriptorEx(made, NCHW, type, dims.size(), dims.data()));
  return made;
}

cudnnFilterDescriptor_t filter(cudnnDataType_t type = FLOAT, std::vector<int> dims = {}) {
  cudnnFilterDescriptor_t made;
  CHECK(cudnnCreateFilterDescriptor(&made));
  if (!dims.empty()) CHECK(cudnnSetFilterNdDescriptor(made, type, NCHW, dims.size(), dims.data()));
  return made;
}

cudnnConvolutionDescriptor_t convolution(cudnnDataType_t type, int groups = 1) {
  cudnnConvolutionDescriptor_t made;
  CHECK(cudnnCreateConvolutionDescriptor(&made));
  CHECK(cudnnSetConvolution2dDescriptor(made, 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, type));
  CHECK(cudnnSetConvolutionGroupCount(made, groups));
  return made;
}

// A valid convolution, for each case to spoil.
struct Layer {
  cudnnHandle_t handle;
  const void *alpha, *beta, *input, *weights;
  void *output, *workspace;
  size_t workspace_bytes;
  cudnnTensorDescriptor_t x = tensor(FLOAT, {2, 4, 5, 6}), y = tensor(FLOAT, {2, 8, 5, 6});
  cudnnFilterDescriptor_t w = filter(FLOAT, {8, 4, 3, 3});
  cudnnConvolutionDescriptor_t conv = convolution(FLOAT);
  int algorithm = CUDNN_CONVOLUTION_FWD_ALGO_GEMM;

  void types(cudnnDataType_t data, cudnnDataType_t compute) {
    x = tensor(data, {2, 4, 5, 6}), y = tensor(data, {2, 8, 5, 6}), w = filter(data, {8, 4, 3, 3});
    conv = convolution(compute);
    algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
  }
  cudnnStatus_t forward() const {
    return cudnnConvolutionForward(handle, alpha, x, input, w, weights, conv, cudnnConvolutionFwdAlgo_t(algorithm),
                                   workspace, workspace_bytes, beta, y, output);
  }
  cudnnStatus_t size(size_t* bytes) const {
    return cudnnGetConvolutionForwardWorkspaceSize(handle, x, w, conv, y, cudnnConvolutionFwdAlgo_t(algorithm), bytes);
  }
  cudnnStatus_t rank(int requested, int* returned, cudnnConvolutionFwdAlgoPerf_t* results) const {
    return cudnnGetConvolutionForwardAlgorithm_v7(handle, x, w, conv, y, requested, returned, results);
  }
  cudnnStatus_t workspace_size() const {
    size_t bytes;
    return size(&bytes);
  }
  cudnnStatus_t algorithms() const {
    int returned;
    cudnnConvolutionFwdAlgoPerf_t best;
    return rank(1, &returned, &best);
  }
};

#define SPOIL(function, ...)                    \
  record(#function " with " #__VA_ARGS__, [&] { \
    Layer l = valid;                            \
    __VA_ARGS__;                                \
    return describe(l.function());              \
  })
#define SPOIL_EACH(...) SPOIL(forward, __VA_ARGS__), SPOIL(workspace_size, __VA_ARGS__), SPOIL(algorithms, __VA_ARGS__)

void handles(cudnnHandle_t handle) {
  cudaStream_t stream;
  int count;
  RECORD(cudnnCreate(nullptr));
  RECORD(cudnnDestroy(nullptr));
  RECORD_OUTPUTS(cudnnGetStream(handle, &stream), uintptr_t(stream));
  RECORD(cudnnSetStream(handle, cudaStreamPerThread));
  RECORD_OUTPUTS(cudnnGetStream(handle, &stream), uintptr_t(stream));
  RECORD(cudnnSetStream(handle, nullptr));
  RECORD(cudnnSetStream(nullptr, nullptr));
  RECORD(cudnnGetStream(nullptr, &stream));
  RECORD(cudnnGetStream(handle, nullptr));
  RECORD_OUTPUTS(cudnnGetConvolutionForwardAlgorithmMaxCount(handle, &count), count);
  RECORD(cudnnGetConvolutionForwardAlgorithmMaxCount(nullptr, &count));
  RECORD(cudnnGetConvolutionForwardAlgorithmMaxCount(handle, nullptr));
}

void queries(Layer valid) {
  int returned;
  cudnnConvolutionFwdAlgoPerf_t results[20];
  RECORD_OUTPUTS(valid.rank(1, &returned, results), returned, results[0].status, results[0].time);
  RECORD_OUTPUTS(valid.rank(8, &returned, results), returned, results[0].status, results[0].determinism);
  RECORD_OUTPUTS(valid.rank(20, &returned, results), returned >= 8 && returned <= 10);
  RECORD(valid.rank(0, &returned, results));
  RECORD(valid.rank(-1, &returned, results));
  RECORD(valid.rank(1, nullptr, results));
  RECORD(valid.rank(1, &returned, nullptr));
  RECORD(valid.size(nullptr));
  size_t bytes;
  valid.algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
  RECORD_OUTPUTS(valid.size(&bytes), bytes);
}

void layers(const Layer& valid) {
  SPOIL_EACH(l.algorithm = CUDNN_CONVOLUTION_FWD_ALGO_GEMM);
  SPOIL_EACH(l.algorithm = CUDNN_CONVOLUTION_FWD_ALGO_DIRECT);
  SPOIL_EACH(l.algorithm = CUDNN_CONVOLUTION_FWD_ALGO_COUNT);
  SPOIL_EACH(l.algorithm = -1);
  SPOIL_EACH(l.handle = nullptr);
  SPOIL_EACH(l.x = nullptr);
  SPOIL_EACH(l.w = nullptr);
  SPOIL_EACH(l.conv = nullptr);
  SPOIL_EACH(l.y = nullptr);
  SPOIL_EACH(l.x = tensor());
  SPOIL_EACH(l.w = filter());
  SPOIL_EACH(l.y = tensor());
  SPOIL_EACH(cudnnCreateConvolutionDescriptor(&l.conv));
  SPOIL_EACH(l.x = tensor(FLOAT, {2, 3, 5, 6}));
  SPOIL_EACH(l.x = tensor(FLOAT, {2, 4, 5, 6, 1}));
  SPOIL_EACH(l.x = tensor(FLOAT, {2, 4, 5}));
  SPOIL_EACH(l.y = tensor(FLOAT, {1, 8, 5, 6}));
  SPOIL_EACH(l.y = tensor(FLOAT, {2, 7, 5, 6}));
  SPOIL_EACH(l.y = tensor(FLOAT, {2, 8, 5, 7}));
  SPOIL_EACH(l.y = tensor(FLOAT, {2, 8, 4, 6}));
  SPOIL_EACH(l.w = filter(FLOAT, {8, 4, 3, 9}));
  SPOIL_EACH(l.conv = convolution(FLOAT, 2));
  SPOIL_EACH(l.conv = convolution(FLOAT, 3));
  SPOIL_EACH(l.w = filter(FLOAT, {8, 2, 3, 3}));
  SPOIL_EACH(l.conv = convolution(FLOAT, 4), l.w = filter(FLOAT, {8, 2, 3, 3}));
  SPOIL_EACH(l.conv = convolution(FLOAT, 4), l.w = filter(FLOAT, {6, 1, 3, 3}), l.y = tensor(FLOAT, {2, 6, 5, 6}));
  SPOIL_EACH(l.x = tensor(HALF, {2, 4, 5, 6}));
  SPOIL_EACH(l.w = filter(HALF, {8, 4, 3, 3}));
  SPOIL_EACH(l.y = tensor(HALF, {2, 8, 5, 6}));
  SPOIL_EACH(l.types(HALF, HALF));
  SPOIL_EACH(l.types(HALF, DOUBLE));
  SPOIL_EACH(l.types(FLOAT, HALF));
  SPOIL_EACH(l.types(FLOAT, DOUBLE));
  SPOIL_EACH(l.types(DOUBLE, FLOAT));
  SPOIL_EACH(l.x = tensor(), cudnnSetTensor4dDescriptorEx(l.x, FLOAT, 2, 4, 5, 6, 120, 30, 6, -1), l.input = l.weights);
  SPOIL(forward, l.alpha = nullptr);
  SPOIL(forward, l.beta = nullptr);
  SPOIL(forward, l.input = nullptr);
  SPOIL(forward, l.weights = nullptr);
  SPOIL(forward, l.output = nullptr);
  SPOIL(forward, l.workspace = nullptr);
  SPOIL(forward, l.workspace = nullptr, l.algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM);
}

// Calls whose outcome NVIDIA leaves undefined.
void undefined(Layer valid) {
  SPOIL_EACH(l.x = tensor(), cudnnDestroyTensorDescriptor(l.x));
  SPOIL_EACH(l.w = filter(), cudnnDestroyFilterDescriptor(l.w));
  SPOIL_EACH(l.x = cudnnTensorDescriptor_t(l.w));
  SPOIL_EACH(cudnnCreate(&l.handle), cudnnDestroy(l.handle));
  auto twice = tensor();
  RECORD(cudnnDestroyTensorDescriptor(twice));
  RECORD(cudnnDestroyTensorDescriptor(twice));
  valid.workspace_bytes = 0;
  SPOIL(forward, "a live device");
  CHECK(cudaDeviceReset());
  SPOIL(forward, "a reset device");
}

}  // namespace

int main(int argc, char** argv) {
  cudnnHandle_t handle;
  CHECK(cudnnCreate(&handle));
  DeviceArray memory(Type::f32, std::vector<double>(4 << 10, 0.0));
  const size_t workspace_bytes = 16 << 20;
  void* workspace;
  CHECK(cudaMalloc(&workspace, workspace_bytes));
  const float one[2] = {1, 0}, zero[2] = {};
  Layer valid{handle, one, zero, memory.at(0), memory.at(1 << 10), memory.at(2 << 10), workspace, workspace_bytes};
  if (argc > 1 && !std::strcmp(argv[1], "undefined")) {
    undefined(valid);
  } else {
    handles(handle);
    queries(valid);
    layers(valid);
    CHECK(cudaDeviceSynchronize());
  }
  CHECK(cudnnDestroy(handle));
}
