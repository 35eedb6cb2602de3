#pragma once

#include "engine/device/launch.h"

namespace spillway::device::cuda {

struct FloatSum {
  using State = float;

  __device__ static State identity() { return 0; }
  __device__ static State combine(State a, State b) { return a + b; }
};

/// Lays out the patch of each output pixel as a row, in the order of a filter's weights.
struct Unfold {
  View<const float> image;
  View<float> patches;
  Sweep sweep;
  int64_t first_output;

  __device__ void operator()(int64_t row, int64_t column) const {
    const Patch patch = sweep.read_by(first_output + row);
    const int32_t tap = static_cast<int32_t>(column) % sweep.taps();
    const int32_t y = tap / sweep.x.size - sweep.y.tap(patch.y, 0);
    const int32_t x = tap % sweep.x.size - sweep.x.tap(patch.x, 0);
    const bool inside = y >= 0 && y < sweep.y.inputs && x >= 0 && x < sweep.x.inputs;
    patches(row, column) = inside ? image(patch.row(y, x), static_cast<int32_t>(column) / sweep.taps()) : 0;
  }
};

/// Adds the patches of some output pixels back onto the image. Each pixel gathers, so that sums keep their order.
struct Refold : FloatSum {
  static constexpr Loop kLoop = Loop::patches;

  View<const float> patches;
  View<float> image;
  Sweep sweep;
  int64_t first_input;
  int64_t first_output;
  int64_t outputs;

  __device__ Patch patch(int64_t row) const { return sweep.fed_by(first_input + row); }
  __device__ State load(const Patch& from, int32_t y, int32_t x, int64_t column) const {
    const int64_t row = from.row(y, x) - first_output;
    if (row < 0 || row >= outputs) return 0;
    return patches(row, column * sweep.taps() + sweep.y.tap(y, from.y) * sweep.x.size + sweep.x.tap(x, from.x));
  }
  __device__ void store(int64_t row, int64_t column, State sum) const { image(first_input + row, column) += sum; }
};

/// Backwards, it takes the outputs' gradient to the inputs'.
template <bool kBackwards>
struct FilterDepthwise : FloatSum {
  static constexpr Loop kLoop = Loop::patches;

  View<const float> in;
  View<const float> filters;
  View<float> out;
  Sweep sweep;
  bool accumulate;

  __device__ Patch patch(int64_t row) const { return kBackwards ? sweep.fed_by(row) : sweep.read_by(row); }
  __device__ State load(const Patch& from, int32_t y, int32_t x, int64_t column) const {
    const int32_t tap_y = kBackwards ? sweep.y.tap(y, from.y) : sweep.y.tap(from.y, y);
    const int32_t tap_x = kBackwards ? sweep.x.tap(x, from.x) : sweep.x.tap(from.x, x);
    return in(from.row(y, x), column) * filters(column, tap_y * sweep.x.size + tap_x);
  }
  __device__ void store(int64_t row, int64_t column, State sum) const { add_or_set(out(row, column), sum, accumulate); }
};

/// The share of one line of outputs in a depthwise filter's gradient. Its columns run over taps, then channels.
struct CorrelateLine {
  View<const float> image;
  View<const float> gradient;
  View<float> shares;
  Sweep sweep;

  __device__ void operator()(int64_t line, int64_t column) const {
    const int64_t first_output = line * sweep.x.outputs;
    const Patch patch = sweep.read_by(first_output);
    const int64_t channel = column % image.stride;
    const auto tap = static_cast<int32_t>(column / image.stride);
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

struct SumLines : FloatSum {
  static constexpr Loop kLoop = Loop::columns;

  View<const float> shares;
  View<float> filters;
  int64_t channels;
  bool accumulate;

  __device__ State load(int64_t line, int64_t column) const { return shares(line, column); }
  __device__ void store(int64_t column, State sum) const {
    add_or_set(filters(column % channels, column / channels), sum, accumulate);
  }
};

}  // namespace spillway::device::cuda
