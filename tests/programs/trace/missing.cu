// Calls functions that we lack in each library, among some that we have.
#include <cublasLt.h>
#include <cublasXt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>

#include <cstdio>

extern "C" __attribute__((noinline)) int wants_interop(void *memory) {
  cudaExternalSemaphore_t semaphore;
  cudaExternalSemaphoreHandleDesc description = {};
  return cudaImportExternalSemaphore(&semaphore, &description) + !memory;
}

int main() {
  void *memory;
  cublasHandle_t blas;
  cublasXtHandle_t xt;
  cudnnTensorDescriptor_t tensor;
  cudnnCTCLossDescriptor_t loss;
  int dimensions[] = {2, 3, 4, 5}, strides[] = {60, 20, 5, 1};
  if (cudaMalloc(&memory, 64) || cublasCreate(&blas) || cudnnCreateTensorDescriptor(&tensor) ||
      cudnnSetTensorNdDescriptor(tensor, CUDNN_DATA_HALF, 4, dimensions, strides))
    return 1;
  float alpha = 1.5f, beta = 0, *x = (float *)memory;
  if (cublasSgemm(blas, CUBLAS_OP_T, CUBLAS_OP_N, 1, 1, 2, &alpha, x, 2, x + 2, 2, &beta, x + 4, 1)) return 1;
  for (int turn = 0; turn < 3; turn++) std::printf("%d ", wants_interop(memory));
  for (int turn = 0; turn < 2; turn++) std::printf("%d ", cublasXtCreate(&xt));
  std::printf("%d ", cublasLtLoggerSetMask(5));
  std::printf("%d\n", cudnnCreateCTCLossDescriptor(&loss));
}
