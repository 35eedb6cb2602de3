#pragma once

#include "apps/jobs/compute/selection.h"
#include "apps/jobs/compute/storage_options.h"
#include "apps/jobs/simulate/simulate_options.h"
#include "engine/assimilation/analysis.h"

namespace spillway::jobs {

/// A distance as it was typed. Without a unit it is in the grid's own.
struct Distance {
  enum class Unit : uint8_t { own, metres, degrees };

  double amount = INFINITY;
  Unit unit = Unit::own;
};

enum class Filter : uint8_t { letkf, etkf, enkf, particle };
inline std::vector<std::string> filter_names() { return {"letkf", "etkf", "enkf", "particle"}; }

/// `name` is empty for an analysis of files, a case of the sphere for cycles, or one of Lorenz's models.
struct AssimilateOptions : SimulateOptions {
  enum class Kind : uint8_t { files, cycles, lorenz };

  std::vector<std::string> ensembles;
  catalog::ArraySource held_ensemble;  ///< From a program.
  std::string array_name = "data";
  std::string member_axis;
  Selection selection;
  StorageOptions storage;

  std::string observations;
  std::optional<double> sd;
  std::optional<double> window;
  std::optional<double> gross_error;
  std::optional<int64_t> stations;

  Filter method = Filter::letkf;
  std::optional<Distance> radius;
  std::optional<Distance> vertical_radius;
  std::optional<double> inflation;

  std::optional<int64_t> cycles;
  std::optional<int64_t> spin_up;
  std::string plot;
  std::optional<int64_t> size;
  std::optional<int64_t> stride;
  bool rotates = false;
  std::optional<double> jitter;
  std::optional<double> threshold;

  Kind kind() const;
  assimilation::AnalysisSettings analysis() const { return {inflation.value_or(1), gross_error.value_or(INFINITY)}; }

  void declare(OptionTable& table);
  /// An `out` that names a picture stands for `plot`.
  void take_picture_for_plot();
  /// Throws `InputError` for options that contradict each other, or that this kind of job would ignore.
  void require_fitting_options() const;

 private:
  void declare_files(OptionTable& table);
  void declare_observations(OptionTable& table);
  void declare_filter(OptionTable& table);
  void declare_cycles(OptionTable& table);
  void declare_lorenz(OptionTable& table);
  void require_fitting_method() const;
};

}  // namespace spillway::jobs
