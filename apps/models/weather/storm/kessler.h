// Kessler's warm rain, with the rates of Klemp and Wilhelmson (1978). Water changes its phase at constant volume, and
// the internal energy is kept.
#pragma once

#include "apps/models/weather/storm/transport.h"

namespace spillway::models::storm {

/// A positive amount, ready to be raised to powers. The rates are empirical, so floats will do for them.
struct Amount {
  template <class Real>
  SPILLWAY_HD explicit Amount(Real value) : logarithm(math::log(value < Real(1e-30) ? 1e-30F : float(value))) {}

  SPILLWAY_HD float power(float exponent) const { return math::exp(exponent * logarithm); }

  float logarithm;
};

/// In kg m-2 s-1, where a cubic metre holds `content` kilograms.
template <class Real>
SPILLWAY_HD Real falling_rain(Real content, Real fall_factor) {
  return content * fall_factor * Real(36.34F * Amount(content * Real(1e-3)).power(0.1364F));
}

/// Adds to the upward flux of rain.
template <class Real>
struct Fall : Kernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  SPILLWAY_HD device::Values<Real, 1> operator()(const Cell& air, const Cell& flow) const {
    const Real content = this->density(air) * this->larger(air(kRain), 0);
    return {flow(flux_of(kRain) + kAlongZ) - falling_rain(content, this->rest(air).fall_factor)};
  }
};

/// The air of one cell, and what would become of it if some vapour condensed.
template <class Real>
struct Parcel {
  SPILLWAY_HD Parcel(const Kernel<Real>& kernel, const grid::StaggeredCell<Real>& air)
      : density(kernel.density(air)),
        theta(kernel.theta(air)),
        temperature(kernel.temperature(air)),
        vapour(air(kVapour)),
        energy(latent_heat(temperature) - Real(kVapourConstant) * temperature),
        capacity(heat_capacity(vapour, air(kCloud) + air(kRain)) - Real(kDryConstant) -
                 Real(kVapourConstant) * vapour) {}

  SPILLWAY_HD Real warming(Real condensed) const {
    return condensed * energy / (capacity + condensed * Real(kWaterCapacity - kVapourCapacity + kVapourConstant));
  }

  SPILLWAY_HD Real theta_gain(Real condensed) const {
    const Real drier = -condensed / (Real(kEpsilon) + vapour);
    const Real warmer = warming(condensed) / temperature;
    return theta * math::power_rise(drier + warmer + drier * warmer, 1 - kKappa);
  }

  SPILLWAY_HD Real saturation(Real at) const {
    return saturation_pressure(at) / (density * Real(kVapourConstant) * at);
  }

  /// One step of Newton's method, from air that has come to the temperature `at` with `left` as its vapour.
  SPILLWAY_HD Real excess(Real left, Real at) const {
    const Real most = saturation(at);
    return (left - most) * capacity / (capacity + energy * most * (saturation_growth(at) - 1 / at));
  }

  Real density;
  Real theta;
  Real temperature;
  Real vapour;
  Real energy;    ///< That a kilogram of vapour gives up.
  Real capacity;  ///< At constant volume.
};

/// Vapour condenses or cloud evaporates, until the air is saturated or clear. Makes the rate of the heating, then
/// theta, vapour and cloud.
template <class Real>
struct Saturate : Kernel<Real> {
  SPILLWAY_HD device::Values<Real, 4> operator()(const grid::StaggeredCell<Real>& air) const {
    const Parcel<Real> parcel(*this, air);
    const Real least = -this->larger(air(kCloud), 0);
    const Real guess = this->larger(parcel.excess(parcel.vapour, parcel.temperature), least);
    const Real better = guess + parcel.excess(parcel.vapour - guess, parcel.temperature + parcel.warming(guess));
    const Real condensed = this->larger(this->smaller(better, this->larger(parcel.vapour, 0)), least);
    const Real gain = parcel.theta_gain(condensed);
    return {gain * (1 / this->dt), air(kTheta) + gain, parcel.vapour - condensed, air(kCloud) + condensed};
  }
};

/// Cloud turns into rain, rain evaporates, and what has left the lowest level is counted. Makes the variables from the
/// rainfall to the rain.
template <class Real>
struct Precipitate : Kernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  SPILLWAY_HD device::Values<Real, 5> operator()(const Cell& air, const Cell& flow, const Cell& shares) const {
    const Real converted = this->dt * Real(1e-3) * this->larger(air(kCloud) - Real(1e-3), 0);
    const Real collection = air(kRain) > 0 ? this->dt * Real(2.2F * Amount(air(kRain)).power(0.875F)) : 0;
    const Real cloud = (air(kCloud) - converted) / (1 + collection);
    const Real rain = air(kRain) + (air(kCloud) - cloud);

    // The rate is stated in grams, centimetres and hectopascals.
    const Parcel<Real> parcel(*this, air);
    const Real most = parcel.saturation(parcel.temperature);
    const Real density = parcel.density * Real(1e-3);
    const Real pressure = parcel.density * Real(kDryConstant / 100) * parcel.temperature * moist_factor(parcel.vapour);
    const Amount content(density * rain);
    const Real ventilated = Real((1.6F + 124.9F * content.power(0.2046F)) * content.power(0.525F));
    const Real rate =
        ventilated * (most - parcel.vapour) * pressure / (density * (Real(5.4e5) * pressure * most + Real(2.55e6)));
    const Real deficit = -parcel.excess(parcel.vapour, parcel.temperature) - cloud;
    const Real evaporated = this->larger(this->smaller(this->smaller(this->dt * rate, deficit), rain), 0);

    const Real on_ground = air.level() == 0 ? this->dt : 0;
    const Real fallen = -on_ground * flow(flux_of(kRain) + kAlongZ) * shares(kRain - kVapour);
    return {air(kRainfall) + fallen, air(kTheta) + parcel.theta_gain(-evaporated), parcel.vapour + evaporated, cloud,
            rain - evaporated};
  }
};

}  // namespace spillway::models::storm
