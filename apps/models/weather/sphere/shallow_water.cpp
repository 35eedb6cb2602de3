#include "apps/models/weather/sphere/shallow_water.h"

#include <cmath>
#include <mutex>

#include "apps/models/weather/sphere/water_stencil.h"
#include "engine/grid/cpu_views.h"
#include "engine/grid/ring_filter.h"

namespace spillway::models::sphere {
namespace {

/// Poleward of 60 degrees, tendencies are filtered so that no zonal wave is faster than it is there.
constexpr double kUnfilteredCosine = 0.5;

/// The outputs before these have the numbers of the variables that they show.
constexpr size_t kVorticityOutput = 3;
constexpr size_t kDivergenceOutput = 4;

double filter_decay(double latitude) {
  const double crowding = kUnfilteredCosine / std::cos(latitude);
  return grid::ring_decay(crowding <= 2 ? std::max(0.0, crowding - 1) : crowding * crowding / 4);
}

bool needs_full_stencil(const Setup& setup) { return setup.terrain || setup.viscosity > 0 || setup.tilt != 0; }

class ShallowWater final : public Model {
 public:
  ShallowWater(Setup setup, const Shape& size, ElementType type)
      : Model(grid::Grid({size[0]}, {}, {size[1], grid::Boundary::wall}, needs_full_stencil(setup) ? 4 : 3, 2, type),
              setup.title),
        setup_(std::move(setup)),
        longitudes_(size[0]),
        latitudes_(size[1]),
        east_step_(360 * kDegree / static_cast<double>(longitudes_)),
        north_step_(180 * kDegree / static_cast<double>(latitudes_)) {
    for (int64_t j = 0; j < latitudes_; ++j) {
      if (is_filtered(j)) ++(centre(j) < 0 ? filtered_south_ : filtered_north_).count;
    }
    filtered_north_.first = latitudes_ - filtered_north_.count;
    describe();
    facts_.longest_dt = stable_dt(setup_.first_speed);
    constexpr double kGust = 40;
    facts_.usual_dt = 0.95 * stable_dt(setup_.first_speed + kGust);
    facts_.duration = setup_.duration;
    facts_.origin = setup_.origin;
    facts_.mean_level = setup_.mean_level;
    std::vector<double> terrain(longitudes_);
    for (int64_t j = 0; j < latitudes_; ++j) {
      if (setup_.terrain) setup_.terrain(centre(j), 0, terrain);
      for (const double height : terrain) facts_.resting_mass += cell_weight(j) * (setup_.mean_level - height);
    }
  }

  int stages() const override { return 3; }
  bool shares_corners() const override { return true; }
  double effort(int64_t plane) const override {
    constexpr double kWithFilter = 1.55;
    return plane < filtered_south_.end() || plane >= filtered_north_.first ? kWithFilter : 1;
  }
  double cell_weight(int64_t plane) const override { return std::sin(face(plane + 1)) - std::sin(face(plane)); }

  /// The constants are the circles, the two rows of cosines, and the filter's decays.
  int64_t constant_count() const override { return geometry_count() + kMovingVariables * latitudes_; }
  void write_constants(grid::ConstantWriter out) const override {
    write_geometry(out);
    for (int64_t j = 0; j < latitudes_; ++j) out.add(decays(j));
  }
  size_t host_bytes() const override { return geometry_bytes(); }

  void initialize(int64_t plane, Range /*rows*/, std::span<double> values) const override {
    const auto line = [&](int variable) { return values.subspan(variable * longitudes_, longitudes_); };
    setup_.surface(centre(plane), 0, line(kSurface));
    for (double& surface : line(kSurface)) surface -= setup_.mean_level;
    if (setup_.eastward) setup_.eastward(centre(plane), -east_step_ / 2, line(kEastward));
    if (setup_.northward && plane > 0) setup_.northward(face(plane), 0, line(kNorthward));
    if (setup_.terrain) setup_.terrain(centre(plane), 0, line(kTerrain));
  }

  void forget_first_state() override { setup_.surface = setup_.eastward = setup_.northward = {}; }

  size_t workspace_bytes(Range planes) const override {
    const bool is_plain = planes.first >= std::max(filtered_south_.end(), kPolarCircles) &&
                          planes.end() <= std::min(filtered_north_.first, latitudes_ - kPolarCircles);
    // The poles' vorticity is done with before the filter starts.
    return is_plain ? 0 : planes.count * grid_.plane_bytes();
  }

  void advance(device::Device& device, const grid::SlabUpdate& update) const override {
    grid::visit_real(grid_.type, [&]<class Real>(Real) {
      grid_.variables > kTerrain ? advance_as<Real, true>(device, update) : advance_as<Real, false>(device, update);
    });
  }

