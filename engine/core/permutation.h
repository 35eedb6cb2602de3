#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <utility>

#include "engine/core/random.h"

namespace spillway {

/// A random order of 0 .. size-1 that takes no memory: a Feistel network, walked until it lands in range.
class Permutation {
 public:
  Permutation(int64_t size, RandomStream random)
      : size_(size), half_bits_((static_cast<int>(std::bit_width(static_cast<uint64_t>(size) | 8U)) + 1) / 2) {
    for (size_t round = 0; round < keys_.size(); ++round) keys_[round] = random.bits(round);
  }

  int64_t operator()(int64_t index) const { return walk(index, false); }
  int64_t inverse(int64_t value) const { return walk(value, true); }

 private:
  int64_t walk(int64_t start, bool backwards) const {
    auto value = static_cast<uint64_t>(start);
    do {
      uint64_t left = value >> half_bits_;
      uint64_t right = value - (left << half_bits_);
      for (size_t round = 0; round < keys_.size(); ++round) {
        left = std::exchange(right, left ^ scramble(right + keys_[backwards ? keys_.size() - 1 - round : round]));
      }
      value = right << half_bits_ | left;
    } while (value >= static_cast<uint64_t>(size_));
    return static_cast<int64_t>(value);
  }

  uint64_t scramble(uint64_t value) const {
    constexpr uint64_t kGolden = 0x9e3779b97f4a7c15U;
    value *= kGolden;
    return (value ^ value >> 32) * kGolden >> (64 - half_bits_);
  }

  int64_t size_;
  int half_bits_;
  std::array<uint64_t, 6> keys_{};
};

}  // namespace spillway
