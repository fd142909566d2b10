// For LD_PRELOAD. At exit it appends a line to the file $PROFILE: the samples of CPU time in our
// libraries, all those outside the simulator, our resident bytes, and the peak of our heap.
#include <execinfo.h>
#include <malloc.h>
#include <signal.h>
#include <sys/time.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "owners.h"

extern "C" void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t), __libc_free(void *);

static std::atomic<long> ours, all, heap, peak;
static bool is_started;

static void sample(int) {
    void *frames[24];
    Owner owner = Owner::caller;
    // The first frame is this function's, and the wrappers below are as the C library.
    dl_find_object own;
    _dl_find_object((void *)sample, &own);
    for (int at = 0, count = backtrace(frames, 24); at < count && owner == Owner::caller; at++)
        if (frames[at] < own.dlfo_map_start || frames[at] >= own.dlfo_map_end) owner = owner_of(frames[at]);
    ours += owner == Owner::ours;
    all += owner != Owner::simulator;
}

static void *note(void *block, long sign, void *caller) {
    if (is_started && owner_of(caller) == Owner::ours)
        if (long now = heap += sign * long(malloc_usable_size(block)); now > peak) peak = now;
    return block;
}

#define CALLER __builtin_return_address(0)
extern "C" void *malloc(size_t size) { return note(__libc_malloc(size), 1, CALLER); }
extern "C" void *calloc(size_t count, size_t size) { return note(__libc_calloc(count, size), 1, CALLER); }
extern "C" void *realloc(void *block, size_t size) { return note(__libc_realloc(note(block, -1, CALLER), size), 1, CALLER); }
extern "C" void free(void *block) { __libc_free(note(block, -1, CALLER)); }

__attribute__((constructor)) static void start() {
    // The launcher would pass the timer on to the program, but not the handler.
    if (!std::strcmp(program_invocation_short_name, "zluda")) return;
    void *frame;
    backtrace(&frame, 1);
    struct sigaction action = {};
    action.sa_handler = sample, action.sa_flags = SA_RESTART;
    itimerval often = {{0, 1000}, {0, 1000}};
    is_started = !sigaction(SIGPROF, &action, nullptr) && !setitimer(ITIMER_PROF, &often, nullptr);
}

__attribute__((destructor)) static void end() {
    if (!is_started) return;
    long resident = 0, kibibytes;
    bool is_ours = false;
    char line[4096];
    for (FILE *maps = std::fopen("/proc/self/smaps", "r"); std::fgets(line, sizeof line, maps);) {
        if (std::sscanf(line, "%lx-%lx", &kibibytes, &kibibytes) == 2) is_ours = owner_of_file(line) == Owner::ours;
        else if (is_ours && std::sscanf(line, "Rss: %ld", &kibibytes) == 1) resident += kibibytes << 10;
    }
    FILE *out = std::fopen(std::getenv("PROFILE"), "a");
    std::fprintf(out, "run %ld %ld %ld %ld\n", ours.load(), all.load(), resident, peak.load());
    std::fclose(out);
}