  void sample(size_t output, const grid::Window& state, int64_t plane, int64_t /*row*/,
              std::span<double> line) const override {
    if (output == kSurface) {
      state.copy_line(plane, 0, kSurface, line.data());
      for (double& height : line) height += setup_.mean_level;
      return;
    }
    std::call_once(has_host_geometry_, [this] {
      host_geometry_.resize(geometry_bytes());
      grid::ConstantWriter out(grid_.type, host_geometry_);
      write_geometry(out);
    });
    grid::visit_real(grid_.type, [&]<class Real>(Real) {
      std::array<Real, 2> poles{};
      for (const auto& pole : poles_within(state, {plane, 1}, poles.data())) {
        auto sum = pole.identity();
        for (int64_t i = 0; i < longitudes_; ++i) sum = pole.combine(sum, pole.load(0, i));
        pole.store(0, sum);
      }
      const Geometry<Real> tables = geometry(host_geometry_.data(), poles.data());
      const grid::Surroundings<Real, 2> around(state, plane, 0);
      for (int64_t i = 0; i < longitudes_; ++i) {
        const grid::CellView<Real, 2> cell{around, nullptr, i};
        const auto curl = [&](int east, int north) { return curl_at(tables, cell, east, north); };
        const Flow<Real, true, grid::CellView<Real, 2>, decltype(curl)> flow{cell, curl, tables};
        if (output == kEastward) line[i] = (flow.u(0, 0) + flow.u(1, 0)) / 2;
        if (output == kNorthward) line[i] = (flow.v(0, 0) + flow.v(0, 1)) / 2;
        if (output == kDivergenceOutput) line[i] = flow.divergence(0, 0);
        if (output == kVorticityOutput)
          line[i] = (flow.vorticity(0, 0) + flow.vorticity(1, 0) + flow.vorticity(0, 1) + flow.vorticity(1, 1)) / 4;
      }
    });
  }

 private:
  double face(int64_t j) const { return static_cast<double>(2 * j - latitudes_) / 2 * north_step_; }
  double centre(int64_t j) const { return static_cast<double>(2 * j + 1 - latitudes_) / 2 * north_step_; }

  Circle<double> circle(int64_t j) const {
    const auto face_cosine = [&](int64_t at) { return at == 0 || at == latitudes_ ? 0 : std::cos(face(at)); };
    const double area = kRadius * cell_weight(j);
    const double corner_area = kRadius * (std::sin(centre(j)) - std::sin(centre(j - 1)));
    const double per_corner = j == 0 ? 0 : 1 / corner_area;
    const double upright = 2 * kRotation * std::cos(setup_.tilt);
    const double tilted = -2 * kRotation * std::sin(setup_.tilt);
    return {.per_dx = 1 / (kRadius * std::cos(centre(j)) * east_step_),
            .face_per_dx = j == 0 ? 0 : 1 / (kRadius * face_cosine(j) * east_step_),
            .east_gain = north_step_ / (east_step_ * area),
            .north_gain = face_cosine(j + 1) / area,
            .south_gain = face_cosine(j) / area,
            .face_curl_v = north_step_ / east_step_ * per_corner,
            .face_curl_north = std::cos(centre(j)) * per_corner,
            .face_curl_south = std::cos(centre(j - 1)) * per_corner,
            .coriolis = upright * std::sin(centre(j)),
            .face_coriolis = upright * std::sin(face(j)),
            .tilted_coriolis = tilted * std::cos(centre(j)),
            .face_tilted_coriolis = tilted * face_cosine(j),
            .kept = is_filtered(j) ? 0.0 : 1.0};
  }

  std::array<double, kMovingVariables> decays(int64_t j) const {
    const double at_centre = filter_decay(centre(j));
    return {at_centre, at_centre, j == 0 ? 0 : filter_decay(face(j))};
  }
  bool is_filtered(int64_t j) const { return decays(j) != std::array<double, kMovingVariables>{}; }

  int64_t geometry_count() const {
    return latitudes_ * static_cast<int64_t>(sizeof(Circle<double>) / sizeof(double)) + 2 * longitudes_;
  }
  size_t geometry_bytes() const { return geometry_count() * size_of(grid_.type); }
  void write_geometry(grid::ConstantWriter& out) const {
    for (int64_t j = 0; j < latitudes_; ++j) out.add(circle(j));
    for (const double shift : {0.0, -0.5}) {
      for (int64_t i = 0; i < longitudes_; ++i) out.add(std::cos((static_cast<double>(i) + shift) * east_step_));
    }
  }

  template <class Real>
  Geometry<Real> geometry(const std::byte* constants, const Real* poles) const {
    const auto* const circles = reinterpret_cast<const Circle<Real>*>(constants);
    const auto* const cosines = reinterpret_cast<const Real*>(circles + latitudes_);
    return {circles, cosines, cosines + longitudes_, poles, longitudes_, latitudes_};
  }

