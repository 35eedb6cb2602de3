// A drop falls into a square pond, whose state is several times the budget. Usage: wave [EDGE [RAM]]
#include <cstdio>
#include <spillway/spillway.hpp>

/// Leapfrog steps of the wave equation. Field 0 is the height, and field 1 the height a step ago.
struct Wave {
  float courant_squared;

  SPILLWAY_HD spillway::Values<float, 2> operator()(const spillway::Neighbours<float>& u) const {
    const float laplacian = (u(0, -1, 0) + u(0, 1, 0)) + (u(0, 0, -1) + u(0, 0, 1)) - 4 * u(0);
    return {2 * u(0) - u(1) + courant_squared * laplacian, u(0)};
  }
};

struct Drop {
  float centre;

  SPILLWAY_HD float operator()(float y, float x) const {
    return spillway::math::exp(-((y - centre) * (y - centre) + (x - centre) * (x - centre)) / 50);
  }
};

int main(int argc, char** argv) try {
  using spillway::Array;
  const int64_t edge = argc > 1 ? std::stoll(argv[1]) : 4096;
  const std::string ram = argc > 2 ? argv[2] : "32M";

  const Array rows = Array::indices({edge, edge}, 0);
  const Array columns = Array::indices({edge, edge}, 1);
  const Array drop = spillway::map<float>(Drop{static_cast<float>(edge) / 2}, rows, columns);
  const spillway::Steps steps{.count = 100, .boundary = spillway::Boundary::wall};
  const auto [height, before] = spillway::evolve<float>(Wave{0.25F}, steps, drop, drop);

  const spillway::Summary job = height.save("wave.npy", {{"ram", ram}, {"force", true}});
  std::printf("wave.npy was made on %s, with %.0f bytes written to the disk\n", job.text("device").c_str(),
              job.number("memory.disk_written"));
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
