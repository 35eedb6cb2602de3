#include "apps/models/weather/storm/storm.h"

#include <cmath>
#include <numbers>

#include "apps/models/weather/storm/diagnostics.h"
#include "apps/models/weather/storm/first_state.h"
#include "apps/models/weather/storm/first_state_file.h"
#include "apps/models/weather/storm/mixing.h"
#include "apps/models/weather/storm/step_plan.h"
#include "apps/models/weather/upright_grid.h"
#include "engine/core/refusal.h"

namespace spillway::models::storm {
namespace {

constexpr int kHalo = grid::StaggeredLines<float>::kReach;
constexpr double kAdvectionLimit = 1.42;  // Of the Courant numbers' sum, for this scheme.
constexpr double kMixingLimit = 1.5;      // Of the step times the rate at which the shortest waves decay.
constexpr double kSoundCourant = 0.8;     // The limit is 0.91.
constexpr double kLongestStep = 30;       // Beyond it, neither buoyancy nor the microphysics is followed well.
constexpr double kLeastUpdraft = 25;      // Also keeps the fall of rain stable, and the substeps few.

UprightGrid layout_of(const Setup& setup) { return {setup.is_3d, setup.x, setup.y, setup.z}; }

/// With one more beyond each wall.
std::vector<Level<double>> tabulate_levels(const Setup& setup) {
  constexpr double kSpongeRate = 1.0 / 300;
  const auto damping = [&](double height) {
    const double within = height - (setup.z.length() - setup.physics.sponge);
    return within > 0 ? kSpongeRate * std::pow(std::sin(std::numbers::pi / 2 * within / setup.physics.sponge), 2) : 0;
  };
  std::vector<Level<double>> levels;
  for (int64_t beyond = -1; beyond <= setup.z.cells; ++beyond) {
    const int64_t z = std::clamp<int64_t>(beyond, 0, setup.z.cells - 1);
    const Air& air = setup.sounding.levels[z];
    levels.push_back({.density = air.density(),
                      .theta = air.moist_theta(),
                      .exner = air.exner,
                      .vapour = air.qv,
                      .cloud = air.qc,
                      .u = air.u,
                      .v = air.v,
                      .per_heat = 1 / (air.density() * air.moist_theta()),
                      .theta_rho = air.theta_rho(),
                      .lapse = -kGravity / (kDryConstant * air.theta_rho() * air.exner),
                      .per_span = (z == 0 || z + 1 == setup.z.cells ? 1 : 0.5) / setup.z.spacing,
                      .fall_factor = std::sqrt(setup.sounding.levels[0].density() / air.density()),
                      .damping = damping(setup.z.centre(z)),
                      .face_damping = damping(static_cast<double>(z) * setup.z.spacing)});
  }
  return levels;
}

/// The speed of air that has turned the energy of the sounding and of the strongest bubble into motion.
double greatest_updraft(const Setup& setup) {
  constexpr double kBubbleTravel = 5000;
  double warming = 0;
  for (const Bubble& bubble : setup.bubbles) warming = std::max(warming, std::abs(bubble.warming));
  const double energy = setup.sounding.cape(setup.z.spacing) + kGravity * warming / 300 * kBubbleTravel;
  return std::max({kLeastUpdraft, setup.gust.value_or(0), std::sqrt(2 * energy)});
}

class Storm final : public Model {
 public:
  Storm(Setup setup, ElementType type)
      : Model(layout_of(setup).grid(setup.variables(), kHalo, type), setup.title),
        setup_(std::move(setup)),
        levels_(tabulate_levels(setup_)),
        diagnostics_(setup_, levels_.data() + 1, facts_) {
    const std::array directions{setup_.x, setup_.y, setup_.z};
    for (size_t axis = 0; axis < directions.size(); ++axis) {
      per_spacing_[axis] = directions[axis].cells > 1 ? 1 / directions[axis].spacing : 0;
      per_area_ += per_spacing_[axis] * per_spacing_[axis];
    }
    const double updraft = greatest_updraft(setup_);
    choose_steps(updraft);
    describe_setup(setup_, updraft, facts_);

    facts_.dimensions = layout_of(setup_).dimensions();
    facts_.start_time = setup_.start_time;
    facts_.origin = setup_.origin;
    facts_.duration = setup_.duration;
    for (const Air& air : setup_.sounding.levels)
      facts_.resting_mass += air.density() * static_cast<double>(setup_.x.cells * setup_.y.cells);
  }

  void fit_step(double dt) override {
    double sound = 0;
    for (const Air& air : setup_.sounding.levels)
      sound = std::max(sound, std::sqrt(kDryCapacity * kExnerPower * air.theta_rho() * air.exner));
    operations_ = plan_step(setup_, static_cast<int>(std::ceil(dt * sound * std::sqrt(per_area_) / kSoundCourant)));
    most_eddy_viscosity_ = std::max(0.0, kMixingLimit / (dt * decay_per_viscosity()) - setup_.physics.viscosity);
  }

