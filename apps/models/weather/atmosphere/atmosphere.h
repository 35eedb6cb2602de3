// A dry, compressible, non-hydrostatic atmosphere, periodic at the sides and with free-slip walls above and below.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include "apps/models/weather/direction.h"
#include "apps/models/weather/model.h"
#include "apps/models/weather/perturbation.h"

namespace spillway::models::air {

enum class Background : uint8_t { neutral, stable, isothermal };
inline std::vector<std::string> background_names() { return {"neutral", "stable", "isothermal"}; }

struct Sounding {
  double theta;
  double exner;
  double pressure;
  double density;
};
Sounding sounding_at(Background background, double height);

/// The fields that users see, in the order of `field_names`.
enum Field : uint8_t { kThetaField, kUField, kVField, kWField, kDensityField };
inline std::vector<std::string> field_names() { return {"theta_perturbation", "u", "v", "w", "density"}; }

/// The first state of a run of levels at one y, as lines along x.
struct Section {
  int64_t y;
  Range z;
  /// They come holding the background. A density that is left 0 is set so that the pressure is the background's.
  std::array<std::span<double>, 5> fields;
};

struct Setup {
  std::string title;
  bool is_3d = false;
  Direction x{};
  Direction y{};
  Direction z{};
  Background background = Background::neutral;
  double wind_x = 0;
  double wind_y = 0;
  double viscosity = 0;
  double first_speed = 0;  ///< The fastest wind at the start.
  double gust = 0;         ///< How much faster than the background it may get.
  double start_time = 0;
  std::optional<double> origin{};  ///< The date of time 0, if it has one.
  double duration = 0;
  std::function<void(const Section&)> fill{};
  std::optional<Perturbation> perturbation{};
};

/// Names of the attributes from which a run can be continued.
inline constexpr const char* kBackgroundAttribute = "background";
inline constexpr std::array<std::pair<const char*, double Setup::*>, 5> kNumberAttributes{{
    {"background_u", &Setup::wind_x},
    {"background_v", &Setup::wind_y},
    {"viscosity", &Setup::viscosity},
    {"gust_allowance", &Setup::gust},
    {"usual_duration", &Setup::duration},
}};

std::unique_ptr<Model> make_atmosphere(Setup setup, ElementType type);

}  // namespace spillway::models::air
