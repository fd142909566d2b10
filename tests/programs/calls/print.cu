// Device printf. Each format is printed twice: as a literal, and as a string that a kernel finds in memory.
#include <cmath>

#include "device.h"

__device__ const char *volatile disguise;

template <class... T> __device__ void from_memory(const char *format, T... values) {
    disguise = format;
    printf(" = %d\n", printf(disguise, values...));
}

#define BOTH(...) printf(" = %d\n", printf(__VA_ARGS__)), from_memory(__VA_ARGS__)

__global__ void print_formats(int i, long long big, double real) {
    BOTH("plain text, 100%% of it");
    BOTH("%d %i %u %o %x %X %c", -i, i, -i, i, -i, i, 'A' + i);
    BOTH("[%5d] [%-5d] [%05d] [%+d] [% d] [%.3d] [%#x] [%#o] [%3c]", i, i, i, i, i, i, i, i, 'z');
    BOTH("%hd %hu %hx", 70000 + i, -i, -i);
    BOTH("%d %lld %d %llu %llx %ld %lu %#lX", i, -big, i, -big, big, (long)-big, (long)big, (long)big);
    BOTH("%f %e %E %g %G %a %A %lf", real, real, real, real, real * 1e-20, real, real, real);
    BOTH("%d [%10.3f] [%-10.1e] [%+.0f] [%#.0f] [%010.2f] %.20f", i, real, real, real, real, -real, (float)real);
    BOTH("%f %f %g %f %f", real / 0, -real / 0, -0.0 * real, fabs(nan("")), 1e300 * real);
    BOTH("%p %p [%20p]", (void *)big, nullptr, (void *)big);
    BOTH("%s|%10s|%-10s|%.2s|%s|%d %s", "one", "two", "three", "four", "", i, "h\xc3\xa9 %d");
    BOTH("[%*d] [%-*d] [%*d] %F", i, i, i, i, -i, i, real);
    BOTH("%d%d%d%d%d%d%d%d %d%d%d%d%d%d%d%d %d%d%d%d%d%d%d%d %d%d%d%d%d%d%d%d", 1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3,
         4, 5, 6, 7, 8, 1, 2, 3, 4, 5, 6, 7, 8, 1, 2, 3, 4, 5, 6, 7, i);
    BOTH("%s", (const char *)nullptr);
    from_memory(nullptr);
    from_memory("");
}

CASE(formats) {
    print_formats<<<1, 1>>>(7, 0x123456789abcLL, 3.14159265358979);
    finish();
}

__constant__ char constant_text[] = "constant";

__global__ void print_strings(char *global, int letter) {
    __shared__ char shared[8];
    char local[8] = {};
    for (int i = 0; i < letter % 8; i++) local[i] = shared[i] = letter + i, shared[i + 1] = 0;
    printf("%s %s %s %s\n", global, constant_text, shared, local);
    global[0] = 'G';
    printf("%s\n", global);
    global[1] = 'L';
}

CASE(strings_are_read_at_the_call) {
    char *global = managed<char>(16);
    strcpy(global, "global");
    print_strings<<<1, 1>>>(global, 'e');
    finish();
}

__global__ void print_lanes() {
    printf("%d,", threadIdx.x);
    __syncwarp();
    if (threadIdx.x % 8 == 7) printf("%s;", threadIdx.x < 16 ? "low" : "a longer one");
    __syncwarp();
    if (threadIdx.x == 0) printf("\n");
}

CASE(a_warp_prints_in_the_order_of_its_lanes) {
    print_lanes<<<1, 32>>>();
    finish();
}

__global__ void say(int number) { printf("device %d\n", number); }
__global__ void say_each(int times) {
    for (int i = 0; i < times; i++) printf("%08d\n", (blockIdx.x * blockDim.x + threadIdx.x) * times + i);
}

