// Forward-backward acoustic substeps, in which the slow tendencies stand still:
//
//     u' = u + τ (F - A ∇π)          Θ' = Θ + τ (R - ∇·(Θf u'))          π = π₀ + K (Θ - Θ₀)
//
// Θ is the density times theta, π the departure of the Exner function, and A = cp θρ. These are linear, so the wind
// need not be kept. After m substeps it is u₀ + m τ F - τ A ∇S, where the impulse S is the sum of all π so far. Θ
// depends in turn on the sum of all S, the potential. A substep is then one of a wave equation for these two scalars:
//
//     π = π₀ + m (linear rise) + m (m + 1) / 2 (quadratic rise) + K τ² ∇·(stiffness ∇ potential)
//
// with the stiffness Θ A. Sound is damped by using a π that is extrapolated a little beyond its time. The stored
// potential is extrapolated likewise.
#pragma once

#include "apps/models/weather/storm/variables.h"

namespace spillway::models::storm {

inline constexpr double kSoundDamping = 0.1;

template <class Real>
struct SoundKernel : Kernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  Real substep;

  /// K, which the sounding gives nearly enough.
  SPILLWAY_HD Real compliance(const Cell& cell) const {
    return Real(kExnerPower) * this->rest(cell).exner * this->rest(cell).per_heat;
  }
  SPILLWAY_HD static Real face_stiffness(const Cell& forcing, int axis, Shift face) {
    return Real(0.5) * (forcing(kStiffness, face - along(axis)) + forcing(kStiffness, face));
  }
  SPILLWAY_HD Real gradient(const Cell& sound, int variable, int axis, Shift face) const {
    return (sound(variable, face) - sound(variable, face - along(axis))) * this->per_spacing[axis];
  }
};

/// The first substep, and what the others need.
template <class Real>
struct Forcing : SoundKernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  /// Air that is about to be heated by condensation expands beforehand, as the last estimate suggests. The heating
  /// would otherwise end every step with a jump of pressure. The share is 0 where there is no estimate yet.
  int expected_heating;
  Real expected_share;

  SPILLWAY_HD device::Values<Real, kForcingCount> operator()(const Cell& air, const Cell& slow,
                                                             const Cell& start) const {
    const auto outflow = [&](const Cell& vectors, int first) {
      return this->divergence([&](int axis, Shift face) {
        return this->face_density(air, axis, face) * this->face_theta(air, axis, face) *
               vectors.component(first, axis, face);
      });
    };
    const Real heating = slow(kHeating) + expected_share * this->density(air) * air(expected_heating);
    const Real response = this->compliance(air) * this->substep;
    const Real exner = this->exner_departure(start);
    return {exner, Real(1 + kSoundDamping) * exner,
            Real(kDryCapacity) * this->density(air) * this->theta(air) * this->theta(air) / (1 + this->water(air)),
            response * (heating - outflow(start, kWind)), -response * this->substep * outflow(slow, kAcceleration)};
  }
};

template <class Real>
struct Substep : SoundKernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  Real done;  ///< How many came before.

  SPILLWAY_HD device::Values<Real, kSoundCount> operator()(const Cell& sound, const Cell& forcing) const {
    using grid::fused;
    const Real squeeze = this->divergence([&](int axis, Shift face) {
      return this->face_stiffness(forcing, axis, face) * this->gradient(sound, kPotential, axis, face);
    });
    const Real linear = done + Real(kSoundDamping);
    const Real quadratic = done * ((done + 1) / 2 + Real(kSoundDamping));
    const Real forced =
        fused(quadratic, forcing(kQuadraticRise), fused(linear, forcing(kLinearRise), forcing(kImpulse)));
    const Real exner = fused(this->compliance(sound) * this->substep * this->substep, squeeze, forced);
    const Real impulse = sound(kImpulse) + exner;
    return {impulse, sound(kPotential) + fused(Real(kSoundDamping), exner, impulse)};
  }
};

/// The wind after the substeps, and their mean flux of dry air.
template <class Real>
struct Flow : SoundKernel<Real> {
  using Cell = grid::StaggeredCell<Real>;

  Real substeps;

  SPILLWAY_HD device::Values<Real, 6> operator()(const Cell& air, const Cell& slow, const Cell& start,
                                                 const Cell& forcing, const Cell& sound) const {
    device::Values<Real, 6> flow;
    device::unrolled<3>([&](int axis) {
      const Real mass = this->face_density(air, axis, {});
      const Real push =
          this->substep * this->face_stiffness(forcing, axis, {}) / (mass * this->face_theta(air, axis, {}));
      const Real impulse = this->gradient(sound, kImpulse, axis, {});
      const Real potential = this->gradient(sound, kPotential, axis, {}) - Real(kSoundDamping) * impulse;
      const Real first = this->wind(start, axis);
      const Real acceleration = slow.component(kAcceleration, axis);
      flow[kNewWind + axis] = first + (this->dt * acceleration - push * impulse);
      flow[kMassFlux + axis] =
          mass * (first + ((this->dt + this->substep) / 2 * acceleration - push * potential * (1 / substeps)));
    });
    return flow;
  }
};

}  // namespace spillway::models::storm
