#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>

#include "apps/models/weather/direction.h"
#include "apps/models/weather/perturbation.h"
#include "apps/models/weather/storm/sounding.h"
#include "engine/core/parsing.h"
#include "engine/core/shape.h"

namespace spillway::models::storm {

enum class Closure : uint8_t { constant, smagorinsky };
inline std::vector<std::string> closure_names() { return {"constant", "smagorinsky"}; }
inline std::vector<std::string> microphysics_names() { return {"cloud", "kessler"}; }

inline constexpr Bounds kCoriolisBounds{"from -0.01 to 0.01", -0.01, 0.01};

struct Physics {
  bool mixes() const { return viscosity > 0 || closure != Closure::constant; }

  Closure closure = Closure::constant;
  double viscosity = 0;  ///< Its constant part.
  double coriolis = 0;
  double sponge = 0;  ///< Its depth.
  bool rains = true;  ///< Otherwise cloud stays cloud.
};

/// Warmer air, with the shape cos² within an ellipsoid.
struct Bubble {
  std::array<double, 3> centre;
  double radius;
  double vertical_radius;
  double warming;
};

/// What a first state may give, at the centres of the cells. The tracers follow.
enum Field : uint8_t {
  kU,
  kV,
  kW,
  kDryTheta,
  kThetaDeparture,
  kQv,
  kQc,
  kQr,
  kDryDensity,
  kPressure,
  kFallen,
  kTracers
};

inline constexpr int kMostTracers = 16;

struct Setup {
  /// Of the state.
  int variables() const;

  std::string title;
  bool is_3d = true;
  Direction x{};
  Direction y{};
  Direction z{};
  Sounding sounding{};
  Physics physics{};
  std::vector<Bubble> bubbles{};
  /// Bubbles then keep the air saturated, and a `warming` gives the buoyancy that it would have at 300 K.
  bool is_saturated = false;
  std::optional<Perturbation> perturbation{};  ///< It warms the air as a bubble does.
  std::vector<std::string> tracers{};
  /// Overwrites lines along x with a field of the first state, or says that it has none.
  std::function<bool(int field, int64_t y, Range z, std::span<double> lines)> read{};

  std::array<double, 3> first_speeds{};  ///< The fastest wind of that state along each axis.
  std::optional<double> gust{};          ///< The updraft to allow for, unless it is to follow from the sounding.
  double start_time = 0;
  std::optional<double> origin{};  ///< The date of time 0, if it has one.
  double duration = 0;
};

/// Throws `InputError`.
void require_possible_grid(const Setup& setup);

}  // namespace spillway::models::storm
