// GEMMs and convolutions in the modes that a capture must hold. With no argument it makes the calls
// that our libraries have, and with one, those that need NVIDIA's.
#include <cublas_v2.h>
#include <cudnn.h>

#include <memory>

#include "../libraries/support.h"

namespace {

constexpr int M = 24, N = 16, K = 40;
cublasHandle_t cublas;
cudnnHandle_t cudnn;
const float alpha = 0.75f, beta = -0.5f;

template <class T = float>
T* drawn(int count, Type type = Type::f32) {
  static Random random(1);
  static std::vector<std::unique_ptr<DeviceArray>>& arrays = *new std::vector<std::unique_ptr<DeviceArray>>;
  std::vector<double> values(count);
  for (double& value : values) value = random.real();
  return static_cast<T*>(arrays.emplace_back(new DeviceArray(type, values))->at());
}

void products() {
  float *a = drawn(3 * (K + 4) * M), *b = drawn(K * N), *c = drawn(3 * (M + 4) * N), *scalars = drawn(2);
  CHECK(cublasSgemm(cublas, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K, &alpha, a, K + 4, b, K, &beta, c, M + 4));
  CHECK(cublasSetPointerMode(cublas, CUBLAS_POINTER_MODE_DEVICE));
  CHECK(cublasSgemmStridedBatched(cublas, CUBLAS_OP_N, CUBLAS_OP_T, M, N, K, scalars, a, M, M * K, b, N, 0,
                                  scalars + 1, c, M, M * N, 3));
  CHECK(cublasSetPointerMode(cublas, CUBLAS_POINTER_MODE_HOST));
  CHECK(cublasSetMathMode(cublas, CUBLAS_TF32_TENSOR_OP_MATH));
  CHECK(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, &alpha, a, M, b, K, &beta, c, M));
  CHECK(cublasSetMathMode(cublas, CUBLAS_DEFAULT_MATH));
  CHECK(cublasGemmEx(cublas, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, &alpha, drawn(M * K, Type::bf16), CUDA_R_16BF, M,
                     drawn(K * N, Type::bf16), CUDA_R_16BF, K, &beta, drawn(M * N, Type::bf16), CUDA_R_16BF, M,
                     CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

void other_products() {
  float *lists[3][2], **on_device;
  for (auto& list : lists) list[0] = drawn(M * K), list[1] = drawn(M * K);
  CHECK(cudaMalloc(reinterpret_cast<void**>(&on_device), sizeof lists));
  CHECK(cudaMemcpy(on_device, lists, sizeof lists, cudaMemcpyHostToDevice));
  CHECK(cublasSgemmBatched(cublas, CUBLAS_OP_N, CUBLAS_OP_N, M, N, K, &alpha, on_device, M, on_device + 2, K, &beta,
                           on_device + 4, M, 2));
#if CUBLAS_VER_MAJOR >= 12
  const cuComplex scale = {0.5f, 1};
  CHECK(cublasCgemm_64(cublas, CUBLAS_OP_C, CUBLAS_OP_N, 8, 8, 8, &scale, drawn<cuComplex>(128), 8,
                       drawn<cuComplex>(128), 8, &scale, drawn<cuComplex>(128), 8));
#endif
}

// From 2 images of 8 channels and 9 by 9 points to 8 channels, with a 3 by 3 filter.
struct Convolution {
  Convolution(cudnnTensorFormat_t format, int stride, int groups, cudnnMathType_t math) {
    const int side = 8 / stride + 1;
    CHECK(cudnnCreateTensorDescriptor(&x_shape));
    CHECK(cudnnCreateTensorDescriptor(&y_shape));
    CHECK(cudnnCreateFilterDescriptor(&w_shape));
    CHECK(cudnnCreateConvolutionDescriptor(&shape));
    CHECK(cudnnSetTensor4dDescriptor(x_shape, format, CUDNN_DATA_FLOAT, 2, 8, 9, 9));
    CHECK(cudnnSetTensor4dDescriptor(y_shape, format, CUDNN_DATA_FLOAT, 2, 8, side, side));
    CHECK(cudnnSetFilter4dDescriptor(w_shape, CUDNN_DATA_FLOAT, format, 8, 8 / groups, 3, 3));
    CHECK(cudnnSetConvolution2dDescriptor(shape, 1, 1, stride, stride, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    CHECK(cudnnSetConvolutionGroupCount(shape, groups));
    CHECK(cudnnSetConvolutionMathType(shape, math));
    CHECK(cudaMalloc(&workspace, ROOM));
  }
  void forward(cudnnConvolutionFwdAlgo_t algorithm) {
    CHECK(cudnnConvolutionForward(cudnn, &alpha, x_shape, x, w_shape, w, shape, algorithm, workspace, ROOM, &beta, y_shape, y));
  }
  void backward() {
    CHECK(cudnnConvolutionBackwardData(cudnn, &alpha, w_shape, w, y_shape, y, shape, CUDNN_CONVOLUTION_BWD_DATA_ALGO_0,
                                       workspace, ROOM, &beta, x_shape, x));
    CHECK(cudnnConvolutionBackwardFilter(cudnn, &alpha, x_shape, x, y_shape, y, shape, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0,
                                         workspace, ROOM, &beta, w_shape, w));
  }

  static constexpr size_t ROOM = 32 << 20;
  cudnnTensorDescriptor_t x_shape, y_shape;
  cudnnFilterDescriptor_t w_shape;
  cudnnConvolutionDescriptor_t shape;
  float *x = drawn(2 * 8 * 81), *w = drawn(8 * 8 * 9), *y = drawn(2 * 8 * 81);
  void* workspace;
};

}  // namespace

int main(int argc, char**) {
  CHECK(cublasCreate(&cublas));
  CHECK(cudnnCreate(&cudnn));
  if (argc == 1) {
    products();
    Convolution(CUDNN_TENSOR_NCHW, 2, 2, CUDNN_FMA_MATH).forward(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM);
    Convolution(CUDNN_TENSOR_NHWC, 1, 1, CUDNN_DEFAULT_MATH).forward(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM);
    Convolution(CUDNN_TENSOR_NCHW, 1, 1, CUDNN_FMA_MATH).forward(CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED);
  } else {
    other_products();
    Convolution(CUDNN_TENSOR_NCHW, 2, 2, CUDNN_FMA_MATH).backward();
  }
  CHECK(cudaDeviceSynchronize());
}
