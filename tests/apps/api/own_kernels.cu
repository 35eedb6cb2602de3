#include "spillway/tasks.hpp"
#include "tests/apps/api/own_kernels.h"
#include "tests/support/rooms.h"

namespace spillway::test {
namespace {

struct ProductPlusOne {
  SPILLWAY_HD float operator()(float a, float b) const { return a * b + 1; }
};

struct Plus {
  SPILLWAY_HD double operator()(double a, double b) const { return a + b; }
};

struct Greater {
  SPILLWAY_HD float operator()(float a, float b) const { return a > b ? a : b; }
};

struct StirPlane {
  SPILLWAY_HD Values<float, 2> operator()(const Neighbours<float, 2>& f) const {
    return {(f(1, -2, 1) + f(0)) / 2, (f(0, 1, -2) + f(1, 0, 2)) / 2};
  }
};

struct StirVolume {
  SPILLWAY_HD Values<double, 2> operator()(const Neighbours<double, 2>& f) const {
    return {(f(1, -2, 1, 1) + f(0)) / 2, (f(0, 1, -2, -2) + f(1, 0, 0, 2)) / 2};
  }
};

struct Force {
  float rate;
  int strays_at;

  SPILLWAY_HD Values<float, 1> operator()(const Neighbours<float>& f) const {
    const auto place = static_cast<float>(f.index(0) * 100 + f.index(1) * 10 + f.index(2));
    const int shift = f.step() == strays_at && f.index(0) == 2 ? 2 : 1;
    return {f(0, shift, 0) + rate * (f(1, 0, -1) + place * static_cast<float>(f.time()))};
  }
};

struct Twice {
  SPILLWAY_HD void operator()(int64_t i, float* values) const { values[i] *= 2; }
};

struct AddBands {
  SPILLWAY_HD void operator()(int64_t i, float* sum, const float* a, const float* b) const { sum[i] = a[i] + b[i]; }
};

struct Rectify {
  SPILLWAY_HD static float value(float x) { return x < 0 ? 0 : x; }
  SPILLWAY_HD static float slope(float x) { return x > 0 ? 1 : 0; }
};

}  // namespace

Array product_plus_one(const Array& a, const Array& b) { return map<float>(ProductPlusOne(), a, b); }
Array sum_of(const Array& array) { return reduce(array, 0.0, Plus()); }
Array greatest_of(const Array& array) { return reduce(array, -INFINITY, Greater()); }

std::array<Array, 2> stir(const Array& a, const Array& b, Steps steps) {
  return a.shape().size() == 3 ? evolve<double, 2>(StirVolume(), steps, a, b)
                               : evolve<float, 2>(StirPlane(), steps, a, b);
}

Array force(const Array& field, const Array& fixed, Steps steps, float rate, int strays_at) {
  return evolve<float>(Force{rate, strays_at}, steps, field, Fixed(fixed))[0];
}

Summary add_bands_backwards(const Array& input, int64_t band_rows, std::vector<float>& out, const Options& options) {
  const auto program = [&](Tasks& tasks) {
    std::vector<Buffer<float>> bands;
    for (int64_t first_row = 0; first_row < input.shape()[0]; first_row += band_rows) {
      bands.push_back(tasks.load<float>(input, first_row, band_rows));
      tasks.for_each(bands.back().size(), Twice(), bands.back().write());
    }
    for (; bands.size() > 1; bands.pop_back()) {
      const Buffer<float> sum = tasks.buffer<float>(bands[0].size());
      tasks.for_each(sum.size(), AddBands(), sum.write(), bands.back().read(), bands[bands.size() - 2].read());
      tasks.on_host([&out, size = sum.size()](const float* values) { out.insert(out.end(), values, values + size); },
                    sum.read());
    }
  };
  return run_tasks(program, {input}, options);
}

Tensor own_relu(Net& net, const Tensor& x) { return net.activate(x, Rectify()); }

}  // namespace spillway::test
