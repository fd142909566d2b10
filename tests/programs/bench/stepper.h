// Counts the instructions of a call exactly, by having the processor trap after each one.
#pragma once
#include <signal.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "owners.h"

#define OK(call) \
    if (int status = (call)) std::fprintf(stderr, "%s gave %d\n", #call, status), std::exit(1)

// The side of the matrices, and the channels and side of the convolution's input.
const int SIDE = 64, CHANNELS = 32, PIXELS = 8;

inline std::array<long, 3> counts;

inline void on_step(int, siginfo_t *, void *context) {
    static Owner owner;
    static void *last;
    void *at = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    // A string instruction traps once for each element.
    if (at == last) return;
    last = at;
    if (Owner now = owner_of(at); now != Owner::caller) owner = now;
    counts[0] += owner != Owner::simulator;
    counts[1] += owner == Owner::ours;
    for (void *allocator : {(void *)malloc, (void *)calloc, (void *)realloc, (void *)posix_memalign})
        counts[2] += owner == Owner::ours && at == allocator;
}

// Prints the counts of the median call. The GPU is idle before each.
template <class Call, class Wait> void measure(const char *name, Call call, Wait wait) {
    struct sigaction action = {};
    action.sa_sigaction = on_step, action.sa_flags = SA_SIGINFO;
    sigaction(SIGTRAP, &action, nullptr);
    for (int turn = 0; turn < 20; turn++) OK(call() || wait());
    std::array<decltype(counts), 5> all;
    for (auto &one : all) {
        counts = {};
        __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | 0x100);
        int failure = call();
        __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~0x100ull);
        OK(failure || wait());
        one = counts;
    }
    std::sort(all.begin(), all.end());
    std::printf("%s %ld %ld %ld\n", name, all[2][0], all[2][1], all[2][2]);
}
