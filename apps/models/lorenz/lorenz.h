// Lorenz's models of 1963 and 1996, on which filters are tried.
#pragma once

#include "engine/expression/piece.h"

namespace spillway::models {

struct Lorenz {
  enum class Kind : uint8_t { of_1963, of_1996 };

  /// Where runs start from, before their noise.
  double start(int64_t variable) const {
    return kind == Kind::of_1963 ? std::array{1.509, -1.531, 25.46}[variable] : (variable == 0 ? 1 : 0);
  }
  double start_variance() const { return kind == Kind::of_1963 ? 2 : 0.001; }
  /// The error of knowing only the long-run mean.
  double climatic_spread() const { return kind == Kind::of_1963 ? 7.6 : 3.6; }

  /// The states after the time between two observations: 25 steps of 0.01, or one of 0.05, by the classical
  /// Runge-Kutta method. Each row is a state, in double.
  expression::Piece advance(const expression::Piece& states) const;

  Kind kind;
};

}  // namespace spillway::models
