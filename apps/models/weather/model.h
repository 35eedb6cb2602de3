#pragma once

#include <functional>
#include <numeric>
#include <optional>
#include <string>

#include "datasets/formats/netcdf/netcdf_writer.h"
#include "engine/grid/scheme.h"

namespace spillway::models {

/// What a simulation needs to know of a model besides how to advance it.
struct ModelFacts {
  struct Dimension {
    grid::Axis axis;
    formats::Quantity quantity;
    char letter;  ///< 'X', 'Y' or 'Z'.
    int64_t cells;
    std::function<double(int64_t cell)> centre;
  };

  /// A number for the whole domain, from one of the model's outputs.
  struct Statistic {
    enum class Fold : uint8_t { least, greatest, sum };

    formats::Quantity quantity;
    size_t output;  ///< It may be one beyond `outputs`, which only `sample` knows.
    Fold fold;
    double scale = 1;
    bool at_ground = false;
  };

  /// In seconds since 1970. A run without a date counts from the start of 2000.
  double date_of_zero() const { return origin.value_or(946'684'800); }

  std::string title;
  std::vector<Dimension> dimensions{};  ///< In the order of the output file; the columns come last.
  std::vector<formats::Quantity> outputs{};
  size_t extra_outputs = 0;                ///< So many of the last are written only on request.
  std::vector<std::string> state_names{};  ///< For each variable of the grid, the output that shows it.
  std::vector<size_t> ground_outputs{};    ///< These have no heights, and are sampled at the lowest level.
  std::vector<Statistic> statistics{};     ///< If there are none, they are the extremes of the usual outputs.
  std::vector<formats::Profile> profiles{};
  labels::Attributes attributes{};

  double longest_dt = 0;  ///< The limit of stability for the first state.
  double usual_dt = 0;    ///< Leaves room for the winds to grow.
  double start_time = 0;
  double duration = 0;
  std::optional<double> origin{};  ///< The date of time 0, in seconds since 1970, if it has one.

  std::optional<double> mean_level{};  ///< On the sphere, the height that variable 0 is a departure from.
  double resting_mass = 0;             ///< What variable 0 is a departure from, summed over the weighted cells.
};

class Model : public grid::Scheme {
 public:
  const grid::Grid& grid() const final { return grid_; }
  const ModelFacts& facts() const { return facts_; }

  /// One line of output number `output`, at the centres of the cells. It runs on the host.
  virtual void sample(size_t output, const grid::Window& state, int64_t plane, int64_t row,
                      std::span<double> line) const = 0;

  /// Lets go of the fields and files that `initialize` needs, which is then not called again.
  virtual void forget_first_state() {}

  /// Is told the length of a step before the first is planned.
  virtual void fit_step(double /*dt*/) {}

  /// How many totals it conserves: the mass, and then perhaps the water.
  virtual int total_count() const { return 1; }
  /// Adds one line to them. The mass counts as variable 0 does, and `line` is room to work in.
  virtual void weigh(const grid::Window& state, int64_t plane, int64_t row, std::span<double> line,
                     std::span<double> totals) const {
    state.copy_line(plane, row, 0, line.data());
    totals[0] += std::reduce(line.begin(), line.end());
  }

  /// The size of the tables that it keeps on the host.
  virtual size_t host_bytes() const { return 0; }

  /// The relative size of a plane's cells.
  virtual double cell_weight(int64_t /*plane*/) const { return 1; }

 protected:
  Model(const grid::Grid& grid, std::string title) : grid_(grid), facts_{std::move(title)} {}

  grid::Grid grid_;
  ModelFacts facts_;
};

/// Cells along "x", "y" or "z", in metres.
inline ModelFacts::Dimension metre_dimension(grid::Axis axis, const std::string& name, int64_t cells, double spacing,
                                             double first_edge = 0) {
  const bool up = name == "z";
  return {axis,
          {name, "m", up ? "height" : name, up ? "height" : "projection_" + name + "_coordinate"},
          static_cast<char>(name[0] - 'x' + 'X'),
          cells,
          [=](int64_t cell) { return first_edge + (static_cast<double>(cell) + 0.5) * spacing; }};
}

}  // namespace spillway::models
