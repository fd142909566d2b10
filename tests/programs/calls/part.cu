// What link.cpp takes as a fatbin, an object and a library.
extern "C" __device__ int scale(int x) { return x * 7; }
