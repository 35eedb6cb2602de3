#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "engine/core/portable.h"

namespace spillway {

/// Philox 2x32 with ten rounds (Salmon et al., 2011). Word 0 of the counter and of the result is the low half.
SPILLWAY_HD inline uint64_t philox(uint64_t counter, uint32_t key) {
  // The words stay in 64-bit variables, so that a vector multiply needs no shuffles around it.
  uint64_t word0 = counter;
  uint64_t word1 = counter >> 32;
#if defined(__CUDA_ARCH__)
#pragma unroll
#elif !defined(__CUDACC__)
#pragma GCC unroll 10
#endif
  for (int round = 0; round < 10; ++round) {
    const uint64_t product = (word0 & 0xffffffffU) * 0xd256d193U;
    word0 = (product >> 32) ^ key ^ word1;
    word1 = product;
    key += 0x9e3779b9U;
  }
  return word1 << 32 | (word0 & 0xffffffffU);
}

/// What a job draws random numbers for. Each purpose has a stream of its own.
enum class Purpose : uint8_t { weights, dropout, shuffle, validation_split, perturbations, observations, filter };

/// Random numbers addressed by index, so that any device may draw them in any order and tiling.
class RandomStream {
 public:
  explicit RandomStream(uint64_t seed) : offset_(philox(seed, 0)), key_(static_cast<uint32_t>(philox(seed, 1))) {}
  RandomStream(uint64_t seed, Purpose purpose) : RandomStream(RandomStream(seed).bits(static_cast<uint8_t>(purpose))) {}

  /// An independent stream: one for each epoch, step or layer.
  RandomStream branch(uint64_t index) const { return RandomStream(bits(index)); }

  /// The same numbers, but counted from `first`.
  RandomStream from(uint64_t first) const {
    RandomStream rest = *this;
    rest.offset_ += first;
    return rest;
  }

  SPILLWAY_HD uint64_t bits(uint64_t index) const { return philox(offset_ + index, key_); }

  /// In [0, 1).
  SPILLWAY_HD float uniform(uint64_t index) const {
    return static_cast<float>(static_cast<int32_t>(bits(index) & 0xffffffU)) * 0x1p-24F;
  }

  /// A standard normal number in double, by Box and Muller's transform. It is for the host.
  double normal(uint64_t index) const {
    const uint64_t drawn = bits(index);
    const double radius = std::sqrt(-2 * std::log((static_cast<double>(drawn >> 32) + 0.5) * 0x1p-32));
    return radius * std::cos(2 * std::numbers::pi * static_cast<double>(drawn & 0xffffffffU) * 0x1p-32);
  }

 private:
  uint64_t offset_;
  uint32_t key_;
};

}  // namespace spillway
