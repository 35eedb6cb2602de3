// Winograd's F(4x4, 3x3) filters a block of 4x4 pixels with 36 products where the plain way takes 144. Filters and
// blocks are taken for polynomials and evaluated at six points along each axis: 0, ±kNear, ±kFar and infinity.
//
// What has been transformed is 36 matrices, one after the other, of the size of the kernel's extent.
#pragma once

#include "engine/device/launch.h"
#include "engine/device/values.h"

namespace spillway::nn::winograd {

inline constexpr int kBlock = 4;
inline constexpr int kTaps = 3;
inline constexpr int kPoints = kBlock + kTaps - 1;

/// These round less than the usual 1 and 2, and their powers are exact in a float.
inline constexpr float kNear = 0.625F;
inline constexpr float kFar = 1.5F;

template <int kLength>
using Line = device::Values<float, kLength>;

/// Takes a polynomial's coefficients to its values at the points.
template <int kLength>
struct Evaluate {
  static constexpr int kFrom = kLength;
  static constexpr int kTo = kPoints;

  SPILLWAY_HD static Line<kTo> apply(const Line<kFrom>& c) {
    const auto even = [&](float x) { return c[0] + x * x * c[2]; };
    const auto odd = [&](float x) { return kLength == 3 ? x * c[1] : x * c[1] + x * x * x * c[kLength - 1]; };
    return {c[0],
            even(kNear) + odd(kNear),
            even(kNear) - odd(kNear),
            even(kFar) + odd(kFar),
            even(kFar) - odd(kFar),
            c[kLength - 1]};
  }
};

/// The transpose of that.
template <int kLength>
struct SumPowers {
  static constexpr int kFrom = kPoints;
  static constexpr int kTo = kLength;

  SPILLWAY_HD static Line<kTo> apply(const Line<kFrom>& v) {
    Line<kTo> sums;
    sums[0] = v[0] + (v[1] + v[2]) + (v[3] + v[4]);
    sums[1] = kNear * (v[1] - v[2]) + kFar * (v[3] - v[4]);
    sums[2] = kNear * kNear * (v[1] + v[2]) + kFar * kFar * (v[3] + v[4]);
    if constexpr (kLength == 4) sums[3] = kNear * kNear * kNear * (v[1] - v[2]) + kFar * kFar * kFar * (v[3] - v[4]);
    sums[kLength - 1] += v[5];
    return sums;
  }
};

/// For each point, weighs a window with the coefficients of the polynomial whose roots are the other points.
struct WeighWindow {
  static constexpr int kFrom = kPoints;
  static constexpr int kTo = kPoints;

  SPILLWAY_HD static Line<kTo> apply(const Line<kFrom>& d) {
    constexpr float kSum = kNear * kNear + kFar * kFar;
    constexpr float kProduct = kNear * kNear * kFar * kFar;
    const auto even = [&](float other) { return d[4] - other * other * d[2]; };
    const auto odd = [&](float other) { return d[3] - other * other * d[1]; };
    return {d[4] - kSum * d[2] + kProduct * d[0], even(kFar) + kNear * odd(kFar),
            even(kFar) - kNear * odd(kFar),       even(kNear) + kFar * odd(kNear),
            even(kNear) - kFar * odd(kNear),      d[5] - kSum * d[3] + kProduct * d[1]};
  }
};

/// What that polynomial is at the point itself.
SPILLWAY_HD constexpr double height_at(int point) {
  constexpr double kNearSquared = kNear * kNear;
  constexpr double kFarSquared = kFar * kFar;
  if (point == 0) return kNearSquared * kFarSquared;
  if (point <= 2) return 2 * kNearSquared * (kNearSquared - kFarSquared);
  return point <= 4 ? 2 * kFarSquared * (kFarSquared - kNearSquared) : 1;
}

SPILLWAY_HD constexpr float scale_at(int y, int x) { return static_cast<float>(1 / (height_at(y) * height_at(x))); }

/// Applies `Step` along both axes of what `load(y, x)` gives, and hands the results to `store(y, x, value)`.
template <class Step, class Load, class Store>
SPILLWAY_HD void transform(const Load& load, const Store& store) {
  device::Values<Line<Step::kFrom>, Step::kTo> columns;
  device::unrolled<Step::kFrom>([&](int y) {
    Line<Step::kFrom> line;
    device::unrolled<Step::kFrom>([&](int x) { line[x] = load(y, x); });
    const Line<Step::kTo> across = Step::apply(line);
    device::unrolled<Step::kTo>([&](int x) { columns[x][y] = across[x]; });
  });
  device::unrolled<Step::kTo>([&](int x) {
    const Line<Step::kTo> down = Step::apply(columns[x]);
    device::unrolled<Step::kTo>([&](int y) { store(y, x, down[y]); });
  });
}

/// Where a square of numbers lies for each column of one row of a kernel's extent.
template <class T>
struct Strided {
  T* data;
  int64_t per_line;
  int64_t per_place;  ///< Along a line.
  int64_t per_column;

  SPILLWAY_HD T& operator()(int y, int x, int64_t column) const {
    return data[y * per_line + x * per_place + column * per_column];
  }
};

/// The 36 matrices.
template <class T>
struct Transformed {
  struct Row {
    T* data;
    int64_t per_matrix;

    SPILLWAY_HD T& operator()(int y, int x, int64_t column) const {
      return data[(y * kPoints + x) * per_matrix + column];
    }
  };

  T* data;
  device::Extent extent;

