// What the programs that record cuBLAS through `calls.h` share.
#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>

#include <string>

inline std::string brief(cublasStatus_t status) { return status ? cublasLtGetStatusName(status) + sizeof "CUBLAS_STATUS" : "ok"; }

#include "../libraries/calls.h"

inline Random contents(1);

// An array of C's own types, such as integers or complex numbers.
template <class T>
struct Typed {
  explicit Typed(const std::vector<T>& values) : count(values.size()) {
    CHECK(cudaMalloc(reinterpret_cast<void**>(&data), count * sizeof(T)));
    CHECK(cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  }
  // Whole numbers from -limit to limit.
  Typed(size_t count, int limit) : Typed([&] {
    std::vector<T> values(count);
    for (T& value : values) value = contents.between(-limit, limit);
    return values;
  }()) {}

  std::vector<double> read() const {
    std::vector<T> values(count);
    CHECK(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    return {values.begin(), values.end()};
  }
  std::string text() const {
    std::string text;
    for (double value : read()) text += numbers(value);
    return text;
  }

  size_t count;
  T* data;
};

inline std::vector<double> random_values(Type type, size_t count) {
  std::vector<double> values(count);
  for (double& value : values) value = rounded(type, contents.real());
  return values;
}

inline cudaDataType data_type(Type type) {
  const cudaDataType types[] = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F};
  return types[int(type)];
}
