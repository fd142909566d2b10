// Memory and events that two processes share.
#include "kernels.h"

#include <sys/socket.h>

static int channel;

template <class T> static void send(const T &value) {
    if (write(channel, &value, sizeof value) != sizeof value) _exit(1);
}

template <class T = char> static T receive() {
    T value;
    if (read(channel, &value, sizeof value) != sizeof value) _exit(1);
    return value;
}

// Runs each in a process of its own. They take turns to print.
static void pair(void (*owner)(), void (*guest)()) {
    int ends[2], status;
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends);
    bool is_guest = fork() == 0;
    channel = ends[is_guest], close(ends[!is_guest]);
    start();
    if (is_guest) guest(), exit(0);
    owner();
    wait(&status);
    SHOW(status);
}

CASE(memory) {
    pair([] {
        CUdeviceptr memory = zeroed(4096), managed, opened;
        CUipcMemHandle handle;
        MUST(cuMemsetD32(memory, 7, 1));
        MUST(cuCtxSynchronize());
        MUST(cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL));
        TRY(cuIpcGetMemHandle(&handle, managed));
        TRY(cuIpcGetMemHandle(&handle, 0));
        TRY(cuIpcGetMemHandle(&handle, memory + 64));
        TRY(cuIpcOpenMemHandle(&opened, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        TRY(cuIpcCloseMemHandle(memory));
        send(handle), receive();
        SHOW(peek(memory + 4));
        TRY(cuMemFree(memory));
    }, [] {
        CUdeviceptr memory, again;
        size_t size;
        auto handle = receive<CUipcMemHandle>();
        TRY(cuIpcOpenMemHandle(&memory, CUipcMemHandle{}, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        TRY(cuIpcOpenMemHandle(&memory, handle, 2));
        TRY(cuIpcOpenMemHandle(&memory, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        TRY(cuIpcOpenMemHandle(&again, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        SHOW(again == memory);
        SHOW(peek(memory));
        MUST(cuMemGetAddressRange(nullptr, &size, memory));
        SHOW(size);
        TRY(cuIpcCloseMemHandle(memory));
        MUST(store(function(load(), "fill"), memory + 4, 8));
        MUST(cuCtxSynchronize());
        TRY(cuIpcCloseMemHandle(memory));
        TRY(cuIpcCloseMemHandle(memory));
        send('.');
    });
}

// Passes a file descriptor, in either direction.
static int pass(int descriptor = -1) {
    char byte = 0;
    union { cmsghdr header; char room[CMSG_SPACE(sizeof(int))]; } control{{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    iovec data{&byte, 1};
    msghdr message{nullptr, 0, &data, 1, &control, sizeof control};
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof(int));
    if ((descriptor < 0 ? recvmsg(channel, &message, 0) : sendmsg(channel, &message, 0)) != 1) _exit(1);
    memcpy(&descriptor, CMSG_DATA(&control.header), sizeof(int));
    return descriptor;
}

static const size_t UNIT = 2 << 20;

static CUdeviceptr mapped(CUmemGenericAllocationHandle piece) {
    CUdeviceptr start;
    CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    MUST(cuMemAddressReserve(&start, UNIT, 0, 0, 0));
    MUST(cuMemMap(start, UNIT, 0, piece, 0));
    MUST(cuMemSetAccess(start, UNIT, &access, 1));
    return start;
}

CASE(virtual_memory) {
    pair([] {
        CUmemAllocationProp kind{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_NONE, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
        CUmemGenericAllocationHandle piece;
        int descriptor;
        MUST(cuMemCreate(&piece, UNIT, &kind, 0));
        TRY(cuMemExportToShareableHandle(&descriptor, piece, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
        kind.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
        MUST(cuMemCreate(&piece, UNIT, &kind, 0));
        CUdeviceptr memory = mapped(piece);
        MUST(cuMemsetD32(memory, 7, 1));
        MUST(cuCtxSynchronize());
        TRY(cuMemExportToShareableHandle(&descriptor, piece, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
        pass(descriptor), receive();
        SHOW(peek(memory + 4));
    }, [] {
        CUmemGenericAllocationHandle piece;
        size_t descriptor = pass();
        TRY(cuMemImportFromShareableHandle(&piece, (void *)descriptor, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
        close(descriptor);
        CUdeviceptr memory = mapped(piece);
        SHOW(peek(memory));
        MUST(store(function(load(), "fill"), memory + 4, 8));
        MUST(cuCtxSynchronize());
        TRY(cuMemUnmap(memory, UNIT));
        TRY(cuMemRelease(piece));
        send('.');
    });
}

CASE(pools) {
    pair([] {
        CUmemPoolProps kind{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
        CUmemoryPool pool, unshared;
        CUmemPoolPtrExportData ticket;
        CUdeviceptr memory, other;
        int descriptor, kinds;
        MUST(cuDeviceGetAttribute(&kinds, CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES, 0));
        SHOW(kinds & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
        MUST(cuDeviceGetDefaultMemPool(&unshared, 0));
        TRY(cuMemPoolCreate(&pool, &kind));
        TRY(cuMemPoolExportToShareableHandle(&descriptor, unshared, kind.handleTypes, 0));
        TRY(cuMemPoolExportToShareableHandle(&descriptor, pool, kind.handleTypes, 0));
        MUST(cuMemAllocAsync(&other, 64, nullptr));
        MUST(cuMemAllocFromPoolAsync(&memory, 64, pool, nullptr));
        MUST(cuMemsetD32(memory, 7, 1));
        MUST(cuCtxSynchronize());
        TRY(cuMemPoolExportPointer(&ticket, other));
        TRY(cuMemPoolExportPointer(&ticket, memory));
        pass(descriptor), send(ticket), receive();
        SHOW(peek(memory + 4));
    }, [] {
        CUmemoryPool pool, unshared;
        CUdeviceptr memory;
        size_t descriptor = pass();
        auto ticket = receive<CUmemPoolPtrExportData>();
        MUST(cuDeviceGetDefaultMemPool(&unshared, 0));
        TRY(cuMemPoolImportFromShareableHandle(&pool, (void *)descriptor, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
        close(descriptor);
        TRY(cuMemAllocFromPoolAsync(&memory, 64, pool, nullptr));
        TRY(cuMemPoolImportPointer(&memory, unshared, &ticket));
        TRY(cuMemPoolImportPointer(&memory, pool, &ticket));
        SHOW(peek(memory));
        MUST(store(function(load(), "fill"), memory + 4, 8));
        TRY(cuMemFreeAsync(memory, nullptr));
        MUST(cuCtxSynchronize());
        TRY(cuMemPoolDestroy(pool));
        send('.');
    });
}

CASE(events) {
    pair([] {
        CUevent event, plain;
        CUipcEventHandle handle;
        MUST(cuEventCreate(&plain, CU_EVENT_DISABLE_TIMING));
        MUST(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS));
        TRY(cuIpcGetEventHandle(&handle, plain));
        TRY(cuIpcGetEventHandle(&handle, event));
        TRY(cuIpcOpenEventHandle(&plain, handle));
        send(handle), receive();
        for (int turn = 0; turn < 40; turn++) {
            gate = false;
            MUST(cuLaunchHostFunc(nullptr, wait_at_gate, nullptr));
            MUST(cuEventRecord(event, nullptr));
            send('.'), receive();
            gate = true;
            MUST(cuEventSynchronize(event));
            receive();
        }
        receive();
    }, [] {
        CUevent event;
        int held = 0;
        auto handle = receive<CUipcEventHandle>();
        TRY(cuIpcOpenEventHandle(&event, handle));
        TRY(cuEventQuery(event));
        send('.');
        for (int turn = 0; turn < 40; turn++) {
            receive();
            MUST(cuStreamWaitEvent(nullptr, event, 0));
            usleep(2000);
            held += cuEventQuery(event) == CUDA_ERROR_NOT_READY && cuStreamQuery(nullptr) == CUDA_ERROR_NOT_READY;
            send('.');
            MUST(cuEventSynchronize(event));
            MUST(cuCtxSynchronize());
            send('.');
        }
        SHOW(held);
        TRY(cuEventDestroy(event));
        send('.');
    });
}
