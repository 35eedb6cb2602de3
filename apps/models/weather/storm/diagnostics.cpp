#include "apps/models/weather/storm/diagnostics.h"

#include <cmath>

#include "apps/models/weather/storm/kessler.h"

namespace spillway::models::storm {

class Diagnostics::Probe {
 public:
  Probe(const Diagnostics& diagnostics, const grid::Window& state, int64_t plane, int64_t row)
      : floats_(state, plane, row),
        doubles_(state, plane, row),
        is_double_(state.grid.type == ElementType::f64),
        rest(diagnostics.levels_[floats_.level]),
        resting(diagnostics.setup_.sounding.levels[floats_.level]) {}

  double operator()(int variable, Shift shift = {}) const {
    return is_double_ ? grid::StaggeredCell<double>{doubles_, column}(variable, shift)
                      : grid::StaggeredCell<float>{floats_, column}(variable, shift);
  }
  double face_wind(int axis, Shift face = {}) const {
    return is_double_ ? grid::StaggeredCell<double>{doubles_, column}.component(kWind, axis, face)
                      : grid::StaggeredCell<float>{floats_, column}.component(kWind, axis, face);
  }
  double wind(int axis, Shift cell = {}) const {
    return (face_wind(axis, cell) + face_wind(axis, cell + along(axis))) / 2;
  }
  double rainfall() const { return floats_.level == 0 ? (*this)(kRainfall) : 0; }
  double density() const { return rest.density + (*this)(kDensity); }
  /// Kilograms in a cubic metre.
  double content(int scalar) const { return density() * (*this)(scalar); }

  /// The state holds the sounding's vapour rounded to its own type.
  double theta_departure() const {
    const double vapour = (*this)(kVapour);
    const double more = vapour - (is_double_ ? rest.vapour : static_cast<float>(rest.vapour));
    return ((*this)(kTheta)-resting.theta * more / kEpsilon) / moist_factor(vapour);
  }
  /// Relative, of the density times theta.
  double compression() const { return ((*this)(kDensity)*rest.theta + density() * (*this)(kTheta)) * rest.per_heat; }
  Air air() const {
    return {.theta = resting.theta + theta_departure(),
            .qv = (*this)(kVapour),
            .qc = (*this)(kCloud) + (*this)(kRain),
            .exner = rest.exner * std::pow(1 + compression(), kExnerPower)};
  }

 private:
  grid::StaggeredLines<float> floats_;
  grid::StaggeredLines<double> doubles_;
  bool is_double_;

