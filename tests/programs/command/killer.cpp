// Kills its own compile worker while that is at work, and then asks for the kernel again.
#include <cuda.h>
#include <signal.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <fstream>
#include <string>
#include <thread>

constexpr unsigned STEPS = 3000;

std::atomic<bool> is_over;

// Kills each child of the main thread once it has used a tenth of a second. One that had been idle is replaced.
void kill_worker() {
  for (const std::string self = std::to_string(getpid()); !is_over; usleep(1000)) {
    int child = 0;
    std::ifstream("/proc/self/task/" + self + "/children") >> child;
    std::ifstream stat("/proc/" + std::to_string(child) + "/stat");
    std::string field = "0";
    for (int n = 0; n < 14; n++) stat >> field;
    if (child && std::stol(field) >= sysconf(_SC_CLK_TCK) / 10) kill(child, SIGKILL);
  }
}

int main() {
  std::string ptx = ".version 7.0\n.target sm_52\n.address_size 64\n.entry lengthy(.param .u64 at) {\n"
                    ".reg .u32 x, y; .reg .u64 p; ld.param.u64 p, [at]; ld.global.u32 x, [p];\n";
  unsigned value = 7, expected = value;
  for (unsigned step = 0; step < STEPS; step++) {
    ptx += "shr.u32 y, x, 3; mad.lo.u32 x, x, " + std::to_string(2 * step + 3) + ", y; st.volatile.global.u32 [p], x;\n";
    expected = expected * (2 * step + 3) + (expected >> 3);
  }
  ptx += "ret; }";
  CUcontext context;
  CUmodule module;
  CUfunction kernel;
  CUdeviceptr at;
  int registers;
  if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || cuModuleLoadData(&module, ptx.c_str())) return 1;
  std::thread killer(kill_worker);
  std::puts(cuModuleGetFunction(&kernel, module, "lengthy") || cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel) ? "failed" : "compiled");
  is_over = true;
  killer.join();
  void* arguments[] = {&at};
  if (cuModuleLoadData(&module, ptx.c_str()) || cuModuleGetFunction(&kernel, module, "lengthy") || cuMemAlloc(&at, 4) ||
      cuMemcpyHtoD(at, &value, 4) || cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr) || cuMemcpyDtoH(&value, at, 4))
    return 2;
  std::puts(value == expected ? "right" : "wrong");
}
