// Prints what cuBLAS answers to queries and to wrong calls. `statuses.txt` is NVIDIA's output.
#include <cublasLt.h>
#include <cublas_v2.h>

#include "../libraries/record.h"
#include "../libraries/support.h"

namespace {

std::string describe(cublasStatus_t status) { return cublasGetStatusName(status); }

// A valid 4x3x2 product, for each case to spoil.
struct Product {
  cublasHandle_t handle;
  const void *alpha, *beta, *a, *b;
  void* c;
  int op_a = CUBLAS_OP_N, op_b = CUBLAS_OP_N, m = 4, n = 3, k = 2, lda = 4, ldb = 2, ldc = 4, batch = 2;
  int type_a = CUDA_R_32F, type_b = CUDA_R_32F, type_c = CUDA_R_32F;
  int compute = CUBLAS_COMPUTE_32F, algorithm = CUBLAS_GEMM_DEFAULT;

  template <class T, class Gemm>
  cublasStatus_t typed(Gemm gemm) const {
    return gemm(handle, cublasOperation_t(op_a), cublasOperation_t(op_b), m, n, k, (const T*)alpha,
                (const T*)a, lda, (const T*)b, ldb, (const T*)beta, (T*)c, ldc);
  }
  cublasStatus_t sgemm() const { return typed<float>(cublasSgemm); }
  cublasStatus_t hgemm() const { return typed<__half>(cublasHgemm); }
  cublasStatus_t batched() const {
    return cublasSgemmStridedBatched(handle, cublasOperation_t(op_a), cublasOperation_t(op_b), m, n, k,
                                     (const float*)alpha, (const float*)a, lda, 16, (const float*)b, ldb,
                                     16, (const float*)beta, (float*)c, ldc, 16, batch);
  }
  cublasStatus_t sgemm_ex() const {
    return cublasSgemmEx(handle, cublasOperation_t(op_a), cublasOperation_t(op_b), m, n, k,
                         (const float*)alpha, a, cudaDataType(type_a), lda, b, cudaDataType(type_b), ldb,
                         (const float*)beta, c, cudaDataType(type_c), ldc);
  }
  cublasStatus_t ex() const {
    return cublasGemmEx(handle, cublasOperation_t(op_a), cublasOperation_t(op_b), m, n, k, alpha, a,
                        cudaDataType(type_a), lda, b, cudaDataType(type_b), ldb, beta, c,
                        cudaDataType(type_c), ldc, cublasComputeType_t(compute), cublasGemmAlgo_t(algorithm));
  }
};

#define SPOIL(function, ...)             \
  record(#function " with " #__VA_ARGS__, [&] { \
    Product p = valid;                   \
    __VA_ARGS__;                         \
    return describe(p.function());       \
  })
#define SPOIL_EACH(...) \
  SPOIL(sgemm, __VA_ARGS__), SPOIL(hgemm, __VA_ARGS__), SPOIL(batched, __VA_ARGS__), SPOIL(ex, __VA_ARGS__)

void names() {
  for (int code = 0; code <= 17; code++) {
    auto status = cublasStatus_t(code);
    std::printf("status %d: %s, %s; %s, %s\n", code, cublasGetStatusName(status), cublasGetStatusString(status),
                cublasLtGetStatusName(status), cublasLtGetStatusString(status));
  }
}

