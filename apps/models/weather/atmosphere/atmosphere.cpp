#include "apps/models/weather/atmosphere/atmosphere.h"

#include <cmath>

#include "apps/models/weather/atmosphere/air_stencil.h"
#include "apps/models/weather/upright_grid.h"

namespace spillway::models::air {
namespace {

constexpr double kGroundPressure = 1e5;
constexpr double kGroundTheta = 300;

UprightGrid layout_of(const Setup& setup) { return {setup.is_3d, setup.x, setup.y, setup.z}; }

class Atmosphere final : public Model {
 public:
  Atmosphere(Setup setup, ElementType type)
      : Model(layout_of(setup).grid(setup.is_3d ? 5 : 4, 2, type), setup.title), setup_(std::move(setup)) {
    for (int64_t half = 0; half <= 2 * setup_.z.cells; ++half) {
      const Level<double> rest = half_level(half);
      sound_ = std::max(sound_, std::sqrt(kGamma * rest.pressure / rest.density));
    }
    describe();
    facts_.longest_dt = stable_dt(setup_.first_speed);
    // Reckoned from the background, so that a continued run keeps its step.
    facts_.usual_dt =
        0.97 * stable_dt(std::max(setup_.first_speed, std::hypot(setup_.wind_x, setup_.wind_y) + setup_.gust));
    facts_.start_time = setup_.start_time;
    facts_.origin = setup_.origin;
    facts_.duration = setup_.duration;
    for (int64_t z = 0; z < setup_.z.cells; ++z) {
      facts_.resting_mass += level(z).density * static_cast<double>(setup_.x.cells * setup_.y.cells);
    }
  }

  int stages() const override { return 3; }
  bool suits_relay() const override { return false; }

  int64_t constant_count() const override {
    return (2 * setup_.z.cells + 3) * static_cast<int64_t>(sizeof(Level<double>) / sizeof(double));
  }
  void write_constants(grid::ConstantWriter out) const override {
    for (int64_t half = -1; half <= 2 * setup_.z.cells + 1; ++half) out.add(half_level(half));
  }

  void forget_first_state() override { setup_.fill = {}; }

  void initialize(int64_t plane, Range rows, std::span<double> values) const override {
    const size_t cells = rows.count * setup_.x.cells;
    const auto variable = [&](int index) { return values.subspan(index * cells, cells); };
    std::vector<double> no_v(setup_.is_3d ? 0 : cells);
    const Section section{
        setup_.is_3d ? plane : 0,
        setup_.is_3d ? rows : Range{plane, 1},
        {variable(kHeat), variable(momentum_of(kUField)), setup_.is_3d ? variable(momentum_of(kVField)) : no_v,
         variable(momentum_of(kWField)), variable(kDensity)}};
    const auto& [theta, u, v, w, density] = section.fields;
    std::ranges::fill(u, setup_.wind_x);
    std::ranges::fill(v, setup_.wind_y);
    if (setup_.fill) setup_.fill(section);
    const int64_t first_cell = (section.y * setup_.z.cells + section.z.first) * setup_.x.cells;
    for (int64_t i = 0; setup_.perturbation && i < std::ssize(theta); ++i)
      theta[i] += setup_.perturbation->kelvins_at(first_cell + i);

    // Each field turns into the conserved variable that shares its place.
    for (int64_t line = 0; line < rows.count; ++line) {
      const Level<double> rest = level(section.z.first + line);
      for (int64_t i = line * setup_.x.cells; i < (line + 1) * setup_.x.cells; ++i) {
        const bool given = density[i] != 0;
        density[i] = given ? density[i] - rest.density : -rest.density * theta[i] / (rest.theta + theta[i]);
        const double whole = rest.density + density[i];
        theta[i] = given ? whole * theta[i] + density[i] * rest.theta : 0;
        u[i] = whole * (u[i] - setup_.wind_x);
        v[i] = whole * (v[i] - setup_.wind_y);
        w[i] *= whole;
      }
    }
  }

  void advance(device::Device& device, const grid::SlabUpdate& update) const override {
    grid::visit_real(grid_.type, [&]<class Real>(Real) {
      const bool viscous = setup_.viscosity > 0;
      if (setup_.is_3d)
        return viscous ? apply<Real, true, true>(device, update) : apply<Real, true, false>(device, update);
      return viscous ? apply<Real, false, true>(device, update) : apply<Real, false, false>(device, update);
    });
  }

  void sample(size_t output, const grid::Window& state, int64_t plane, int64_t row,
              std::span<double> line) const override {
    const auto field = static_cast<Field>(!setup_.is_3d && output >= kVField ? output + 1 : output);
    const Level<double> rest = level(setup_.is_3d ? row : plane);
    std::vector<double> departure(line.size());
    state.copy_line(plane, row, kDensity, departure.data());
    if (field == kDensityField) {
      for (size_t i = 0; i < line.size(); ++i) line[i] = rest.density + departure[i];
      return;
    }
    state.copy_line(plane, row, field == kThetaField ? kHeat : momentum_of(field), line.data());
    const double theta = field == kThetaField ? rest.theta : 0;
    const double wind = std::array{0.0, setup_.wind_x, setup_.wind_y, 0.0}[field];
    for (size_t i = 0; i < line.size(); ++i)
      line[i] = (line[i] - theta * departure[i]) / (rest.density + departure[i]) + wind;
  }

