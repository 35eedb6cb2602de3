// What users see of a storm's state.
#pragma once

#include "apps/models/weather/model.h"
#include "apps/models/weather/storm/setup.h"
#include "apps/models/weather/storm/variables.h"

namespace spillway::models::storm {

class Diagnostics {
 public:
  /// Names the outputs and the statistics in `facts`. `levels` are those of the kernels, and outlive this.
  Diagnostics(const Setup& setup, const Level<double>* levels, ModelFacts& facts);

  /// As `Model::sample`.
  void sample(size_t output, const grid::Window& state, int64_t plane, int64_t row, std::span<double> line) const;
  /// The output that gives the kilograms of water in a cubic metre, with what has fallen counted in the lowest level.
  size_t all_water() const { return all_water_; }

  /// One cell, in doubles.
  class Probe;

 private:
  using Formula = std::function<double(const Probe&)>;

  size_t add_hidden(Formula formula);
  void add_outputs(ModelFacts& facts);
  void add_extra_outputs(ModelFacts& facts);
  void add_statistics(ModelFacts& facts);

  const Setup& setup_;
  const Level<double>* levels_;
  std::vector<Formula> formulas_;
  size_t all_water_ = 0;
};

}  // namespace spillway::models::storm