  SPILLWAY_HD Row operator[](int64_t row) const { return {data + row * extent.columns, extent.rows * extent.columns}; }
};

/// A few positions along an axis of an image. Those past its ends stand for the nearest that there is, so that nothing
/// needs a branch.
template <int kLength>
struct Reach {
  SPILLWAY_HD Reach(int32_t first, int32_t length, int64_t stride) {
    device::unrolled<kLength>([&](int i) {
      const int32_t from_zero = first + i < 0 ? 0 : first + i;
      const int32_t nearest = from_zero < length ? from_zero : length - 1;
      offsets[i] = nearest * stride;
      masks[i] = nearest == first + i ? ~0U : 0U;
    });
  }

  device::Values<int64_t, kLength> offsets;
  device::Values<uint32_t, kLength> masks;
};

/// Pixels of one sample.
template <class T, int kSide>
struct Square {
  T* sample;
  Reach<kSide> ys;
  Reach<kSide> xs;

  SPILLWAY_HD T& nearest(int y, int x, int64_t channel) const {
    return sample[ys.offsets[y] + xs.offsets[x] + channel];
  }
  SPILLWAY_HD float or_zero(int y, int x, int64_t channel) const {
    return reinterpret_bits<float>(reinterpret_bits<uint32_t>(nearest(y, x, channel)) & ys.masks[y] & xs.masks[x]);
  }
};

/// The blocks that cover the outputs of a sweep, sample after sample. A kernel has a row for each, from `first` on.
struct Blocks {
  device::Sweep sweep;
  int32_t first = 0;

  SPILLWAY_HD int32_t across() const { return (sweep.x.outputs + kBlock - 1) / kBlock; }
  SPILLWAY_HD int32_t down() const { return (sweep.y.outputs + kBlock - 1) / kBlock; }

  /// A block of the outputs, or with a side of `kPoints` the window of the inputs under it.
  template <int kSide, class T>
  SPILLWAY_HD Square<T, kSide> square(device::View<T> image, int64_t row) const {
    const int32_t block = first + static_cast<int32_t>(row);
    const int32_t line = block / across();
    const auto length = [](const device::Slide& slide) { return kSide == kBlock ? slide.outputs : slide.inputs; };
    const auto reach = [&](const device::Slide& slide, int32_t at, int64_t stride) {
      return Reach<kSide>(at * kBlock - (kSide == kBlock ? 0 : slide.pad), length(slide), stride);
    };
    const int64_t per_line = length(sweep.x) * image.stride;
    return {image.data + per_line * length(sweep.y) * (line / down()), reach(sweep.y, line % down(), per_line),
            reach(sweep.x, block % across(), image.stride)};
  }
};

/// Each of these kernels moves several dozen numbers for a point.
struct TransformKernel {
  static constexpr int64_t kCost = 64;
};

/// `Step` is `WeighWindow` for the inputs, and `Evaluate<kBlock>` for the outputs' gradient.
template <class Step>
struct TransformImage : TransformKernel {
  device::View<const float> image;
  Transformed<float> result;
  Blocks blocks;

  SPILLWAY_HD auto along(int64_t row) const {
    return [from = blocks.square<Step::kFrom>(image, row), to = result[row]](int64_t channel) {
      transform<Step>([&](int y, int x) { return from.or_zero(y, x, channel); },
                      [&](int y, int x, float value) { to(y, x, channel) = value; });
    };
  }
};

template <bool kAccumulate>
struct RecoverImage : TransformKernel {
  Transformed<const float> products;
  device::View<float> image;
  Blocks blocks;

  SPILLWAY_HD auto along(int64_t row) const {
    return [from = products[row], to = blocks.square<kBlock>(image, row)](int64_t channel) {
      Line<kBlock * kBlock> pixels;
      transform<SumPowers<kBlock>>([&](int y, int x) { return from(y, x, channel); },
                                   [&](int y, int x, float value) {
                                     pixels[y * kBlock + x] = kAccumulate ? to.nearest(y, x, channel) + value : value;
                                   });
      // Backwards, so that a pixel at the edge overwrites those that hang over it.
      device::unrolled<kBlock * kBlock>([&](int done) {
        const int pixel = kBlock * kBlock - 1 - done;
        to.nearest(pixel / kBlock, pixel % kBlock, channel) = pixels[pixel];
      });
    };
  }
};

/// A row for each filter and a column for each of its channels.
template <class T>
struct Filters {
  device::View<T> weights;
  int64_t taps;  ///< GCC vectorises a stride of 9 only if it does not know it.
  bool turned;   ///< Half round, as the inputs' gradient needs them.

  SPILLWAY_HD Strided<T> operator[](int64_t filter) const {
    const int64_t step = turned ? -1 : 1;
    return {&weights(filter, turned ? taps - 1 : 0), kTaps * step, step, taps};
  }
};

struct TransformFilters : TransformKernel {
  Filters<const float> filters;
  Transformed<float> result;

  SPILLWAY_HD auto along(int64_t row) const {
    return [from = filters[row], to = result[row]](int64_t channel) {
      transform<Evaluate<kTaps>>([&](int y, int x) { return from(y, x, channel); },
                                 [&](int y, int x, float value) { to(y, x, channel) = scale_at(y, x) * value; });
    };
  }
};

template <bool kAccumulate>
struct RecoverFilters : TransformKernel {
  Transformed<const float> products;
  Filters<float> filters;

  SPILLWAY_HD auto along(int64_t row) const {
    return [from = products[row], to = filters[row]](int64_t channel) {
      transform<SumPowers<kTaps>>(
          [&](int y, int x) { return scale_at(y, x) * from(y, x, channel); },
          [&](int y, int x, float value) { device::add_or_set(to(y, x, channel), value, kAccumulate); });
    };
  }
};

}  // namespace spillway::nn::winograd
