// Which kernels each operation of a step launches. One .cu file for each precision includes this.
#pragma once

#include "apps/models/weather/storm/kessler.h"
#include "apps/models/weather/storm/mixing.h"
#include "apps/models/weather/storm/sound.h"
#include "apps/models/weather/storm/step_plan.h"
#include "engine/grid/staggered_loops.cuh"

namespace spillway::models::storm {

template <class Real>
class Performer {
 public:
  Performer(const grid::StaggeredStage& stage, const grid::SlabUpdate& update, const Operation& operation,
            const Coefficients& coefficients)
      : stage_(stage),
        update_(update),
        operation_(operation),
        coefficients_(coefficients),
        variables_(coefficients.grid.variables),
        mixes_(operation.is_last() && coefficients.physics.mixes()),
        base_{reinterpret_cast<const Level<Real>*>(update.constants) + 1,
              {Real(coefficients.per_spacing[0]), Real(coefficients.per_spacing[1]), Real(coefficients.per_spacing[2])},
              Real(update.dt / (3 - operation.runge_kutta))},
        sound_{base_, base_.dt / Real(operation.substeps)},
        mixing_{base_, Real(coefficients.physics.viscosity)} {}

  void run() const {
    switch (operation_.work) {
      case Work::viscosity:
        return find_viscosity();
      case Work::tendencies:
        return find_tendencies();
      case Work::forcing:
        return force_sound();
      case Work::substep:
        return take_substep();
      case Work::flow:
        return find_fluxes();
      case Work::first_limit:
      case Work::second_limit:
        return limit_fluxes();
      case Work::transport:
        return transport();
    }
  }

 private:
  using enum Source;

  template <size_t kCount>
  static std::array<int, kCount> from(int first) {
    std::array<int, kCount> variables{};
    for (int& variable : variables) variable = first++;
    return variables;
  }

  const grid::Window& in(Source source) const {
    const std::vector<Source>& sources = operation_.sources;
    return update_.inputs[std::find(sources.begin(), sources.end(), source) - sources.begin()];
  }

  void find_viscosity() const {
    if (coefficients_.physics.closure == Closure::constant)
      return stage_.apply(ConstantViscosity<Real>{mixing_}, from<1>(0), in(air));
    const auto length_squared = Real(coefficients_.mixing_length * coefficients_.mixing_length);
    stage_.apply(EddyViscosity<Real>{mixing_, length_squared, Real(coefficients_.most_eddy_viscosity)}, from<1>(0),
                 in(air));
  }

  void find_tendencies() const {
    const auto coriolis = Real(coefficients_.physics.coriolis);
    stage_.apply(Acceleration<Real, kAlongX>{base_, coriolis}, from<1>(kAcceleration + kAlongX), in(air));
    stage_.apply(Acceleration<Real, kAlongY>{base_, coriolis}, from<1>(kAcceleration + kAlongY), in(air));
    stage_.apply(Acceleration<Real, kAlongZ>{base_, coriolis}, from<1>(kAcceleration + kAlongZ), in(air));
    stage_.apply(Heating<Real>{base_}, from<1>(kHeating), in(air));
    if (mixes_) stage_.apply(MixAir<Real>{mixing_}, from<kTendencyCount>(0), in(air), in(eddies), stage_.made());
  }

  void force_sound() const {
    const bool has_estimate = operation_.runge_kutta > 0;
    stage_.apply(Forcing<Real>{sound_, has_estimate ? variables_ : kTheta, Real(has_estimate)}, from<kForcingCount>(0),
                 in(air), in(slow), in(start));
  }

  void take_substep() const {
    stage_.apply(Substep<Real>{sound_, Real(operation_.substeps_done)}, from<kSoundCount>(0), in(sound), in(forcing));
  }

  void find_fluxes() const {
    const grid::Window& made = stage_.made();
    stage_.apply(Flow<Real>{sound_, Real(operation_.substeps)}, from<6>(kNewWind), in(air), in(slow), in(start),
                 in(forcing), in(sound));
    for (int scalar = kVapour; scalar < variables_; ++scalar) {
      stage_.apply(ScalarFlux<Real>{base_, scalar}, from<3>(flux_of(scalar)), in(air), made);
      if (mixes_) stage_.apply(MixScalar<Real>{mixing_, scalar}, from<3>(flux_of(scalar)), in(air), in(eddies), made);
    }
    if (rains()) stage_.apply(Fall<Real>{base_}, from<1>(flux_of(kRain) + kAlongZ), in(air), made);
  }

  void limit_fluxes() const {
    for (int scalar = kVapour; scalar < variables_; ++scalar) {
      if (operation_.work == Work::first_limit) {
        stage_.apply(FirstLimit<Real>{{base_, scalar}}, from<1>(scalar - kVapour), in(flow), in(start));
      } else {
        stage_.apply(SecondLimit<Real>{{base_, scalar}}, from<1>(scalar - kVapour), in(flow), in(start), in(shares));
      }
    }
  }

  void transport() const {
    const grid::Window& made = stage_.made();
    stage_.apply(MoveAir<Real>{base_}, from<kVapour>(kDensity), in(flow), in(air), in(slow), in(start));
    for (int scalar = kVapour; scalar < variables_; ++scalar) {
      const MoveScalar<Real> move{{base_, scalar}};
      if (operation_.is_last()) {
        stage_.apply(move, from<1>(scalar), in(flow), in(start), made, in(shares));
      } else {
        stage_.apply(move, from<1>(scalar), in(flow), in(start), made);
      }
    }
    if (rains()) stage_.apply(Precipitate<Real>{base_}, from<5>(kRainfall), made, in(flow), in(shares));
    // The state has no place for the rate of heating, which theta then overwrites.
    stage_.apply(Saturate<Real>{base_}, std::array{operation_.is_last() ? kTheta : variables_, kTheta, kVapour, kCloud},
                 made);
  }

  bool rains() const { return operation_.is_last() && coefficients_.physics.rains; }

  const grid::StaggeredStage& stage_;
  const grid::SlabUpdate& update_;
  const Operation& operation_;
  const Coefficients& coefficients_;
  int variables_;
  bool mixes_;
  Kernel<Real> base_;
  SoundKernel<Real> sound_;
  MixingKernel<Real> mixing_;
};

template <class Real>
void perform(device::Device& device, const grid::SlabUpdate& update, const Operation& operation,
             const Coefficients& coefficients) {
  grid::StaggeredStage::run(
      device, update, coefficients.grid, operation.stage.variables,
      [&](const grid::StaggeredStage& stage) { Performer<Real>(stage, update, operation, coefficients).run(); });
}

}  // namespace spillway::models::storm
