// What HIP never does, or does not show: the HSA interface, called directly.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <iterator>
#include <string>

#include "cases.h"

using std::vector;

hsa_agent_t cpu, gpu;
hsa_amd_memory_pool_t host_pool;

// Counts down with every failure that the runtime reports.
hsa_signal_t failures;
hsa_status_t queue_status;
uint64_t fault_address;

hsa_signal_t new_signal(hsa_signal_value_t value = 1) {
    hsa_signal_t signal;
    OK(hsa_signal_create(value, 0, nullptr, &signal));
    return signal;
}

bool reaches_zero(hsa_signal_t signal, uint64_t nanoseconds = UINT64_MAX) {
    return !hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, nanoseconds, HSA_WAIT_STATE_BLOCKED);
}

bool stays_pending(hsa_signal_t signal) { return !reaches_zero(signal, 20'000'000); }

void start() {
    OK(hsa_init());
    OK(hsa_iterate_agents([](hsa_agent_t agent, void *) {
        hsa_device_type_t type;
        OK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
        (type == HSA_DEVICE_TYPE_CPU ? cpu : gpu) = agent;
        return HSA_STATUS_SUCCESS;
    }, nullptr));
    STATUS(hsa_amd_agent_iterate_memory_pools(cpu, [](hsa_amd_memory_pool_t pool, void *) {
        host_pool = pool;
        return HSA_STATUS_INFO_BREAK;
    }, nullptr), HSA_STATUS_INFO_BREAK);
    failures = new_signal();
}

template <class T> T *allocate(size_t count) {
    T *memory;
    OK(hsa_amd_memory_pool_allocate(host_pool, count * sizeof(T), 0, (void **)&memory));
    OK(hsa_amd_agents_allow_access(1, &gpu, nullptr, memory));
    return memory;
}

hsa_queue_t *new_queue() {
    hsa_queue_t *queue;
    auto failed = [](hsa_status_t status, hsa_queue_t *, void *) {
        queue_status = status;
        hsa_signal_subtract_screlease(failures, 1);
    };
    OK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_MULTI, failed, nullptr, 0, 0, &queue));
    return queue;
}

// Returns the packet's completion signal.
template <class Packet> hsa_signal_t submit(hsa_queue_t *queue, uint16_t type, Packet packet) {
    packet.completion_signal = new_signal();
    uint64_t index = hsa_queue_add_write_index_screlease(queue, 1);
    char *slot = (char *)queue->base_address + index % queue->size * sizeof packet;
    memcpy(slot + 2, (char *)&packet + 2, sizeof packet - 2);
    __atomic_store_n((uint16_t *)slot, type, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, index);
    return packet.completion_signal;
}

std::string code_object() {
    std::ifstream file(arguments[0], std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
}

hsa_status_t load(hsa_executable_t *executable, const std::string &bytes, void *external) {
    hsa_code_object_reader_t reader;
    OK(hsa_code_object_reader_create_from_memory(bytes.data(), bytes.size(), &reader));
    OK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, executable));
    if (external) OK(hsa_executable_agent_global_variable_define(*executable, gpu, "external", external));
    hsa_status_t status = hsa_executable_load_agent_code_object(*executable, gpu, reader, nullptr, nullptr);
    OK(hsa_executable_freeze(*executable, nullptr));
    OK(hsa_code_object_reader_destroy(reader));
    return status;
}

uint64_t address_of(hsa_executable_t executable, const char *name, hsa_executable_symbol_info_t attribute) {
    hsa_executable_symbol_t symbol;
    uint64_t address;
    OK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
    OK(hsa_executable_symbol_get_info(symbol, attribute, &address));
    return address;
}