 private:
  /// The background at so many half cells above the ground. It is mirrored at the walls.
  Level<double> half_level(int64_t half) const {
    const int64_t mirrored = std::min(std::abs(half), 4 * setup_.z.cells - half);
    const Sounding air = sounding_at(setup_.background, static_cast<double>(mirrored) / 2 * setup_.z.spacing);
    const double heat = air.density * air.theta;
    return {air.density, heat, 1 / heat, air.pressure, air.theta};
  }
  Level<double> level(int64_t z) const { return half_level(2 * z + 1); }

  int momentum_of(Field velocity) const {
    if (velocity == kUField) return momentum_along(grid::Axis::columns);
    return momentum_along(velocity == kWField && setup_.is_3d ? grid::Axis::rows : grid::Axis::planes);
  }

  template <class Real, bool kIs3d, bool kViscous>
  void apply(device::Device& device, const grid::SlabUpdate& update) const {
    Dynamics<Real, kIs3d, kViscous> stencil{};
    stencil.per_column = 1 / setup_.x.spacing;
    stencil.per_row = 1 / setup_.z.spacing;
    stencil.per_plane = 1 / (kIs3d ? setup_.y : setup_.z).spacing;
    stencil.levels = reinterpret_cast<const Level<Real>*>(update.constants) + 1;
    stencil.wind_x = setup_.wind_x;
    stencil.wind_y = setup_.wind_y;
    stencil.viscosity = setup_.viscosity;
    stencil.dt = update.runge_kutta_dt();
    grid::apply_stencil(device, update, update.previous.planes, stencil);
  }

  double stable_dt(double speed) const {
    constexpr double kWaveLimit = 1.26;  // RK3's √3, over the largest wavenumber of fourth-order faces.
    constexpr double kDiffusionLimit = 2.5;
    double per_area = 0;
    for (const Direction& direction : {setup_.x, setup_.y, setup_.z}) {
      if (direction.cells > 1) per_area += 1 / (direction.spacing * direction.spacing);
    }
    return 1 /
           ((sound_ + speed) * std::sqrt(per_area) / kWaveLimit + 4 * setup_.viscosity * per_area / kDiffusionLimit);
  }

  void describe() {
    const std::vector<std::string> names = field_names();
    facts_.dimensions = layout_of(setup_).dimensions();
    facts_.outputs = {{names[kThetaField], "K", "potential temperature perturbation"},
                      {names[kUField], "m s-1", "wind along x", "x_wind"},
                      {names[kVField], "m s-1", "wind along y", "y_wind"},
                      {names[kWField], "m s-1", "vertical wind", "upward_air_velocity"},
                      {names[kDensityField], "kg m-3", "density", "air_density"}};
    facts_.state_names = {names[kDensityField], names[kThetaField], names[kUField], names[kVField], names[kWField]};
    if (!setup_.is_3d) {
      facts_.outputs.erase(facts_.outputs.begin() + kVField);
      std::erase(facts_.state_names, names[kVField]);
    }
    facts_.attributes.texts[kBackgroundAttribute] = background_names()[static_cast<size_t>(setup_.background)];
    for (const auto& [name, member] : kNumberAttributes) facts_.attributes.numbers[name].values = {setup_.*member};
  }

  Setup setup_;
  double sound_ = 0;  // The greatest speed of sound in the background.
};

}  // namespace

Sounding sounding_at(Background background, double height) {
  double theta = kGroundTheta;
  double exner = 1 - kGravity * height / (kHeatCapacity * kGroundTheta);
  if (background == Background::stable) {
    constexpr double kBuoyancySquared = 1e-4;
    theta = kGroundTheta * std::exp(kBuoyancySquared * height / kGravity);
    exner = 1 + kGravity * kGravity / (kHeatCapacity * kBuoyancySquared) * (1 / theta - 1 / kGroundTheta);
  } else if (background == Background::isothermal) {
    constexpr double kTemperature = 250;
    exner = std::exp(-kGravity * height / (kHeatCapacity * kTemperature));
    theta = kTemperature / exner;
  }
  const double pressure = kGroundPressure * std::pow(exner, kHeatCapacity / kGasConstant);
  return {theta, exner, pressure, pressure / (kGasConstant * theta * exner)};
}

std::unique_ptr<Model> make_atmosphere(Setup setup, ElementType type) {
  return std::make_unique<Atmosphere>(std::move(setup), type);
}

}  // namespace spillway::models::air
