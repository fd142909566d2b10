// What the cuBLAS and cuDNN test programs share: checked calls, seeded numbers, and device arrays
// whose element type is chosen at run time. The host side of every array is in doubles.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime_api.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <string>
#include <vector>

// Success is 0 in the runtime, cuBLAS and cuDNN alike.
#define CHECK(call)                                                                   \
  do {                                                                                \
    if (int status_ = static_cast<int>(call)) {                                       \
      std::printf("%s:%d: %s gave status %d\n", __FILE__, __LINE__, #call, status_);  \
      std::exit(1);                                                                   \
    }                                                                                 \
  } while (0)

// Set by `--nvidia`, which allows what NVIDIA's libraries do and ours must not: some of their
// kernels round a 16-bit sum before adding the old output, or read the inputs although alpha is 0,
// and they decline some mixes of layouts.
inline bool on_nvidia;

// A linear congruential generator, so that every machine draws the same numbers.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}
  int between(int low, int high) { return low + static_cast<int>(next() % (high - low + 1)); }
  double real() { return next() / 2147483648.0 - 1.0; }  // in [-1, 1)
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[next() % choices.size()];
  }

 private:
  uint32_t next() {
    state_ = state_ * 6364136223846793005ull + 1442695040888963407ull;
    return static_cast<uint32_t>(state_ >> 32);
  }
  uint64_t state_;
};

enum class Type { f16, bf16, f32, f64 };

inline size_t size_of(Type type) { return type == Type::f64 ? 8 : type == Type::f32 ? 4 : 2; }

// The largest relative error of one rounding to nearest.
inline double roundoff(Type type) {
  const int significand_bits[] = {11, 8, 24, 53};
  return std::ldexp(1.0, -significand_bits[static_cast<int>(type)]);
}

inline void encode(Type type, double value, void* bytes) {
  switch (type) {
    case Type::f16: *static_cast<__half*>(bytes) = __float2half(value); break;
    case Type::bf16: *static_cast<__nv_bfloat16*>(bytes) = __float2bfloat16(value); break;
    case Type::f32: *static_cast<float*>(bytes) = value; break;
    case Type::f64: *static_cast<double*>(bytes) = value; break;
  }
}

inline double decode(Type type, const void* bytes) {
  switch (type) {
    case Type::f16: return __half2float(*static_cast<const __half*>(bytes));
    case Type::bf16: return __bfloat162float(*static_cast<const __nv_bfloat16*>(bytes));
    case Type::f32: return *static_cast<const float*>(bytes);
    default: return *static_cast<const double*>(bytes);
  }
}

// An alpha or a beta in host memory.
struct Scalar {
  Scalar(Type type, double value) { encode(type, value, bytes); }
  alignas(8) char bytes[8];
};

inline double rounded(Type type, double value) { return decode(type, Scalar(type, value).bytes); }

// How far `alpha * (a sum of products) + beta * old` may lie from its exact value when it is summed
// in `sum`, in any order, and then rounded once to `output`. `magnitude` is the same expression
// over absolute values, and `old` includes beta. The last term is half a step between subnormal halves.
inline double error_bound(Type sum, Type output, int terms, double magnitude, double exact, double old) {
  double rounded_values = std::fabs(exact) + (on_nvidia && old ? std::fabs(exact - old) + std::fabs(old) : 0);
  return 2 * (terms + 3) * roundoff(sum) * magnitude + roundoff(output) * rounded_values +
         (output == Type::f16 ? std::ldexp(1.0, -25) : 0);
}

class DeviceArray {
 public:
  DeviceArray(Type type, const std::vector<double>& values) : type_(type), count_(values.size()) {
    std::vector<char> bytes(count_ * size_of(type));
    for (size_t i = 0; i < count_; i++) encode(type, values[i], &bytes[i * size_of(type)]);
    CHECK(cudaMalloc(&data_, bytes.size()));
    CHECK(cudaMemcpy(data_, bytes.data(), bytes.size(), cudaMemcpyHostToDevice));
    CHECK(cudaStreamSynchronize(nullptr));
  }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  void* at(size_t index = 0) const { return static_cast<char*>(data_) + index * size_of(type_); }

  // Reads the array once the work queued on `stream`, and no other, is done.
  std::vector<double> read(cudaStream_t stream = nullptr) const {
    std::vector<char> bytes(count_ * size_of(type_));
    CHECK(cudaMemcpyAsync(bytes.data(), data_, bytes.size(), cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
    std::vector<double> values(count_);
    for (size_t i = 0; i < count_; i++) values[i] = decode(type_, &bytes[i * size_of(type_)]);
    return values;
  }

 private:
  Type type_;
  size_t count_;
  void* data_ = nullptr;
};

// Addresses in device memory, as a batched function takes them. Freeing waits for the GPU.
class AddressList {
 public:
  explicit AddressList(const std::vector<const void*>& addresses) {
    CHECK(cudaMalloc(&data_, (addresses.size() + 1) * sizeof(void*)));
    CHECK(cudaMemcpy(data_, addresses.data(), addresses.size() * sizeof(void*), cudaMemcpyHostToDevice));
  }
  AddressList(const AddressList&) = delete;
  ~AddressList() { cudaFree(data_); }

  template <class T>
  T* const* of() const {
    return static_cast<T* const*>(data_);
  }

 private:
  void* data_ = nullptr;
};

// What an output array must hold: each element's exact value and how far it may be off.
struct Expectation {
  explicit Expectation(const std::vector<double>& unchanged)
      : values(unchanged), bounds(unchanged.size(), 0.0) {}

  bool met_by(const std::vector<double>& actual, const std::string& what) const {
    for (size_t i = 0; i < values.size(); i++) {
      if (std::fabs(actual[i] - values[i]) <= bounds[i]) continue;
      std::printf("%s: element %zu is %.9g, not %.9g within %.3g\n", what.c_str(), i, actual[i],
                  values[i], bounds[i]);
      return false;
    }
    return true;
  }

  std::vector<double> values, bounds;
};

// A named group of cases, which gives the number that failed.
struct Group {
  const char* name;
  int (*run)();
};

// Runs the groups that the command line names, and gives the program's exit status.
inline int run_groups(int argc, char** argv, std::initializer_list<Group> groups) {
  int failures = 0;
  on_nvidia = argc > 1 && !std::strcmp(argv[1], "--nvidia");
  for (int i = 1 + on_nvidia; i < argc; i++) {
    int failed = 1;
    for (const Group& group : groups)
      if (!std::strcmp(group.name, argv[i])) failed = group.run();
    std::printf("%s: %s\n", argv[i], failed ? "FAILED" : "ok");
    failures += failed;
  }
  return failures || argc < 2;
}
