// cuDNN 9's queries about itself, held to its header and its manual.
#include "tensors.h"

int main() {
  for (auto check : {cudnnAdvVersionCheck, cudnnCnnVersionCheck, cudnnGraphVersionCheck, cudnnOpsVersionCheck}) CHECK(check());
  const size_t runtime = cudnnGetCudartVersion() / 1000;
  std::printf("%d %d\n", runtime == 12 || runtime == 13, cudnnGetMaxDeviceVersion() == CUDNN_MAX_DEVICE_VERSION);
  cudnnTensorDescriptor_t tensor;
  CHECK(cudnnCreateTensorDescriptor(&tensor));
  if (cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, -1, 1, 1, 1) == CUDNN_STATUS_SUCCESS) return 1;
  // The message is cut to fit, and reading it clears it.
  char first[8] = "1234567", second[8] = "1234567";
  cudnnGetLastErrorString(first, 4);
  cudnnGetLastErrorString(second, sizeof second);
  std::printf("%zu %zu %s\n", std::strlen(first), std::strlen(second), first + 4);
}
