// Copies of vectors and matrices between the host and the GPU. It runs on NVIDIA's library and on ours.
#include <cublas_v2.h>

#include "../libraries/support.h"

const int COUNT = 12;
static short *on_gpu, in[COUNT], out[COUNT];
static cudaStream_t stream;

// Prints a call's status, and both arrays that it may have changed.
#define TRY(call) (reset(), report(#call, call))

static void reset() {
  for (int it = 0; it < COUNT; it++) in[it] = it + 1, out[it] = -it - 1;
  CHECK(cudaMemcpy(on_gpu, out, sizeof out, cudaMemcpyHostToDevice));
  CHECK(cudaDeviceSynchronize());
  memset(out, 0, sizeof out);
}

static void report(const char* call, cublasStatus_t status) {
  short there[COUNT];
  CHECK(cudaStreamSynchronize(stream));
  printf("%s -> %d:", call, status);
  for (short it : out) printf(" %d", it);
  CHECK(cudaMemcpy(there, on_gpu, sizeof there, cudaMemcpyDeviceToHost));
  for (short it : there) printf(" %d", it);
  printf("\n");
}

int main() {
  CHECK(cudaMalloc((void**)&on_gpu, sizeof in));
  CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  TRY(cublasSetVector(3, 2, in, 2, on_gpu, 3));
  TRY(cublasSetVector_64(3, 4, in, 1, on_gpu, 1));
  TRY(cublasGetVector(3, 2, on_gpu, 1, out, 4));
  TRY(cublasGetVector_64(4, 2, on_gpu, 3, out, 1));
  TRY(cublasSetVectorAsync(3, 2, in, 1, on_gpu, 2, stream));
  TRY(cublasSetVectorAsync_64(2, 6, in, 2, on_gpu, 1, stream));
  TRY(cublasGetVectorAsync(5, 2, on_gpu, 2, out, 2, stream));
  TRY(cublasGetVectorAsync_64(5, 2, on_gpu, 1, out, 1, stream));
  TRY(cublasSetMatrix(2, 3, 2, in, 3, on_gpu, 4));
  TRY(cublasSetMatrix_64(2, 3, 2, in, 2, on_gpu, 2));
  TRY(cublasGetMatrix(3, 2, 2, on_gpu, 5, out, 3));
  TRY(cublasGetMatrix_64(1, 2, 4, on_gpu, 2, out, 3));
  TRY(cublasSetMatrixAsync(2, 2, 2, in, 6, on_gpu, 3, stream));
  TRY(cublasSetMatrixAsync_64(3, 1, 2, in, 3, on_gpu, 3, stream));
  TRY(cublasGetMatrixAsync(2, 3, 2, on_gpu, 2, out, 4, stream));
  TRY(cublasGetMatrixAsync_64(2, 2, 2, on_gpu, 3, out, 2, stream));
  TRY(cublasSetVector(0, 2, in, 1, on_gpu, 1));
  TRY(cublasSetVector(-1, 2, in, 1, on_gpu, 1));
  TRY(cublasSetVector(3, 0, in, 1, on_gpu, 1));
  TRY(cublasSetVector(3, 2, in, 0, on_gpu, 1));
  TRY(cublasGetVector(3, 2, on_gpu, 1, out, -1));
  TRY(cublasSetMatrix(0, 3, 2, in, 3, on_gpu, 4));
  TRY(cublasSetMatrix(2, -1, 2, in, 3, on_gpu, 4));
  TRY(cublasSetMatrix(2, 3, 2, in, 0, on_gpu, 4));
  TRY(cublasSetMatrix(2, 3, 2, in, 1, on_gpu, 4));
}
