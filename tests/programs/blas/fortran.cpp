// Fortran's BLAS on cuBLAS, for the reference test programs. Their arrays are static or on the stack,
// so both are registered with CUDA and nothing is copied.
#include <alloca.h>
#include <cublas_v2.h>
#include <dlfcn.h>
#include <link.h>

#include <cstdarg>

#include "../libraries/support.h"

extern "C" void* __libc_stack_end;

static void share(size_t start, size_t end) {
  start &= ~4095ul;
  CHECK(cudaHostRegister((void*)start, (end - start + 4095) & ~4095ul, cudaHostRegisterMapped));
}

static cublasHandle_t start() {
  const size_t DEPTH = 1 << 20;
  void* stack = memset(alloca(DEPTH), 0, DEPTH);
  share(size_t(stack) + 4096, size_t(__libc_stack_end));
  // The first object is the program.
  dl_iterate_phdr([](dl_phdr_info* program, size_t, void*) {
    for (auto* it = program->dlpi_phdr; it < program->dlpi_phdr + program->dlpi_phnum; it++)
      if (it->p_type == PT_LOAD && it->p_flags & PF_W) share(program->dlpi_addr + it->p_vaddr, program->dlpi_addr + it->p_vaddr + it->p_memsz);
    return 1;
  }, nullptr);
  cublasHandle_t handle;
  CHECK(cublasCreate(&handle));
  return handle;
}

// A letter of `kinds` for each parameter: i is an integer, h a scalar, * an array, and t, u, d and s the
// four choices. For cuBLAS alone, = repeats the last array and its leading dimension, and r is `result`.
static void call(const char* name, const char* kinds, void* result, void* first, va_list rest) {
  static cublasHandle_t handle = start();
  long a[16] = {long(handle)}, *next = a + 1;
  for (const char* kind = kinds; *kind; kind++, next++) {
    void* given = kind == kinds ? first : strchr("=r", *kind) ? result : va_arg(rest, void*);
    const char* choices = *kind == 't' ? "NTC" : *kind == 'u' ? "LU" : *kind == 'd' ? "NU" : *kind == 's' ? "LR" : nullptr;
    if (choices) *next = strchr(choices, *(char*)given) - choices;
    else if (*kind == 'i') *next = *(int*)given;
    else if (*kind == '*') CHECK(cudaHostGetDevicePointer((void**)next, given, 0));
    else if (*kind == '=') next[0] = next[-2], next[1] = next[-1];
    else *next = long(given);
  }
  CHECK(((int (*)(...))dlsym(RTLD_DEFAULT, name))(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14]));
  CHECK(cudaStreamSynchronize(nullptr));
}

#define FUNCTION(Result, fortran, cublas, kinds)          \
  extern "C" Result fortran##_(void* first, ...) {        \
    va_list rest;                                         \
    va_start(rest, first);                                \
    alignas(16) Result result{};                          \
    call("cublas" #cublas "_v2", kinds, &result, first, rest); \
    va_end(rest);                                         \
    return result;                                        \
  }
#define REAL(name, kinds) FUNCTION(int, s##name, S##name, kinds) FUNCTION(int, d##name, D##name, kinds)
#define COMPLEX(name, kinds) FUNCTION(int, c##name, C##name, kinds) FUNCTION(int, z##name, Z##name, kinds)
#define ALL(name, kinds) REAL(name, kinds) COMPLEX(name, kinds)
#define MEASURE(name) \
  FUNCTION(float, s##name, S##name, "i*ir") FUNCTION(double, d##name, D##name, "i*ir") \
  FUNCTION(float, sc##name, Sc##name, "i*ir") FUNCTION(double, dz##name, Dz##name, "i*ir")

MEASURE(nrm2) MEASURE(asum)
FUNCTION(int, isamax, Isamax, "i*ir") FUNCTION(int, idamax, Idamax, "i*ir")
FUNCTION(int, icamax, Icamax, "i*ir") FUNCTION(int, izamax, Izamax, "i*ir")
FUNCTION(float, sdot, Sdot, "i*i*ir") FUNCTION(double, ddot, Ddot, "i*i*ir")
FUNCTION(cuComplex, cdotu, Cdotu, "i*i*ir") FUNCTION(cuDoubleComplex, zdotu, Zdotu, "i*i*ir")
FUNCTION(cuComplex, cdotc, Cdotc, "i*i*ir") FUNCTION(cuDoubleComplex, zdotc, Zdotc, "i*i*ir")
FUNCTION(int, csscal, Csscal, "ih*i") FUNCTION(int, zdscal, Zdscal, "ih*i")
ALL(scal, "ih*i") ALL(axpy, "ih*i*i") ALL(copy, "i*i*i") ALL(swap, "i*i*i")
REAL(rot, "i*i*ihh") REAL(rotm, "i*i*ih") REAL(rotg, "hhhh") REAL(rotmg, "hhhhh")

ALL(gemv, "tiih*i*ih*i") ALL(gbmv, "tiiiih*i*ih*i")
ALL(trmv, "utdi*i*i") ALL(tbmv, "utdii*i*i") ALL(tpmv, "utdi**i")
ALL(trsv, "utdi*i*i") ALL(tbsv, "utdii*i*i") ALL(tpsv, "utdi**i")
REAL(symv, "uih*i*ih*i") REAL(sbmv, "uiih*i*ih*i") REAL(spmv, "uih**ih*i")
COMPLEX(hemv, "uih*i*ih*i") COMPLEX(hbmv, "uiih*i*ih*i") COMPLEX(hpmv, "uih**ih*i")
REAL(ger, "iih*i*i*i") COMPLEX(geru, "iih*i*i*i") COMPLEX(gerc, "iih*i*i*i")
REAL(syr, "uih*i*i") REAL(spr, "uih*i*") REAL(syr2, "uih*i*i*i") REAL(spr2, "uih*i*i*")
COMPLEX(her, "uih*i*i") COMPLEX(hpr, "uih*i*") COMPLEX(her2, "uih*i*i*i") COMPLEX(hpr2, "uih*i*i*")

ALL(gemm, "ttiiih*i*ih*i") ALL(symm, "suiih*i*ih*i") COMPLEX(hemm, "suiih*i*ih*i")
ALL(syrk, "utiih*ih*i") COMPLEX(herk, "utiih*ih*i") ALL(syr2k, "utiih*i*ih*i") COMPLEX(her2k, "utiih*i*ih*i")
ALL(trmm, "sutdiih*i*i=") ALL(trsm, "sutdiih*i*i")

// cuBLAS has no product of floats that is summed in doubles, so these widen their vectors first.
extern "C" double dsdot_(int* n, float* x, int* incx, float* y, int* incy) {
  double wide[2][64];
  for (int it = 0; it < *n; it++)
    for (int step = 0; step < 2; step++) wide[step][it * abs(step ? *incy : *incx)] = step ? y[it * abs(*incy)] : x[it * abs(*incx)];
  return ddot_(n, wide[0], incx, wide[1], incy);
}

extern "C" float sdsdot_(int* n, float* start, float* x, int* incx, float* y, int* incy) { return *start + dsdot_(n, x, incx, y, incy); }
