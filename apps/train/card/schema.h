#pragma once

#include <string>
#include <vector>

namespace spillway {

/// How one column of a table becomes inputs.
struct Feature {
  std::string name;
  std::vector<std::string> categories{};  ///< Each is an input that is 0 or 1. A number or a date has none.
  double filling = 0;                     ///< For a missing number.
  double offset = 0;
  double divisor = 1;

  int64_t width() const { return categories.empty() ? 1 : std::ssize(categories); }
};

/// What a model remembers of the tables that it was trained on.
struct Schema {
  std::vector<Feature> features{};  ///< Empty if the inputs were an array. In a time series the targets come first.
  std::vector<std::string> targets{};
  /// Quantities are trained on as (value - mean) / spread; in a time series the value before stands for the mean.
  std::vector<double> target_means{};
  double target_spread = 1;
  int64_t lookback = 0;

  /// Of one row.
  int64_t width() const {
    int64_t inputs = 0;
    for (const Feature& feature : features) inputs += feature.width();
    return inputs;
  }
};

}  // namespace spillway
