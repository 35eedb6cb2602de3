#pragma once

#include "apps/models/weather/atmosphere/cases.h"
#include "apps/models/weather/perturbation.h"
#include "apps/models/weather/sphere/verification.h"
#include "apps/models/weather/stored_frame.h"
#include "apps/models/weather/storm/setup.h"
#include "engine/core/registry.h"

namespace spillway::models {

/// What a user may say about a case. Each takes only some of it.
struct CaseSettings {
  /// `usual` unless the user has chosen a grid.
  Shape grid_or(const Shape& usual) const { return grid.empty() ? usual : grid; }
  ElementType type() const { return precision.value_or(ElementType::f32); }
  /// The options that only some cases take, and whether each is given.
  std::map<std::string, bool> given() const;
  /// Throws `InputError` if the user has chosen another.
  void require_grid_of(const StoredFrame& frame) const;

  Shape grid;
  std::optional<double> resolution;
  std::optional<ElementType> precision;
  std::optional<double> viscosity;
  std::optional<air::Symmetry> symmetry;
  std::optional<air::Background> background;
  std::optional<double> wind;
  std::optional<double> tilt;
  std::optional<double> bump;
  std::optional<grid::Boundary> boundary;

  /// What is left out is as in the case's own bubble.
  struct BubbleWish {
    std::array<std::optional<double>, 3> centre;
    std::optional<double> radius;
    std::optional<double> vertical_radius;
    std::optional<double> warming;
  };
  std::vector<double> domain;  ///< Its lengths, in the order of `grid`.
  std::string sounding;
  std::optional<std::vector<BubbleWish>> bubbles;
  std::vector<std::array<double, 2>> tracers;  ///< The heights between which each starts.
  std::optional<storm::Closure> closure;
  std::optional<bool> rains;
  std::optional<double> coriolis;
  std::optional<double> sponge;

  std::vector<std::string> init;
  std::vector<std::string> verify;
  std::optional<double> level;
  std::optional<int64_t> member;
  std::string time;

  // An ensemble sets these for each of its members.
  std::optional<Perturbation> perturbation;
  std::optional<double> mean_level;  ///< As in `ModelFacts`, so that the members' states can be combined.
};

/// A model with its first state.
struct Experiment {
  std::unique_ptr<Model> model;
  std::string origin{};  ///< What was taken from the user's files, if that needs saying.
  std::vector<std::string> unused_variables{};
  int64_t members_in_file = 1;
  /// Is told the time at which the run ends.
  std::function<std::vector<Verification>(double end)> plan_verifications{};
  std::vector<Verification> verifications{};
};

/// With a `Registered<WeatherCase>`, a simulation can name it.
struct WeatherCase {
  std::string name;
  /// The options that it takes beyond the grid, the precision and the viscosity.
  std::vector<std::string> options;
  /// Reads any files that it starts from. Throws `InputError`.
  std::function<Experiment(const CaseSettings&, memory::Host&)> set_up;
};

}  // namespace spillway::models
