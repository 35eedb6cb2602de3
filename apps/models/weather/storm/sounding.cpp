#include "apps/models/weather/storm/sounding.h"

#include <algorithm>
#include <cmath>

#include "apps/models/weather/storm/thermodynamics.h"
#include "engine/core/refusal.h"

namespace spillway::models::storm {
namespace {

/// The formula for saturation fails not far below this.
constexpr double kColdest = 40;

Air air_at(double temperature, double water, double exner) {
  Air air{.theta = temperature / exner, .qv = water, .exner = exner};
  const double most = saturation_pressure(temperature);
  if (most < air.pressure()) air.qv = std::min(water, kEpsilon * most / (air.pressure() - most));
  air.qc = water - air.qv;
  return air;
}

}  // namespace

double Air::moist_theta() const { return theta * moist_factor(qv); }
double Air::pressure() const { return kStandardPressure * std::pow(exner, 1 / kKappa); }
double Air::density() const { return pressure() / (kDryConstant * moist_theta() * exner); }
double exner_at(double pressure) { return std::pow(pressure / kStandardPressure, kKappa); }

double Air::equivalent_theta() const {
  const double capacity = kDryCapacity + kWaterCapacity * (qv + qc);
  const double dry_pressure = pressure() / moist_factor(qv);
  const double humidity = (pressure() - dry_pressure) / saturation_pressure(temperature());
  const double dryness = qv > 0 ? std::pow(humidity, -qv * kVapourConstant / capacity) : 1;
  return temperature() * std::pow(dry_pressure / kStandardPressure, -kDryConstant / capacity) * dryness *
         std::exp(latent_heat(temperature()) * qv / (capacity * temperature()));
}

Air air_with(double (Air::*measure)() const, double wanted, double water, double exner) {
  constexpr int kHalvings = 56;  // To the last bit.
  double colder = kColdest;
  double warmer = 600;
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double middle = (colder + warmer) / 2;
    ((air_at(middle, water, exner).*measure)() < wanted ? colder : warmer) = middle;
  }
  return air_at(warmer, water, exner);
}

Sounding Sounding::balanced(const Direction& z, double surface_pressure,
                            const std::function<Air(int64_t, double)>& profile) {
  constexpr int kRounds = 8;  // The air may depend on the pressure, though only a little.
  Sounding sounding{surface_pressure, {}};
  for (int64_t level = 0; level < z.cells; ++level) {
    const double below = level > 0 ? sounding.levels.back().exner : exner_at(surface_pressure);
    double exner = below;
    Air air = profile(level, exner);
    for (int round = 0; round < kRounds; ++round) {
      const double sum = air.theta_rho() + (level > 0 ? sounding.levels.back() : air).theta_rho();
      exner = below - kGravity * z.spacing * (level > 0 ? 2 : 1) / (kDryCapacity * sum);
      if (!(exner * air.theta > 2 * kColdest)) {
        refuse("the air of this sounding is colder than {:g} K at {:g} m; lower the top of the domain", 2 * kColdest,
               z.centre(level));
      }
      air = profile(level, exner);
    }
    air.exner = exner;
    sounding.levels.push_back(air);
  }
  return sounding;
}

double Sounding::cape(double spacing) const {
  constexpr double kHighestSource = 4000;
  const int64_t sources = std::clamp<int64_t>(std::llround(kHighestSource / spacing), 1, std::ssize(levels));
  const auto source = std::max_element(levels.begin(), levels.begin() + sources, [](const Air& a, const Air& b) {
    return a.equivalent_theta() < b.equivalent_theta();
  });
  double energy = 0;
  for (auto around = source; around != levels.end(); ++around) {
    const Air parcel =
        air_with(&Air::equivalent_theta, source->equivalent_theta(), source->qv + source->qc, around->exner);
    energy += kGravity * spacing * std::max(0.0, parcel.theta_rho() / around->theta_rho() - 1);
  }
  return energy;
}

Sounding supercell_sounding(const Direction& z) {
  constexpr double kTropopause = 12e3;
  return Sounding::balanced(z, kStandardPressure, [&](int64_t level, double exner) {
    const double height = z.centre(level);
    const double rise = std::pow(std::min(height / kTropopause, 1.0), 1.25);
    const double above = std::max(height - kTropopause, 0.0);
    Air air{.theta = (300 + 43 * rise) * std::exp(kGravity * above / (213 * kDryCapacity)), .exner = exner};
    const double saturated =
        380 / air.pressure() * std::exp(17.27 * (air.temperature() - 273) / (air.temperature() - 36));
    air.qv = std::min((1 - 0.75 * rise) * saturated, 0.014);
    const double depth = std::min(height, 6e3) / 5e3;
    air.u = 30 * (height < 4e3 ? depth : -0.8 + 3 * depth - 1.25 * depth * depth) - 15;
    return air;
  });
}

Sounding saturated_sounding(const Direction& z) {
  return Sounding::balanced(z, kStandardPressure, [](int64_t /*level*/, double exner) {
    return air_with(&Air::equivalent_theta, 320, 0.02, exner);
  });
}

}  // namespace spillway::models::storm
