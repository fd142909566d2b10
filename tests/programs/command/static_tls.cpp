// A library with far more static thread-local storage than glibc spares when it has an auditor.
[[gnu::tls_model("initial-exec")]] thread_local char per_thread[600000];

extern "C" char* use_per_thread() { return per_thread; }
