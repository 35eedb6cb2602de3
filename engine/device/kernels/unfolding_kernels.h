// An unfolded patch, and a filter that multiplies it, go by group, then by tap and then by channel.
#pragma once

#include "engine/device/launch.h"

namespace spillway::device {

/// Lays out the patch of each output pixel as a row. It runs over each tap of each group of those, and its channels.
struct Unfold {
  Ports<Port::in, Port::out> ports;
  Sweep sweep;
  int32_t first_output;
  int32_t groups;
  int32_t channels;  ///< Of a group.

  SPILLWAY_HD Route route(int64_t row) const {
    const int32_t part = static_cast<int32_t>(row) / sweep.taps();
    const int32_t tap = static_cast<int32_t>(row) % sweep.taps();
    const Patch patch = sweep.read_by(first_output + part / groups);
    const int32_t y = tap / sweep.x.size - sweep.y.tap(patch.y, 0);
    const int32_t x = tap % sweep.x.size - sweep.x.tap(patch.x, 0);
    const bool inside = y >= 0 && y < sweep.y.inputs && x >= 0 && x < sweep.x.inputs;
    return {inside ? patch.row(y, x) * ports.operands[0].stride + int64_t{part % groups * channels} : Route::kNowhere,
            part * ports.operands[1].stride + int64_t{tap * channels}};
  }
  SPILLWAY_HD void operator()(float pixel, float& entry) const { entry = pixel; }
};

/// Moves filters between PyTorch's order and that of patches. It runs over the latter, which is the bank.
struct ArrangeFilters {
  Floats filters;
  Floats bank;
  int32_t taps;
  int32_t depth;   ///< The channels of each of the bank's taps.
  int32_t height;  ///< The bank's rows for each group.
  bool turned;     ///< The bank has a row for each input, and its taps in reverse.
  bool restores;   ///< The bank is read.

  SPILLWAY_HD void operator()(int64_t row, int64_t column) const {
    const int32_t tap = static_cast<int32_t>(column) / depth;
    const int32_t channel = static_cast<int32_t>(column) % depth;
    const auto own = static_cast<int32_t>(row);
    const int32_t filter = turned ? own / height * depth + channel : own;
    const int32_t weight = turned ? own % height * taps + taps - 1 - tap : channel * taps + tap;
    restores ? filters.put(filter, weight, bank(row, column)) : bank.put(row, column, filters(filter, weight));
  }
};

/// Adds the patches of some output pixels back onto the image. Each pixel gathers, so that sums keep their order.
struct Refold : Summing<float> {
  static constexpr Loop kLoop = Loop::patches;

  View<const float> patches;  ///< A row for each group of each.
  Floats image;
  Sweep sweep;
  int64_t first_input;
  int64_t first_output;
  int64_t outputs;
  int32_t groups;
  int32_t channels;  ///< Of a group.

  SPILLWAY_HD Patch patch(int64_t row) const { return sweep.fed_by(first_input + row); }
  SPILLWAY_HD State load(const Patch& from, int32_t y, int32_t x, int64_t column) const {
    const int64_t row = from.row(y, x) - first_output;
    if (row < 0 || row >= outputs) return 0;
    const int32_t tap = sweep.y.tap(y, from.y) * sweep.x.size + sweep.x.tap(x, from.x);
    const auto channel = static_cast<int32_t>(column);
    return patches(row * groups + channel / channels, tap * channels + channel % channels);
  }
  SPILLWAY_HD void store(int64_t row, int64_t column, State sum) const { image.put(first_input + row, column, sum); }
};

struct Clear {
  Ports<Port::out> ports;

  SPILLWAY_HD void operator()(float& value) const { value = 0; }
};

/// Backwards, it takes the outputs' gradient to the inputs'.
template <bool kBackwards>
struct FilterDepthwise : Summing<float> {
  static constexpr Loop kLoop = Loop::patches;

  Floats in;
  View<const float> filters;
  Floats out;
  Sweep sweep;

  SPILLWAY_HD Patch patch(int64_t row) const { return kBackwards ? sweep.fed_by(row) : sweep.read_by(row); }
  SPILLWAY_HD State load(const Patch& from, int32_t y, int32_t x, int64_t column) const {
    const int32_t tap_y = kBackwards ? sweep.y.tap(y, from.y) : sweep.y.tap(from.y, y);
    const int32_t tap_x = kBackwards ? sweep.x.tap(x, from.x) : sweep.x.tap(from.x, x);
    return in(from.row(y, x), column) * filters(column, tap_y * sweep.x.size + tap_x);
  }
  SPILLWAY_HD void store(int64_t row, int64_t column, State sum) const { out.put(row, column, sum); }
};

/// The share of one line of outputs in a depthwise filter's gradient. Its columns run over taps, then channels.
struct CorrelateLine {
  Floats image;
  Floats gradient;
  View<float> shares;
  Sweep sweep;
  int64_t channels;

  SPILLWAY_HD void operator()(int64_t line, int64_t column) const {
    const int64_t first_output = line * sweep.x.outputs;
    const Patch patch = sweep.read_by(first_output);
    const int64_t channel = column % channels;
    const auto tap = static_cast<int32_t>(column / channels);
    const int32_t y = tap / sweep.x.size - sweep.y.tap(patch.y, 0);
    float sum = 0;
    for (int32_t output = 0; y >= 0 && y < sweep.y.inputs && output < sweep.x.outputs; ++output) {
      const int32_t x = tap % sweep.x.size - sweep.x.tap(output, 0);
      if (x >= 0 && x < sweep.x.inputs)
        sum += image(patch.row(y, x), channel) * gradient(first_output + output, channel);
    }
    shares(line, column) = sum;
  }
};

struct SumLines : Summing<float> {
  static constexpr Loop kLoop = Loop::columns;

  View<const float> shares;
  View<float> filters;
  int64_t channels;
  bool accumulate;

  SPILLWAY_HD State load(int64_t line, int64_t column) const { return shares(line, column); }
  SPILLWAY_HD void store(int64_t column, State sum) const {
    add_or_set(filters(column % channels, column / channels), sum, accumulate);
  }
};

}  // namespace spillway::device
