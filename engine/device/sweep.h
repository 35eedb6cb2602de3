// Where a filter or a pooling window lies on an image. Images have a row for each pixel, sample after sample.

#pragma once

#include <cstdint>

#include "engine/core/portable.h"

namespace spillway::device {

/// Positions from `begin` up to, and without, `end`.
struct Span {
  int32_t begin;
  int32_t end;

  SPILLWAY_HD int32_t count() const { return end - begin; }
};

/// How a window moves along one axis.
struct Slide {
  int32_t inputs = 1;
  int32_t outputs = 1;
  int32_t size = 1;  ///< Zero where the windows adapt, so that they just cover the inputs.
  int32_t stride = 1;
  int32_t pad = 0;  ///< Less than `size`, so that every window covers an input.

  /// `outputs` is zero if the window does not fit.
  static Slide fixed(int32_t inputs, int32_t size, int32_t stride, int32_t pad) {
    const int32_t room = inputs + 2 * pad - size;
    return {inputs, room < 0 ? 0 : room / stride + 1, size, stride, pad};
  }
  static Slide adaptive(int32_t inputs, int32_t outputs) { return {inputs, outputs, 0}; }

  /// For a stride of 1: how a window moves over the outputs' gradient, to give that of the inputs.
  Slide reversed() const { return {outputs, inputs, size, 1, size - 1 - pad}; }

  /// The inputs under the window of `output`, without the padding.
  SPILLWAY_HD Span reads(int32_t output) const {
    if (size == 0) return proportional(output, outputs, inputs);
    return clipped(output * stride - pad, output * stride - pad + size, inputs);
  }
  /// The outputs whose windows cover `input`.
  SPILLWAY_HD Span feeds(int32_t input) const {
    if (size == 0) return proportional(input, inputs, outputs);
    return clipped((input + pad - size + stride) / stride, (input + pad) / stride + 1, outputs);
  }
  /// The place of `input` in the window of `output`.
  SPILLWAY_HD int32_t tap(int32_t output, int32_t input) const { return input + pad - output * stride; }

  auto operator<=>(const Slide&) const = default;

 private:
  SPILLWAY_HD static Span clipped(int32_t begin, int32_t end, int32_t length) {
    return {begin < 0 ? 0 : begin, end > length ? length : end};
  }
  SPILLWAY_HD static Span proportional(int64_t position, int64_t from, int64_t to) {
    return {static_cast<int32_t>(position * to / from), static_cast<int32_t>(((position + 1) * to + from - 1) / from)};
  }
};

/// The pixels of another image that one pixel depends on.
struct Patch {
  Span ys;
  Span xs;
  int64_t first_row;  ///< Of the same sample in the other image.
  int32_t width;      ///< Of the other image.
  int32_t y;          ///< Where the pixel itself is.
  int32_t x;

  SPILLWAY_HD int64_t row(int32_t other_y, int32_t other_x) const { return first_row + other_y * width + other_x; }
};

/// How a window moves over an image.
struct Sweep {
  Slide y;
  Slide x;

  SPILLWAY_HD int32_t input_pixels() const { return y.inputs * x.inputs; }
  SPILLWAY_HD int32_t output_pixels() const { return y.outputs * x.outputs; }
  SPILLWAY_HD int32_t taps() const { return y.size * x.size; }

  SPILLWAY_HD Patch read_by(int64_t output_row) const {
    const auto line = static_cast<int32_t>(output_row) / x.outputs;
    const int32_t at_x = static_cast<int32_t>(output_row) - line * x.outputs;
    const int32_t at_y = line % y.outputs;
    return {y.reads(at_y), x.reads(at_x), int64_t{line / y.outputs} * input_pixels(), x.inputs, at_y, at_x};
  }
  SPILLWAY_HD Patch fed_by(int64_t input_row) const {
    const auto line = static_cast<int32_t>(input_row) / x.inputs;
    const int32_t at_x = static_cast<int32_t>(input_row) - line * x.inputs;
    const int32_t at_y = line % y.inputs;
    return {y.feeds(at_y), x.feeds(at_x), int64_t{line / y.inputs} * output_pixels(), x.outputs, at_y, at_x};
  }

  auto operator<=>(const Sweep&) const = default;
};

}  // namespace spillway::device