CASE(output_is_there_after_each_kind_of_wait) {
    int *device, host;
    cudaStream_t stream;
    cudaEvent_t event;
    cudaMalloc(&device, 4), cudaStreamCreate(&stream), cudaEventCreate(&event);
    say<<<1, 1>>>(1), RUN(cudaDeviceSynchronize());
    say<<<1, 1, 0, stream>>>(2), RUN(cudaStreamSynchronize(stream));
    say<<<1, 1, 0, stream>>>(3), cudaEventRecord(event, stream), RUN(cudaEventSynchronize(event));
    say<<<1, 1>>>(4), RUN(cudaMemcpy(&host, device, 4, cudaMemcpyDeviceToHost));
    say<<<1, 1, 0, stream>>>(5), cudaLaunchHostFunc(stream, [](void *) { puts("host function"); }, nullptr), finish();
    say<<<1, 1, 0, stream>>>(6);
    cudaStreamAddCallback(stream, [](cudaStream_t, cudaError_t, void *) { puts("callback"); }, nullptr, 0), finish();
    say<<<1, 1>>>(7), RUN(cudaFree(device));
    say<<<1, 1>>>(8), RUN(cudaDeviceReset());
    say<<<1, 1>>>(9), finish();
}

// Waits for the kernels so far, with no call that flushes their output.
static void wait_quietly() {
    static volatile int *done;
    static int *zero;
    if (!done) cudaMallocHost((void **)&done, 4), cudaMalloc(&zero, 4), cudaMemset(zero, 0, 4);
    *done = 1;
    cudaMemcpyAsync((void *)done, zero, 4, cudaMemcpyDeviceToHost);
    while (*done) usleep(100);
}

CASE(output_appears_without_a_wait) {
    FILE *file = tmpfile();
    int kept = dup(1);
    dup2(fileno(file), 1);
    say<<<1, 1>>>(1);
    while (lseek(1, 0, SEEK_CUR) == 0) usleep(1000);
    dup2(kept, 1);
    SHOW(lseek(fileno(file), 0, SEEK_CUR));
}

CASE(buffered_output_keeps_its_order) {
    static char buffer[4096];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    puts("host");
    say<<<1, 1>>>(1);
    cudaDeviceSynchronize();
    SHOW(write(1, "raw\n", 4));
}

// Runs `body` with stdout in a file, and counts the different numbers in that.
template <class Body> size_t distinct_lines(Body body) {
    FILE *file = tmpfile();
    int kept = dup(1), number;
    dup2(fileno(file), 1), body(), dup2(kept, 1), rewind(file);
    std::vector<bool> seen(1 << 20);
    size_t count = 0;
    while (fscanf(file, "%d", &number) == 1) count += !seen.at(number), seen[number] = true;
    return count;
}

CASE(the_buffer_is_used_again_and_again) {
    RUN(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 1 << 20));
    int whole_rounds = 0;
    for (int i = 0; i < 60; i++) whole_rounds += distinct_lines([] { say_each<<<8, 64>>>(4), cudaDeviceSynchronize(); }) == 2048;
    SHOW(whole_rounds);
}

CASE(the_limit) {
    size_t size;
    RUN(cudaDeviceGetLimit(&size, cudaLimitPrintfFifoSize));
    SHOW(size >= 1 << 20);
    RUN(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 64 << 20));
    RUN(cudaDeviceGetLimit(&size, cudaLimitPrintfFifoSize));
    SHOW(size >> 20);
    SHOW(distinct_lines([] { say_each<<<10, 100>>>(100), cudaDeviceSynchronize(); }));
    RUN(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 32 << 20));
}

CASE(a_full_buffer_loses_lines_and_goes_on) {
    RUN(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 1 << 20));
    size_t lines = distinct_lines([] {
        wait_quietly();
        // Nothing can be written meanwhile.
        flockfile(stdout), say_each<<<10, 100>>>(200), wait_quietly(), funlockfile(stdout);
        cudaDeviceSynchronize();
    });
    SHOW(lines >= 1000 && lines < 200000);
    say<<<1, 1>>>(1);
    finish();
}
