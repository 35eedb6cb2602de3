#pragma once

#include <cmath>

#include "engine/device/launch.h"

namespace spillway::expression {

/// Weighted sums along one axis of a box. Its rows run over the earlier axes and that one, and its columns over the
/// later ones. With `kLast` there are no later ones, and the columns run along the axis itself.
template <class Real, bool kLast>
struct WeighPlaces : device::Summing<double> {
  static constexpr device::Loop kLoop = device::Loop::patches;
  static constexpr const char* kName = "regrid";
  static constexpr int64_t kCost = 8;

  struct Settings {
    int32_t taps;
    int32_t outputs;  ///< Along the axis, as are the next two.
    int32_t inputs;
    int32_t first_input;
  };

  device::View<const Real> values;
  device::View<const double> taps;  ///< A row for each output, with the place and the weight of each tap.
  device::View<double> out;
  Settings settings;

  SPILLWAY_HD device::Patch patch(int64_t row) const {
    const auto own = static_cast<int32_t>(row);
    return {{0, settings.taps},     {0, 1}, kLast ? own : own / settings.outputs * settings.inputs, 0,
            own % settings.outputs, 0};
  }
  SPILLWAY_HD State load(const device::Patch& from, int32_t tap, int32_t /*x*/, int64_t column) const {
    const double* const own = &taps(kLast ? column : from.y, 2 * tap);
    const int32_t place = static_cast<int32_t>(own[0]) - settings.first_input;
    const int32_t inside = static_cast<uint32_t>(place) < static_cast<uint32_t>(settings.inputs) ? place : 0;
    const double term = own[1] * (kLast ? values(from.first_row, inside) : values(from.first_row + inside, column));
    return own[0] >= 0 ? term : (tap == 0 ? NAN : 0);
  }
  SPILLWAY_HD void store(int64_t row, int64_t column, State sum) const { out(row, column) = sum; }
};

}  // namespace spillway::expression
