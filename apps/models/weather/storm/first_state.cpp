#include "apps/models/weather/storm/first_state.h"

#include <cmath>
#include <numbers>

#include "apps/models/weather/storm/variables.h"

namespace spillway::models::storm {
namespace {

class FirstBand {
 public:
  FirstBand(const Setup& setup, int64_t y, Range levels, std::span<double> values)
      : setup_(setup), y_(y), levels_(levels), columns_(setup.x.cells), values_(values) {}

  void make() const {
    make_winds();
    read(kQv, y_, levels_, variable(kVapour), &Air::qv);
    read(kQc, y_, levels_, variable(kCloud), &Air::qc);
    read(kQr, y_, levels_, variable(kRain));
    for (int tracer = 0; tracer < std::ssize(setup_.tracers); ++tracer)
      read(kTracers + tracer, y_, levels_, variable(kFirstTracer + tracer));

    // These two hold what was given, until each cell is converted.
    const bool has_departure = read(kThetaDeparture, y_, levels_, variable(kTheta));
    if (!has_departure) read(kDryTheta, y_, levels_, variable(kTheta), &Air::theta);
    const bool has_density = read(kDryDensity, y_, levels_, variable(kDensity));
    const bool has_pressure = !has_density && read(kPressure, y_, levels_, variable(kDensity));
    for (int64_t line = 0; line < levels_.count; ++line) {
      const Air& rest = setup_.sounding.levels[levels_.first + line];
      const double resting_density = rest.density();
      const double resting_theta = rest.moist_theta();
      const std::vector<double> warmings = warming_line(levels_.first + line);
      for (int64_t column = 0; column < columns_; ++column) {
        const auto at = [&](int which) -> double& { return variable(which)[line * columns_ + column]; };
        Air air{.theta = at(kTheta) + (has_departure ? rest.theta : 0), .qv = at(kVapour), .qc = at(kCloud)};
        double heat = has_density ? at(kDensity) * air.moist_theta() / (resting_density * resting_theta) : 1;
        if (has_pressure) heat = std::pow(at(kDensity) / rest.pressure(), 1 - kKappa);
        if (warmings[column] != 0) air = warmed(air, warmings[column], rest.exner * std::pow(heat, kExnerPower));
        at(kVapour) = air.qv;
        at(kCloud) = air.qc;
        at(kTheta) = air.moist_theta() - resting_theta;
        at(kDensity) = resting_density * (heat * (resting_theta / air.moist_theta()) - 1);
      }
    }
  }

 private:
  std::span<double> variable(int which) const {
    return values_.subspan(which * levels_.count * columns_, levels_.count * columns_);
  }

  /// Says whether the field was given. If not, `out` gets the sounding's `usual`, or else zeros.
  bool read(int field, int64_t y, Range levels, std::span<double> out, double Air::*usual = nullptr) const {
    if (setup_.read && setup_.read(field, y, levels, out)) return true;
    for (int64_t line = 0; line < levels.count; ++line) {
      std::ranges::fill(out.subspan(line * columns_, columns_),
                        usual ? setup_.sounding.levels[levels.first + line].*usual : 0);
    }
    return false;
  }

  /// A face gets the mean of its two cells.
  void make_winds() const {
    std::vector<double> other(levels_.count * columns_);
    const std::span<double> beside = other;
    const auto join = [](std::span<double> own, std::span<const double> before) {
      for (size_t i = 0; i < own.size(); ++i) own[i] = (own[i] + before[i]) / 2;
    };
    const std::span<double> u = variable(kWind + kAlongX);
    read(kU, y_, levels_, u, &Air::u);
    for (auto line = u.begin(); line != u.end(); line += columns_)
      std::rotate_copy(line, line + columns_ - 1, line + columns_, beside.begin() + (line - u.begin()));
    join(u, beside);

    read(kV, y_, levels_, variable(kWind + kAlongY), &Air::v);
    read(kV, (y_ + setup_.y.cells - 1) % setup_.y.cells, levels_, beside, &Air::v);
    join(variable(kWind + kAlongY), beside);

    const std::span<double> w = variable(kWind + kAlongZ);
    const int64_t grounded = levels_.first == 0 ? 1 : 0;
    read(kW, y_, levels_, w);
    if (levels_.count > grounded) {
      read(kW, y_, {levels_.first + grounded - 1, levels_.count - grounded}, beside.subspan(grounded * columns_));
      join(w, beside);
    }
    if (grounded) read(kFallen, y_, {0, 1}, w.first(columns_));
  }

  std::vector<double> warming_line(int64_t level) const {
    std::vector<double> warmings(columns_);
    const auto across = [](const Direction& direction, int64_t cell, double centre) {
      return std::remainder(direction.from_middle(cell) - (centre - direction.middle()), direction.length());
    };
    for (const Bubble& bubble : setup_.bubbles) {
      const double y = across(setup_.y, y_, bubble.centre[1]) / bubble.radius;
      const double z = (setup_.z.centre(level) - bubble.centre[2]) / bubble.vertical_radius;
      for (int64_t column = 0; y * y + z * z < 1 && column < columns_; ++column) {
        const double x = across(setup_.x, column, bubble.centre[0]) / bubble.radius;
        const double distance = std::sqrt(x * x + y * y + z * z);
        if (distance < 1) warmings[column] += bubble.warming * (1 + std::cos(std::numbers::pi * distance)) / 2;
      }
    }
    for (int64_t column = 0; setup_.perturbation && column < columns_; ++column)
      warmings[column] += setup_.perturbation->kelvins_at((level * setup_.y.cells + y_) * columns_ + column);
    return warmings;
  }

  /// The pressure and the water stay as they are.
  Air warmed(Air air, double warming, double exner) const {
    if (setup_.is_saturated)
      return air_with(&Air::theta_rho, air.theta_rho() * (1 + warming / 300), air.qv + air.qc, exner);
    air.theta += warming;
    return air;
  }

  const Setup& setup_;
  int64_t y_;
  Range levels_;
  int64_t columns_;
  std::span<double> values_;
};

}  // namespace

void make_first_state(const Setup& setup, int64_t y, Range levels, std::span<double> values) {
  FirstBand(setup, y, levels, values).make();
}

}  // namespace spillway::models::storm
