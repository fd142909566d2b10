// Calls one function of each library that we do not implement, twice, and prints the statuses.
#include <cublasLt.h>
#include <cublasXt.h>
#include <cudnn.h>

#include <cstdio>

int main() {
  cublasXtHandle_t xt;
  cudnnRNNDescriptor_t rnn;
  for (int turn = 0; turn < 2; turn++) {
    std::printf("%d ", cublasXtCreate(&xt));
    std::printf("%d ", cublasLtLoggerSetLevel(1));
    std::printf("%d\n", cudnnCreateRNNDescriptor(&rnn));
  }
}
