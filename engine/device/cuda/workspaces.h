// What a GPU's products and convolutions take beside their operands. It needs no CUDA, so any build can plan for a
// card.
#pragma once

#include <algorithm>

#include "engine/core/units.h"
#include "engine/device/device.h"

namespace spillway::cuda {

/// The workspace that cuBLAS recommends. It never follows the budget, since it affects the order of sums.
inline size_t cublas_workspace_bytes(int capability) { return capability >= 90 ? 32 * kMiB : 4 * kMiB; }

inline bool is_depthwise(const ConvolutionShape& shape) {
  return shape.groups > 1 && shape.groups == shape.in_channels && shape.groups == shape.out_channels;
}

/// The image is its own unfolded form.
inline bool is_pointwise(const Sweep& sweep) {
  return sweep.y == Slide::fixed(sweep.y.outputs, 1, 1, 0) && sweep.x == Slide::fixed(sweep.x.outputs, 1, 1, 0);
}

inline int64_t input_rows(const ConvolutionShape& shape) { return shape.samples * shape.sweep.input_pixels(); }
inline int64_t output_rows(const ConvolutionShape& shape) { return shape.samples * shape.sweep.output_pixels(); }
inline int64_t patch_length(const ConvolutionShape& shape) { return shape.in_channels * shape.sweep.taps(); }

/// How many patches are unfolded at once, so that they take no more than twice what the largest operand does.
inline int64_t patches_at_once(const ConvolutionShape& shape) {
  if (is_pointwise(shape.sweep)) return output_rows(shape);
  const int64_t largest = std::max({input_rows(shape) * shape.in_channels, output_rows(shape) * shape.out_channels,
                                    patch_length(shape) / shape.groups * shape.out_channels});
  return std::min(ceil_div(2 * largest, patch_length(shape)), output_rows(shape));
}

inline size_t convolution_workspace(const ConvolutionShape& shape) {
  if (!is_depthwise(shape))
    return is_pointwise(shape.sweep) ? 0 : patches_at_once(shape) * patch_length(shape) * sizeof(float);
  return shape.pass == ConvolutionPass::weight_gradient
             ? shape.samples * shape.sweep.y.outputs * patch_length(shape) * sizeof(float)
             : 0;
}

}  // namespace spillway::cuda
