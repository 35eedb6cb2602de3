#pragma once

#include "datasets/formats/array_reader.h"
#include "engine/memory/host.h"

namespace spillway {

enum class NormalizeMode : uint8_t { automatic, none, unit, standard };

/// Inputs become (x - offset) / divisor, with one pair for all values or one for each column.
struct Normalization {
  std::vector<float> offsets{0};
  std::vector<float> divisors{1};

  bool is_per_column() const { return offsets.size() > 1; }
};

/// Reads the inputs once if the mode depends on their values.
Normalization choose_normalization(NormalizeMode mode, ArrayReader& inputs, Host& host);

}  // namespace spillway
