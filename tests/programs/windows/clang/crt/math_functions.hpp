// clang reads NVIDIA's header of this name a second time, with __GNUC__ hidden. On Windows that
// gives overloads of `isnan` and the like for Microsoft's old compilers, which clash with mingw's.
#ifdef __GNUC__
#include_next "crt/math_functions.hpp"
#endif
