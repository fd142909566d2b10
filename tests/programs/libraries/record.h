// Prints one `label: answer` line for each call, to be compared with a recording of NVIDIA's library.
// NVIDIA's libraries follow some null pointers; such a call is recorded as `crash`.
#pragma once

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <string>

inline sigjmp_buf before_call;

template <class Call>
void record(const std::string& label, Call call) {
  std::signal(SIGSEGV, [](int) { siglongjmp(before_call, 1); });
  std::signal(SIGFPE, [](int) { siglongjmp(before_call, 1); });
  if (sigsetjmp(before_call, 1))
    std::printf("%s: crash\n", label.c_str());
  else
    std::printf("%s: %s\n", label.c_str(), std::string(call()).c_str());
  std::fflush(stdout);
  std::signal(SIGSEGV, SIG_DFL);
  std::signal(SIGFPE, SIG_DFL);
}

template <class... Numbers>
std::string numbers(Numbers... values) {
  return ((" " + std::to_string(static_cast<long long>(values))) + ...);
}

// The including program says how a status prints, in `describe`.
#define RECORD(call) record(#call, [&] { return describe(call); })

// Also prints what a successful call wrote.
#define RECORD_OUTPUTS(call, ...)                                     \
  record(#call, [&] {                                                 \
    auto status_ = call;                                              \
    return describe(status_) + (status_ ? "" : numbers(__VA_ARGS__)); \
  })
