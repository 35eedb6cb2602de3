#pragma once

#include <cstdint>

#include "engine/core/shape.h"

namespace spillway {

struct ImageShape {
  int64_t channels = 0;
  int64_t height = 0;
  int64_t width = 0;

  int64_t pixels() const { return height * width; }
  bool operator==(const ImageShape&) const = default;
};

/// How to read a shape of two or three axes as an image.
struct StoredImage {
  ImageShape shape;
  bool channels_last = false;

  /// Channels come first, unless the last axis is plainly theirs: up to four long, or shorter than a square's side.
  static StoredImage of(const Shape& axes) {
    if (axes.size() == 2) return {{1, axes[0], axes[1]}};
    const bool last = (axes[2] <= 4 && axes[0] > 4) || (axes[0] == axes[1] && axes[2] < axes[0] && axes[0] > 3);
    return last ? StoredImage{{axes[2], axes[0], axes[1]}, true} : StoredImage{{axes[0], axes[1], axes[2]}};
  }

  Shape axes() const {
    return channels_last ? Shape{shape.height, shape.width, shape.channels}
                         : Shape{shape.channels, shape.height, shape.width};
  }
  int64_t channel_stride() const { return channels_last ? 1 : shape.pixels(); }
  int64_t pixel_stride() const { return channels_last ? shape.channels : 1; }
};

}  // namespace spillway
