// Integrates functions by the midpoint rule, on more points than the budget holds. Usage: integral [POINTS]
#include <cmath>
#include <cstdio>
#include <spillway/spillway.hpp>

template <class Function>
double integrate(Function function, double from, double to, int64_t points) {
  const double width = (to - from) / static_cast<double>(points);
  const auto area = [=] SPILLWAY_HD(double index) { return width * function(from + (index + 0.5) * width); };
  const auto plus = [] SPILLWAY_HD(double a, double b) { return a + b; };
  const spillway::Array strips = spillway::map(area, spillway::Array::indices({points}));
  return spillway::reduce(strips, 0.0, plus).value({{"ram", "64M"}});
}

struct Circle {
  double radius;

  SPILLWAY_HD double operator()(double x) const { return 2 * std::sqrt(radius * radius - x * x); }
};

int main(int argc, char** argv) try {
  const int64_t points = argc > 1 ? std::stoll(argv[1]) : 1'000'000'000;
  std::printf("pi: %.12f\n", integrate([] SPILLWAY_HD(double x) { return 4 / (1 + x * x); }, 0, 1, points));
  std::printf("a circle of radius 2: %.12f\n", integrate(Circle{2}, -2, 2, points));
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
