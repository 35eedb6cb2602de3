#pragma once

#include "datasets/formats/array_reader.h"
#include "engine/memory/host.h"

namespace spillway {

enum class NormalizeMode : uint8_t { automatic, none, unit, standard, imagenet };

/// In the order of `NormalizeMode`.
inline std::vector<std::string> normalize_mode_names() { return {"auto", "none", "unit", "standard", "imagenet"}; }

/// Inputs become (x - offset) / divisor, with one pair for all values or one for each column.
struct Normalization {
  std::vector<float> offsets{0};
  std::vector<float> divisors{1};
  bool imagenet = false;  ///< Red, green and blue are then standardised with ImageNet's means and spreads.

  bool is_per_column() const { return offsets.size() > 1; }
};

/// Reads the inputs once if the mode depends on their values. `expects_imagenet` is for weights that were trained so.
Normalization choose_normalization(NormalizeMode mode, ArrayReader& inputs, bool expects_imagenet, Host& host);

}  // namespace spillway
