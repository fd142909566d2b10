// Uses the HIP and rocBLAS DLLs named on the command line directly: arguments of every kind must
// cross the bridge, and callbacks must arrive on a thread that can use Win32.
#include <windows.h>

#include <cstdio>

struct Extent { size_t width, height, depth; };
struct Pitched { void* pointer; size_t pitch, width, height; };

template <class... Arguments>
void call(HMODULE library, const char* name, Arguments... arguments) {
  auto function = reinterpret_cast<int (*)(Arguments...)>(reinterpret_cast<void*>(GetProcAddress(library, name)));
  if (int status = function ? function(arguments...) : -1) std::printf("%s gave %d\n", name, status);
}

void say(void* text) { std::printf("%s, %s\n", static_cast<char*>(text), GetCurrentThreadId() ? "on Windows" : "nowhere"); }
void say_status(void*, int status, void* text) { std::printf("%s, status %d\n", static_cast<char*>(text), status); }

int main(int, char** argv) {
  HMODULE hip = LoadLibraryA(argv[1]), rocblas = LoadLibraryA(argv[2]);
  if (!hip || !rocblas) return 1;

  float values[12] = {1, 2, 3, 4, 5, 6, 7, 8}, *on_device, one = 1, zero = 0;
  void *handle, *stream;
  call(hip, "hipMalloc", &on_device, sizeof values);
  call(hip, "hipMemcpyHtoD", on_device, values, sizeof values);
  call(rocblas, "rocblas_create_handle", &handle);
  call(rocblas, "rocblas_sgemm", handle, 111, 111, 2, 2, 2, &one, on_device, 2, on_device + 4, 2, &zero, on_device + 8, 2);
  call(hip, "hipMemset3D", Pitched{on_device + 9, 4, 4, 2}, 0, Extent{4, 2, 1});
  call(hip, "hipMemcpyDtoH", values, on_device, sizeof values);
  std::printf("%g %g %g %g\n", values[8], values[9], values[10], values[11]);

  call(hip, "hipStreamCreate", &stream);
  call(hip, "hipLaunchHostFunc", stream, say, "a host function");
  call(hip, "hipStreamAddCallback", stream, say_status, "a callback", 0);
  call(hip, "hipStreamSynchronize", stream);
  std::puts("done");
}
