// HIP's memory, copies, streams and events, as they reach the HSA layer.
#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "device.h"

using std::vector;

const size_t MiB = 1 << 20, GiB = 1 << 30;

// Its applications do not commute, so the result shows their order.
__global__ void step(unsigned *data, unsigned addend) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = data[i] * 3 + addend;
}

void step_on_host(vector<unsigned> &values, unsigned addend) {
    for (unsigned &value : values) value = value * 3 + addend;
}

__global__ void wait_for(unsigned *flag) {
    while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {
        __builtin_amdgcn_s_sleep(10);
    }
}

__global__ void raise_flag(unsigned *flag) {
    __hip_atomic_store(flag, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

hipStream_t new_stream() {
    hipStream_t stream;
    OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

unsigned *new_flag() {
    unsigned *flag;
    OK(hipHostMalloc(&flag, sizeof *flag, hipHostMallocCoherent));
    *flag = 0;
    return flag;
}

void launch() {
    auto values = random_integers<unsigned>(3 * 100, 1000);
    Device<unsigned> data(values);
    step<<<3, 100>>>(data, 7);
    step_on_host(values, 7);
    expect_equal(data.read(), values);
}

void properties() {
    int count;
    OK(hipGetDeviceCount(&count));
    for (int i = 0; i < count; i++) {
        hipDeviceProp_t device;
        OK(hipGetDeviceProperties(&device, i));
        printf("%s: %s, %zu GiB, wave %d, %zu KiB of LDS, bus %d\n", device.gcnArchName, device.name,
               device.totalGlobalMem / GiB, device.warpSize, device.sharedMemPerBlock / 1024,
               device.pciBusID);
    }
}

// HIP copies by kernel, through a staging buffer, or by pinning, depending on the size.
void copies() {
    for (size_t size : {1ul, 3ul, 4097ul, 16385ul, MiB + 5, 9 * MiB + 1, 33 * MiB + 3}) {
        auto source = random_integers<uint8_t>(size + 3, 127);
        vector<uint8_t> expected(source.begin() + 3, source.end()), back(size + 1, 9);
        Device<uint8_t> first(size + 1);
        OK(hipMemcpy(first + 1, &source[3], size, hipMemcpyHostToDevice));
        OK(hipMemcpy(back.data(), first + 1, size, hipMemcpyDeviceToHost));
        EXPECT(memcmp(back.data(), expected.data(), size) == 0 && back[size] == 9, "%zu", size);
        if (size > 2 * MiB) continue;
        Device<uint8_t> second(size);
        OK(hipMemcpy(second, first + 1, size, hipMemcpyDeviceToDevice));
        OK(hipMemset(second + size / 3, 0xab, size / 2));
        memset(&expected[size / 3], 0xab, size / 2);
        expect_equal(second.read(), expected);
    }
}

// With pitches that the copy engines can address, and with odd ones that HIP gives to a kernel.
void box_copies() {
    for (size_t pitch : {256, 203}) {
        const size_t rows = 150, slices = 4, size = pitch * rows * slices;
        auto source = random_integers<uint8_t>(size, 127), expected = random_integers<uint8_t>(size, 127);
        Device<uint8_t> device(expected);
        OK(hipHostRegister(source.data(), size, hipHostRegisterDefault));
        hipMemcpy3DParms copy = {};
        copy.srcPtr = make_hipPitchedPtr(source.data(), pitch, pitch, rows);
        copy.dstPtr = make_hipPitchedPtr(device, pitch, pitch, rows);
        copy.srcPos = make_hipPos(8, 2, 1);
        copy.dstPos = make_hipPos(4, 5, 0);
        copy.extent = make_hipExtent(180, 140, 3);
        copy.kind = hipMemcpyHostToDevice;
        OK(hipMemcpy3D(&copy));
        for (size_t z = 0; z < 3; z++)
            for (size_t y = 0; y < 140; y++)
                memcpy(&expected[(z * rows + y + 5) * pitch + 4],
                       &source[((z + 1) * rows + y + 2) * pitch + 8], 180);
        expect_equal(device.read(), expected, "to the device");

        auto untouched = source;
        OK(hipMemcpy2D(source.data(), pitch, device + 4, 2 * pitch, 100, 290, hipMemcpyDeviceToHost));
        for (size_t y = 0; y < 290; y++) memcpy(&untouched[y * pitch], &expected[y * 2 * pitch + 4], 100);
        expect_equal(source, untouched, "to the host");
        OK(hipHostUnregister(source.data()));
    }
}

void host_memory() {
    auto values = random_integers<unsigned>(2048, 1000), registered = values;
    unsigned *pinned, *managed, *alias;
    OK(hipHostMalloc(&pinned, 2048 * 4));
    OK(hipMallocManaged(&managed, 2048 * 4));
    OK(hipHostRegister(registered.data(), 2048 * 4, hipHostRegisterMapped));
    OK(hipHostGetDevicePointer((void **)&alias, registered.data(), 0));
    for (unsigned *memory : {pinned, managed}) memcpy(memory, values.data(), 2048 * 4);
    for (unsigned *memory : {pinned, managed, alias}) step<<<8, 256>>>(memory, 1);
    OK(hipDeviceSynchronize());
    step_on_host(values, 1);
    expect_equal({pinned, pinned + 2048}, values, "pinned");
    expect_equal({managed, managed + 2048}, values, "managed");
    expect_equal(registered, values, "registered");
}

void poison() {
    for (size_t size : {64ul, 5 * MiB + 4096, 12 * GiB}) {
        Device<char> memory(size);
        for (size_t offset : {0ul, size / 16 * 8, size - 8}) {
            union { double f64; float f32[2]; _Float16 f16[4]; } word;
            OK(hipMemcpy(&word, memory + offset, 8, hipMemcpyDeviceToHost));
            EXPECT(std::isnan(word.f64) && std::isnan(word.f32[0]) && std::isnan(word.f32[1]));
            for (_Float16 half : word.f16) EXPECT(std::isnan(float(half)));
            OK(hipMemset(memory + offset, 0, 8));
        }
    }
    float *pooled, value;
    OK(hipMallocAsync(&pooled, sizeof value, nullptr));
    OK(hipMemcpy(&value, pooled, sizeof value, hipMemcpyDeviceToHost));
    EXPECT(std::isnan(value));

    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    EXPECT(usage.ru_maxrss < 1 << 20, "%ld KiB were touched", usage.ru_maxrss);
}

void out_of_memory() {
    size_t before, after, total;
    void *first, *second;
    OK(hipMemGetInfo(&before, &total));
    OK(hipMalloc(&first, 9 * GiB));
    OK(hipMemGetInfo(&after, &total));
    EXPECT(before - after == 9 * GiB, "%zu, then %zu", before, after);
    STATUS(hipMalloc(&second, 9 * GiB), hipErrorOutOfMemory);
    OK(hipFree(first));
    OK(hipMalloc(&second, 9 * GiB));
}

// More than Linux lets a process have mappings, by default.
void many_allocations() {
    for (int i = 0; i < 70000; i++) {
        void *memory;
        OK(hipMalloc(&memory, 16));
    }
    launch();
}

// One piece of physical memory, mapped twice in a row.
void virtual_memory() {
    const size_t size = 64 << 10, count = size / 4;
    hipMemAllocationProp kind = {};
    kind.type = hipMemAllocationTypePinned;
    kind.location.type = hipMemLocationTypeDevice;
    hipMemAccessDesc access = {kind.location, hipMemAccessFlagsProtReadWrite};
    hipMemGenericAllocationHandle_t physical;
    unsigned *range;
    OK(hipMemCreate(&physical, size, &kind, 0));
    OK(hipMemAddressReserve((void **)&range, 2 * size, 0, nullptr, 0));
    for (unsigned *view : {range, range + count}) {
        OK(hipMemMap(view, size, 0, physical, 0));
        OK(hipMemSetAccess(view, size, &access, 1));
    }
    auto values = random_integers<unsigned>(count, 1000), got = values;
    OK(hipMemcpy(range, values.data(), size, hipMemcpyHostToDevice));
    step<<<count / 256, 256>>>(range + count, 5);
    OK(hipMemcpy(got.data(), range, size, hipMemcpyDeviceToHost));
    step_on_host(values, 5);
    expect_equal(got, values);
    for (unsigned *view : {range, range + count}) OK(hipMemUnmap(view, size));
    OK(hipMemRelease(physical));
    OK(hipMemAddressFree(range, 2 * size));
}

// Kernels, copies and a memory pool, handed from stream to stream by events.
void streams_and_events() {
    const size_t count = 16384, size = 4 * count;
    auto values = random_integers<unsigned>(count, 1000);
    hipStream_t streams[] = {new_stream(), new_stream(), new_stream()};
    unsigned *pinned, *data, *gate = new_flag();
    hipEvent_t start, last;
    OK(hipEventCreate(&start));
    OK(hipEventCreate(&last));
    OK(hipHostMalloc(&pinned, size));
    memcpy(pinned, values.data(), size);
    OK(hipMallocAsync(&data, size, streams[0]));
    OK(hipEventRecord(start, streams[0]));
    wait_for<<<1, 1, 0, streams[0]>>>(gate);
    OK(hipEventRecord(last, streams[0]));
    for (unsigned turn = 1; turn <= 12; turn++) {
        hipStream_t stream = streams[turn % 3];
        OK(hipStreamWaitEvent(stream, last));
        OK(hipMemcpyAsync(data, pinned, size, hipMemcpyHostToDevice, stream));
        step<<<count / 256, 256, 0, stream>>>(data, turn);
        OK(hipMemcpyAsync(pinned, data, size, hipMemcpyDeviceToHost, stream));
        OK(hipEventRecord(last, stream));
        step_on_host(values, turn);
    }
    STATUS(hipEventQuery(last), hipErrorNotReady);
    __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
    OK(hipEventSynchronize(last));
    expect_equal({pinned, pinned + count}, values);
    float milliseconds;
    OK(hipEventElapsedTime(&milliseconds, start, last));
    EXPECT(milliseconds > 0);
    OK(hipFreeAsync(data, streams[0]));
    for (hipStream_t stream : streams) OK(hipStreamDestroy(stream));
}

// This hangs unless a queue runs while the others are busy with a kernel or a host function.
void independent_queues() {
    unsigned *flag = new_flag();
    hipStream_t spinning = new_stream(), calling = new_stream(), releasing = new_stream();
    wait_for<<<64, 64, 0, spinning>>>(flag);
    auto wait_on_host = [](void *flag) {
        while (!__atomic_load_n((unsigned *)flag, __ATOMIC_ACQUIRE)) usleep(1000);
    };
    OK(hipLaunchHostFunc(calling, wait_on_host, flag));
    STATUS(hipStreamQuery(spinning), hipErrorNotReady);
    raise_flag<<<1, 1, 0, releasing>>>(flag);
    OK(hipDeviceSynchronize());
}

// Enough launches to go round a queue's ring, from two threads, and then from a graph.
void many_launches() {
    auto work = [](unsigned launches) {
        vector<unsigned> values(32, 1);
        Device<unsigned> data(values);
        hipStream_t stream = new_stream();
        for (unsigned i = 0; i < launches; i++) {
            step<<<1, 32, 0, stream>>>(data, i);
            step_on_host(values, i);
        }
        expect_equal(data.read(), values);
    };
    std::thread other(work, 1000);
    work(20000);
    other.join();

    vector<unsigned> values(32, 1);
    Device<unsigned> data(values);
    hipStream_t stream = new_stream();
    hipGraph_t graph;
    hipGraphExec_t executable;
    OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (unsigned i = 0; i < 5; i++) step<<<1, 32, 0, stream>>>(data, i);
    OK(hipStreamEndCapture(stream, &graph));
    OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    for (unsigned i = 0; i < 3; i++) OK(hipGraphLaunch(executable, stream));
    for (unsigned i = 0; i < 15; i++) step_on_host(values, i % 5);
    expect_equal(data.read(), values, "graph");
}

__global__ void reverse_grid(unsigned *data) {
    auto grid = cooperative_groups::this_grid();
    unsigned value = data[grid.thread_rank()];
    grid.sync();
    data[grid.size() - 1 - grid.thread_rank()] = value;
}

void cooperative_launch() {
    auto values = random_integers<unsigned>(30 * 64, 1000);
    Device<unsigned> data(values);
    unsigned *pointer = data;
    void *parameters[] = {&pointer};
    OK(hipLaunchCooperativeKernel(reverse_grid, 30, 64, parameters, 0, nullptr));
    expect_equal(data.read(), {values.rbegin(), values.rend()});
}

void two_gpus() {
    auto values = random_integers<unsigned>(16384, 1000);
    Device<unsigned> first(values);
    OK(hipSetDevice(1));
    Device<unsigned> second(values.size());
    OK(hipDeviceEnablePeerAccess(0, 0));
    step<<<64, 256>>>(first, 1);
    OK(hipMemcpyPeer(second, 1, first, 0, first.bytes()));
    step<<<64, 256>>>(second, 2);
    step_on_host(values, 1);
    step_on_host(values, 2);
    expect_equal(second.read(), values);
}

__global__ void multiply(float *data) { data[2 * threadIdx.x] *= data[2 * threadIdx.x + 1]; }

// A program built with -ffast-math flushes denormals on its own threads. Its kernels do not.
void host_rounding_modes() {
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_ROUND_UP | 0x40);
    Device<float> data(vector<float>{0x1p-130f, 0.5f, 1 + 0x1p-23f, 1 + 0x1p-23f});
    multiply<<<1, 2>>>(data);
    auto got = data.read();
    const float expected[] = {0x1p-131f, 0.5f, 1 + 0x1p-22f, 1 + 0x1p-23f};
    EXPECT(memcmp(got.data(), expected, sizeof expected) == 0, "%a %a", got[0], got[2]);
}

int status_of_child(void (*body)()) {
    pid_t child = fork();
    if (child == 0) {
        body();
        exit(0);
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child);
    return status;
}

// A child may start its own GPU, or leave its parent's alone. Either way its exit handlers run.
void forked_children() {
    OK(status_of_child(launch));
    launch();
    OK(status_of_child([] {}));

    unsigned *flag = new_flag();
    wait_for<<<1, 1, 0, new_stream()>>>(flag);
    OK(status_of_child([] {}));
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    launch();
}

void forked_child_launches() {
    static unsigned *flag = new_flag();
    raise_flag<<<1, 1>>>(flag);
    OK(hipDeviceSynchronize());
    OK(status_of_child([] {
        raise_flag<<<1, 1>>>(flag);
        EXPECT(hipDeviceSynchronize() != hipSuccess);
    }));
    launch();
}

void exit_with_work_pending() {
    unsigned *data;
    OK(hipMalloc(&data, MiB));
    hipStream_t stream = new_stream();
    for (unsigned i = 0; i < 20; i++) step<<<1024, 256, 0, stream>>>(data, i);
    OK(hipLaunchHostFunc(stream, [](void *) {}, nullptr));
    std::thread([] { exit(0); }).join();
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {CASE(launch), CASE(properties), CASE(copies), CASE(box_copies), CASE(host_memory),
                     CASE(poison), CASE(out_of_memory), CASE(many_allocations), CASE(virtual_memory),
                     CASE(streams_and_events), CASE(independent_queues), CASE(many_launches),
                     CASE(cooperative_launch), CASE(two_gpus), CASE(host_rounding_modes),
                     CASE(forked_children), CASE(forked_child_launches), CASE(exit_with_work_pending)});
}
