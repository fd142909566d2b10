// A library that ends the process that loads it.
#include <csignal>

static int crashed = std::raise(SIGKILL);
