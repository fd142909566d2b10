// Passes host memory where each library wants device memory, and prints the statuses. Page-locked
// memory, which the GPU can reach, comes last.
#include <cublas_v2.h>
#include <cudnn.h>

#include "support.h"

int main() {
  cublasHandle_t blas;
  cudnnHandle_t dnn;
  cudnnTensorDescriptor_t shape;
  CHECK(cublasCreate(&blas) || cudnnCreate(&dnn) || cudnnCreateTensorDescriptor(&shape));
  CHECK(cudnnSetTensor4dDescriptor(shape, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, 1, 2, 2));
  const DeviceArray array(Type::f32, {1, 2, 3, 4});
  float host[4] = {}, one = 1, *device = static_cast<float*>(array.at()), *locked;
  CHECK(cudaMallocHost(reinterpret_cast<void**>(&locked), sizeof host));
  std::memset(locked, 0, sizeof host);
  std::printf("%d ", cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &one, device, 2, host, 2, &one, device, 2));
  std::printf("%d ", cublasSaxpy(blas, 4, &one, host, 1, device, 1));
  std::printf("%d ", cudnnAddTensor(dnn, &one, shape, host, &one, shape, device));
  std::printf("%d\n", cudnnAddTensor(dnn, &one, shape, locked, &one, shape, device));
  return !Expectation({1, 2, 3, 4}).met_by(array.read(), "the output");
}