  /// The kernels for the poles that `planes` are near.
  template <class Real>
  std::vector<PoleVorticity<Real>> poles_within(const grid::Window& state, Range planes, Real* vorticities) const {
    const double edge = centre(latitudes_ - 1);
    const double gain = std::cos(edge) / (kRadius * (1 - std::sin(edge)) * static_cast<double>(longitudes_));
    const auto eastward = [&](int64_t j) { return state.plane<Real>(j) + grid_.line_offset(0, kEastward); };
    std::vector<PoleVorticity<Real>> poles;
    if (planes.first < kPolarCircles) poles.push_back({eastward(0), -gain, vorticities});
    if (planes.end() > latitudes_ - kPolarCircles) poles.push_back({eastward(latitudes_ - 1), gain, vorticities + 1});
    return poles;
  }

  template <class Real, bool kFull>
  void advance_as(device::Device& device, const grid::SlabUpdate& update) const {
    const Range planes = update.previous.planes;
    auto* const poles = reinterpret_cast<Real*>(update.workspace);
    const auto apply = [&]<class Rule>(Rule stencil, Range circles) {
      stencil.geometry = geometry(update.constants, poles);
      stencil.per_dy = 1 / (kRadius * north_step_);
      stencil.mean_level = setup_.mean_level;
      stencil.viscosity = setup_.viscosity;
      stencil.dt = update.runge_kutta_dt();
      grid::apply_stencil(device, update, planes.overlap(circles), stencil);
    };
    apply(Dynamics<Real, kFull, false>{}, {kPolarCircles, latitudes_ - 2 * kPolarCircles});
    if (!update.workspace) return;

    for (const auto& pole : poles_within(update.previous, planes, poles))
      device::launch(device, {1, longitudes_}, pole);
    apply(Dynamics<Real, kFull, true>{}, {0, kPolarCircles});
    apply(Dynamics<Real, kFull, true>{}, {latitudes_ - kPolarCircles, kPolarCircles});
    for (const Range cap : {filtered_south_, filtered_north_}) {
      grid::add_filtered(
          device, update,
          {planes.overlap(cap), kMovingVariables, update.constants + geometry_bytes(), update.workspace});
    }
  }

  double stable_dt(double speed) const {
    constexpr double kDiffusionLimit = 2.5;
    const double per_dx = 1 / (kRadius * kUnfilteredCosine * east_step_);
    const double per_dy = 1 / (kRadius * north_step_);
    const double waves = 2 * (std::sqrt(kGravity * setup_.greatest_depth) + speed) * std::hypot(per_dx, per_dy);
    // The filter is weaker against a second difference than against a first.
    const double diffusion = setup_.viscosity * (16 * per_dx * per_dx + 4 * per_dy * per_dy);
    return 1 / (std::hypot(waves, 2 * kRotation) / std::sqrt(3) + diffusion / kDiffusionLimit);
  }

  void describe() {
    const auto latitude = [count = latitudes_](int64_t j) {
      return static_cast<double>(90 * (2 * j + 1 - count)) / static_cast<double>(count);
    };
    const auto longitude = [count = longitudes_](int64_t i) {
      return static_cast<double>(360 * i) / static_cast<double>(count);
    };
    facts_.dimensions = {
        {grid::Axis::planes, {"lat", "degrees_north", "latitude", "latitude"}, 'Y', latitudes_, latitude},
        {grid::Axis::columns, {"lon", "degrees_east", "longitude", "longitude"}, 'X', longitudes_, longitude}};
    facts_.outputs = {{"height", "m", "height of the free surface"},
                      {"u", "m s-1", "eastward wind", "eastward_wind"},
                      {"v", "m s-1", "northward wind", "northward_wind"},
                      {"vorticity", "s-1", "relative vorticity", "atmosphere_upward_relative_vorticity"},
                      {"divergence", "s-1", "divergence", "divergence_of_wind"}};
    facts_.extra_outputs = 1;
    facts_.state_names = {"height", "u", "v", "terrain"};
    facts_.attributes.numbers["viscosity"].values = {setup_.viscosity};
    if (setup_.tilt != 0) facts_.attributes.numbers["tilt"].values = {setup_.tilt / kDegree};
  }

  Setup setup_;
  int64_t longitudes_;
  int64_t latitudes_;
  double east_step_;
  double north_step_;
  Range filtered_south_;
  Range filtered_north_;
  // It is made for the first frame, when the budget is known to hold it.
  mutable std::once_flag has_host_geometry_;
  mutable std::vector<std::byte> host_geometry_;
};

}  // namespace

std::unique_ptr<Model> make_shallow_water(Setup setup, const Shape& size, ElementType type) {
  return std::make_unique<ShallowWater>(std::move(setup), size, type);
}

}  // namespace spillway::models::sphere