  int stages() const override { return static_cast<int>(operations_.size()); }
  grid::Stage stage(int number) const override { return operations_[number].stage; }
  bool suits_relay() const override { return false; }

  int64_t constant_count() const override {
    return std::ssize(levels_) * static_cast<int64_t>(sizeof(Level<double>) / sizeof(double));
  }
  void write_constants(grid::ConstantWriter out) const override {
    for (const Level<double>& level : levels_) out.add(level);
  }
  size_t host_bytes() const override { return 2 * levels_.size() * sizeof(Level<double>); }

  void initialize(int64_t plane, Range rows, std::span<double> values) const override {
    make_first_state(setup_, setup_.is_3d ? plane : 0, setup_.is_3d ? rows : Range{plane, 1}, values);
  }

  void forget_first_state() override { setup_.read = {}; }

  void advance(device::Device& device, const grid::SlabUpdate& update) const override {
    constexpr double kSmagorinsky = 0.18;
    const double area = setup_.x.spacing * setup_.z.spacing;
    const double size = setup_.y.cells > 1 ? std::cbrt(area * setup_.y.spacing) : std::sqrt(area);
    const Coefficients coefficients{grid_, per_spacing_, setup_.physics, kSmagorinsky * size, most_eddy_viscosity_};
    grid::visit_real(grid_.type,
                     [&]<class Real>(Real) { perform<Real>(device, update, operations_[update.stage], coefficients); });
  }

  void sample(size_t output, const grid::Window& state, int64_t plane, int64_t row,
              std::span<double> line) const override {
    diagnostics_.sample(output, state, plane, row, line);
  }

  int total_count() const override { return 2; }
  void weigh(const grid::Window& state, int64_t plane, int64_t row, std::span<double> line,
             std::span<double> totals) const override {
    Model::weigh(state, plane, row, line, totals);
    sample(diagnostics_.all_water(), state, plane, row, line);
    totals[1] += std::reduce(line.begin(), line.end());
  }

 private:
  double decay_per_viscosity() const { return 4 * kScalarMixing * per_area_; }

  double stable_dt(const std::array<double, 3>& speeds) const {
    double crossings = 0;
    for (size_t axis = 0; axis < speeds.size(); ++axis) crossings += speeds[axis] * per_spacing_[axis];
    const double rate = crossings / kAdvectionLimit + setup_.physics.viscosity * decay_per_viscosity() / kMixingLimit;
    // A wind along x or y cannot be so slow that sound needs ever more substeps.
    const double least_rate = kLeastUpdraft * std::sqrt(per_area_) / kAdvectionLimit;
    return std::min(kLongestStep, 1 / std::max(rate, least_rate));
  }

  /// The usual step is reckoned from the sounding, so that a continued run keeps it.
  void choose_steps(double updraft) {
    constexpr double kOutflowShare = 0.4;
    std::array<double, 3> first = setup_.first_speeds;
    std::array<double, 3> expected{0, 0, std::max(updraft, first[2])};
    for (const Air& air : setup_.sounding.levels) {
      for (const auto& [axis, wind] : {std::pair(0, air.u), {1, air.v}}) {
        first[axis] = std::max(first[axis], std::abs(wind));
        expected[axis] = std::max({expected[axis], first[axis], std::abs(wind) + kOutflowShare * updraft});
      }
    }
    facts_.longest_dt = stable_dt(first);
    facts_.usual_dt = 0.9 * stable_dt(expected);
  }

  Setup setup_;
  std::vector<Level<double>> levels_;
  Diagnostics diagnostics_;
  std::array<double, 3> per_spacing_{};
  double per_area_ = 0;  // The sum of their squares.
  std::vector<Operation> operations_;
  double most_eddy_viscosity_ = 0;
};

}  // namespace

int Setup::variables() const { return kFirstTracer + static_cast<int>(tracers.size()); }

void require_possible_grid(const Setup& setup) {
  constexpr int64_t kMostLevels = 10'000;
  constexpr int64_t kMostCellsAlong = 1'000'000;
  if (setup.z.cells <= kHalo || setup.z.cells > kMostLevels) {
    refuse("moist air needs from {} to {} levels, and this grid has {}; change its z, which comes last", kHalo + 1,
           kMostLevels, setup.z.cells);
  }
  if (std::max(setup.x.cells, setup.y.cells) > kMostCellsAlong ||
      setup.x.cells * setup.y.cells > 10'000'000'000'000 / setup.z.cells)
    refuse("this grid has more than {} cells along an axis, or 10^13 in all; give a coarser ``grid``", kMostCellsAlong);
}

std::unique_ptr<Model> make_storm(Setup setup, ElementType type) {
  return std::make_unique<Storm>(std::move(setup), type);
}

}  // namespace spillway::models::storm
