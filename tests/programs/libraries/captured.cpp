// cuBLAS and cuDNN within a capture: nothing runs until the graph is launched, and each launch reads
// the inputs anew. The numbers are small integers, so the results are exact.
#include <cublas_v2.h>
#include <cudnn.h>

#include "support.h"

const int SIDE = 8, AREA = SIDE * SIDE;

static std::vector<double> integers(Random& random, int count) {
  std::vector<double> values(count);
  for (double& value : values) value = random.between(-3, 3);
  return values;
}

static cudnnTensorDescriptor_t image(int side) {
  cudnnTensorDescriptor_t tensor;
  CHECK(cudnnCreateTensorDescriptor(&tensor));
  CHECK(cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, side, side));
  return tensor;
}

int main() {
  Random random(1);
  cudaStream_t stream;
  cublasHandle_t blas;
  cudnnHandle_t dnn;
  cudnnFilterDescriptor_t filter;
  cudnnConvolutionDescriptor_t convolution;
  CHECK(cudaStreamCreate(&stream));
  CHECK(cublasCreate(&blas));
  CHECK(cublasSetStream(blas, stream));
  CHECK(cudnnCreate(&dnn));
  CHECK(cudnnSetStream(dnn, stream));
  CHECK(cudnnCreateFilterDescriptor(&filter));
  CHECK(cudnnSetFilter4dDescriptor(filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 1, 1, 3, 3));
  CHECK(cudnnCreateConvolutionDescriptor(&convolution));
  CHECK(cudnnSetConvolution2dDescriptor(convolution, 1, 1, 1, 1, 1, 1, CUDNN_CONVOLUTION, CUDNN_DATA_FLOAT));
  const std::vector<double> b = integers(random, AREA), w = integers(random, 9), zeros(AREA), large(64 * 64);
  DeviceArray a_on_gpu(Type::f32, zeros), b_on_gpu(Type::f32, b), w_on_gpu(Type::f32, w);
  DeviceArray product(Type::f32, zeros), result(Type::f32, zeros), large_in(Type::f32, large), large_out(Type::f32, large);
  const float one = 1, zero = 0;
  // With no workspace, the handle uses memory of its own.
  auto convolve = [&](int side, DeviceArray& from, DeviceArray& to) {
    CHECK(cudnnConvolutionForward(dnn, &one, image(side), from.at(), filter, w_on_gpu.at(), convolution,
                                  CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, nullptr, 0, &zero, image(side), to.at()));
  };

  cudaGraph_t graph;
  cudaGraphExec_t instance;
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  CHECK(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &one, (float*)b_on_gpu.at(), SIDE,
                    (float*)a_on_gpu.at(), SIDE, &one, (float*)product.at(), SIDE));
  convolve(SIDE, product, result);
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiateWithFlags(&instance, graph, 0));
  CHECK(cudaGraphDestroy(graph));
  // This needs more memory than the graph's convolution, which must keep its own.
  convolve(64, large_in, large_out);

  std::vector<double> sums = zeros;
  for (int launch = 0; launch < 2; launch++) {
    std::vector<double> a = integers(random, AREA);
    std::vector<float> floats(a.begin(), a.end());
    CHECK(cudaMemcpy(a_on_gpu.at(), floats.data(), AREA * sizeof(float), cudaMemcpyHostToDevice));
    CHECK(cudaGraphLaunch(instance, stream));
    Expectation expected(zeros);
    for (int at = 0; at < AREA; at++)
      for (int k = 0; k < SIDE; k++) sums[at] += a[at / SIDE * SIDE + k] * b[k * SIDE + at % SIDE];
    for (int at = 0; at < AREA; at++)
      for (int tap = 0; tap < 9; tap++) {
        int y = at / SIDE + 1 - tap / 3, x = at % SIDE + 1 - tap % 3;
        if (y >= 0 && y < SIDE && x >= 0 && x < SIDE) expected.values[at] += w[tap] * sums[y * SIDE + x];
      }
    if (!expected.met_by(result.read(stream), "the result")) return 1;
  }
  CHECK(cudaGraphExecDestroy(instance));
  std::puts("all results are right");
}
