#pragma once

#include <optional>

#include "engine/core/random.h"

namespace spillway::models {

/// What sets one member of an ensemble apart from a case's own first state.
struct Perturbation {
  /// White noise, for the temperature of a cell.
  double kelvins_at(int64_t cell) const { return size.value_or(0.1) * random.normal(cell); }

  RandomStream random;
  std::optional<double> size;    ///< Its standard deviation.
  std::optional<double> length;  ///< On the sphere, the distance in metres at which its correlation is exp(-1/2).
};

}  // namespace spillway::models