void settings(cublasHandle_t handle, void* memory) {
  int value;
  RECORD(cublasCreate(nullptr));
  RECORD(cublasDestroy(nullptr));
  RECORD(cublasGetVersion(nullptr, &value));
  RECORD(cublasGetVersion(handle, nullptr));
  RECORD_OUTPUTS(cublasGetProperty(MAJOR_VERSION, &value), value == CUBLAS_VER_MAJOR);
  RECORD(cublasGetProperty(libraryPropertyType(3), &value));
  RECORD(cublasGetProperty(MAJOR_VERSION, nullptr));
  RECORD_OUTPUTS(cublasLtGetProperty(MAJOR_VERSION, &value), value == CUBLAS_VER_MAJOR);
  RECORD(cublasLtGetProperty(libraryPropertyType(3), &value));
  RECORD(cublasLtGetProperty(MAJOR_VERSION, nullptr));
  RECORD_OUTPUTS(cublasGetVersion(handle, &value), value / 10000 == CUBLAS_VER_MAJOR,
                 size_t(value) == cublasLtGetVersion(), cublasGetCudartVersion() / 1000 == CUBLAS_VER_MAJOR,
                 cublasLtGetCudartVersion() / 1000 == CUBLAS_VER_MAJOR);

  cudaStream_t stream;
  RECORD_OUTPUTS(cublasGetStream(handle, &stream), uintptr_t(stream));
  RECORD(cublasSetStream(handle, cudaStreamPerThread));
  RECORD_OUTPUTS(cublasGetStream(handle, &stream), uintptr_t(stream));
  RECORD(cublasSetStream(handle, nullptr));
  RECORD(cublasSetStream(nullptr, nullptr));
  RECORD(cublasGetStream(nullptr, &stream));
  RECORD(cublasGetStream(handle, nullptr));

  cublasPointerMode_t pointers;
  RECORD_OUTPUTS(cublasGetPointerMode(handle, &pointers), pointers);
  for (int mode : {1, 2, -1, 0}) {
    record("pointer mode" + numbers(mode), [&] { return describe(cublasSetPointerMode(handle, cublasPointerMode_t(mode))); });
    RECORD_OUTPUTS(cublasGetPointerMode(handle, &pointers), pointers);
  }
  RECORD(cublasSetPointerMode(nullptr, CUBLAS_POINTER_MODE_HOST));
  RECORD(cublasGetPointerMode(nullptr, &pointers));
  RECORD(cublasGetPointerMode(handle, nullptr));

  cublasMath_t math;
  RECORD_OUTPUTS(cublasGetMathMode(handle, &math), math);
  for (int mode : {1, 2, 3, 7, 16, 17, 19, 23, 32, -1, 0}) {
    record("math mode" + numbers(mode), [&] { return describe(cublasSetMathMode(handle, cublasMath_t(mode))); });
    RECORD_OUTPUTS(cublasGetMathMode(handle, &math), math);
  }
  RECORD(cublasSetMathMode(nullptr, CUBLAS_DEFAULT_MATH));
  RECORD(cublasGetMathMode(nullptr, &math));
  RECORD(cublasGetMathMode(handle, nullptr));

  cublasAtomicsMode_t atomics;
  RECORD_OUTPUTS(cublasGetAtomicsMode(handle, &atomics), atomics);
  for (int mode : {1, 2, 0}) {
    record("atomics mode" + numbers(mode), [&] { return describe(cublasSetAtomicsMode(handle, cublasAtomicsMode_t(mode))); });
    RECORD_OUTPUTS(cublasGetAtomicsMode(handle, &atomics), atomics);
  }
  RECORD(cublasGetAtomicsMode(handle, nullptr));

  RECORD(cublasSetWorkspace(nullptr, memory, 256));
  RECORD(cublasSetWorkspace(handle, static_cast<char*>(memory) + 4, 256));
  RECORD(cublasSetWorkspace(handle, nullptr, 256));
  RECORD(cublasSetWorkspace(handle, nullptr, 0));
  RECORD(cublasSetWorkspace(handle, memory, 256));
  RECORD(cublasSetStream(handle, nullptr));
}

