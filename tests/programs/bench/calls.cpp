// Prints the nanoseconds that one cheap driver call takes, over as many calls as the argument says.
#include <cuda.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

int main(int, char **arguments) {
  using namespace std::chrono;
  int calls = std::atoi(arguments[1]), version;
  double times[5];
  cuDriverGetVersion(&version);
  for (double &time : times) {
    std::this_thread::sleep_for(milliseconds(200));
    auto start = steady_clock::now();
    for (int call = 0; call < calls; call++) cuDriverGetVersion(&version);
    time = duration<double, std::nano>(steady_clock::now() - start).count() / calls;
  }
  std::sort(times, times + 5);
  std::printf("%.0f\n", times[2]);
}
