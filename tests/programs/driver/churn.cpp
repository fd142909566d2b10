// Sixteen threads make, use and destroy all kinds of objects, in ten rounds that together last
// $CHURN_SECONDS. After each round it prints what the process holds.
#include <dirent.h>
#include <malloc.h>

#include <chrono>
#include <mutex>
#include <random>

#include "kernels.h"

using Clock = std::chrono::steady_clock;

static std::atomic<long> turns;
static CUlibrary library;

// Objects of the primary context, which one thread makes and another destroys.
static std::mutex handing_over;
static std::vector<std::pair<CUdeviceptr, CUstream>> left_behind;

static void expect(bool is_right, const char *what) {
    if (!is_right) printf("WRONG: %s\n", what), _exit(1);
}

static CUfunction fill_of(CUmodule module) {
    CUkernel kernel;
    if (module) return function(module, "fill");
    MUST(cuLibraryGetKernel(&kernel, library, "fill"));
    return CUfunction(kernel);
}

static void turn(std::mt19937 &random) {
    auto chance = [&] { return random() % 2; };
    bool is_primary = chance(), is_pooled = chance(), is_graph = chance();
    CUcontext context;
    if (is_primary) MUST(cuDevicePrimaryCtxRetain(&context, 0)), MUST(cuCtxPushCurrent(context));
    else MUST(cuCtxCreate(&context, 0, 0));
    CUmodule module = chance() ? load() : nullptr;
    CUstream stream, reader;
    CUevent event;
    CUdeviceptr memory;
    unsigned *host, value = random();
    size_t count = 1 + random() % 4000;
    MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    MUST(cuStreamCreate(&reader, chance()));
    MUST(cuEventCreate(&event, 0));
    MUST(cuMemAllocHost((void **)&host, 4 * count));
    MUST(is_pooled ? cuMemAllocAsync(&memory, 4 * count, stream) : cuMemAlloc(&memory, 4 * count));

    if (is_graph) MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    MUST(cuMemsetD32Async(memory, ~value, count, stream));
    MUST(store(fill_of(module), memory, value, stream));
    if (is_graph) {
        CUgraph graph;
        CUgraphExec instance;
        MUST(cuStreamEndCapture(stream, &graph));
        MUST(cuGraphInstantiate(&instance, graph, 0));
        MUST(cuGraphLaunch(instance, stream));
        MUST(cuGraphDestroy(graph));
        MUST(cuGraphExecDestroy(instance));
    }
    CUstream last = chance() ? reader : CU_STREAM_PER_THREAD;
    MUST(cuEventRecord(event, stream));
    MUST(cuStreamWaitEvent(last, event, 0));
    MUST(cuMemcpyDtoHAsync(host, memory, 4 * count, last));
    MUST(cuStreamSynchronize(last));
    for (size_t it = 0; it < count; it++) expect(host[it] == (it ? ~value : value), "the result");
    if (module) {
        CUdeviceptr counter;
        MUST(cuLaunchKernel(function(module, "bump"), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
        MUST(cuModuleGetGlobal(&counter, nullptr, module, "counter"));
        expect(peek(counter) == 37, "a module's variable");
    }

    if (is_pooled) MUST(cuMemFreeAsync(memory, stream)), memory = 0;
    // A context that is destroyed frees the rest itself.
    if (!is_primary) return MUST(cuCtxDestroy(context));
    if (module) MUST(cuModuleUnload(module));
    MUST(cuMemFreeHost(host));
    MUST(cuEventDestroy(event));
    MUST(cuStreamDestroy(reader));
    MUST(cuCtxPopCurrent(nullptr));
    std::lock_guard<std::mutex> lock(handing_over);
    left_behind.push_back({memory, stream});
}

// With no context current, as a garbage collector would.
static void collect() {
    std::unique_lock<std::mutex> lock(handing_over);
    auto garbage = std::move(left_behind);
    lock.unlock();
    for (auto [memory, stream] : garbage) {
        MUST(cuMemFree(memory));
        MUST(cuStreamDestroy(stream));
        MUST(cuDevicePrimaryCtxRelease(0));
    }
}

static int entries(const char *folder) {
    DIR *listing = opendir(folder);
    int count = 0;
    while (readdir(listing)) count++;
    return closedir(listing), count;
}

static void report() {
    size_t free, total, resident = 0;
    start();
    MUST(cuCtxSynchronize());
    MUST(cuMemGetInfo(&free, &total));
    MUST(cuCtxSetCurrent(nullptr));
    MUST(cuDevicePrimaryCtxRelease(0));
    malloc_trim(0);
    FILE *status = fopen("/proc/self/statm", "r");
    expect(fscanf(status, "%*u %zu", &resident) == 1, "statm");
    fclose(status);
    printf("turns %ld heap %zu resident %zu gpu %zu files %d threads %d\n", turns.load(), mallinfo2().uordblks + mallinfo2().hblkhd,
           resident * 4096, total - free, entries("/proc/self/fd"), entries("/proc/self/task"));
}

CASE(churn) {
    MUST(cuInit(0));
    MUST(cuLibraryLoadData(&library, KERNELS, nullptr, nullptr, 0, nullptr, nullptr, 0));
    const int seconds = atoi(getenv("CHURN_SECONDS"));
    for (int round = 0; round < 10; round++) {
        // A deadlock ends the process.
        alarm(seconds / 10 + 300);
        auto end = Clock::now() + std::chrono::milliseconds(seconds * 100);
        std::vector<std::thread> threads;
        for (int thread = 0; thread < 16; thread++)
            threads.emplace_back([=] {
                std::mt19937 random(round * 16 + thread);
                do collect(), turn(random), turns++;
                while (Clock::now() < end);
            });
        for (auto &thread : threads) thread.join();
        collect();
        report();
    }
}
