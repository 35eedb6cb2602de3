#include "apps/models/weather/atmosphere/cases.h"

#include <cmath>
#include <numbers>

namespace spillway::models::air {
namespace {

using std::numbers::pi;

struct Domain {
  double first_edge;
  double length;
  double height;
};

Setup lay_out_domain(std::string title, const Shape& size, Symmetry symmetry, Domain domain) {
  Setup setup{.title = std::move(title), .is_3d = size.size() == 3};
  setup.x.cells = size.front();
  setup.y.cells = setup.is_3d ? size[1] : 1;
  setup.z = {size.back(), domain.height / static_cast<double>(size.back())};
  Direction& along = symmetry == Symmetry::yz ? setup.y : setup.x;
  setup.x.spacing = setup.y.spacing = domain.length / static_cast<double>(along.cells);
  if (domain.first_edge < 0) setup.y.first_edge = -setup.y.spacing * static_cast<double>(setup.y.cells) / 2;
  along.first_edge = domain.first_edge;
  return setup;
}

struct Bubble {
  double height;
  double half_width;
  double half_height;
  double warming;
  bool of_temperature;  // Rather than of potential temperature.
};

Symmetry settle_symmetry(Setup& setup, Symmetry symmetry, const Bubble& bubble) {
  const bool is_deep = setup.is_3d && static_cast<double>(setup.y.cells) * setup.y.spacing >= 2 * bubble.half_width;
  if (symmetry == Symmetry::automatic) symmetry = is_deep ? Symmetry::round : Symmetry::xz;
  if (setup.is_3d && symmetry != Symmetry::round)
    setup.title += symmetry == Symmetry::xz ? ", uniform in y" : ", uniform in x";
  return symmetry;
}

void add_bubble(Setup& setup, Symmetry asked, Bubble bubble) {
  const Symmetry symmetry = settle_symmetry(setup, asked, bubble);
  setup.fill = [x = setup.x, y = setup.y, z = setup.z, symmetry, bubble](const Section& section) {
    const double across_y = symmetry == Symmetry::xz ? 0 : y.from_middle(section.y) / bubble.half_width;
    for (int64_t line = 0; line < section.z.count; ++line) {
      const double height = z.centre(section.z.first + line);
      const double up = (height - bubble.height) / bubble.half_height;
      if (across_y * across_y + up * up >= 1) continue;
      const double peak = bubble.warming / (bubble.of_temperature ? sounding_at(Background::neutral, height).exner : 1);
      for (int64_t i = 0; i < x.cells; ++i) {
        const double across_x = symmetry == Symmetry::yz ? 0 : x.from_middle(i) / bubble.half_width;
        const double distance = std::sqrt(across_x * across_x + across_y * across_y + up * up);
        if (distance < 1) section.fields[kThetaField][line * x.cells + i] = peak * (1 + std::cos(pi * distance)) / 2;
      }
    }
  };
}

}  // namespace

Setup thermal(const Shape& size, Symmetry symmetry) {
  Setup setup = lay_out_domain("Rising thermal", size, symmetry, {0, 20000, 10000});
  setup.gust = 30;
  setup.duration = 1000;
  add_bubble(setup, symmetry, {2000, 2000, 2000, 2, false});
  return setup;
}

Setup density_current(const Shape& size, Symmetry symmetry) {
  Setup setup = lay_out_domain("Density current", size, symmetry, {-25600, 51200, 6400});
  setup.viscosity = 75;
  setup.gust = 45;
  setup.duration = 900;
  add_bubble(setup, symmetry, {3000, 4000, 2000, -15, true});
  return setup;
}

Setup gravity_wave(const Shape& size, Symmetry symmetry) {
  constexpr Domain kDomain{0, 300000, 10000};
  Setup setup = lay_out_domain("Inertia-gravity wave", size, symmetry, kDomain);
  setup.background = Background::stable;
  setup.duration = 3000;
  set_wind(setup, symmetry, 20);
  setup.fill = [x = setup.x, y = setup.y, z = setup.z, symmetry](const Section& section) {
    for (int64_t line = 0; line < section.z.count; ++line) {
      const double peak = 0.01 * std::sin(pi * z.centre(section.z.first + line) / kDomain.height);
      for (int64_t i = 0; i < x.cells; ++i) {
        const double distance = ((symmetry == Symmetry::yz ? y.centre(section.y) : x.centre(i)) - 100000) / 5000;
        section.fields[kThetaField][line * x.cells + i] = peak / (1 + distance * distance);
      }
    }
  };
  return setup;
}

Setup rest(const Shape& size, Symmetry symmetry) {
  Setup setup = lay_out_domain("Resting atmosphere", size, symmetry, {0, 20000, 10000});
  setup.duration = 3600;
  return setup;
}

void set_wind(Setup& setup, Symmetry symmetry, double speed) {
  (symmetry == Symmetry::yz ? setup.wind_y : setup.wind_x) = speed;
  setup.first_speed = std::abs(speed);
}

}  // namespace spillway::models::air