void products(const Product& valid) {
  SPOIL_EACH(p.m = 4);
  SPOIL_EACH(p.handle = nullptr);
  SPOIL_EACH(p.handle = nullptr, p.m = -1);
  SPOIL_EACH(p.op_a = 3);
  SPOIL_EACH(p.op_b = 4);
  SPOIL_EACH(p.op_a = -1);
  SPOIL_EACH(p.m = -1);
  SPOIL_EACH(p.n = -1);
  SPOIL_EACH(p.k = -1);
  SPOIL_EACH(p.lda = 3);
  SPOIL_EACH(p.ldb = 1);
  SPOIL_EACH(p.ldc = 3);
  SPOIL_EACH(p.op_a = CUBLAS_OP_T, p.lda = 2);
  SPOIL_EACH(p.op_a = CUBLAS_OP_T, p.lda = 1);
  SPOIL_EACH(p.op_b = CUBLAS_OP_T);
  SPOIL_EACH(p.m = 0, p.lda = 0);
  SPOIL_EACH(p.m = 0, p.ldc = 0);
  SPOIL_EACH(p.k = 0, p.ldb = 0);
  SPOIL_EACH(p.n = 0, p.lda = 3);
  SPOIL_EACH(p.n = 0, p.a = p.b = p.c = nullptr);
  SPOIL_EACH(p.k = 0, p.a = p.b = nullptr);
  SPOIL_EACH(p.n = 0, p.alpha = p.beta = nullptr);
  SPOIL(sgemm, p.alpha = nullptr);
  SPOIL(hgemm, p.alpha = nullptr);
  SPOIL(sgemm, p.beta = nullptr);
  SPOIL(hgemm, p.beta = nullptr);
  SPOIL(batched, p.batch = -1);
  SPOIL(batched, p.batch = 0);
  SPOIL(batched, p.batch = 0, p.lda = 3);
  for (int algorithm : {-2, 0, 23, 24, 98, 99, 115, 116, 5000})
    record("algorithm" + numbers(algorithm), [&] {
      Product p = valid;
      p.algorithm = algorithm;
      return describe(p.ex());
    });
  SPOIL(ex, p.type_a = 99);
  SPOIL(ex, p.type_c = 99);
  SPOIL(ex, p.type_a = p.type_b = p.type_c = 99);
  SPOIL(ex, p.type_a = CUDA_R_16F);
  SPOIL(ex, p.type_a = CUDA_R_16F, p.m = 0);
  SPOIL(ex, p.type_a = CUDA_R_16F, p.m = -1);
  SPOIL(sgemm_ex, p.type_a = CUDA_R_16F);
  SPOIL(sgemm_ex, p.type_a = p.type_b = p.type_c = CUDA_R_64F);
  SPOIL(sgemm_ex, p.type_a = p.type_b = p.type_c = CUDA_R_16BF);

  // One line for each compute type, with a status for each pair of input and output types.
  const int types[] = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F};
  for (int compute : {0, 1, 2, 3, 63, 64, 65, 68, 69, 70, 71, 72, 74, 75, 77, 99})
    record("compute type" + numbers(compute), [&] {
      std::string statuses = "statuses";
      Product p = valid;
      p.compute = compute;
      p.alpha = p.beta;  // zero in every type
      for (int input : types)
        for (int output : types) {
          p.type_a = p.type_b = input, p.type_c = output;
          statuses += numbers(p.ex());
        }
      return statuses;
    });
}

// Calls whose outcome NVIDIA leaves undefined.
void undefined(Product valid) {
  SPOIL_EACH(p.alpha = nullptr);
  SPOIL_EACH(p.beta = nullptr);
  SPOIL_EACH(p.a = nullptr);
  SPOIL_EACH(p.b = nullptr);
  SPOIL_EACH(p.c = nullptr);
  CHECK(cublasCreate(&valid.handle));
  CHECK(cublasDestroy(valid.handle));
  SPOIL(sgemm, "a destroyed handle");
  RECORD(cublasSetStream(valid.handle, nullptr));
  RECORD(cublasDestroy(valid.handle));

  cudaStream_t destroyed;
  CHECK(cublasCreate(&valid.handle));
  CHECK(cudaStreamCreate(&destroyed));
  CHECK(cublasSetStream(valid.handle, destroyed));
  CHECK(cudaStreamDestroy(destroyed));
  SPOIL(sgemm, "a destroyed stream");
  CHECK(cublasSetStream(valid.handle, nullptr));
  CHECK(cudaDeviceReset());
  SPOIL(sgemm, "a reset device");
  cublasHandle_t after_reset = valid.handle;
  RECORD(cublasDestroy(after_reset));
}

}  // namespace

int main(int argc, char** argv) {
  cublasHandle_t handle;
  CHECK(cublasCreate(&handle));
  DeviceArray memory(Type::f64, std::vector<double>(192, 0.0));
  const float one[2] = {1.001f, 0};  // not zero as a half either
  const double zero = 0;
  Product valid{handle, one, &zero, memory.at(0), memory.at(64), memory.at(128)};
  if (argc > 1 && !std::strcmp(argv[1], "undefined")) {
    undefined(valid);
  } else {
    names();
    settings(handle, memory.at());
    products(valid);
    CHECK(cudaDeviceSynchronize());
  }
  CHECK(cublasDestroy(handle));
}
