// Moist air after Bryan and Fritsch (2002), with the heat capacities of vapour and water. Mixing ratios are per
// kilogram of dry air, and `theta` is the moist potential temperature θ (1 + qv Rv/Rd) unless it is called dry. With
// the density of dry air, it decides the pressure.
#pragma once

#include "engine/core/inline_powers.h"

namespace spillway::models::storm {

inline constexpr double kGravity = 9.81;
inline constexpr double kDryConstant = 287.04;
inline constexpr double kVapourConstant = 461.5;
inline constexpr double kDryCapacity = 1005.7;  ///< At constant pressure, as is the next.
inline constexpr double kVapourCapacity = 1870;
inline constexpr double kWaterCapacity = 4190;
inline constexpr double kStandardPressure = 1e5;
inline constexpr double kFreezing = 273.15;

inline constexpr double kEpsilon = kDryConstant / kVapourConstant;
inline constexpr double kKappa = kDryConstant / kDryCapacity;
/// The Exner function goes with this power of the density times theta.
inline constexpr double kExnerPower = kKappa / (1 - kKappa);

template <class Real>
SPILLWAY_HD Real latent_heat(Real temperature) {
  return Real(2.501e6) - Real(kWaterCapacity - kVapourCapacity) * (temperature - Real(kFreezing));
}

/// Over water, in Pa (Bolton, 1980).
template <class Real>
SPILLWAY_HD Real saturation_pressure(Real temperature) {
  const Real exponent = Real(17.67) * (temperature - Real(kFreezing)) / (temperature - Real(29.65));
  if constexpr (sizeof(Real) == sizeof(float)) {
    return Real(611.2) * math::exp(exponent);
  } else {
    return 611.2 * math::exp_of_double(exponent);
  }
}

/// The slope of its logarithm.
template <class Real>
SPILLWAY_HD Real saturation_growth(Real temperature) {
  return Real(17.67 * (kFreezing - 29.65)) / ((temperature - Real(29.65)) * (temperature - Real(29.65)));
}

/// Theta over the dry potential temperature.
template <class Real>
SPILLWAY_HD Real moist_factor(Real vapour) {
  return 1 + vapour * Real(1 / kEpsilon);
}

/// At constant pressure, for a kilogram of dry air with its water.
template <class Real>
SPILLWAY_HD Real heat_capacity(Real vapour, Real liquid) {
  return Real(kDryCapacity) + Real(kVapourCapacity) * vapour + Real(kWaterCapacity) * liquid;
}

}  // namespace spillway::models::storm
