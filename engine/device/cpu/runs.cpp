#include "engine/device/cpu/runs.h"

namespace spillway::device::cpu {
namespace {

SPILLWAY_VECTOR_CLONES void widen_all(const BrainFloat* from, float* to, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<float>(from[i]);
}

SPILLWAY_VECTOR_CLONES void narrow_all(const float* from, BrainFloat* to, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) to[i].bits = BrainFloat::nearest(from[i]).bits;
}

}  // namespace

void widen_run(const std::byte* from, float* to, int64_t count) {
  widen_all(reinterpret_cast<const BrainFloat*>(from), to, count);
}

void narrow_run(const float* from, std::byte* to, int64_t count) {
  narrow_all(from, reinterpret_cast<BrainFloat*>(to), count);
}

}  // namespace spillway::device::cpu
