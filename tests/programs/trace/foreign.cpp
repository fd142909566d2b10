// Libraries that are built the way NVIDIA's are, and a program for them. PART chooses which.
#include <dlfcn.h>

#include <cstdio>
#include <initializer_list>

struct Complex { double x, y; };
struct Handle { char bytes[64]; };

extern "C" {
int cuInit(unsigned);
int cuIpcOpenMemHandle_v2(unsigned long long *, Handle, unsigned);
int cuGetProcAddress_v2(const char *, void **, int, unsigned long long, int *);
int cuGetExportTable(void *const **, const char *);
int cuCtxSynchronize();
int cuGraphUpload(void *, void *);
int cuMipmappedArrayGetSparseProperties(void *, void *);
int cublasLtCreate(void **);
int cublasLtSecret();
int cublasCreate_v2(void **);
Complex cublasZdotu(int, const Complex *, int, const Complex *, int);
void cublasZscal(int, Complex, Complex *, int);

#if PART == 1  // libcuda.so.1, too old for most functions and too new for our tables.
static int novel(int a, int b, int c, int d, int e, int f, int g, int h, double i) {
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + int(i);
}
int cuInit(unsigned) { return 0; }
int cuIpcOpenMemHandle_v2(unsigned long long *out, Handle handle, unsigned flags) {
  return *out = handle.bytes[0] + handle.bytes[63] + flags, 0;
}
int cuGetProcAddress_v2(const char *, void **out, int, unsigned long long, int *) { return *out = (void *)novel, 0; }
int cuGetExportTable(void *const **out, const char *) {
  static int data = 77;
  static void *const table[] = {(void *)32, (void *)novel, nullptr, &data};
  return *out = table, 0;
}
int cuCtxSynchronize() { throw 42; }
int cuGraphUpload(void *, void *) { return 0; }
int cuMipmappedArrayGetSparseProperties(void *, void *) { return 0; }

#elif PART == 2  // libcublasLt.so.13, with a symbol that no header has.
int cublasLtCreate(void **) { return 0; }
int cublasLtSecret() { return 5; }

#elif PART == 3  // libcublas.so.13
int cublasCreate_v2(void **handle) {
  *handle = (void *)long(cublasLtSecret());
  return cuInit(0) + cublasLtCreate(nullptr) + cuGraphUpload(nullptr, nullptr);
}
Complex cublasZdotu(int, const Complex *a, int, const Complex *b, int) { return {a->x + b->x, a->y + b->y}; }
void cublasZscal(int, Complex alpha, Complex *x, int) { *x = {x->x * alpha.x, x->y * alpha.y}; }

#endif
}

#if PART == 4
int main() {
  using Novel = int (*)(int, int, int, int, int, int, int, int, double);
  void *handle, *found, *const *table;
  int status = cublasCreate_v2(&handle);
  std::printf("create %d %p\n", status, handle);
  Complex a = {1.5, -2}, b = {4, 8}, sum = cublasZdotu(1, &a, 1, &b, 1);
  cublasZscal(1, {3, 0.25}, &b, 1);
  std::printf("complex %g %g %g %g\n", sum.x, sum.y, b.x, b.y);
  Handle ipc = {{1}};
  ipc.bytes[63] = 20;
  unsigned long long opened;
  cuIpcOpenMemHandle_v2(&opened, ipc, 300);
  cuGetProcAddress_v2("cuNovelty", &found, 14000, 0, nullptr);
  cuGetExportTable(&table, "0123456789abcdef");
  std::printf("by value %llu\n", opened);
  for (void *function : {found, table[1]}) std::printf("novel %d\n", Novel(function)(1, 2, 3, 4, 5, 6, 7, 8, 1000));
  std::printf("table %p %p %d\n", table[0], table[2], *(int *)table[3]);
  try {
    cuCtxSynchronize();
  } catch (int thrown) {
    std::printf("caught %d\n", thrown);
  }
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  std::printf("has %d %d\n", dlsym(driver, "cuInit") != nullptr, dlsym(driver, "cuMemAlloc_v2") != nullptr);
  return cuMipmappedArrayGetSparseProperties(nullptr, nullptr);
}
#endif
