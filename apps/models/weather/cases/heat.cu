// The smallest model, and the one to copy: a stencil, a first state, and what to write.
#include <cmath>
#include <numbers>

#include "apps/models/weather/cases/weather_case.h"
#include "engine/grid/stencil_loops.cuh"

namespace spillway::models {
namespace {

template <class Real>
struct Diffuse : grid::Stencil<Real, /*variables*/ 1, /*halo*/ 1> {
  static constexpr bool kWatched = false;  // Below the limit on dt, no value leaves the range of the first state.

  Real rate;

  template <class Cell>
  SPILLWAY_HD device::Values<Real, 1> operator()(const Cell& t) const {
    const Real neighbours = (t(0, -1) + t(0, 1)) + (t(0, 0, -1) + t(0, 0, 1)) + (t(0, 0, 0, -1) + t(0, 0, 0, 1));
    const Real own = t(0);
    return {grid::fused(rate, grid::fused(-6, own, neighbours), own)};
  }
};

double cosine_wave(const grid::GridAxis& axis, int64_t cell) {
  return std::cos(std::numbers::pi * static_cast<double>(2 * cell + 1) / static_cast<double>(axis.cells));
}

/// Diffusion on cells of 1 m, from one cosine wave along each axis. `size` is x, y, z.
class Heat final : public Model {
 public:
  Heat(const Shape& size, grid::Boundary boundary, double diffusivity, ElementType type,
       std::optional<Perturbation> perturbation)
      : Model(grid::Grid({size[0], boundary}, {size[1], boundary}, {size[2], boundary}, 1, 1, type), "Heat diffusion"),
        diffusivity_(diffusivity),
        perturbation_(perturbation),
        wave_along_x_(size[0]) {
    for (int64_t i = 0; i < size[0]; ++i) wave_along_x_[i] = cosine_wave(grid_.columns, i);
    facts_.dimensions = {metre_dimension(grid::Axis::planes, "z", size[2], 1),
                         metre_dimension(grid::Axis::rows, "y", size[1], 1),
                         metre_dimension(grid::Axis::columns, "x", size[0], 1)};
    facts_.outputs = {{"temperature", "degC", "temperature"}};
    facts_.longest_dt = 1 / (6 * diffusivity);
    facts_.usual_dt = 1 / (8 * diffusivity);
    facts_.duration = 100 * facts_.usual_dt;
  }

  size_t host_bytes() const override { return wave_along_x_.size() * sizeof(double); }

  void initialize(int64_t plane, Range rows, std::span<double> values) const override {
    auto next = values.begin();
    const double along_z = cosine_wave(grid_.planes, plane);
    for (int64_t row = rows.first; row < rows.end(); ++row) {
      const double along_y = cosine_wave(grid_.rows, row);
      for (const double along_x : wave_along_x_) *next++ = 20 + 10 * along_x * along_y * along_z;
    }
    const int64_t first_cell = (plane * grid_.rows.cells + rows.first) * grid_.columns.cells;
    for (int64_t i = 0; perturbation_ && i < std::ssize(values); ++i)
      values[i] += perturbation_->kelvins_at(first_cell + i);
  }

  void advance(device::Device& device, const grid::SlabUpdate& update) const override {
    grid::visit_real(grid_.type, [&]<class Real>(Real) {
      grid::apply_stencil(device, update, update.previous.planes,
                          Diffuse<Real>{{}, static_cast<Real>(diffusivity_ * update.dt)});
    });
  }

  void sample(size_t /*output*/, const grid::Window& state, int64_t plane, int64_t row,
              std::span<double> line) const override {
    state.copy_line(plane, row, 0, line.data());
  }

 private:
  double diffusivity_;
  std::optional<Perturbation> perturbation_;
  std::vector<double> wave_along_x_;
};

Experiment set_up_heat(const CaseSettings& settings, memory::Host& /*host*/) {
  const Shape size = settings.grid_or({64, 64, 64});
  if (size.size() != 3) throw InputError("heat needs ``grid=NXxNYxNZ``, such as 128x128x128");
  if (settings.viscosity == 0) throw InputError("heat needs a ``viscosity`` above 0, which is its diffusivity");
  return {std::make_unique<Heat>(size, settings.boundary.value_or(grid::Boundary::periodic),
                                 settings.viscosity.value_or(1), settings.type(), settings.perturbation)};
}

const Registered<WeatherCase> heat_case({"heat", {"boundary"}, set_up_heat});

}  // namespace
}  // namespace spillway::models
