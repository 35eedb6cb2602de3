// The horizontally uniform, hydrostatic air in which a storm grows.
#pragma once

#include <functional>
#include <vector>

#include "apps/models/weather/direction.h"

namespace spillway::models::storm {

struct Air {
  double moist_theta() const;
  double theta_rho() const { return moist_theta() / (1 + qv + qc); }
  double pressure() const;
  double temperature() const { return theta * exner; }
  /// Of the dry air.
  double density() const;
  /// The reversible kind, which cloudy air keeps as it rises.
  double equivalent_theta() const;

  double theta;  ///< Dry.
  double qv = 0;
  double qc = 0;
  double u = 0;
  double v = 0;
  double exner = 0;
};

double exner_at(double pressure);

/// The air with this much water at a pressure, saturated if that is enough, for which `measure` gives `wanted`. The
/// measure grows with the temperature.
Air air_with(double (Air::*measure)() const, double wanted, double water, double exner);

struct Sounding {
  /// Integrates the pressure upwards. `profile(level, exner)` need not set that. Throws `InputError` if it runs out.
  static Sounding balanced(const Direction& z, double surface_pressure,
                           const std::function<Air(int64_t level, double exner)>& profile);

  /// The convective available potential energy of the most unstable air in the lowest 4 km, in J/kg.
  double cape(double spacing) const;

  double surface_pressure = 0;
  std::vector<Air> levels;
};

/// Weisman and Klemp's (1982), with the wind of Klemp, Skamarock and Park (2015).
Sounding supercell_sounding(const Direction& z);
/// Bryan and Fritsch's (2002): saturated and neutral.
Sounding saturated_sounding(const Direction& z);

}  // namespace spillway::models::storm
