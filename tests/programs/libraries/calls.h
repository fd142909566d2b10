// Runs a program's calls in one of two ways, each to be compared with a recording of NVIDIA's library.
//
// - `results` prints what the calls make. An array is given as weighted sums, each `value±bound`.
// - `wrong` spoils each argument of each function's first call in turn, and prints the statuses. These
//   calls are captured and never run, as NVIDIA's libraries let some through to a fault on the GPU.
//
// The program defines `brief`, a status as one word, and may specialise `WrongValues`.
#pragma once

#include <set>
#include <tuple>

#include "record.h"
#include "support.h"

inline bool spoiling;
inline std::set<std::string> spoilt_functions;
inline cudaStream_t stream;

inline void start(int argc, char** argv) {
  spoiling = argc > 1 && !std::strcmp(argv[1], "wrong");
  CHECK(cudaStreamCreate(&stream));
}

template <class T>
struct WrongValues {
  static std::vector<T> of(T) {
    if constexpr (std::is_pointer_v<T>) return {nullptr};
    else if constexpr (std::is_enum_v<T>) return {T(99)};
    else if constexpr (std::is_signed_v<T>) return {T(-1)};
    else return {};
  }
};
template <>
struct WrongValues<cudaStream_t> {
  static std::vector<cudaStream_t> of(cudaStream_t) { return {}; }
};

template <class Call>
std::string captured(Call call) {
  std::string answer = "crash";
  std::signal(SIGSEGV, [](int) { siglongjmp(before_call, 1); });
  std::signal(SIGFPE, [](int) { siglongjmp(before_call, 1); });
  CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  if (!sigsetjmp(before_call, 1)) answer = brief(call());
  cudaGraph_t graph;
  if (!cudaStreamEndCapture(stream, &graph)) cudaGraphDestroy(graph);
  cudaGetLastError();
  std::signal(SIGSEGV, SIG_DFL);
  return answer;
}

template <size_t I, class Function, class Arguments>
std::string spoil_from(Function function, const Arguments& valid) {
  std::string answers;
  if constexpr (I < std::tuple_size_v<Arguments>) {
    for (auto value : WrongValues<std::tuple_element_t<I, Arguments>>::of(std::get<I>(valid))) {
      Arguments spoilt = valid;
      std::get<I>(spoilt) = value;
      answers += numbers(I) + "=" + captured([&] { return std::apply(function, spoilt); });
    }
    answers += spoil_from<I + 1>(function, valid);
  }
  return answers;
}

template <class Status, class... Parameters, class... Given>
void call(const char* name, Status (*function)(Parameters...), Given&&... given) {
  const std::tuple<Parameters...> arguments{static_cast<Parameters>(given)...};
  if (spoiling && spoilt_functions.insert(name).second) {
    std::printf("%s:%s\n", name, spoil_from<0>(function, arguments).c_str());
  }
  if (Status status = std::apply(function, arguments)) std::printf("%s gave %s\n", name, brief(status).c_str());
  std::fflush(stdout);
}
#define CALL(function, ...) call(#function, function, __VA_ARGS__)

// Each element may be off by a few roundings, or by the errors of floats' elementary functions.
inline std::string digest(Type type, const std::vector<double>& values) {
  Random random(values.size());
  double sums[3] = {}, squares = 0;
  int nans = 0;
  for (double value : values) {
    nans += std::isnan(value);
    for (double& sum : sums) sum += random.pick({-1, 1}) * (1 + random.real() / 2) * (std::isnan(value) ? 0 : value);
    squares += std::isnan(value) ? 0 : value * value;
  }
  std::string text = nans ? " " + std::to_string(nans) + " NaN" : "";
  for (double sum : sums) {
    char number[60];
    std::snprintf(number, sizeof number, " %.*g±%.1g", type == Type::f64 ? 15 : 8, sum,
                  (size_of(type) == 2 ? 4 : type == Type::f32 ? 64 : 1024) * roundoff(type) * std::sqrt(squares));
    text += number;
  }
  return text;
}

inline void show(const std::string& label, const std::string& text) {
  if (!spoiling) std::printf("%s:%s\n", label.c_str(), text.c_str());
}

inline std::string name(Type type) { return std::vector<std::string>{"f16", "bf16", "f32", "f64"}[int(type)]; }