 public:
  const Level<double>& rest;
  const Air& resting;
  int64_t column = 0;
};

namespace {

using Probe = Diagnostics::Probe;

auto scalar_formula(int scalar) {
  return [scalar](const Probe& cell) { return cell(scalar); };
}

/// Of Marshall and Palmer's drops. What is weaker than 0 dBZ is shown as that.
double reflectivity(const Probe& cell) {
  return 10 * std::log10(std::max(1.0, 3.63e9 * std::pow(cell.content(kRain), 1.75)));
}

}  // namespace

Diagnostics::Diagnostics(const Setup& setup, const Level<double>* levels, ModelFacts& facts)
    : setup_(setup), levels_(levels) {
  add_outputs(facts);
  add_extra_outputs(facts);
  add_statistics(facts);
  facts.state_names = {"density", "u", "v", "w", "theta_perturbation"};
}

size_t Diagnostics::add_hidden(Formula formula) {
  formulas_.push_back(std::move(formula));
  return formulas_.size() - 1;
}

void Diagnostics::add_outputs(ModelFacts& facts) {
  const auto add = [&](const formats::Quantity& quantity, Formula formula) {
    facts.outputs.push_back(quantity);
    return add_hidden(std::move(formula));
  };
  add({"theta_perturbation", "K", "potential temperature perturbation"}, &Probe::theta_departure);
  add({"u", "m s-1", "wind along x", "x_wind"}, [](const Probe& cell) { return cell.wind(kAlongX); });
  add({"v", "m s-1", "wind along y", "y_wind"}, [](const Probe& cell) { return cell.wind(kAlongY); });
  add({"w", "m s-1", "vertical wind", "upward_air_velocity"}, [](const Probe& cell) { return cell.wind(kAlongZ); });
  add({"density", "kg m-3", "density of dry air"}, &Probe::density);
  add({"qv", "kg kg-1", "mixing ratio of vapour", "humidity_mixing_ratio"}, scalar_formula(kVapour));
  add({"qc", "kg kg-1", "mixing ratio of cloud", "cloud_liquid_water_mixing_ratio"}, scalar_formula(kCloud));
  add({"qr", "kg kg-1", "mixing ratio of rain"}, scalar_formula(kRain));
  facts.ground_outputs = {
      add({"rainfall_amount", "kg m-2", "rain since the start", "rainfall_amount"}, &Probe::rainfall)};
  for (int tracer = 0; tracer < std::ssize(setup_.tracers); ++tracer)
    add({setup_.tracers[tracer], "1", "mixing ratio of a passive tracer"}, scalar_formula(kFirstTracer + tracer));
}

void Diagnostics::add_extra_outputs(ModelFacts& facts) {
  const auto add = [&](const formats::Quantity& quantity, Formula formula) {
    facts.outputs.push_back(quantity);
    ++facts.extra_outputs;
    add_hidden(std::move(formula));
  };
  add({"pressure", "Pa", "pressure", "air_pressure"}, [](const Probe& cell) { return cell.air().pressure(); });
  add({"pressure_perturbation", "Pa", "pressure perturbation"}, [](const Probe& cell) {
    return cell.resting.pressure() * std::expm1(std::log1p(cell.compression()) / (1 - kKappa));
  });
  add({"temperature", "K", "temperature", "air_temperature"},
      [](const Probe& cell) { return cell.air().temperature(); });
  add({"theta", "K", "potential temperature", "air_potential_temperature"},
      [](const Probe& cell) { return cell.resting.theta + cell.theta_departure(); });
  add({"theta_e", "K", "equivalent potential temperature", "air_equivalent_potential_temperature"},
      [](const Probe& cell) { return cell.air().equivalent_theta(); });
  add({"reflectivity", "dBZ", "radar reflectivity", "equivalent_reflectivity_factor"}, reflectivity);
  add({"vorticity", "s-1", "vertical vorticity", "atmosphere_upward_relative_vorticity"},
      [&setup = setup_](const Probe& cell) {
        const auto change = [&](int wind, int axis) {
          return (cell.wind(wind, along(axis)) - cell.wind(wind, along(axis, -1))) / 2;
        };
        return change(kAlongY, kAlongX) / setup.x.spacing - change(kAlongX, kAlongY) / setup.y.spacing;
      });
}

void Diagnostics::add_statistics(ModelFacts& facts) {
  using enum ModelFacts::Statistic::Fold;
  const double area = setup_.x.spacing * setup_.y.spacing;
  const double volume = area * setup_.z.spacing;
  const std::string per_depth = setup_.is_3d ? "" : " m-1";
  const auto mass_of = [&](const std::string& name, int scalar) {
    const size_t output = add_hidden([scalar](const Probe& cell) { return cell.content(scalar); });
    return ModelFacts::Statistic{{name + "_mass", "kg" + per_depth, "mass of " + name}, output, sum, volume};
  };
  const size_t w = add_hidden([](const Probe& cell) { return cell.face_wind(kAlongZ); });
  const size_t theta = add_hidden(&Probe::theta_departure);
  const size_t speed = add_hidden([](const Probe& cell) {
    return std::sqrt(cell.wind(kAlongX) * cell.wind(kAlongX) + cell.wind(kAlongY) * cell.wind(kAlongY));
  });
  const size_t rate =
      add_hidden([](const Probe& cell) { return falling_rain(cell.content(kRain), cell.rest.fall_factor); });
  facts.statistics = {
      {{"w_max", "m s-1", "strongest updraft"}, w, greatest},
      {{"w_min", "m s-1", "strongest downdraft"}, w, least},
      {{"surface_wind_max", "m s-1", "strongest wind in the lowest level"}, speed, greatest, 1, true},
      {{"surface_theta_perturbation_min", "K", "coldest air in the lowest level"}, theta, least, 1, true},
      {{"qc_max", "kg kg-1", "greatest mixing ratio of cloud"}, add_hidden(scalar_formula(kCloud)), greatest},
      {{"qr_max", "kg kg-1", "greatest mixing ratio of rain"}, add_hidden(scalar_formula(kRain)), greatest},
      mass_of("vapour", kVapour),
      mass_of("cloud", kCloud),
      mass_of("rain", kRain),
      {{"rainfall_mass", "kg" + per_depth, "rain that has fallen"}, facts.ground_outputs[0], sum, area, true},
      {{"rainfall_rate", "kg" + per_depth + " s-1", "rain that is reaching the ground"}, rate, sum, area, true}};
  all_water_ = add_hidden([depth = setup_.z.spacing](const Probe& cell) {
    return cell.density() * (cell(kVapour) + cell(kCloud) + cell(kRain)) + cell.rainfall() / depth;
  });
}

void Diagnostics::sample(size_t output, const grid::Window& state, int64_t plane, int64_t row,
                         std::span<double> line) const {
  const Formula& formula = formulas_[output];
  for (Probe cell(*this, state, plane, row); cell.column < std::ssize(line); ++cell.column)
    line[cell.column] = formula(cell);
}

}  // namespace spillway::models::storm