// Three workgroups of 100 work-items that run counted.s.
hsa_kernel_dispatch_packet_t counted_dispatch(hsa_executable_t *executable, uint32_t *out) {
    uint32_t *external = allocate<uint32_t>(2);
    external[1] = 1234;
    OK(load(executable, code_object(), external));
    uint64_t *parameters = allocate<uint64_t>(2);
    parameters[0] = (uint64_t)out;
    parameters[1] = address_of(*executable, "pointer", HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS);
    hsa_kernel_dispatch_packet_t packet = {};
    packet.setup = 1;
    packet.workgroup_size_x = 100;
    packet.grid_size_x = 300;
    packet.workgroup_size_y = packet.workgroup_size_z = packet.grid_size_y = packet.grid_size_z = 1;
    packet.kernel_object = address_of(*executable, "counted.kd", HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
    packet.kernarg_address = parameters;
    return packet;
}

// Leaves at once after the last completion, so the statistics must be written by then.
void dispatch() {
    start();
    hsa_executable_t executable;
    uint32_t *out = allocate<uint32_t>(100);
    auto packet = counted_dispatch(&executable, out);
    hsa_queue_t *queue = new_queue();
    for (int left = atoi(arguments[1]); left > 0; left--) {
        EXPECT(reaches_zero(submit(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH, packet)));
    }
    expect_equal({out, out + 100}, vector<uint32_t>(100, 1234));
    _Exit(0);
}

void barriers() {
    start();
    hsa_queue_t *queue = new_queue();
    hsa_barrier_and_packet_t both = {};
    both.dep_signal[1] = new_signal(), both.dep_signal[4] = new_signal();
    hsa_signal_t all = submit(queue, HSA_PACKET_TYPE_BARRIER_AND, both);
    hsa_signal_t any = submit(new_queue(), HSA_PACKET_TYPE_BARRIER_OR, both);
    hsa_signal_t behind = submit(queue, HSA_PACKET_TYPE_BARRIER_AND, hsa_barrier_and_packet_t{});
    EXPECT(stays_pending(any));
    hsa_signal_store_screlease(both.dep_signal[4], 0);
    EXPECT(reaches_zero(any) && stays_pending(all) && stays_pending(behind));
    hsa_signal_store_screlease(both.dep_signal[1], 0);
    EXPECT(reaches_zero(behind) && reaches_zero(all, 0));
    EXPECT(hsa_queue_load_read_index_scacquire(queue) == 2);

    // Signals that are destroyed while their packet is queued stop no queue, and touch no new signal.
    hsa_barrier_and_packet_t gate = {}, stale = {};
    gate.dep_signal[0] = new_signal(), stale.dep_signal[0] = new_signal(0);
    submit(queue, HSA_PACKET_TYPE_BARRIER_AND, gate);
    OK(hsa_signal_destroy(submit(queue, HSA_PACKET_TYPE_BARRIER_AND, stale)));
    OK(hsa_signal_destroy(stale.dep_signal[0]));
    hsa_signal_t fresh = new_signal(), last = submit(queue, HSA_PACKET_TYPE_BARRIER_AND, hsa_barrier_and_packet_t{});
    hsa_signal_store_screlease(gate.dep_signal[0], 0);
    EXPECT(reaches_zero(last) && hsa_signal_load_scacquire(fresh) == 1);

    hsa_amd_barrier_value_packet_t value = {};
    value.header.AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE;
    value.signal = new_signal(0x104);
    value.mask = 0xff, value.cond = HSA_SIGNAL_CONDITION_GTE, value.value = 5;
    hsa_signal_t reached = submit(queue, HSA_PACKET_TYPE_VENDOR_SPECIFIC, value);
    EXPECT(stays_pending(reached));
    volatile hsa_signal_value_t *cell;
    OK(hsa_amd_signal_value_pointer(value.signal, &cell));
    *cell = 5;
    EXPECT(reaches_zero(reached));
    OK(hsa_queue_destroy(queue));
}

void handlers() {
    start();
    static hsa_signal_t watched = new_signal(0), calls = new_signal(3);
    auto handler = [](hsa_signal_value_t, void *) {
        hsa_signal_subtract_relaxed(watched, 1);
        hsa_signal_subtract_screlease(calls, 1);
        return hsa_signal_load_relaxed(calls) > 0;
    };
    OK(hsa_amd_signal_async_handler(watched, HSA_SIGNAL_CONDITION_NE, 0, handler, nullptr));
    EXPECT(stays_pending(calls));
    hsa_signal_store_screlease(watched, 4);
    EXPECT(reaches_zero(calls) && stays_pending(watched) && hsa_signal_load_relaxed(watched) == 1);
}

// HIP's exit handlers, which it registers before it starts HSA, free what its signal handlers use.
void handlers_finish_before_exit() {
    static std::atomic<bool> finished;
    atexit([] { EXPECT(finished); });
    start();
    auto handler = [](hsa_signal_value_t, void *) {
        usleep(20'000);
        finished = true;
        return false;
    };
    OK(hsa_amd_signal_async_handler(new_signal(0), HSA_SIGNAL_CONDITION_EQ, 0, handler, nullptr));
}

void copy_waits_and_faults() {
    start();
    OK(hsa_amd_register_system_event_handler([](const hsa_amd_event_t *event, void *) {
        EXPECT(event->event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT);
        fault_address = event->memory_fault.virtual_address;
        hsa_signal_subtract_screlease(failures, 1);
        return HSA_STATUS_SUCCESS;
    }, nullptr));
    char *from = allocate<char>(8192), *to = allocate<char>(4096);
    hsa_signal_t ready = new_signal(), done = new_signal();
    OK(hsa_amd_memory_async_copy(to, gpu, from, cpu, 6, 1, &ready, done));
    EXPECT(stays_pending(done));
    strcpy(from, "hello");
    hsa_signal_store_screlease(ready, 0);
    EXPECT(reaches_zero(done) && strcmp(to, "hello") == 0);

    done = new_signal();
    OK(hsa_amd_memory_async_copy(to, gpu, from, cpu, 4097, 0, nullptr, done));
    EXPECT(reaches_zero(failures) && fault_address == (uint64_t)to + 4096 && stays_pending(done));
}

template <class Packet> void expect_refusal(uint16_t type, Packet packet, int status) {
    hsa_signal_store_relaxed(failures, 1);
    hsa_signal_t done = submit(new_queue(), type, packet);
    EXPECT(reaches_zero(failures) && queue_status == status && stays_pending(done), "%#x", queue_status);
}

void bad_packets() {
    start();
    hsa_executable_t executable;
    auto good = counted_dispatch(&executable, nullptr), greedy = good;
    greedy.group_segment_size = 65537;
    expect_refusal(HSA_PACKET_TYPE_KERNEL_DISPATCH, greedy, HSA_STATUS_ERROR_INVALID_ALLOCATION);
    expect_refusal(HSA_PACKET_TYPE_KERNEL_DISPATCH, good, HSA_STATUS_ERROR_MEMORY_FAULT);
    OK(hsa_executable_destroy(executable));
    expect_refusal(HSA_PACKET_TYPE_KERNEL_DISPATCH, good, HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
    expect_refusal(HSA_PACKET_TYPE_AGENT_DISPATCH, good, HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
    hsa_barrier_and_packet_t barrier = {};
    barrier.dep_signal[0].handle = 64;
    expect_refusal(HSA_PACKET_TYPE_BARRIER_AND, barrier, HSA_STATUS_ERROR_INVALID_PACKET_FORMAT);
}

void bad_code_objects() {
    start();
    hsa_executable_t executable;
    const std::string good = code_object();
    std::string for_gfx1030 = good;
    for_gfx1030[48] = 0x36;
    STATUS(load(&executable, for_gfx1030, &cpu), HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS);
    STATUS(load(&executable, good, nullptr), HSA_STATUS_ERROR_VARIABLE_UNDEFINED);
    STATUS(load(&executable, good.substr(0, good.size() / 2), &cpu), HSA_STATUS_ERROR_INVALID_CODE_OBJECT);
}

// Whatever byte is wrong, the loader loads or refuses; it neither crashes nor panics.
void damaged_code_objects() {
    start();
    const std::string good = code_object();
    for (size_t i = 0; i < good.size(); i++) {
        std::string damaged = good;
        damaged[i] ^= 0xff;
        hsa_executable_t executable;
        EXPECT(load(&executable, damaged, &cpu) != HSA_STATUS_ERROR_FATAL, "byte %zu", i);
        OK(hsa_executable_destroy(executable));
    }
}

void bad_arguments() {
    uint64_t answer;
    STATUS(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &answer), HSA_STATUS_ERROR_NOT_INITIALIZED);
    start();
    void *memory = allocate<char>(1);
    hsa_queue_t *queue;
    hsa_signal_t signal = new_signal();
    OK(hsa_signal_destroy(signal));
    STATUS(hsa_signal_destroy(signal), HSA_STATUS_ERROR_INVALID_SIGNAL);
    STATUS(hsa_agent_get_info({1}, HSA_AGENT_INFO_NODE, &answer), HSA_STATUS_ERROR_INVALID_AGENT);
    STATUS(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NODE, nullptr), HSA_STATUS_ERROR_INVALID_ARGUMENT);
    STATUS(hsa_queue_create(gpu, 100, 0, nullptr, nullptr, 0, 0, &queue), HSA_STATUS_ERROR_INVALID_ARGUMENT);
    STATUS(hsa_queue_destroy((hsa_queue_t *)memory), HSA_STATUS_ERROR_INVALID_QUEUE);
    STATUS(hsa_executable_destroy({77}), HSA_STATUS_ERROR_INVALID_EXECUTABLE);
    OK(hsa_amd_memory_pool_free(memory));
    STATUS(hsa_amd_memory_pool_free(memory), HSA_STATUS_ERROR_INVALID_ALLOCATION);
    STATUS(hsa_amd_memory_lock(memory, 1, nullptr, 0, &memory), HSA_STATUS_ERROR_INVALID_ARGUMENT);
    STATUS(hsa_amd_memory_pool_allocate(host_pool, SIZE_MAX, 0, &memory), HSA_STATUS_ERROR_OUT_OF_RESOURCES);
    for (int i = 0; i < 2; i++) STATUS(hsa_amd_spm_acquire(gpu), HSA_STATUS_ERROR_NOT_SUPPORTED);
}

void restart() {
    barriers();
    OK(hsa_init());
    OK(hsa_shut_down());
    OK(hsa_shut_down());
    STATUS(hsa_shut_down(), HSA_STATUS_ERROR_NOT_INITIALIZED);
    dispatch();
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {CASE(dispatch), CASE(barriers), CASE(handlers), CASE(handlers_finish_before_exit),
                     CASE(copy_waits_and_faults), CASE(bad_packets), CASE(bad_code_objects),
                     CASE(damaged_code_objects), CASE(bad_arguments), CASE(restart)});
}
