#pragma once

#include "apps/models/weather/sphere/forecast.h"

namespace spillway::models {

/// Root-mean-square errors of height in metres, weighted by area, from 30N to the pole, on the analysis's own grid.
struct ForecastScore {
  double lead_seconds = 0;
  double error = 0;
  double persistence_error = 0;  ///< Of forecasting that nothing changes.
};

/// Scores a forecast against one later analysis, as its slabs pass by.
class Verification {
 public:
  Verification(sphere::GlobalField truth, const sphere::GlobalField& start, double lead_seconds);

  double lead_seconds() const { return lead_seconds_; }
  const sphere::GlobalField& truth() const { return truth_; }
  static bool covers(double latitude) { return latitude >= 29.999 * sphere::kDegree; }
  /// Several threads may call it, for different slabs.
  void compare(const Model& model, const grid::Window& state);
  ForecastScore score() const;
  /// All that `compare` has found, for a checkpoint.
  std::vector<double>& findings() { return squares_; }

 private:
  double root_mean(const std::vector<double>& squares) const;

  sphere::GlobalField truth_;
  double lead_seconds_;
  size_t first_circle_;
  std::vector<double> squares_;  // The mean along each circle of the analysis, as are the next.
  std::vector<double> persistence_squares_;
};

/// One for each time of `later` from the start to `until` seconds after it. Throws `InputError` if there is none.
std::vector<Verification> plan_verification(const sphere::Analysis& later, const sphere::ForecastStart& start,
                                            double until);

}  // namespace spillway::models
