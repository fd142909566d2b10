// The Linux half of tests/bridge. It is preloaded into Wine, and leaves its functions at a fixed
// address, as Windows code has no other way to name a Linux symbol.
#include <dlfcn.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

namespace {

struct Call {
  void* stream;
  int status;
  sem_t begun, finished;
};

void await(sem_t* semaphore) {
  while (sem_wait(semaphore)) continue;  // Wine signals its threads
}

bool is_in_use;

void* open_library(const char* name) {
  is_in_use = true;
  return dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

Call* new_call() {
  Call* call = static_cast<Call*>(calloc(1, sizeof(Call)));
  sem_init(&call->begun, 0, 0);
  sem_init(&call->finished, 0, 0);
  return call;
}
void await_call(Call* call) { await(&call->begun); }
void finish_call(Call* call) { sem_post(&call->finished); }

void stream_callback(void* stream, int status, Call* call) {
  call->stream = stream;
  call->status = status;
  sem_post(&call->begun);
  await(&call->finished);
  free(call);
}
void host_function(Call* call) { stream_callback(nullptr, 0, call); }

__attribute__((constructor)) void publish() {
  void* const wanted = reinterpret_cast<void*>(0x6a0000000000);
  if (mmap(wanted, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != wanted) {
    perror("the bridge's page");
    abort();
  }
  void** table = static_cast<void**>(wanted);
  void* const functions[] = {(void*)open_library, (void*)dlsym,         (void*)new_call,       (void*)await_call,
                             (void*)finish_call,  (void*)host_function, (void*)stream_callback};
  for (void* function : functions) *table++ = function;
}

}  // namespace

// Wine calls this when the Windows process is over. Its server kills one that then lingers, as it
// might in the exit handlers of the Linux libraries.
extern "C" void exit(int status) noexcept {
  if (!is_in_use) reinterpret_cast<void (*)(int)>(dlsym(RTLD_NEXT, "exit"))(status);
  fflush(nullptr);
  _exit(status);
}
