#pragma once

/// Marks a function that runs on the CPU and, when nvcc compiles it, on the GPU.
#ifdef __CUDACC__
#define SPILLWAY_HD __host__ __device__
#else
#define SPILLWAY_HD
#endif

#include <cstring>

namespace spillway {

/// `std::bit_cast`, which GPU code cannot call.
template <class To, class From>
SPILLWAY_HD To reinterpret_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace spillway
