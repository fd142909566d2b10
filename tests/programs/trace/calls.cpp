// Driver calls for the tracer to record. The argument chooses what happens around them.
#include <cuda.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#define CU(call) \
  if (CUresult status = (call)) std::printf("%s gives %d\n", #call, status), std::exit(1)

static const char PTX[] = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry store_seven(.param .u64 out) {
  .reg .b64 %p;
  ld.param.u64 %p, [out];
  st.global.u32 [%p], 7;
  ret;
}
.visible .entry launched_and_broken() {
  frobnicate.b32;
}
.visible .entry unused_and_broken() {
  quibble.b32;
}
)";

static void start() {
  CUcontext context;
  CU(cuInit(0));
  CU(cuDevicePrimaryCtxRetain(&context, 0));
  CU(cuCtxSetCurrent(context));
}

static void version() {
  int version;
  CU(cuDriverGetVersion(&version));
}

static void decode() {
  start();
  char name[64];
  int warp, seven = 0;
  CUdeviceptr memory;
  CUmodule module;
  CUfunction kernel;
  const char *error;
  CU(cuDeviceGetName(name, sizeof name, 0));
  CU(cuDeviceGetAttribute(&warp, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 0));
  CU(cuGetErrorName(CUDA_ERROR_NOT_READY, &error));
  CU(cuMemAlloc(&memory, 1234));
  CU(cuModuleLoadData(&module, PTX));
  CU(cuModuleGetFunction(&kernel, module, "store_seven"));
  void *arguments[] = {&memory};
  CU(cuLaunchKernel(kernel, 2, 3, 4, 5, 6, 7, 8, nullptr, arguments, nullptr));

  void *per_thread, *nothing;
  CU(cuGetProcAddress("cuLaunchKernelEx", &per_thread, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, nullptr));
  CUlaunchConfig config = {9, 1, 1, 32, 1, 1};
  CU(((decltype(&cuLaunchKernelEx))per_thread)(&config, kernel, arguments, nullptr));
  CU(cuGetProcAddress("cuD3D11GetDevice", &nothing, 12000, 0, nullptr));
  CU(cuGetProcAddress("", &nothing, 12000, 0, nullptr));
  CU(cuGetProcAddress("cuTensorMapEncodeTiled", &nothing, 12000, 0, nullptr));
  CU(cuMemcpyDtoH(&seven, memory, sizeof seven));
  std::printf("%s|%#llx|%d|%d\n", name, memory, seven, getpid());
}

static void broken_kernel() {
  start();
  CUmodule module;
  CUfunction kernel;
  CU(cuModuleLoadData(&module, PTX));
  CUresult status = cuModuleGetFunction(&kernel, module, "launched_and_broken");
  if (!status) status = cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
  std::printf("%d %d\n", status, cuMemFree(12345));
}

extern "C" CUresult cuProfilerInitialize(const char *, const char *, int);

// Before `cuInit` the driver refuses these without reading them.
static void odd_arguments() {
  char *pages = (char *)mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + 4096, 4096, PROT_NONE);
  pages[4095] = 'x';
  CUmodule module;
  std::printf("%d ", cuModuleLoadData(&module, pages + 4096));
  std::printf("%d ", cuModuleLoadData(&module, nullptr));
  std::printf("%d ", cuProfilerInitialize(pages + 4095, nullptr, 0));
  std::printf("%d ", cuMemPoolCreate(nullptr, (CUmemPoolProps *)(pages + 4090)));
  std::printf("%d\n", cuModuleLoad(&module, "\x1b[2J\n\"\xff"));
}

static void family(char *program) {
  version();
  std::fflush(stdout);
  if (!fork()) version(), version(), _exit(0);
  wait(nullptr);
  if (!fork()) execl(program, program, "many", "3", nullptr), _exit(1);
  wait(nullptr);
  // As a daemon would.
  for (int descriptor = 3; descriptor < 256; descriptor++) close(descriptor);
  if (chdir("/")) std::exit(1);
  for (int call = 0; call < 3; call++) version();
}

static void many(int count, int threads) {
  std::vector<std::thread> all;
  for (int thread = 0; thread < threads; thread++)
    all.emplace_back([count] {
      const char *name;
      for (int call = 0; call < count; call++) cuGetErrorName(CUresult(1000000 + call), &name);
    });
  for (auto &thread : all) thread.join();
  std::puts("done");
}

int main(int count, char **arguments) {
  std::string what = arguments[1];
  if (what == "decode") decode();
  if (what == "broken") broken_kernel();
  if (what == "odd") odd_arguments();
  if (what == "family") family(arguments[0]);
  if (what == "many") many(std::atoi(arguments[2]), count > 3 ? std::atoi(arguments[3]) : 1);
  if (what == "crash") version(), cuDriverGetVersion((int *)8);
  if (what == "hang") {
    start();
    CU(cuLaunchHostFunc(nullptr, [](void *) { for (;;) pause(); }, nullptr));
    CU(cuCtxSynchronize());
  }
}
