// Launches a kernel, passes a struct by value, and then crashes inside the driver.
#include <cuda.h>

__global__ void mark(int *out) { *out = 1; }

int main() {
  int *memory;
  if (cudaMalloc(&memory, 4)) return 1;
  mark<<<3, 5>>>(memory);
  if (cudaDeviceSynchronize()) return 1;
  CUdeviceptr opened;
  CUipcMemHandle handle = {{0x12}};
  handle.reserved[63] = 0x34;
  cuIpcOpenMemHandle(&opened, handle, 77);
  cuDriverGetVersion((int *)8);
}
